/** What a rollout records on its resource, and what it reads back from there. */
import { isDeepStrictEqual } from 'node:util';
import type { Outcome } from 'pawl';
import type { RolloutStatus } from './resource.ts';
import { oldPods, type SetFacts, type Snapshot, type UpdateFacts } from './snapshot.ts';

/** A snapshot whose StatefulSet exists. */
export type Rollout = Snapshot & { set: SetFacts };

type Progress = Pick<RolloutStatus, 'updateStep' | 'deletedReplicas'>;
const NO_PROGRESS: Progress = { updateStep: 0, deletedReplicas: 0 };

function zonesOfOldPods({ set, pods }: Rollout): string[] {
  return oldPods(set, pods).flatMap(({ zone }) => zone ?? []);
}

/** How many batches of this revision have been deleted, and the size of the last batch. */
export function progress(rollout: Rollout): Progress {
  const { status, spec } = rollout.update;
  if (spec.dryRun || status.updateRevision !== rollout.set.updateRevision) return NO_PROGRESS;

  const untouched = oldPods(rollout.set, rollout.pods).filter(({ terminating }) => !terminating);
  if (untouched.length >= rollout.set.replicas) return NO_PROGRESS;

  // Upstream's CRD has no status field for a dry run. But `oldReplicas` counts the old pods from before the last
  // batch, so if all of those pods are still here, a dry run reported that batch and deleted nothing.
  const counted = Object.values(status.oldReplicas).reduce((sum, pods) => sum + pods, 0);
  const onlyReported = !status.pausedRollout && counted > 0 && counted === zonesOfOldPods(rollout).length;
  const { updateStep, deletedReplicas } = status;
  return onlyReported ? NO_PROGRESS : { updateStep: Math.max(0, updateStep), deletedReplicas };
}

function statusOf(rollout: Rollout, oldZones: string[], rest: Partial<RolloutStatus>): RolloutStatus {
  // A zone that was listed before stays, at 0, so that its metric series ends at 0.
  const counts = new Map(Object.keys(rollout.update.status.oldReplicas).map((zone) => [zone, 0]));
  for (const zone of oldZones) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  const { currentRevision, updateRevision } = rollout.set;
  const oldReplicas = Object.fromEntries(counts);
  return { currentRevision, updateRevision, oldReplicas, pausedRollout: false, ...NO_PROGRESS, ...rest };
}

/** Records a new revision whose first batch has to wait, so that pods which fail later do not count as down before. */
export function newRevisionStatus(rollout: Rollout): RolloutStatus | undefined {
  const { update, set, pods } = rollout;
  if (update.status.updateRevision === set.updateRevision || oldPods(set, pods).length === 0)
    return undefined;
  return statusOf(rollout, zonesOfOldPods(rollout), {});
}

export function pausedStatus(rollout: Rollout): RolloutStatus {
  return statusOf(rollout, zonesOfOldPods(rollout), { ...progress(rollout), pausedRollout: true });
}

/** The status once `deleted` pods of batch number `step` are gone, with `oldReplicas` counted as before the batch. */
export function batchStatus(
  rollout: Rollout,
  { step, zone }: { step: number; zone?: string },
  deleted: { uid: string }[],
): RolloutStatus {
  const uids = new Set(deleted.map(({ uid }) => uid));
  const others = zonesOfOldPods({ ...rollout, pods: rollout.pods.filter(({ uid }) => !uids.has(uid)) });
  const own = zone === undefined ? [] : deleted.map(() => zone);
  return statusOf(rollout, [...others, ...own], { updateStep: step + 1, deletedReplicas: deleted.length });
}

/** A dry run leaves the StatefulSet alone, so `currentRevision` does not move. */
export function finishedStatus(rollout: Rollout): RolloutStatus {
  const { set, update } = rollout;
  return statusOf(rollout, [], {
    currentRevision: update.spec.dryRun ? set.currentRevision : set.updateRevision,
  });
}

/** Whether the end of the rollout is already written to both the resource and the StatefulSet. */
export function finishIsRecorded(rollout: Rollout): boolean {
  const finished = finishedStatus(rollout);
  return (
    rollout.set.currentRevision === finished.currentRevision &&
    isDeepStrictEqual(rollout.update.status, finished)
  );
}

export function upToDate({ spec }: UpdateFacts, { updateRevision }: RolloutStatus): Outcome {
  const reason = `Every pod of StatefulSet ${spec.statefulset ?? ''} runs ${updateRevision}`;
  return { state: 'Settled', cause: 'UpToDate', reason };
}
