import { readTimeline } from '../../clients/temporal/history.ts';
import { count, iso, some, timeText } from '../../domain/text.ts';
import type { PassRecord, StepRecord, Trigger } from '../../domain/timeline.ts';
import { colors } from '../../clients/colors.ts';
import { duration, paint, printAs, remark, table } from './output.ts';
import type { Call } from './session.ts';

const TRIGGERS: Record<string, string> = {
  start: 'workflow start',
  timer: 'timer',
  takeover: 'takeover from a failed run',
};

interface Span {
  startedAt: number;
  endedAt?: number;
}

function times({ startedAt, endedAt }: Span): object {
  const ended = endedAt === undefined ? {} : { endedAt: iso(endedAt), durationMs: endedAt - startedAt };
  return { startedAt: iso(startedAt), ...ended };
}

export function toPassRecord(pass: PassRecord): object {
  return { ...pass, ...times(pass), steps: pass.steps.map((step) => ({ ...step, ...times(step) })) };
}

export function took({ startedAt, endedAt = Date.now() }: Span): string {
  return duration(endedAt - startedAt);
}

/** Pawl signs its signals as `role:pid@host`. Only the role is shown, unless `wide` is set. */
function triggerText({ cause, from, times }: Trigger, wide: boolean): string {
  if (from === undefined) return TRIGGERS[cause] ?? cause;
  const sender = wide ? from : from.replace(/^(pawl-\w+):.*/, '$1');
  return `${cause}${times > 1 ? ` ×${times}` : ''}${sender ? ` from ${sender}` : ''}`;
}

function triggersOf({ triggers }: PassRecord, wide = false): string {
  return some(triggers.map((trigger) => triggerText(trigger, wide))) || 'the pass before';
}

export function passSummary(pass: PassRecord): string {
  return `took ${took(pass)}, triggered by ${triggersOf(pass)}`;
}

export function stepText({ summary, attempts, error }: StepRecord): string {
  return summary + (attempts > 1 ? ` (${count(attempts, 'attempt')})` : '') + (error ? `: ${error}` : '');
}

function toRows(pass: PassRecord, wide: boolean): string[][] {
  // A failed step's row shows the error, so the pass's reason would only repeat it.
  const explained = pass.steps.some(({ outcome }) => outcome === 'Failed');
  return [
    [
      timeText(pass.startedAt),
      took(pass),
      paint(pass.outcome),
      `Pass triggered by ${triggersOf(pass, wide)}`,
    ],
    ...pass.steps.map((step) => ['', colors.dim(took(step)), paint(step.outcome), `  ${stepText(step)}`]),
    ...(pass.reason && !explained ? [['', '', '', `  → ${pass.reason}`]] : []),
  ];
}

export async function history({ session, args, output, limit }: Call<{ limit: number }>): Promise<void> {
  const { entry } = await session.describe(await session.resource(args));
  const { passes } = await session.temporal.call((client) => readTimeline(client, entry, limit), 60_000);
  if (passes.length === 0) remark('No pass has begun yet: is a worker running?');
  const rows = passes.flatMap((pass) => toRows(pass, output === 'wide'));
  printAs(output, passes.map(toPassRecord), () =>
    rows.length > 0 ? table([['STARTED', 'TOOK', 'OUTCOME', 'WHAT'], ...rows]) : [],
  );
}
