/** Where a rollout waits for a person. */
import { PermanentError, type Gate } from 'pawl';
import type { Batch } from './batch.ts';
import { APPROVE_ANNOTATION } from './resource.ts';
import type { Snapshot } from './snapshot.ts';

/** The gate that must be open before `batch` is deleted. It goes by the pods alone, so no lost status can skip a gate. */
export function gateBefore(
  batch: Batch,
  { update: { approveAfter }, set, pods }: Snapshot,
): Gate | undefined {
  if (approveAfter === undefined || !set) return undefined;
  const updated = pods.filter(({ revision }) => revision === set.updateRevision);
  const isLaterZone = updated.some(({ zone }) => zone !== batch.zone);
  const actions = new Map([
    ['first-batch', updated.length > 0 && 'go on after the first batch'],
    ['first-zone', isLaterZone && 'go on after the first zone'],
    ['each-zone', isLaterZone && `go on in ${batch.zone ?? 'no zone'}`],
  ]);
  const action = actions.get(approveAfter);
  if (action === undefined)
    throw new PermanentError(
      `the annotation ${APPROVE_ANNOTATION} must be one of ${[...actions.keys()].join(', ')}`,
    );
  const isRollback = set.updateRevision === set.currentRevision;
  if (!action || batch.skipsGates || isRollback) return undefined;
  // With the generation, a later rollout to the same revision needs its own approval.
  return { action, revision: `${set.updateRevision}, generation ${set.generation}` };
}
