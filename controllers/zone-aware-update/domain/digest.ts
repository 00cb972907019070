/** Decides which of a rollout's many watch events are worth a signal. */
import { describeBatch, nextBatch, type Planned } from './batch.ts';
import { plan, type Plan } from './plan.ts';
import { isUpdated, oldPods, ordinal, type Snapshot, type ZonedPod } from './snapshot.ts';
import type { WaitCause } from './wait.ts';

export interface Digest {
  verdict: Exclude<Plan['type'], 'wait'> | 'finishing' | 'timed' | 'troubled' | WaitCause;
  details?: unknown;
}

/** The plan, less whatever our own status writes or a pod's start-up would change. */
export function digest(snapshot: Snapshot): Digest {
  const next = plan(snapshot);
  const { set, pods, update } = snapshot;
  if (next.type === 'replace') {
    const uids = next.candidates.map(({ uid }) => uid);
    return {
      verdict: 'replace',
      details: [set?.generation, update.pauseQuery, next.zone, next.repair, next.skipsGates, uids],
    };
  }
  // The StatefulSet controller can overwrite our write to its status, which must not pass for no change.
  if (next.type === 'finish')
    return { verdict: set?.currentRevision === set?.updateRevision ? 'finishing' : 'finish' };
  if (next.type !== 'wait') return { verdict: next.type };
  // A pass has to set the timer.
  if (next.until !== undefined) return { verdict: 'timed', details: [set?.updateRevision, next.until] };
  if (next.cause === 'WaitingForPods' && hasBystanders(snapshot))
    return { verdict: 'troubled', details: [set?.updateRevision, next.reason] };
  if (next.cause === 'WaitingForPods') return { verdict: next.cause, details: set?.updateRevision };
  // Workers remember zones that the watcher does not, so they may be able to act on any change.
  if (next.cause === 'UnknownZone') return { verdict: next.cause, details: [set, new Set(pods)] };
  return { verdict: next.cause, details: [set?.updateRevision, next.reason] };
}

/** Whether a pod is down that is no replacement of the last batch. The reason must then keep naming the right pods. */
function hasBystanders({ set, pods }: Snapshot): boolean {
  const [newest] = pods.toSorted((a, b) => b.createdAt - a.createdAt || ordinal(b) - ordinal(a));
  if (!set || !newest) return false;
  const isReplacement = (pod: ZonedPod): boolean =>
    isUpdated(set, pod) &&
    (pod.createdAt === newest.createdAt || pod.zone === undefined || pod.zone === (newest.zone ?? pod.zone));
  return pods.some((pod) => !pod.ready && !pod.terminating && !isReplacement(pod));
}

/**
 * Changes that need no signal. Each is the doing of a pass that was already signalled, or leads to a state with
 * nothing to do. Leaving that state does signal, so none can stall a rollout.
 */
export function isExpected(before: Digest, after: Digest): boolean {
  return (
    after.verdict === 'StatefulSetLagging' ||
    (before.verdict === 'replace' && after.verdict === 'WaitingForPods') ||
    (before.verdict === 'finish' && after.verdict === 'finishing') ||
    ((before.verdict === 'finish' || before.verdict === 'finishing') && after.verdict === 'settled')
  );
}

/** The batch that a pass would plan, or the version of the resource at which it has nothing to do. */
export type Forecast = Planned | { settledAt: string };

export function forecast(snapshot: Snapshot): Forecast | undefined {
  const { spec, pauseQuery, version } = snapshot.update;
  const next = plan(snapshot);
  if (next.type === 'settled') return { settledAt: version };
  // A step named "delete" that a gate or a dry run then holds would mislead whoever reads the history.
  if (next.type !== 'replace' || spec.dryRun || spec.pauseRolloutAlarm || pauseQuery) return undefined;
  if (podsLagStatus(snapshot)) return undefined;
  const batch = { ...nextBatch(next), foreseen: true } as const;
  return { batch, description: describeBatch(batch) };
}

/** The next step, planned with pods that have gone since, would pass for a batch that was interrupted. */
function podsLagStatus({ update: { status }, set, pods }: Snapshot): boolean {
  const counted = Object.values(status.oldReplicas).reduce((sum, each) => sum + each, 0);
  return (
    set?.updateRevision === status.updateRevision &&
    oldPods(set, pods).length > counted - status.deletedReplicas
  );
}
