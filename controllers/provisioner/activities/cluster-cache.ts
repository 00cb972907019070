/**
 * A worker's watch caches of the cluster, so that an evaluation lists nothing. They open with the worker's first
 * evaluation. They can lag, so a step that changes something reads live what justifies the change.
 */
import { isDeepStrictEqual } from 'node:util';
import { follow, persist, SINGLETON, WorkerCache } from 'pawl';
import type { Feed, Key, KubeObject, Tools } from 'pawl';
import { KINDS, type Kind, type Listed, type Observations } from '../domain/facts.ts';
import { memo } from '../domain/pod-index.ts';
import { nodesWithPodEvents, type PodFacts } from '../domain/pod.ts';
import { Consolidations } from '../domain/resource.ts';
import { triggerOf } from '../domain/triggers.ts';
import { readKind, readKinds } from './read.ts';

/** How long a signal may take to become a step. */
const SIGNAL_MS = 2_000;

type Reader = Pick<Tools, 'kube' | 'signal'>;

export class ClusterCache {
  readonly #caches = new Map<Kind<Key>, WorkerCache<KubeObject, Key>>();
  /** By node name, the time of the last pod event that this worker saw. */
  readonly #podEvents = new Map<string, number>();
  #watchingSince?: number;
  /** The pods of the last read, if the watch was down for that read. */
  #listedPods?: Key[];
  /** Runs from the first change that calls for an evaluation until an evaluation reads the caches. */
  #reminder?: NodeJS.Timeout;

  constructor(
    private readonly tools: Tools,
    private readonly intervalMs: number,
  ) {}

  async read(step: Reader): Promise<Listed> {
    clearTimeout(this.#reminder);
    this.#reminder = undefined;
    const listed = await readKinds((kind) => this.readKind(step, kind));
    this.#watchingSince ??= Date.now();
    const names = new Set(listed.nodes.map(({ name }) => name));
    for (const node of this.#podEvents.keys()) if (!names.has(node)) this.#podEvents.delete(node);
    return listed;
  }

  /** A kind whose watch is down is listed through the step's own client, so the step fails with the real cause. */
  async readKind({ kube, signal }: Reader, kind: Kind<Key>): Promise<Key[]> {
    const cache = memo(this.#caches, kind, () => this.#create(kind));
    const current = (await cache.check(signal)).state === 'current';
    // Set only after the first list, whose objects are not changes.
    if (current) cache.onChange = (before, after) => this.#changed(kind, before, after);
    const facts = current ? cache.values() : await readKind(kube, kind);
    if (kind !== KINDS.pods) return facts;

    // While the watch is down, pod events show only as the difference between two reads.
    const watched = current ? [] : cache.values();
    const previous = this.#listedPods ?? (watched.length > 0 && watched);
    if (previous) this.#notePodEvents(previous, facts);
    this.#listedPods = current ? undefined : facts;
    return facts;
  }

  /** This worker's observations, added to those that the workflow remembers from any worker. */
  observations(remembered?: Observations): Observations {
    const stirred = [...(remembered?.stirred ?? []), ...this.#podEvents];
    return { ...remembered, since: this.#watchingSince ?? Date.now(), stirred };
  }

  #create(kind: Kind<Key>): WorkerCache<KubeObject, Key> {
    const feed: Feed<KubeObject> = (follower, options) =>
      follow(this.tools.kube, kind.type, options, follower);
    return new WorkerCache(kind.type.kind, feed, (object) => kind.facts(object), this.tools);
  }

  #notePodEvents(before: Key[], after: Key[]): void {
    const nodes = nodesWithPodEvents(before as PodFacts[], after as PodFacts[]);
    for (const node of nodes) this.#podEvents.set(node, Date.now());
  }

  #changed(kind: Kind<Key>, before?: Key, after?: Key): void {
    if (kind === KINDS.pods) this.#notePodEvents(before ? [before] : [], after ? [after] : []);
    if (this.#reminder || isDeepStrictEqual(triggerOf(kind, before), triggerOf(kind, after))) return;
    // The watcher signals a change within one interval, and an evaluation follows within another. If none follows,
    // the last evaluation may have run before this cache had the change, so ask for another.
    const wake = (): Promise<void> => this.tools.wake(Consolidations, SINGLETON);
    this.#reminder = setTimeout(
      () => void persist(wake, this.tools.signal).catch(() => undefined),
      2 * this.intervalMs + SIGNAL_MS,
    ).unref();
  }
}
