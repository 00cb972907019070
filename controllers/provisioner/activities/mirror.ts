/**
 * A worker's watch cache, so that evaluating a busy cluster every few seconds lists nothing. It starts with the
 * first evaluation that this process gets. Only plans rest on it: a step that changes something reads live.
 */
import { isDeepStrictEqual } from 'node:util';
import { aborted, follow, persist, SINGLETON, type Follower, type KubeObject, type Tools } from 'pawl';
import { KINDS, type Kind, type Listed, type Seen } from '../domain/facts.ts';
import { markOf } from '../domain/marks.ts';
import { stirredNode, type PodFacts } from '../domain/pod.ts';
import { Consolidations } from '../domain/resource.ts';
import { readKind, readKinds } from './read.ts';

/** How long a signal may take to become a step. */
const SIGNAL_MS = 2_000;

type Reader = Pick<Tools, 'kube' | 'signal'>;

class Copy<F> implements Follower<KubeObject> {
  /** By uid. */
  values = new Map<string, F>();
  /** False while the watch is broken, or the kind is not served. */
  current = false;
  #listed = false;
  readonly #tried = new AbortController();

  constructor(
    private readonly kind: Kind<F>,
    private readonly changed: (before: F | undefined, after: F | undefined) => void,
  ) {}

  /** Resolves once the first list has succeeded or failed. */
  tried(): Promise<void> {
    return aborted(this.#tried.signal);
  }

  relist(): ReturnType<Follower<KubeObject>['relist']> {
    const values = new Map<string, F>();
    this.current = false;
    return {
      add: (object) => values.set(object.metadata.uid, this.kind.facts(object)),
      commit: () => {
        if (this.#listed) {
          for (const uid of new Set([...this.values.keys(), ...values.keys()]))
            this.changed(this.values.get(uid), values.get(uid));
        }
        [this.values, this.current, this.#listed] = [values, true, true];
        this.#tried.abort();
      },
    };
  }

  change(object: KubeObject, deleted: boolean): void {
    const { uid } = object.metadata;
    const after = deleted ? undefined : this.kind.facts(object);
    this.changed(this.values.get(uid), after);
    if (after) this.values.set(uid, after);
    else this.values.delete(uid);
  }

  contact(): void {
    this.current = true;
  }

  failure(): void {
    this.current = false;
    this.#tried.abort();
  }
}

export class Mirror {
  readonly #copies = new Map<Kind<unknown>, Copy<unknown>>();
  readonly #stirred = new Map<string, number>();
  #since?: number;
  /** By uid, the last list of pods, if the watch was down for it. */
  #listedPods?: Map<string, PodFacts>;
  /** Set from the first change that marks the cluster, until an evaluation reads it. */
  #reminder?: NodeJS.Timeout;

  constructor(
    private readonly tools: Tools,
    private readonly intervalMs: number,
  ) {}

  async read(step: Reader): Promise<Listed> {
    clearTimeout(this.#reminder);
    this.#reminder = undefined;
    const listed = await readKinds((kind) => this.readKind(step, kind));
    this.#since ??= Date.now();
    const names = new Set(listed.nodes.map(({ name }) => name));
    for (const node of this.#stirred.keys()) if (!names.has(node)) this.#stirred.delete(node);
    return listed;
  }

  /** A kind whose watch is down is listed through the step’s own client, so the step fails for the real cause. */
  async readKind<F>({ kube, signal }: Reader, kind: Kind<F>): Promise<F[]> {
    const copy = this.#copies.get(kind) ?? this.#start(kind);
    await Promise.race([copy.tried(), aborted(signal)]);
    const facts = copy.current ? [...copy.values.values()] : await readKind(kube, kind);
    if (kind.type === KINDS.pods.type) this.#notePods(copy as Copy<PodFacts>, facts as PodFacts[]);
    return facts as F[];
  }

  /** While the watch is down, pods' comings and goings show only as the difference between two lists. */
  #notePods({ current, values }: Copy<PodFacts>, pods: PodFacts[]): void {
    const before = this.#listedPods ?? (values.size > 0 ? values : undefined);
    const after = current ? undefined : new Map(pods.map((pod) => [pod.uid, pod]));
    this.#listedPods = after;
    if (!before || !after) return;
    for (const uid of new Set([...before.keys(), ...after.keys()]))
      this.#stir(before.get(uid), after.get(uid));
  }

  #stir(before: PodFacts | undefined, after: PodFacts | undefined): void {
    const node = stirredNode(before, after);
    if (node) this.#stirred.set(node, Date.now());
  }

  /** What this process has seen, and what others saw and left in the workflow's memory. */
  seen(remembered: Seen | undefined): Seen {
    const stirred = [...(remembered?.stirred ?? []), ...this.#stirred];
    return { ...remembered, since: this.#since ?? Date.now(), stirred };
  }

  #start(kind: Kind<unknown>): Copy<unknown> {
    const copy = new Copy(kind, (before, after) => {
      if (kind === KINDS.pods) this.#stir(before as PodFacts, after as PodFacts);
      if (!this.#reminder && !isDeepStrictEqual(markOf(kind, before), markOf(kind, after))) this.#remind();
    });
    this.#copies.set(kind, copy);
    const { kube, watchTimeoutMs, signal } = this.tools;
    void follow(kube, kind.type, { watchTimeoutMs, signal }, copy);
    return copy;
  }

  /**
   * The watcher signals a change within one interval, and an evaluation follows within another. If none comes, the
   * watcher was ahead of this cache, and its signal may have been spent on a look that could not see the change.
   */
  #remind(): void {
    const wake = (): Promise<void> => this.tools.wake(Consolidations, SINGLETON);
    this.#reminder = setTimeout(
      () => void persist(wake, this.tools.signal).catch(() => undefined),
      2 * this.intervalMs + SIGNAL_MS,
    ).unref();
  }
}
