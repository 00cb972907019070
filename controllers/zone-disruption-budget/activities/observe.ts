import { LRUCache } from 'lru-cache';
import {
  allOf,
  Nodes,
  Pods,
  selectorText,
  StatefulSets,
  ZONE_LABEL,
  type Kube,
  type KubeObject,
  type LabelSelector,
  type Permission,
} from 'pawl';
import {
  absentFrom,
  coveredSets,
  podFacts,
  setFacts,
  type BudgetFacts,
  type PodFacts,
  type Snapshot,
} from '../domain/snapshot.ts';

/** What `Observer` reads. */
export const READS: Permission[] = [
  { type: Pods, verbs: ['list'] },
  { type: StatefulSets, verbs: ['list'] },
  { type: Nodes, verbs: ['get', 'list'] },
];

/** For more nodes than this, one list of all nodes is quicker. */
const MAX_NODE_READS = 20;

/** Reads what a budget counts from the API server. Read the budget first, so that no pod is older than its status. */
export class Observer {
  /** Each pod's last known zone, by uid, in case its node loses the label or is deleted. */
  readonly #zones = new LRUCache<string, { zone: string; at: number }>({
    maxSize: 100_000,
    sizeCalculation: (): number => 1,
    ttl: 2 * 60 * 60_000,
  });

  /** A pod never changes nodes, so its zone may be reused for `reuseZoneMs` without a look at the node. */
  constructor(private readonly reuseZoneMs = 0) {}

  async observe(kube: Kube, budget: BudgetFacts): Promise<Snapshot> {
    const { namespace, selector } = budget;
    const now = Date.now();
    if (!selector) return { now, budget, sets: [], pods: [] };

    async function list(selecting: LabelSelector): Promise<PodFacts[]> {
      const pods = await kube.list(Pods, { namespace, labelSelector: selectorText(selecting) });
      return pods.flatMap((pod) => podFacts(pod) ?? []);
    }
    const [covered, stored] = await Promise.all([list(selector), kube.list(StatefulSets, { namespace })]);
    const snapshot = { now, budget, sets: stored.flatMap((set) => setFacts(set) ?? []), pods: covered };

    // A replica that the selector did not find is missing, or else has other labels.
    const incomplete = coveredSets(snapshot).filter((set) => absentFrom(set, covered).total > 0);
    const others = await allOf(incomplete.map((set) => list(set.selector)));
    const pods = new Map([...others.flat(), ...covered].map((pod) => [pod.name, pod]));
    return { ...snapshot, pods: await this.#zoned(kube, [...pods.values()], now) };
  }

  async #zoned(kube: Kube, pods: PodFacts[], now: number): Promise<PodFacts[]> {
    const due = pods.filter(({ uid }) => (this.#zones.get(uid)?.at ?? 0) + this.reuseZoneMs <= Date.now());
    const nodes = await readNodes(kube, [...new Set(due.flatMap(({ node }) => node ?? []))]);
    const zones = new Map(nodes.map(({ metadata }) => [metadata.name, metadata.labels?.[ZONE_LABEL]]));
    for (const { uid, node = '' } of due) {
      const zone = zones.get(node);
      if (zone) this.#zones.set(uid, { zone, at: now });
    }
    return pods.map((pod) => ({ ...pod, zone: this.#zones.get(pod.uid)?.zone }));
  }
}

async function readNodes(kube: Kube, names: string[]): Promise<KubeObject[]> {
  if (names.length > MAX_NODE_READS) return (await kube.listMetadata(Nodes, {}, {})).items;
  const nodes = await allOf(names.map((name) => kube.getMetadata(Nodes, { name })));
  return nodes.filter((node) => node !== undefined);
}
