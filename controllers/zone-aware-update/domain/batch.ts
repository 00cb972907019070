/** A batch is chosen in one step and deleted in another, perhaps much later and perhaps more than once. */
import { count, some } from 'pawl';
import { plan, type Replace } from './plan.ts';
import { batchLimit } from './policy.ts';
import type { RolloutStatus } from './resource.ts';
import type { Snapshot } from './snapshot.ts';
import { batchStatus, progress } from './status.ts';

export interface BatchPod {
  name: string;
  uid: string;
}

export interface Batch {
  pods: BatchPod[];
  zone?: string;
  repair: boolean;
  skipsGates?: true;
  /** The revision that the replacement pods will run. */
  revision: string;
  /** How many batches came before this batch. */
  step: number;
  /** The status at planning time. The batch is recorded only while the status still matches, so it counts once. */
  basis: Pick<RolloutStatus, 'updateRevision' | 'updateStep'>;
  /** The batch is a forecast: the watcher planned it from its caches. */
  foreseen?: true;
}

export interface Planned {
  batch: Batch;
  description: string;
}

/** Keeps a batch far below Temporal's payload limit. */
export const MAX_BATCH = 1000;

export function nextBatch({ rollout, policy, candidates, zone, repair, skipsGates }: Replace): Batch {
  const step = progress(rollout).updateStep;
  const size = Math.min(batchLimit(policy, rollout.set.replicas, step), MAX_BATCH);
  const pods = candidates.slice(0, size).map(({ name, uid }) => ({ name, uid }));
  const { updateRevision, updateStep } = rollout.update.status;
  return {
    pods,
    zone,
    repair,
    skipsGates,
    step,
    revision: rollout.set.updateRevision,
    basis: { updateRevision, updateStep },
  };
}

function isUnrecorded({ basis }: Batch, { update: { status } }: Snapshot): boolean {
  return status.updateRevision === basis.updateRevision && status.updateStep === basis.updateStep;
}

export interface Review {
  /** Already deleted, by an earlier attempt or by someone else. */
  gone: BatchPod[];
  /** Still here, and still safe to delete. */
  due: BatchPod[];
}

/** Checks a batch against a fresh snapshot. A pod of the batch is `due` only if a fresh plan also allows it. */
export function review(batch: Batch, snapshot: Snapshot): Review {
  const live = new Map(snapshot.pods.map((pod) => [pod.name, pod]));
  const gone = batch.pods.filter(
    ({ name, uid }) => live.get(name)?.uid !== uid || live.get(name)?.terminating,
  );
  // The batch's own replacements do not hold it up, unless they are starting in another zone and so disrupt that zone.
  const underway = gone.filter(({ name }) => (live.get(name)?.zone ?? batch.zone) === batch.zone);

  const now = plan(snapshot, new Set(underway.map(({ name }) => name)));
  const stands =
    now.type === 'replace' &&
    !snapshot.update.spec.dryRun &&
    // A batch that was planned from an older status would be too small, and would not be counted.
    (gone.length > 0 || isUnrecorded(batch, snapshot)) &&
    now.rollout.set.updateRevision === batch.revision &&
    now.zone === batch.zone &&
    now.repair === batch.repair &&
    (now.skipsGates || !batch.skipsGates) &&
    batch.pods.length <= batchLimit(now.policy, now.rollout.set.replicas, batch.step);
  const allowed = new Set(stands ? now.candidates.map(({ name, uid }) => `${name}/${uid}`) : []);
  return { gone, due: batch.pods.filter(({ name, uid }) => allowed.has(`${name}/${uid}`)) };
}

/** The status that records a batch; nothing if the batch is recorded already or the revision has changed. */
export function recordBatch(
  batch: Batch,
  deleted: BatchPod[],
  snapshot: Snapshot,
): RolloutStatus | undefined {
  const { set } = snapshot;
  if (!isUnrecorded(batch, snapshot) || deleted.length === 0 || set?.updateRevision !== batch.revision)
    return undefined;
  return batchStatus({ ...snapshot, set }, batch, deleted);
}

/** "2 pods in us-east-1a (web-6, web-3)". */
export function describeBatch({ pods, zone, repair }: Pick<Batch, 'pods' | 'zone' | 'repair'>): string {
  const noun = zone === undefined ? 'unscheduled pod' : repair ? 'unready pod' : 'pod';
  const where = zone === undefined ? '' : ` in ${zone}`;
  return `${count(pods.length, noun)}${where} (${some(pods.map(({ name }) => name))})`;
}
