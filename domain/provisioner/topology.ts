/** The constraints between pods: affinity, anti-affinity and topology spread. */
import { labelOf } from '../kubernetes.ts';
import type { Cluster, NodeState, Work } from './cluster.ts';
import type { PodTerm, Spread } from './needs.ts';
import { append, memo } from './pod-index.ts';
import type { PodFacts } from './pod.ts';
import { meetsAll, meetsAnyTerm, requirementsOf, untolerated, type Requirement } from './selectors.ts';

/** Says why a node will not do, if it will not. */
export type Check = (node: NodeState) => string | undefined;

/** How many of some pods are in each domain of one topology key. A domain with none has no entry. */
class Tally {
  readonly counts = new Map<string, number>();

  constructor(
    readonly key: string,
    private readonly within?: Set<NodeState>,
  ) {}

  add(node: NodeState | undefined, amount: number): void {
    const domain = node && (this.within?.has(node) ?? true) ? labelOf(node.labels, this.key) : undefined;
    if (domain === undefined) return;
    const total = (this.counts.get(domain) ?? 0) + amount;
    if (total === 0) this.counts.delete(domain);
    else this.counts.set(domain, total);
  }

  /** Nothing if the node is in no domain. */
  at(node: NodeState): number | undefined {
    const domain = labelOf(node.labels, this.key);
    return domain === undefined ? undefined : (this.counts.get(domain) ?? 0);
  }
}

/** Knows where each pod is. Tallies are made once, when first needed, and then follow every move. */
export class Topology {
  readonly #at = new Map<PodFacts, NodeState | undefined>();
  readonly #tallies = new Map<string, Tally>();
  readonly #countedIn = new Map<PodFacts, Tally[]>();
  /** For each pod, where the pods are whose anti-affinity selects it. */
  readonly #repelledBy = new Map<PodFacts, Tally[]>();
  readonly #eligible = new Map<string, { nodes: Set<NodeState>; domains: number }>();
  readonly #namespaces = new Map<string, string[]>();

  private constructor(private readonly cluster: Cluster) {}

  static *of(cluster: Cluster): Work<Topology> {
    const topology = new Topology(cluster);
    const holders = new Map<string, { term: PodTerm; namespace: string; pods: PodFacts[] }>();
    for (const [node, pods] of [
      ...cluster.nodes.map((each) => [each, each.pods] as const),
      [undefined, cluster.pending] as const,
    ]) {
      for (const pod of pods) {
        topology.#at.set(pod, node);
        for (const term of pod.needs.antiAffinity) {
          const { namespace } = pod;
          memo(holders, JSON.stringify([namespace, term]), () => ({ term, namespace, pods: [] })).pods.push(
            pod,
          );
        }
      }
      yield;
    }
    for (const { term, namespace, pods } of holders.values()) {
      const tally = topology.#count(new Tally(term.topologyKey), pods);
      for (const pod of topology.#select(namespace, term)) append(topology.#repelledBy, pod, tally);
      yield;
    }
    return topology;
  }

  /** Puts a pod on a node, or on none. */
  move(pod: PodFacts, to: NodeState | undefined): void {
    const from = this.#at.get(pod);
    this.#at.set(pod, to);
    for (const tally of this.#countedIn.get(pod) ?? []) {
      tally.add(from, -1);
      tally.add(to, 1);
    }
  }

  /** For a pod that is on no node. They hold until the next move. */
  checks(pod: PodFacts): Check[] {
    const { affinity, antiAffinity, spread } = pod.needs;
    const repelling = [
      ...antiAffinity.map((term) => this.#tally(pod, term, [term])),
      ...(this.#repelledBy.get(pod) ?? []),
    ];
    return [
      ...repelling.map(
        (tally): Check =>
          (node) =>
            tally.at(node) ? 'pod anti-affinity' : undefined,
      ),
      ...(affinity.length > 0 ? [this.#affinity(pod)] : []),
      ...spread.map((constraint) => this.#spread(pod, constraint)),
    ];
  }

  /** As in the scheduler, only a pod that meets all of the terms counts for any of them. */
  #affinity(pod: PodFacts): Check {
    const terms = pod.needs.affinity;
    const tallies = terms.map((term) => this.#tally(pod, term, terms));
    // The first of a group that wants to be together may go anywhere.
    const first =
      tallies.every(({ counts }) => counts.size === 0) &&
      terms.every((term) => this.#selects(pod.namespace, term, pod));
    return (node) =>
      tallies.every((tally) => (tally.at(node) ?? -1) >= (first ? 0 : 1)) ? undefined : 'pod affinity';
  }

  #spread(pod: PodFacts, constraint: Spread): Check {
    const { topologyKey, labelSelector, matchLabelKeys = [], maxSkew, minDomains = 1 } = constraint;
    const sameAsPod = matchLabelKeys.flatMap((key): Requirement[] => {
      const value = labelOf(pod.labels, key);
      return value === undefined ? [] : [{ key, operator: 'In', values: [value] }];
    });
    const requirements = labelSelector ? [...requirementsOf(labelSelector), ...sameAsPod] : [];
    const { id, nodes, domains } = this.#eligibleNodes(pod, constraint);
    const tally = memo(this.#tallies, JSON.stringify([id, pod.namespace, requirements]), () => {
      // Here, unlike elsewhere, an empty selector counts nothing.
      const pods = requirements.length > 0 ? this.cluster.index.select(pod.namespace, requirements) : [];
      return this.#count(
        new Tally(topologyKey, nodes),
        pods.filter(({ deletionAt }) => deletionAt === undefined),
      );
    });
    const full = domains >= minDomains && tally.counts.size === domains;
    const least = full ? Math.min(...tally.counts.values()) : 0;
    const self = Number(meetsAll(pod.labels, requirements));
    return (node) => ((tally.at(node) ?? Infinity) + self - least <= maxSkew ? undefined : 'topology spread');
  }

  /**
   * A node that is being removed stays among them, with no pods: the scheduler still counts its domain while it
   * drains, and would leave the replacements Pending.
   */
  #eligibleNodes(
    { needs }: PodFacts,
    constraint: Spread,
  ): { id: string; nodes: Set<NodeState>; domains: number } {
    const keys = needs.spread.map(({ topologyKey }) => topologyKey);
    const nodeTerms = constraint.nodeAffinityPolicy === 'Ignore' ? [] : needs.nodeTerms;
    const tolerations = constraint.nodeTaintsPolicy === 'Honor' ? needs.tolerations : undefined;
    const id = JSON.stringify([constraint.topologyKey, keys, nodeTerms, tolerations]);
    const eligible = memo(this.#eligible, id, () => {
      const nodes = this.cluster.nodes.filter(
        (node) =>
          keys.every((key) => labelOf(node.labels, key) !== undefined) &&
          nodeTerms.every((terms) => meetsAnyTerm(node, terms)) &&
          !(tolerations && untolerated(tolerations, node.taints)),
      );
      return {
        nodes: new Set(nodes),
        domains: new Set(nodes.map(({ labels }) => labels[constraint.topologyKey])).size,
      };
    });
    return { id, ...eligible };
  }

  /** The pods that meet all of `terms`, by the topology key of `term`. */
  #tally({ namespace }: PodFacts, term: PodTerm, terms: PodTerm[]): Tally {
    return memo(this.#tallies, JSON.stringify([term.topologyKey, namespace, terms]), () => {
      const pods = this.#select(namespace, term).filter((pod) =>
        terms.every((each) => this.#selects(namespace, each, pod)),
      );
      return this.#count(new Tally(term.topologyKey), pods);
    });
  }

  #count(tally: Tally, pods: PodFacts[]): Tally {
    for (const pod of pods) {
      append(this.#countedIn, pod, tally);
      tally.add(this.#at.get(pod), 1);
    }
    return tally;
  }

  #select(home: string, term: PodTerm): PodFacts[] {
    if (!term.labelSelector) return [];
    const requirements = requirementsOf(term.labelSelector);
    return this.#namespacesOf(home, term).flatMap((namespace) =>
      this.cluster.index.select(namespace, requirements),
    );
  }

  #selects(home: string, term: PodTerm, { namespace, labels }: PodFacts): boolean {
    if (!term.labelSelector || !meetsAll(labels, requirementsOf(term.labelSelector))) return false;
    return this.#namespacesOf(home, term).includes(namespace);
  }

  #namespacesOf(home: string, { namespaces = [], namespaceSelector }: PodTerm): string[] {
    if (!namespaceSelector) return namespaces.length > 0 ? [...new Set(namespaces)] : [home];
    return memo(this.#namespaces, JSON.stringify([namespaces, namespaceSelector]), () => {
      const requirements = requirementsOf(namespaceSelector);
      const selected = this.cluster.snapshot.namespaces.filter(({ labels }) =>
        meetsAll(labels, requirements),
      );
      return [...new Set([...namespaces, ...selected.map(({ name }) => name)])];
    });
  }
}
