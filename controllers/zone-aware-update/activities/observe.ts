import { LRUCache } from 'lru-cache';
import {
  allOf,
  hasCode,
  keyText,
  Nodes,
  Pods,
  selectorText,
  StatefulSets,
  ZONE_LABEL,
  type Key,
  type Kube,
  type StatefulSet,
  type Step,
} from 'pawl';
import type { Batch } from '../domain/batch.ts';
import { specSchema, ZoneAwareUpdates, type ZoneAwareUpdate } from '../domain/resource.ts';
import {
  oldPods,
  podFacts,
  setFacts,
  setKeyOf,
  updateFacts,
  type PodFacts,
  type Snapshot,
  type UpdateFacts,
  type ZonedPod,
} from '../domain/snapshot.ts';
import { checkBudgets, readBudgets } from './budgets.ts';

/** Pods change fastest, so they are listed again if the other reads finish this long after the pod list. */
const STALE_MS = 250;

interface Observation extends Snapshot {
  statefulSet?: StatefulSet;
}

/** A StatefulSet's selector and pods at the last read. They only let requests start early, and decide nothing. */
interface Layout {
  selector: string;
  pods: Pick<PodFacts, 'node' | 'name'>[];
}

type NodeZones = Map<string, string | undefined>;

/** Reads a rollout from the API server, never from a cache. */
export class Observer {
  /** Each node's last known zone, in case the node loses its label or is deleted. Losing an entry only causes a wait. */
  readonly #lastZones = new LRUCache<string, string>({
    maxSize: 100_000,
    sizeCalculation: (): number => 1,
    ttl: 2 * 60 * 60 * 1000,
  });
  readonly #layouts = new LRUCache<string, Layout>({
    maxSize: 100_000,
    sizeCalculation: ({ pods }): number => pods.length + 1,
  });
  /** False once the API server has refused the field selector, as it does under upstream's CRD. */
  #selectable = true;

  async observe(kube: Kube, resource: ZoneAwareUpdate): Promise<Observation> {
    const observed = await this.#read(kube, updateFacts(resource));
    return this.#zoned(observed, await readZones(kube, nodesOf(observed.pods)));
  }

  /**
   * Reads a rollout just before a deletion. Gates and nodes can be slow to answer, so the resource, its StatefulSet
   * and the pods are read after them. The zones of the batch and of pods that are down make a deletion safe, so those
   * nodes are always read. For the other pods, the last known zone will do.
   */
  async observeAfter(gates: Promise<unknown>, step: Step<ZoneAwareUpdate>, batch: Batch): Promise<Snapshot> {
    const names = new Set(batch.pods.map(({ name }) => name));
    const zones: NodeZones = new Map();
    const { pods = [] } = this.#layouts.get(keyText(setKeyOf(updateFacts(step.resource)))) ?? {};
    let unread = nodesOf(pods.filter(({ name }) => names.has(name)));
    for (;;) {
      const [more] = await Promise.all([readZones(step.kube, unread), gates]);
      for (const [node, zone] of more) zones.set(node, zone);
      const asked = updateFacts(step.resource);
      const observed = await this.#read(step.kube, asked, step.reread());
      const update = updateFacts(step.resource);
      // The old pods' zones give the order, and the new pods' zones say whether an approval is due.
      const lacksZone = ({ node = '', revision }: PodFacts): boolean =>
        !this.#lastZones.has(node) && (revision !== batch.revision || update.approveAfter !== undefined);
      const decisive = observed.pods.filter(
        (pod) => names.has(pod.name) || !pod.ready || pod.terminating || lacksZone(pod),
      );
      unread = nodesOf(decisive).filter((node) => !zones.has(node));
      if (unread.length === 0 && update.spec.statefulset === asked.spec.statefulset)
        return this.#zoned({ ...observed, update }, zones);
    }
  }

  async #read(kube: Kube, update: UpdateFacts, beside?: Promise<void>): Promise<Observation> {
    const key = setKeyOf(update);
    const now = Date.now();
    // The spec is unchecked if it is absent or the resource is being deleted, and a bad name must not enter a URL.
    if (!specSchema.shape.statefulset.safeParse(key.name).success) {
      await beside;
      return { now, update, rivals: [], pods: [] };
    }

    const guess = this.#layouts.get(keyText(key))?.selector;
    const [statefulSet, rivals, shared, early] = await Promise.all([
      kube.get(StatefulSets, key),
      this.#readRivals(kube, key),
      readBudgets(kube, key.namespace),
      guess === undefined ? undefined : readPods(kube, key, guess),
      beside,
    ]);
    if (!statefulSet) return { now, update, rivals, pods: [] };

    const selector = selectorText(statefulSet.spec.selector);
    const usable = early && guess === selector && performance.now() - early.at < STALE_MS;
    const listed = usable ? early : await readPods(kube, key, selector);
    const pods = listed.pods.filter(({ owner }) => owner.uid === statefulSet.metadata.uid);
    this.#layouts.set(keyText(key), {
      selector,
      pods: pods.map(({ node, name }) => ({ node, name })),
    });
    const set = setFacts(statefulSet);
    const budgets = await checkBudgets(kube, shared, oldPods(set, pods));
    return { now, update, rivals, statefulSet, set, pods, budgets };
  }

  async #readRivals(kube: Kube, key: Key): Promise<UpdateFacts[]> {
    const fieldSelector = this.#selectable ? `spec.statefulset=${key.name}` : undefined;
    try {
      const updates = await kube.list(ZoneAwareUpdates, { namespace: key.namespace, fieldSelector });
      return updates.filter(({ spec }) => spec?.statefulset === key.name).map(updateFacts);
    } catch (error) {
      if (!fieldSelector || !hasCode(error, 400)) throw error;
      this.#selectable = false;
      return this.#readRivals(kube, key);
    }
  }

  #zoned(observed: Observation, zones: NodeZones): Observation {
    return { ...observed, pods: observed.pods.map((pod) => ({ ...pod, zone: this.#zoneOf(pod, zones) })) };
  }

  #zoneOf(pod: PodFacts, zones: NodeZones): string | undefined {
    if (pod.node === undefined) return undefined;
    const zone = zones.get(pod.node);
    if (!zone) return this.#lastZones.get(pod.node);
    this.#lastZones.set(pod.node, zone);
    return zone;
  }
}

async function readPods(
  kube: Kube,
  { namespace }: Key,
  labelSelector: string,
): Promise<{ pods: ZonedPod[]; at: number }> {
  const pods: ZonedPod[] = [];
  await kube.each(Pods, { namespace, labelSelector }, (pod) => {
    const facts = podFacts(pod);
    if (facts) pods.push({ ...facts, version: pod.metadata.resourceVersion });
  });
  return { pods, at: performance.now() };
}

function nodesOf(pods: Pick<PodFacts, 'node'>[]): string[] {
  return [...new Set(pods.flatMap(({ node }) => node ?? []))];
}

async function readZones(kube: Kube, names: string[]): Promise<NodeZones> {
  const nodes = await allOf(names.map((name) => kube.getMetadata(Nodes, { name })));
  return new Map(names.map((name, index) => [name, nodes[index]?.metadata.labels?.[ZONE_LABEL]]));
}
