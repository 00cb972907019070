import { readTimeline } from '../../clients/temporal/history.ts';
import { causeOf } from '../../domain/changes.ts';
import { count, iso, timeText } from '../../domain/text.ts';
import type { PassRecord, StepRecord } from '../../domain/timeline.ts';
import { changeText } from '../../domain/writes.ts';
import { colors } from '../../clients/colors.ts';
import { duration, paint, printAs, remark, table } from './output.ts';
import type { Call } from './session.ts';

interface Span {
  startedAt: number;
  endedAt?: number;
}

function times({ startedAt, endedAt }: Span): object {
  const ended = endedAt === undefined ? {} : { endedAt: iso(endedAt), durationMs: endedAt - startedAt };
  return { startedAt: iso(startedAt), ...ended };
}

export function toPassRecord(pass: PassRecord): object {
  return {
    ...pass,
    ...times(pass),
    steps: pass.steps.map((step) => ({
      ...step,
      ...times(step),
      writes: step.writes?.map((write) => ({ ...write, at: iso(write.at) })),
    })),
  };
}

export function took({ startedAt, endedAt = Date.now() }: Span): string {
  return duration(endedAt - startedAt);
}

export function passSummary(pass: PassRecord): string {
  return `took ${took(pass)}, triggered by ${causeOf(pass)}`;
}

export function stepText({ summary, attempts, error, outcome, acting, writes }: StepRecord): string {
  const notes = [
    attempts > 1 && count(attempts, 'attempt'),
    outcome === 'Done' && acting && !writes && 'changed nothing',
  ];
  return (
    [summary, ...notes.flatMap((note) => (note ? `(${note})` : []))].join(' ') + (error ? `: ${error}` : '')
  );
}

function stepRows(step: StepRecord, wide: boolean): string[][] {
  const writes = wide ? (step.writes ?? []) : [];
  return [
    ['', colors.dim(took(step)), paint(step.outcome), `  ${stepText(step)}`],
    ...writes.map((write) => ['', '', '', `    ${changeText(write)}`]),
  ];
}

function toRows(pass: PassRecord, wide: boolean): string[][] {
  // A failed step's row shows the error, so the pass's reason would only repeat it.
  const explained = pass.steps.some(({ outcome }) => outcome === 'Failed');
  return [
    [timeText(pass.startedAt), took(pass), paint(pass.outcome), `Pass triggered by ${causeOf(pass, wide)}`],
    ...pass.steps.flatMap((step) => stepRows(step, wide)),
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
