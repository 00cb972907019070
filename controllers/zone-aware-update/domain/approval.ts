/** Where a rollout waits for a person. */
import { PermanentError, type Gate } from 'pawl';
import type { Batch } from './batch.ts';
import { APPROVE_ANNOTATION } from './resource.ts';
import type { Snapshot } from './snapshot.ts';

type Next = Pick<Batch, 'zone' | 'skipsGates'>;

/** The gate before the `next` batch, once the new revision has pods in the zones `begunIn`. */
export function gateAfter(
  begunIn: ReadonlySet<string | undefined>,
  next: Next,
  { update: { approveAfter }, set }: Snapshot,
): Gate | undefined {
  if (approveAfter === undefined || !set) return undefined;
  const isLaterZone = [...begunIn].some((zone) => zone !== next.zone);
  const actions = new Map([
    ['first-batch', begunIn.size > 0 && 'go on after the first batch'],
    ['first-zone', isLaterZone && 'go on after the first zone'],
    ['each-zone', isLaterZone && `go on in ${next.zone ?? 'no zone'}`],
  ]);
  const action = actions.get(approveAfter);
  if (action === undefined)
    throw new PermanentError(
      `the annotation ${APPROVE_ANNOTATION} must be one of ${[...actions.keys()].join(', ')}`,
    );
  const isRollback = set.updateRevision === set.currentRevision;
  if (!action || next.skipsGates || isRollback) return undefined;
  // With the generation and the uid, a later rollout to the same revision needs its own approval.
  return {
    action,
    revision: `${set.updateRevision}, generation ${set.generation} of StatefulSet ${set.uid}`,
  };
}

/** The gate that must be open before `batch` is deleted. It goes by the pods alone, so no lost status can skip a gate. */
export function gateBefore(batch: Next, snapshot: Snapshot): Gate | undefined {
  const updated = snapshot.pods.filter(({ revision }) => revision === snapshot.set?.updateRevision);
  return gateAfter(new Set(updated.map(({ zone }) => zone)), batch, snapshot);
}
