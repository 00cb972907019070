/** Which pods will leave the nodes that are already being removed, and so need room. */
import type { Cluster, NodeState } from './cluster.ts';
import type { PdbFacts } from './facts.ts';
import { isActive, needsRoom, type PodFacts } from './pod.ts';
import { CORDON_TAINT, DO_NOT_DISRUPT, KARPENTER_TAINT, V1 } from './resource.ts';
import { tolerates } from './selectors.ts';

/** Whether PDBs will always refuse the pod's eviction. The API server evicts no pod that two PDBs select. */
export function isBlocked(pod: PodFacts, [pdb, second]: PdbFacts[]): boolean {
  if (second) return true;
  return !!pdb?.neverAllows && !(pdb.freesUnready && pod.unready);
}

/**
 * When each pod can leave a node that Karpenter drains: now, later or never (Infinity). A pod is held by its own
 * opt-out or PDB, or waits for another pod that is held.
 */
function departures({ pdbs, snapshot: { now } }: Cluster, node: NodeState): Map<PodFacts, number> {
  const [claim] = node.claims;
  const v1 = node.generation === V1;
  const isDrained = (pod: PodFacts): boolean =>
    pod.owner?.kind !== 'Node' && !tolerates(pod.needs.tolerations, v1 ? KARPENTER_TAINT : CORDON_TAINT);
  function heldUntil(pod: PodFacts): number {
    if (!claim || claim.instanceTerminating || !isActive(pod) || !isDrained(pod)) return now;
    if (isBlocked(pod, pdbs.get(pod) ?? [])) return Infinity;
    // The drain of a Machine ignores opt-outs. The drain of a NodeClaim honours only `do-not-disrupt`.
    return v1 && pod.optOut?.key === DO_NOT_DISRUPT ? Math.max(now, pod.optOut.until) : now;
  }
  const latest = (pods: PodFacts[]): number => Math.max(now, ...pods.map(heldUntil));
  const ordinaryGoneAt = latest(node.pods.filter(({ critical }) => !critical));
  const allGoneAt = latest(node.pods);
  const forcedAt = claim?.terminatesAt ?? (claim?.deletedAt ?? now) + (claim?.terminationMs ?? Infinity);

  function leavesAt(pod: PodFacts): number {
    if (!isActive(pod)) return now;
    if (!isDrained(pod)) return Math.min(allGoneAt, forcedAt);
    // Karpenter deletes a pod early enough for its whole grace period.
    return Math.min(Math.max(heldUntil(pod), pod.critical ? ordinaryGoneAt : now), forcedAt - pod.graceMs);
  }
  return new Map(node.pods.map((pod) => [pod, leavesAt(pod)]));
}

/** A pod that leaves later than this blocks a removal only if the removal would take the pod's room. */
const DISTANT_MS = 3_600_000;

interface Displacement {
  /** Every pod that is about to leave its node, whether or not it needs another node. */
  leaving: PodFacts[];
  /** The pods that stay for now, and will need room later. */
  distant: PodFacts[];
}

export function displacement(cluster: Cluster): Displacement {
  const horizon = cluster.snapshot.now + DISTANT_MS;
  const all = cluster.nodes.flatMap((node) => (node.deleting ? [...departures(cluster, node)] : []));
  return {
    leaving: all.flatMap(([pod, at]) => (at <= horizon ? pod : [])),
    distant: all.flatMap(([pod, at]) => (at > horizon && at < Infinity && needsRoom(pod) ? pod : [])),
  };
}
