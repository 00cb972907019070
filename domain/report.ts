/** How the end of a pass is shown: as a state, as status conditions and as an Event. */
import { concealed } from './errors.ts';
import type { Condition } from './kubernetes.ts';
import type { Conclusion, Outcome, Report, Reported, Seen } from './lifecycle.ts';
import { oneLine, spanText, toSecond } from './text.ts';

const MAX_DETAILS = 100;
const MAX_FORESEEN = 20;

export const PROGRESSING: Report = {
  state: 'Progressing',
  cause: 'Progressing',
  reason: 'A pass is under way',
};

export const SUSPENDED: Report = {
  state: 'Suspended',
  cause: 'Suspended',
  reason: 'Suspended: nothing changes until it is resumed',
};

/** Begins the reason of a resource that waits at a gate. */
export const AWAITS_APPROVAL = 'Awaits approval';

function bounded(lines: string[], most: number): string[] {
  const kept = lines.slice(0, most).map((line) => oneLine(concealed(line)));
  return lines.length > most ? [...kept, `and ${lines.length - most} more`] : kept;
}

/** When the wait that `previous` reported began, unless an edit to the spec or a different cause has ended that wait. */
function waitingSince(previous: Reported | undefined, cause: string, generation: number): number | undefined {
  return previous?.cause === cause && previous.generation === generation ? previous.waitingSince : undefined;
}

/** Masks secrets, turns a wait that is past its deadline into Stuck, and works out when the next pass is due. */
export function conclusionOf(
  outcome: Outcome,
  generation: number,
  previous: Reported | undefined,
  now: number,
): Conclusion {
  const { state, cause, recheckMs, progress, would = [] } = outcome;
  const reason = oneLine(concealed(outcome.reason));
  const conclusion: Conclusion = { state, cause, reason, wakeInMs: recheckMs };
  const summaries = would.map(({ summary }) => summary);
  const details = [...bounded(outcome.details ?? [], MAX_DETAILS), ...bounded(summaries, MAX_FORESEEN)];
  if (details.length > 0) conclusion.details = details;
  if (progress) conclusion.progress = { ...progress, text: oneLine(concealed(progress.text)) };
  if (outcome.state === 'Stuck' && outcome.backOff) conclusion.backOff = true;
  if (outcome.state !== 'Waiting') return conclusion;

  const { deadlineMs } = outcome;
  conclusion.waiting = true;
  if (deadlineMs === undefined) return conclusion;
  const leftMs = (waitingSince(previous, cause, generation) ?? now) + deadlineMs - now;
  if (leftMs > 0) return { ...conclusion, wakeInMs: Math.min(leftMs, recheckMs ?? leftMs) };
  const overdue = `${reason} (for more than ${spanText(deadlineMs)})`;
  // Keep running passes while overdue, or the reason would go stale.
  return { ...conclusion, state: 'Stuck', reason: overdue, wakeInMs: recheckMs ?? deadlineMs };
}

/** What a workflow remembers of a pass that ended at `now`, for the next pass's `conclusionOf` and Events. */
export function reportedOf(
  { state, cause, reason, waiting, gate }: Conclusion,
  seen: Seen,
  last: Reported | undefined,
  { startedAt, now }: { startedAt: number; now: number },
): Reported {
  const previous = last?.uid === seen.uid ? last : undefined;
  const report = { state, cause, reason };
  return {
    ...report,
    ...seen,
    gate,
    at: previous && sameReport(report, previous) ? previous.at : now,
    waitingSince: waiting && (waitingSince(previous, cause, seen.generation) ?? startedAt),
  };
}

export function sameReport(a: Report, b: Report | undefined): boolean {
  return a.state === b?.state && a.cause === b.cause && a.reason === b.reason;
}

/** The status fields that Pawl writes on every resource that it reconciles. */
export interface CommonStatus {
  observedGeneration?: number;
  conditions?: Condition[];
}

const WHILE_UNREADY = ['Reconciling', 'Stalled'];

/** False under another project's CRD, which holds none of these fields. The status may be anyone's, so of any shape. */
export function showsUnsettled(status: CommonStatus | undefined, generation = 0): boolean {
  const { observedGeneration = generation, conditions } = status ?? {};
  const isUnready = (condition: Condition | null): boolean => WHILE_UNREADY.includes(condition?.type ?? '');
  return observedGeneration !== generation || (Array.isArray(conditions) && conditions.some(isUnready));
}

/**
 * The kstatus fields for a report. Pawl's CRDs give `observedGeneration` a default, so a status without it is under
 * another project's CRD, which would prune these fields. Writing them there would repeat on every pass.
 */
export function commonStatus(
  report: Report,
  generation: number,
  live: CommonStatus,
  now: Date,
  settled = 'Ready',
): CommonStatus {
  if (live.observedGeneration === undefined) return {};
  const condition = (type: string, status: Condition['status']): Condition => ({
    type,
    status,
    reason: report.cause,
    message: report.reason,
  });
  const ours =
    report.state === 'Settled'
      ? [condition(settled, 'True')]
      : [
          condition(settled, 'False'),
          condition(report.state === 'Stuck' ? 'Stalled' : 'Reconciling', 'True'),
        ];
  const kept = (live.conditions ?? []).filter(
    ({ type }) => !WHILE_UNREADY.includes(type) || type === ours[1]?.type,
  );
  return { observedGeneration: generation, conditions: setConditions(kept, ours, generation, now) };
}

/** Updates conditions in place and adds new ones at the end, so that a repeat changes nothing. */
export function setConditions(
  existing: Condition[],
  updates: Condition[],
  observedGeneration: number,
  now: Date,
): Condition[] {
  const byType = new Map(existing.map((condition) => [condition.type, condition]));
  for (const update of updates) {
    const before = byType.get(update.type);
    const unchanged = before?.status === update.status ? before.lastTransitionTime : undefined;
    byType.set(update.type, {
      ...update,
      observedGeneration,
      lastTransitionTime: unchanged ?? toSecond(now.toISOString()),
    });
  }
  return [...byType.values()];
}
