/** A move must leave no preference worse met than before. A preference that is not met now blocks nothing. */
import { labelOf } from 'pawl';
import type { NodeState } from './cluster.ts';
import type { PodFacts } from './pod.ts';
import { meetsAnyTerm, tolerates } from './selectors.ts';
import { spreadCheck, type Check, type Topology } from './topology.ts';

/** Returns the checks for a pod that is on no node. They are valid until the next move. */
export type Preferences = () => Check[];

function nodeChecks({ needs }: PodFacts, from: NodeState): Check[] {
  const score = (node: NodeState): number =>
    needs.preferred.nodes.reduce(
      (sum, { weight, preference }) => sum + (meetsAnyTerm(node, [preference]) ? weight : 0),
      0,
    );
  const shunned = ({ taints }: NodeState): number =>
    taints.filter((taint) => taint.effect === 'PreferNoSchedule' && !tolerates(needs.tolerations, taint))
      .length;
  return [
    (node) => (score(node) < score(from) ? 'preferred node affinity' : undefined),
    (node) => (shunned(node) > shunned(from) ? 'PreferNoSchedule taint' : undefined),
  ];
}

/** Call this while the pod and the pods that it prefers are still on their nodes. */
function affinityChecks(topology: Topology, pod: PodFacts, from: NodeState): Check[] {
  return pod.needs.preferred.affinity.flatMap((term): Check[] => {
    const tally = topology.tally(pod, term);
    const self = topology.selects(pod.namespace, term, pod);
    if ((tally.at(from) ?? 0) <= Number(self)) return [];
    // The first of a group that wants to be together may go anywhere.
    return [
      (node) => (tally.at(node) || (self && tally.counts.size === 0) ? undefined : 'preferred pod affinity'),
    ];
  });
}

/** Call this once the pod is off its node. The new node may have as many unwanted pods nearby as the old node had. */
function distanceChecks(topology: Topology, pod: PodFacts, from: NodeState): Preferences | undefined {
  const { antiAffinity, spread } = pod.needs.preferred;
  if (antiAffinity.length + spread.length + topology.shunning(pod).length === 0) return undefined;
  const tallies = [...antiAffinity.map((term) => topology.tally(pod, term)), ...topology.shunning(pod)];
  const apart = tallies.map((tally): Check => {
    const most = tally.at(from) ?? 0;
    return (node) => ((tally.at(node) ?? 0) > most ? 'preferred pod anti-affinity' : undefined);
  });
  const spreads = spread
    .filter(({ topologyKey }) => labelOf(from.labels, topologyKey) !== undefined)
    .map((constraint) => topology.spreading(pod, constraint, spread))
    .map((spreading) => ({ spreading, most: spreading.tally.at(from) ?? 0 }));
  return () => [
    ...apart,
    ...spreads.map(({ spreading, most }): Check => {
      const skewed = spreadCheck(pod, spreading);
      return (node) =>
        (spreading.tally.at(node) ?? Infinity) > most && skewed(node)
          ? 'preferred topology spread'
          : undefined;
    }),
  ];
}

/**
 * Takes pods off their nodes, and returns each pod's preferences. `pods` are in the order in which they will be placed.
 * They are taken off in reverse order, so that pods which share a node can share another node.
 */
export function lift(topology: Topology, pods: PodFacts[]): Map<PodFacts, Preferences> {
  const near = new Map<PodFacts, Check[]>();
  for (const pod of pods) {
    const from = pod.needs.preferred.affinity.length > 0 && topology.nodeOf(pod);
    if (from) near.set(pod, affinityChecks(topology, pod, from));
  }
  const kept = new Map<PodFacts, Preferences>();
  for (const pod of pods.toReversed()) {
    const from = topology.nodeOf(pod);
    if (!from) continue;
    topology.move(pod, undefined);
    const distance = distanceChecks(topology, pod, from);
    kept.set(pod, () => [...nodeChecks(pod, from), ...(near.get(pod) ?? []), ...(distance?.() ?? [])]);
  }
  return kept;
}
