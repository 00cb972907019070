import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../domain/errors.ts';
import { titleOf } from '../../domain/identity.ts';
import { keyText, type Key, type ResourceType } from '../../domain/kubernetes.ts';
import type { Rest } from '../../domain/rest.ts';
import type { Settings, Values } from '../../domain/settings.ts';
import { isOfKind, Suspensions } from '../../domain/suspension-kind.ts';
import type { Installation } from '../installation.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Digester, Narrowing, Watch, WatcherFeed, Watches } from '../watches.ts';
import { Alarms } from './alarms.ts';
import { Backlog } from './backlog.ts';
import { Cache } from './cache.ts';
import type { Wake } from './dispatcher.ts';
import { essentials, ownChange, restingDigestOf, type Essentials, type Kept } from './essentials.ts';
import { addGauge } from './gauge.ts';
import { Guard } from './guard.ts';
import { Roster } from './roster.ts';
import type { Keyed, Source, Subscriber } from './source.ts';

const UNREADABLE = 'a change that the watcher cannot read';

export interface TrackerPorts {
  watch(type: ResourceType, narrowing: Narrowing): Source;
  follow(name: string, feed: WatcherFeed<Keyed>): Source;
  wake(key: Key, wake: Wake): void;
  /** A list has left resources in the backlog to be compared with their workflows. */
  compare(): void;
  /** Whether any of the controller's own kinds is installed. One is enough, as with two generations of an API. */
  anyInstalled(): boolean;
}

/** Turns one reconciler's watch events into signals, and drops those that change no digest. */
export class Tracker {
  readonly kind: string;
  readonly #watches: { source: Source; subscriber: Subscriber }[] = [];
  /** Absent for a virtual kind. */
  readonly #objects?: Cache<Kept>;
  readonly #roster: Roster;
  readonly #digester: Digester;
  readonly #versioned: boolean;
  /** A cache has had to leave out an object, so the digests may lack a change. */
  #partial = false;
  readonly #known = new Map<string, { resource: Essentials; digest: unknown; rest?: Rest }>();
  readonly #rechecks = new Alarms((key) => this.#check(key, 'a timer in the watcher'));
  /** Set for a key while its last signal is more recent than the digester's minimum interval. */
  readonly #pauses = new Alarms((key) => {
    const why = this.#heldBack.get(keyText(key));
    this.#heldBack.delete(keyText(key));
    if (why) this.#announce(key, why);
  });
  readonly backlog = new Backlog((key) => this.revisit(key, 'a new list by the watcher'));
  /** The cause of each signal that waits for such a pause to end. */
  readonly #heldBack = new Map<string, string>();

  constructor(
    { resource, readOnly, version, watch }: Reconciler,
    private readonly installation: Pick<Installation, 'scope' | 'log' | 'metrics'>,
    private readonly ports: TrackerPorts,
    settings: Values<Settings>,
  ) {
    this.kind = resource.kind;
    this.#versioned = !!version;
    const watches: Watches = {
      scope: installation.scope,
      watch: (type, interest) => this.#subscribe(ports.watch(type, interest), interest),
      follow: (name, feed, interest) => this.#subscribe(ports.follow(name, feed), interest),
      recheck: (key, afterMs) => this.#rechecks.set(key, afterMs),
      gauge: (name, help, labelNames, samples) =>
        addGauge(installation.metrics, { name, help, labelNames }, () =>
          // A name that only a Suspension keeps has no samples.
          this.synced ? (this.#objects?.values() ?? this.#digester.keys?.() ?? []).flatMap(samples) : [],
        ),
    };
    if (!resource.virtual) {
      this.#objects = watches.watch(resource, {
        labelSelector: installation.scope.selector,
        keep: (object) => essentials(object, readOnly),
        affects: (key) => [key],
      });
    }
    const guard = new Guard({
      kind: this.kind,
      log: installation.log,
      recheckAll: () => {
        // Include the last known resources, since a virtual resource may have just gone.
        const keys = [...[...this.#known.values()].map(({ resource }) => resource), ...this.keys()];
        for (const key of new Map(keys.map((each) => [keyText(each), each])).values())
          this.#check(key, UNREADABLE);
      },
      revisitAll: () => {
        this.#partial = true;
        if (this.synced) for (const key of this.keys()) this.revisit(key, UNREADABLE);
      },
    });
    this.#digester = guard.digester(watch?.(guard.watches(watches), settings) ?? { digest: () => undefined });
    const suspensions = watches.watch(Suspensions, {
      optional: true,
      advisory: true,
      keep: ({ metadata: { name }, spec }) =>
        // A name would give a singleton a second workflow.
        isOfKind({ spec }, this.kind) && !(resource.virtual === 'singleton' && spec.name)
          ? { name, spec }
          : undefined,
      affects: ({ spec: { name } }) => (name && resource.virtual ? [{ name }] : this.keys()),
    });
    this.#roster = new Roster({
      kind: this.kind,
      objects: this.#objects,
      suspensions,
      digester: this.#digester,
      recheck: (key, afterMs) => this.#rechecks.set(key, afterMs),
    });
  }

  /** Whether every list is complete. Until then a digest may be wrong, and a missing key may yet exist. */
  get synced(): boolean {
    return this.#watches.every(({ subscriber }) => subscriber.synced);
  }

  get installed(): boolean {
    const [own] = this.#watches;
    return this.#objects !== undefined && !!own?.subscriber.synced && own.source.awaited;
  }

  /** Opens the first watch alone, so that a controller whose CRD is missing costs nothing and needs no more access. */
  start(): void {
    for (const source of this.#gates()) source.open();
  }

  /** The first watch, or all of the optional ones that come first. */
  #gates(): Source[] {
    const required = this.#watches.findIndex(({ subscriber }) => !subscriber.optional);
    return this.#watches
      .slice(0, required < 0 ? undefined : Math.max(1, required))
      .map(({ source }) => source);
  }

  keys(): Key[] {
    return this.#roster.keys();
  }

  /** Asks for a pass, behind live changes. */
  revisit(key: Key, why: string): void {
    this.#reconcile(key, { urgent: false, why, resting: () => this.#restingReason(key) });
  }

  /** The hash that the resource's workflow is to store, unless the caches may be behind or a signal is still to come. */
  restingDigest(key: Key): string | undefined {
    const known = this.#known.get(keyText(key));
    if (!known || this.#heldBack.has(keyText(key)) || this.backlog.isDue(key)) return undefined;
    if (this.#partial || this.#watches.some(({ source }) => source.behind)) return undefined;
    known.rest ??= this.#restOf(key);
    return known.rest?.restingDigest;
  }

  #subscribe<T extends Keyed, V extends Key>(
    source: Source,
    { keep, affects, optional, advisory }: Watch<T, V>,
  ): Cache<V> {
    const cache = new Cache<V>();
    const subscriber: Subscriber = {
      cache,
      keep,
      optional,
      advisory,
      synced: false,
      listed: this.#listed,
      dispensable: () => !!optional || (Object.is(cache, this.#objects) && this.ports.anyInstalled()),
      changed: (values: V[]): void => {
        if (!this.synced) return;
        const affected = values.flatMap((value) =>
          affects(value).map((key) => [keyText(key), { key, value }] as const),
        );
        for (const { key, value } of new Map(affected).values())
          this.#check(key, `a change to ${titleOf(source.kind, value)}`);
      },
    };
    this.#watches.push({ source, subscriber });
    source.subscribers.push(subscriber);
    return cache;
  }

  /** A list does not show what happened before it, so every resource gets a pass unless it is known to need none. */
  readonly #listed = (): void => {
    if (this.#gates().some(({ served }) => served)) for (const { source } of this.#watches) source.open();
    if (!this.synced) return;
    const keys = this.keys();
    for (const key of keys) {
      const resource = this.#roster.get(key);
      if (resource && !this.#known.has(keyText(key))) this.#note(resource);
    }
    if (this.backlog.fill(keys, (key) => this.#restOf(key))) this.ports.compare();
  };

  #restOf(key: Key): Rest | undefined {
    if (this.#partial) return undefined;
    const [known, reason] = [this.#known.get(keyText(key)), this.#restingReason(key)];
    if (reason !== undefined) return { reason };
    if (!known || !this.#versioned || known.digest instanceof Error) return undefined;
    return { restingDigest: restingDigestOf(known.resource, this.#objects?.get(key), known.digest) };
  }

  #restingReason(key: Key): string | undefined {
    const { resource, digest } = this.#known.get(keyText(key)) ?? {};
    const isPlain = resource && !resource.suspended && !resource.deleting && !(digest instanceof Error);
    return isPlain && !this.#objects?.get(key)?.unsettled ? this.#digester.restingReason?.(key) : undefined;
  }

  #check(key: Key, why: string): void {
    const resource = this.#roster.get(key);
    const before = this.#known.get(keyText(key));
    const digest = resource && this.#note(resource);
    if (!resource) this.#known.delete(keyText(key));
    const digested = before && !before.resource.suspended && !(before.digest instanceof Error);
    if (!resource && digested && this.#digester.isEnding?.(before.digest)) return;

    if (!isDeepStrictEqual(before?.resource, resource)) {
      // A virtual resource often disappears because of its own running step, so only a suspension interrupts that step.
      const interrupts = this.#objects || !!before?.resource.suspended !== !!resource?.suspended;
      this.#wake(key, {
        signal: interrupts ? 'retry' : 'reconcile',
        urgent: true,
        why: ownChange(before?.resource, resource) ?? why,
      });
    } else if (before && !before.resource.suspended && this.#isNews(before.digest, digest)) {
      if (this.#pauses.has(key)) this.#heldBack.set(keyText(key), why);
      else this.#announce(key, why);
    }
  }

  #announce(key: Key, why: string): void {
    const { minIntervalMs } = this.#digester;
    if (minIntervalMs) this.#pauses.set(key, minIntervalMs);
    this.#reconcile(key, { urgent: true, why });
  }

  #reconcile(key: Key, wake: Pick<Wake, 'urgent' | 'why' | 'resting'>): void {
    this.#wake(key, { ...wake, signal: 'reconcile', forecast: () => this.#forecast(key) });
  }

  #wake(key: Key, wake: Wake): void {
    const suspended = (): boolean => !this.#objects && !!this.#known.get(keyText(key))?.resource.suspended;
    this.backlog.signalled(key);
    this.ports.wake(key, { ...wake, suspended });
  }

  #forecast(key: Key): unknown {
    const known = this.#known.get(keyText(key));
    if (!known || known.resource.suspended || known.digest instanceof Error) return undefined;
    try {
      return this.#digester.forecast?.(key);
    } catch (error) {
      this.#cannotCompute('forecast', key, error);
      return undefined;
    }
  }

  #isNews(before: unknown, after: unknown): boolean {
    if (before instanceof Error || after instanceof Error) return true;
    return !isDeepStrictEqual(before, after) && !this.#digester.isExpected?.(before, after);
  }

  #note(resource: Essentials): unknown {
    let digest: unknown;
    try {
      digest = resource.suspended ? undefined : this.#digester.digest(resource);
    } catch (error) {
      // With no digest every event counts, and the workflow's own pass reports what is wrong.
      digest = new Error(messageOf(error));
      this.#cannotCompute('digest', resource, error);
    }
    this.#known.set(keyText(resource), { resource, digest });
    return digest;
  }

  #cannotCompute(what: string, key: Key, error: unknown): void {
    const fields = { kind: this.kind, resource: keyText(key), error: messageOf(error) };
    this.installation.log.error(fields, `cannot compute a ${what}`);
  }
}
