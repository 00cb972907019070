/** The constraints between pods: affinity, anti-affinity and topology spread. */
import { labelOf } from 'pawl';
import type { Cluster, NodeState, Work } from './cluster.ts';
import type { Needs, PodTerm, Spread } from './needs.ts';
import { addCount, memo } from './pod-index.ts';
import type { PodFacts } from './pod.ts';
import { meetsAll, meetsAnyTerm, requirementsOf, untolerated, type Requirement } from './selectors.ts';

/** Returns why a node is unsuitable, or undefined. */
export type Check = (node: NodeState) => string | undefined;

/** Counts a set of pods in each domain of one topology key. A domain with no such pod has no entry. */
class Tally {
  readonly counts = new Map<string, number>();

  constructor(
    readonly key: string,
    private readonly within?: Set<NodeState>,
  ) {}

  add(node: NodeState | undefined, amount: number): void {
    const domain = node && (this.within?.has(node) ?? true) ? labelOf(node.labels, this.key) : undefined;
    if (domain !== undefined) addCount(this.counts, domain, amount);
  }

  /** Undefined if the node is in no domain. */
  at(node: NodeState): number | undefined {
    const domain = labelOf(node.labels, this.key);
    return domain === undefined ? undefined : (this.counts.get(domain) ?? 0);
  }
}

interface Tracked {
  at: NodeState | undefined;
  countedIn: Tally[];
  /** Tallies of the pods whose required anti-affinity selects this pod. */
  repelledBy: Tally[];
  /** Tallies of the pods whose preferred anti-affinity selects this pod. */
  shunnedBy: Tally[];
}

/** The pods of one namespace that have an anti-affinity term. */
interface Holders {
  term: PodTerm;
  namespace: string;
  pods: PodFacts[];
}

/** The tallies for a pod's own constraints. Its replicas share them. */
interface Counted {
  avoided: Tally[];
  sought: Tally[];
  spread: Spreading[];
}

interface Spreading {
  constraint: Spread;
  requirements: Requirement[];
  tally: Tally;
  domains: number;
}

export function spreadCheck(pod: PodFacts, { constraint, requirements, tally, domains }: Spreading): Check {
  const { maxSkew, minDomains = 1 } = constraint;
  const full = domains >= minDomains && tally.counts.size === domains;
  const least = full ? Math.min(...tally.counts.values()) : 0;
  const self = Number(meetsAll(pod.labels, requirements));
  return (node) => ((tally.at(node) ?? Infinity) + self - least <= maxSkew ? undefined : 'topology spread');
}

/** Tracks the node of each pod. A tally is made when first needed, and every move updates it. */
export class Topology {
  readonly #nodes: Map<string | undefined, NodeState>;
  readonly #pods = new Map<PodFacts, Tracked>();
  readonly #tallies = new Map<string, Tally>();
  readonly #counted = new Map<Needs, Map<string, Counted>>();
  readonly #eligible = new Map<string, { nodes: Set<NodeState>; domains: number }>();
  readonly #namespaces = new Map<string, string[]>();

  private constructor(private readonly cluster: Cluster) {
    this.#nodes = new Map(cluster.nodes.map((node) => [node.name, node]));
  }

  static *of(cluster: Cluster): Work<Topology> {
    const topology = new Topology(cluster);
    yield* topology.#repel('repelledBy', ({ antiAffinity }) => antiAffinity);
    yield* topology.#repel('shunnedBy', ({ preferred }) => preferred.antiAffinity);
    return topology;
  }

  *#repel(field: 'repelledBy' | 'shunnedBy', termsOf: (needs: Needs) => PodTerm[]): Work<void> {
    const holders = new Map<string, Holders>();
    // Replicas share their terms, so a term is turned into text only once for each namespace.
    const known = new Map<PodTerm, Map<string, Holders>>();
    for (const pods of [...this.cluster.nodes.map((node) => node.pods), this.cluster.pending]) {
      for (const pod of pods) {
        for (const term of termsOf(pod.needs)) {
          const { namespace } = pod;
          const byNamespace = memo(known, term, () => new Map<string, Holders>());
          memo(byNamespace, namespace, () =>
            memo(holders, `${namespace} ${JSON.stringify(term)}`, () => ({ term, namespace, pods: [] })),
          ).pods.push(pod);
        }
      }
      yield;
    }
    for (const { term, namespace, pods } of holders.values()) {
      const tally = this.#count(new Tally(term.topologyKey), pods);
      for (const pod of this.#select(namespace, term)) this.#track(pod)[field].push(tally);
      yield;
    }
  }

  /** Puts a pod on a node, or on none. */
  move(pod: PodFacts, to: NodeState | undefined): void {
    const tracked = this.#track(pod);
    for (const tally of tracked.countedIn) {
      tally.add(tracked.at, -1);
      tally.add(to, 1);
    }
    tracked.at = to;
  }

  nodeOf(pod: PodFacts): NodeState | undefined {
    return this.#track(pod).at;
  }

  /** Tallies of the pods that prefer to be away from `pod`. */
  shunning(pod: PodFacts): Tally[] {
    return this.#track(pod).shunnedBy;
  }

  #track(pod: PodFacts): Tracked {
    return memo(this.#pods, pod, () => ({
      at: this.#nodes.get(pod.node),
      countedIn: [],
      repelledBy: [],
      shunnedBy: [],
    }));
  }

  /** The checks for a pod that is on no node. They are valid until the next move. */
  checks(pod: PodFacts): Check[] {
    const { avoided, sought, spread } = this.#countedBy(pod);
    const repelling = avoided.concat(this.#track(pod).repelledBy);
    const checks = spread.map((each) => spreadCheck(pod, each));
    if (sought.length > 0) checks.unshift(this.#affinity(pod, sought));
    if (repelling.length > 0)
      checks.unshift((node) => (repelling.some((tally) => tally.at(node)) ? 'pod anti-affinity' : undefined));
    return checks;
  }

  #countedBy(pod: PodFacts): Counted {
    const { needs, namespace, labels } = pod;
    let id = namespace;
    for (const { matchLabelKeys = [] } of needs.spread)
      for (const key of matchLabelKeys) id += ` ${labelOf(labels, key) ?? '?'}`;
    return memo(
      memo(this.#counted, needs, () => new Map<string, Counted>()),
      id,
      () => ({
        avoided: needs.antiAffinity.map((term) => this.tally(pod, term)),
        // As in the scheduler, only a pod that meets all of the terms counts for any of them.
        sought: needs.affinity.map((term) => this.tally(pod, term, needs.affinity)),
        spread: needs.spread.map((constraint) => this.spreading(pod, constraint, needs.spread)),
      }),
    );
  }

  #affinity(pod: PodFacts, tallies: Tally[]): Check {
    // The first of a group that wants to be together may go anywhere.
    const first =
      tallies.every(({ counts }) => counts.size === 0) &&
      pod.needs.affinity.every((term) => this.selects(pod.namespace, term, pod));
    return (node) =>
      tallies.every((tally) => (tally.at(node) ?? -1) >= (first ? 0 : 1)) ? undefined : 'pod affinity';
  }

  /**
   * `peers` are the pod's constraints with the same `whenUnsatisfiable`. A node counts only if it has all their keys.
   */
  spreading(pod: PodFacts, constraint: Spread, peers: Spread[]): Spreading {
    const { topologyKey, labelSelector, matchLabelKeys = [] } = constraint;
    const sameAsPod = matchLabelKeys.flatMap((key): Requirement[] => {
      const value = labelOf(pod.labels, key);
      return value === undefined ? [] : [{ key, operator: 'In', values: [value] }];
    });
    const requirements = labelSelector ? [...requirementsOf(labelSelector), ...sameAsPod] : [];
    const { id, nodes, domains } = this.#eligibleNodes(pod, constraint, peers);
    const tally = memo(this.#tallies, JSON.stringify([id, pod.namespace, requirements]), () => {
      // In a spread constraint, unlike in affinity, an empty selector matches no pod.
      const pods = requirements.length > 0 ? this.cluster.index.select(pod.namespace, requirements) : [];
      return this.#count(
        new Tally(topologyKey, nodes),
        pods.filter(({ deletionAt }) => deletionAt === undefined),
      );
    });
    return { constraint, requirements, tally, domains };
  }

  /**
   * The nodes that count for a spread constraint. A node that is being removed still counts, with no pods: the
   * scheduler counts its domain during the drain, and would leave the replacements Pending.
   */
  #eligibleNodes(
    { needs }: PodFacts,
    constraint: Spread,
    peers: Spread[],
  ): { id: string; nodes: Set<NodeState>; domains: number } {
    const keys = peers.map(({ topologyKey }) => topologyKey);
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
  tally({ namespace }: PodFacts, term: PodTerm, terms = [term]): Tally {
    return memo(this.#tallies, JSON.stringify([term.topologyKey, namespace, terms]), () => {
      const pods = this.#select(namespace, term).filter((pod) =>
        terms.every((each) => this.selects(namespace, each, pod)),
      );
      return this.#count(new Tally(term.topologyKey), pods);
    });
  }

  #count(tally: Tally, pods: PodFacts[]): Tally {
    for (const pod of pods) {
      const { at, countedIn } = this.#track(pod);
      countedIn.push(tally);
      tally.add(at, 1);
    }
    return tally;
  }

  #select(home: string, term: PodTerm): PodFacts[] {
    if (!term.labelSelector) return [];
    const requirements = requirementsOf(term.labelSelector);
    const lists = this.#namespacesOf(home, term).map((each) => this.cluster.index.select(each, requirements));
    return lists.length === 1 ? (lists[0] ?? []) : lists.flat();
  }

  selects(home: string, term: PodTerm, { namespace, labels }: PodFacts): boolean {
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
