/** Decides which of a rollout's many watch events are worth a signal. */
import { describeBatch, nextBatch, type Planned } from './batch.ts';
import { plan, type Plan } from './plan.ts';
import { isUpdated, oldPods, ordinal, type Snapshot, type ZonedPod } from './snapshot.ts';
import { upToDate } from './status.ts';
import { faultOf, type WaitCause } from './wait.ts';

export interface Digest {
  verdict: Exclude<Plan['type'], 'wait'> | 'finishing' | 'timed' | 'troubled' | WaitCause;
  details?: unknown;
}

/** A summary of the plan. It leaves out what Pawl's own status writes and a pod's normal start-up would change. */
export function digest(snapshot: Snapshot): Digest {
  const next = plan(snapshot);
  const { set, pods, update } = snapshot;
  if (next.type === 'replace') {
    const uids = next.candidates.map(({ uid }) => uid);
    return {
      verdict: 'replace',
      details: [
        set?.generation,
        update.pauseQuery,
        update.approveAfter,
        next.zone,
        next.repair,
        next.skipsGates,
        uids,
      ],
    };
  }
  // The StatefulSet controller can overwrite the currentRevision that Pawl wrote. The digest must change when it does.
  if (next.type === 'finish')
    return { verdict: set?.currentRevision === set?.updateRevision ? 'finishing' : 'finish' };
  if (next.type !== 'wait') return { verdict: next.type };
  // Only a pass can set the timer, so a new end time needs a signal.
  if (next.until !== undefined) return { verdict: 'timed', details: [set?.updateRevision, next.until] };
  if (next.cause === 'WaitingForPods' && (faultOf(pods) || hasOtherPodDown(snapshot)))
    return { verdict: 'troubled', details: [set?.updateRevision, next.reason] };
  if (next.cause === 'WaitingForPods') return { verdict: next.cause, details: set?.updateRevision };
  // A worker may remember a zone that the watcher does not know, so any change could let the worker go on.
  if (next.cause === 'UnknownZone') return { verdict: next.cause, details: [set, new Set(pods)] };
  return { verdict: next.cause, details: [set?.updateRevision, next.reason] };
}

/** Whether a pod is down besides the last batch's replacements. If so, each change is signalled to update the reason. */
function hasOtherPodDown({ set, pods }: Snapshot): boolean {
  const [newest] = pods.toSorted((a, b) => b.createdAt - a.createdAt || ordinal(b) - ordinal(a));
  if (!set || !newest) return false;
  const isReplacement = (pod: ZonedPod): boolean =>
    isUpdated(set, pod) &&
    (pod.createdAt === newest.createdAt || pod.zone === undefined || pod.zone === (newest.zone ?? pod.zone));
  return pods.some((pod) => !pod.ready && !pod.terminating && !isReplacement(pod));
}

/**
 * Changes that need no signal: a pass caused them, or they lead to a state with nothing to do. Leaving such a
 * state is signalled, so skipping these changes cannot stall a rollout.
 */
export function isExpected(before: Digest, after: Digest): boolean {
  return (
    after.verdict === 'StatefulSetLagging' ||
    (before.verdict === 'replace' && after.verdict === 'WaitingForPods') ||
    (before.verdict === 'finish' && after.verdict === 'finishing') ||
    ((before.verdict === 'finish' || before.verdict === 'finishing') && after.verdict === 'settled')
  );
}

/** The batch that a pass would plan, or the resourceVersion at which a pass would have nothing to do. */
export type Forecast = Planned | { settledAt: string };

export function forecast(snapshot: Snapshot): Forecast | undefined {
  const { spec, pauseQuery, approveAfter, version } = snapshot.update;
  const next = plan(snapshot);
  if (next.type === 'settled') return { settledAt: version };
  // No forecast with a gate or in a dry run: the history would show a step named "delete" that deleted nothing.
  if (next.type !== 'replace' || spec.dryRun || spec.pauseRolloutAlarm || pauseQuery || approveAfter)
    return undefined;
  if (podsLagStatus(snapshot)) return undefined;
  const batch = { ...nextBatch(next), foreseen: true } as const;
  return { batch, description: describeBatch(batch) };
}

export function restingReason(snapshot: Snapshot): string | undefined {
  const { update } = snapshot;
  return plan(snapshot).type === 'settled' && !update.outage
    ? upToDate(update, update.status).reason
    : undefined;
}

/** Whether the cache still has pods that the status counts as deleted. A batch of those would look half done. */
function podsLagStatus({ update: { status }, set, pods }: Snapshot): boolean {
  const counted = Object.values(status.oldReplicas).reduce((sum, each) => sum + each, 0);
  return (
    set?.updateRevision === status.updateRevision &&
    oldPods(set, pods).length > counted - status.deletedReplicas
  );
}
