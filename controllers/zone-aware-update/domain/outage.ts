/**
 * Which pods were down before the new revision began. That revision cannot have broken them, and may be their fix.
 *
 * Pawl lists those pods in an annotation when it first sees the revision. Their timestamps cannot show this later,
 * because a pod that crashes in a loop is ready for a moment after each restart.
 */
import { isUpdated, oldPods, type ZonedPod } from './snapshot.ts';
import type { Rollout } from './status.ts';

/** The kubelet forgets a container's crashes once it has run for this long. */
const CRASH_LOOP_MS = 10 * 60_000;

/** Eight characters tell one StatefulSet's pods apart, and let an annotation list over 20,000 pods. */
export function shortUid({ uid }: ZonedPod): string {
  return uid.slice(0, 8);
}

/** The short uids of the pods that were down before the revision, including pods that have been replaced since. */
export function downBefore(rollout: Rollout): Set<string> {
  const { update, set, pods, now } = rollout;
  const noted = update.outage?.revision === set.updateRevision ? update.outage.pods : [];
  if (update.status.updateRevision === set.updateRevision) return new Set(noted);

  const down = oldPods(set, pods).filter(
    (pod) => !pod.ready || now - (pod.crashedAt ?? -Infinity) < CRASH_LOOP_MS,
  );
  // The revision may have had pods for a while, if this resource is new or Pawl was not running.
  const births = birthsOf(rollout);
  const blameless = down.filter((pod) => !failedAfter(births, pod));
  return new Set([...noted, ...blameless.map(shortUid).sort()]);
}

/** When the new revision's pods were created. */
export function birthsOf({ set, pods }: Rollout): number[] {
  return [...new Set(pods.filter((pod) => isUpdated(set, pod)).map(({ createdAt }) => createdAt))];
}

/** Whether one of `births` came between the pod's own creation and its failure. */
export function failedAfter(births: number[], pod: ZonedPod): boolean {
  return births.some((birth) => pod.createdAt < birth && birth < downSince(pod));
}

export function downSince({ since, createdAt }: ZonedPod): number {
  return since ?? createdAt;
}

/** The value of the annotation, or nothing if no pod was down. */
export function outageNote(rollout: Rollout): string | undefined {
  const pods = downBefore(rollout);
  return pods.size > 0 ? [rollout.set.updateRevision, ...pods].join(' ') : undefined;
}
