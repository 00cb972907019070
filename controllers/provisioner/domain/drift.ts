/**
 * The drifted nodes that Karpenter is about to replace. Karpenter does not count a node that Pawl drains against the
 * pool's budget, so Pawl leaves it the budget that it will take.
 */
import type { PoolSize } from './budgets.ts';
import type { Cluster, NodeState } from './cluster.ts';
import { isBlocked } from './displacement.ts';
import { isActive, type PodFacts } from './pod.ts';
import { DO_NOT_DISRUPT, KARPENTER_TAINT } from './resource.ts';
import { tolerates } from './selectors.ts';

/** After this long with no sign of a replacement, Karpenter is taken to be unable to replace the drifted nodes. */
const STALLED_MS = 600_000;

/** Whether an opt-out, or a PDB that never allows an eviction, keeps Karpenter from replacing the node. */
function isKept({ pdbs, snapshot: { now } }: Cluster, { optOuts, claims, pods }: NodeState): boolean {
  if (optOuts.includes(DO_NOT_DISRUPT)) return true;
  if (claims.some(({ terminationMs }) => terminationMs !== undefined)) return false;
  const optsOut = ({ optOut }: PodFacts): boolean => optOut?.key === DO_NOT_DISRUPT && optOut.until > now;
  const isHeldByPdb = (pod: PodFacts): boolean =>
    !tolerates(pod.needs.tolerations, KARPENTER_TAINT) && isBlocked(pod, pdbs.get(pod) ?? []);
  return pods.some((pod) => isActive(pod) && (optsOut(pod) || isHeldByPdb(pod)));
}

/** `nodes` are one pool's. A node that is being removed or is not Ready already counts against the budget. */
export function driftOf(cluster: Cluster, nodes: NodeState[]): PoolSize['drift'] {
  const drift = { nodes: 0, stallsAt: 0 };
  for (const node of nodes) {
    const { createdAt = 0, driftedAt } = node.claims[0] ?? {};
    // The signs of a replacement are a new claim, a claim that has just drifted, and a drifted node that is going.
    const signAt = driftedAt && node.deleting ? cluster.snapshot.now : Math.max(createdAt, driftedAt ?? 0);
    drift.stallsAt = Math.max(drift.stallsAt, signAt + STALLED_MS);
    if (driftedAt && node.initialized && node.ready && !node.deleting && !isKept(cluster, node))
      drift.nodes++;
  }
  return drift;
}
