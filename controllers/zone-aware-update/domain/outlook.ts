/** How far a rollout is, and what it will delete next. Both are only shown, and no deletion depends on them. */
import type { Foreseen, Outcome, Progress } from 'pawl';
import { gateAfter, gateBefore } from './approval.ts';
import { describeBatch, MAX_BATCH, type Batch } from './batch.ts';
import { allowanceOf, coveredBy } from './budget.ts';
import { batchLimit, readPolicy } from './policy.ts';
import { isUpdated, oldPods, ordinal, zonesOf, type Snapshot, type ZonedPod } from './snapshot.ts';
import { progress as recorded, type Rollout } from './status.ts';

const MAX_TROUBLES = 10;

function progressOf({ set, pods, update }: Rollout): Progress {
  const isDone = (pod: ZonedPod): boolean => isUpdated(set, pod) && pod.ready && !pod.terminating;
  const done = Math.min(pods.filter(isDone).length, set.replicas);
  // A step that deletes may not know the new pods' zones. The status has them.
  const unread = pods.some(({ node, zone }) => node !== undefined && zone === undefined);
  const zones = [
    ...new Set([...zonesOf(pods), ...(unread ? Object.keys(update.status.oldReplicas) : [])]),
  ].sort();
  const [active] = zonesOf(pods.filter((pod) => !isDone(pod)));
  const where = active === undefined ? '' : `, zone ${zones.indexOf(active) + 1} of ${zones.length}`;
  return { done, total: set.replicas, text: `${done} of ${set.replicas} pods${where}` };
}

/** The pods that a budget covers, and how many of them it lets go at once. */
interface Allowance {
  covered: Set<ZonedPod>;
  room: number;
}

function firstAllowed(candidates: Set<ZonedPod>, size: number, allowances: Allowance[]): ZonedPod[] {
  const left = allowances.map((each) => ({ ...each }));
  const pods: ZonedPod[] = [];
  for (const pod of candidates) {
    if (left.some(({ covered, room }) => room === 0 && covered.has(pod))) continue;
    for (const each of left) each.room -= Number(each.covered.has(pod));
    if (pods.push(pod) === size) break;
  }
  return pods;
}

type Later = Pick<Batch, 'pods' | 'zone' | 'repair'>;

/** The batches after `begun`, if each replacement becomes ready and nothing else changes. */
export function laterBatches(rollout: Rollout, begun?: Batch): Later[] {
  const policy = readPolicy(rollout.update.spec);
  if ('problem' in policy) return [];
  const taken = new Set(begun?.pods.map(({ uid }) => uid));
  const left = oldPods(rollout.set, rollout.pods)
    .filter(({ uid, terminating }) => !terminating && !taken.has(uid))
    .sort((a, b) => ordinal(b) - ordinal(a));
  const first = begun ? begun.step + 1 : recorded(rollout).updateStep;
  const batches: Later[] = [];
  for (const repair of [true, false]) {
    for (const zone of [undefined, ...zonesOf(left)]) {
      const group = new Set(left.filter((pod) => pod.zone === zone && pod.ready !== repair));
      // A budget that allows nothing holds the rollout until it is changed, and does not change the order.
      const allowances = (repair ? [] : (rollout.budgets ?? [])).map((budget) => ({
        covered: new Set(coveredBy(budget, [...group])),
        room: Math.max(1, allowanceOf(budget, zone ?? '')),
      }));
      while (group.size > 0) {
        const size = Math.min(batchLimit(policy, rollout.set.replicas, first + batches.length), MAX_BATCH);
        const pods = firstAllowed(group, size, allowances);
        for (const pod of pods) group.delete(pod);
        batches.push({ pods, zone, repair });
      }
    }
  }
  return batches;
}

function foreseen(rollout: Rollout, begun?: Batch): Foreseen[] {
  const { namespace = '', spec } = rollout.update;
  const updated = rollout.pods.filter((pod) => isUpdated(rollout.set, pod));
  const begunIn = new Set([...updated, ...(begun ? [begun] : [])].map(({ zone }) => zone));
  let lastGate = begun && gateBefore(begun, rollout)?.action;
  return laterBatches(rollout, begun).map((batch) => {
    const gate = gateAfter(begunIn, batch, rollout)?.action;
    const isNew = gate !== undefined && gate !== lastGate;
    lastGate = gate;
    begunIn.add(batch.zone);
    return {
      summary: `${spec.dryRun ? 'would' : 'then'} delete ${describeBatch(batch)}${isNew ? ', once approved' : ''}`,
      changes: batch.pods.map(({ name }) => ({ verb: 'delete', object: `Pod ${namespace}/${name}` })),
    };
  });
}

/** What a pass shows of a rollout that is under way. `begun` is the batch that the pass has deleted. */
export function outlook(snapshot: Snapshot, begun?: Batch): Pick<Outcome, 'progress' | 'would' | 'details'> {
  const { set } = snapshot;
  if (!set) return {};
  const rollout = { ...snapshot, set };
  const replaced = new Set(begun?.pods.map(({ uid }) => uid));
  const details = rollout.pods
    .flatMap(({ name, uid, trouble, terminating }) =>
      trouble && !terminating && !replaced.has(uid) ? `${name}: ${trouble.detail}` : [],
    )
    .slice(0, MAX_TROUBLES);
  return {
    progress: snapshot.update.spec.dryRun ? undefined : progressOf(rollout),
    would: foreseen(rollout, begun),
    details,
  };
}
