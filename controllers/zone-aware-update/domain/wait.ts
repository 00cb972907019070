/** Why a rollout does nothing for now, and the waits for pods to come and go. */
import { some, timeText } from 'pawl';
import { availableAt, isAvailable, ordinal, zonesOf, type ZonedPod } from './snapshot.ts';
import type { Rollout } from './status.ts';

export type WaitCause =
  | 'Deleting'
  | 'Superseded'
  | 'StatefulSetNotFound'
  | 'WrongUpdateStrategy'
  | 'StatefulSetLagging'
  | 'WaitingForPods'
  | 'WaitingForBudget'
  | 'UnreadyOldPods'
  | 'UnknownZone';

export interface Wait {
  type: 'wait';
  cause: WaitCause;
  reason: string;
  /** When the wait ends with no change to any object. No watch sees that, so the workflow needs a timer. */
  until?: number;
}

export function wait(cause: WaitCause, reason: string, until?: number): Wait {
  return { type: 'wait', cause, reason, until };
}

/** "web-6, web-3 in us-east-1a". */
export function named(pods: ZonedPod[]): string {
  const zones = zonesOf(pods);
  return some(pods.map(({ name }) => name)) + (zones.length > 0 ? ` in ${some(zones)}` : '');
}

/** "; web-3 cannot pull its image", for the first pod that has a fault. */
export function faultOf(pods: ZonedPod[]): string {
  const pod = pods.find(({ trouble, terminating }) => trouble?.fault && !terminating);
  return pod ? `; ${pod.name} ${pod.trouble?.fault ?? ''}` : '';
}

/** The wait for `pods` to finish terminating and be available, or nothing if they all are. */
export function awaitPods(rollout: Rollout, pods: ZonedPod[]): Wait | undefined {
  const stopping = pods.filter(({ terminating }) => terminating);
  if (stopping.length > 0) return wait('WaitingForPods', `Waiting for ${named(stopping)} to terminate`);
  const unready = pods.filter(({ ready }) => !ready);
  if (unready.length > 0)
    return wait('WaitingForPods', `Waiting for ${named(unready)} to be ready${faultOf(unready)}`);

  const young = pods.filter((pod) => !isAvailable(rollout, pod));
  if (young.length === 0) return undefined;
  const until = Math.max(...young.map((pod) => availableAt(rollout.set, pod)));
  const reason = `Waiting for ${named(young)} to stay ready for minReadySeconds`;
  return Number.isFinite(until)
    ? wait('WaitingForPods', `${reason}, until ${timeText(until)}`, until)
    : wait('WaitingForPods', reason);
}

function isWanted({ set }: Rollout, index: number): boolean {
  return index >= set.firstOrdinal && index < set.firstOrdinal + set.replicas;
}

/** Compares ordinals, not counts: a surplus pod that a scale-down will remove could hide a missing pod. */
export function awaitCreation(rollout: Rollout, underway: ReadonlySet<string>): Wait | undefined {
  const { set, pods } = rollout;
  const present = new Set([...pods.map(ordinal), ...[...underway].map((name) => ordinal({ name }))]);
  const missing = set.replicas - [...present].filter((index) => isWanted(rollout, index)).length;
  if (missing === 0) return undefined;

  const names: string[] = [];
  for (let index = set.firstOrdinal; isWanted(rollout, index) && names.length < 4; index++) {
    if (!present.has(index)) names.push(`${set.name}-${index}`);
  }
  return wait('WaitingForPods', `Waiting for StatefulSet ${set.name} to create ${some(names, missing)}`);
}

export function awaitScaleDown(rollout: Rollout): Wait | undefined {
  const surplus = rollout.pods.filter((pod) => !isWanted(rollout, ordinal(pod)));
  if (surplus.length === 0) return undefined;
  return wait('WaitingForPods', `Waiting for a scale-down to remove ${named(surplus)}`);
}
