/** How a reconciler says which changes wake its workflows. */
import type { Kube } from '../clients/kubernetes/client.ts';
import type { Follower, Following } from '../clients/kubernetes/follow.ts';
import type { Key, KubeObject, ResourceType } from '../domain/kubernetes.ts';
import type { Scope } from '../domain/lifecycle.ts';
import type { Cache } from './watcher/cache.ts';

/** Narrows a watch on the API server. */
export interface Narrowing {
  labelSelector?: string;
  /** Only objects of this name, which also narrows the permission that it needs. */
  name?: string;
}

/** What a controller keeps of each watched object, and which resources that object matters to. */
export interface Interest<T, V extends Key> {
  /** The fields worth keeping, or nothing to ignore the object. An event that changes none is dropped. */
  keep: (object: T) => V | undefined;
  /** The resources whose digests depend on it. */
  affects: (value: V) => Key[];
}

export interface Watch<T, V extends Key> extends Interest<T, V>, Narrowing {
  /** If the kind is not installed, treat it as empty. By default the reconciler waits for it. */
  optional?: boolean;
  /** With `optional`: a kind that cannot be listed, as for lack of permission, reads as empty too. Steps must read it live. */
  advisory?: boolean;
}

/** A `Feed` in the watcher, which is also given a client that cannot write. */
export type WatcherFeed<T> = (follower: Follower<T>, following: Following & { kube: Kube }) => Promise<void>;

interface Followed<T, V extends Key> extends Interest<T, V> {
  /** If the feed fails with a 404, treat it as empty. By default the reconciler waits for it. */
  optional?: boolean;
  /** The kinds that the feed may list and watch, wherever they are installed. */
  kinds?: ResourceType[];
}

/**
 * The reconciler's own kind is watched first, unless it is virtual, and the other watches open once it has been listed.
 * If the first few watches are optional, as for two versions of an API, the rest open once any of those is installed.
 */
export interface Watches {
  /** The watcher's `--namespace` and `--selector`. Pawl applies the selector only to the reconciler's own kind. */
  scope: Scope;
  watch<T extends KubeObject, V extends Key>(type: ResourceType<T>, watch: Watch<T, V>): Cache<V>;
  /** Watches something other than one fixed kind. Feeds with the same name are run once and shared. */
  follow<T extends { metadata: Key }, V extends Key>(
    name: string,
    feed: WatcherFeed<T>,
    interest: Followed<T, V>,
  ): Cache<V>;
  /** Computes a digest again after this long, for one that depends on the time. The earliest request wins. */
  recheck(resource: Key, afterMs: number): void;
  /** A gauge computed at each scrape for the resources that exist, so no series outlives its resource. */
  gauge(name: string, help: string, labels: string[], samples: (resource: Key) => [string[], number][]): void;
}

/** What `watch` returns. A digest is a summary of all that a resource's pass depends on. */
export interface Digester<D = unknown, F = unknown> {
  /** Recomputed on every event that affects the resource. Any change signals its workflow. */
  digest(resource: Key): D;
  /** Return true for a change that the workflow already expects, and no signal is sent. */
  isExpected?(before: D, after: D): boolean;
  /** A small JSON value sent with the `reconcile` signal, which can save the pass some work: see `Pass.forecast`. */
  forecast?(resource: Key): F | undefined;
  /**
   * If the caches show that a pass would write nothing and end Settled, the reason that it would give. When the watcher
   * starts or lists again, it then sends no signal to a workflow that already shows that reason.
   */
  restingReason?(resource: Key): string | undefined;
  /** Changes of one resource's digest are signalled no more often than this. */
  minIntervalMs?: number;
  /** For a virtual kind: every resource that should have a workflow. */
  keys?(): Key[];
  /** For a virtual kind: whether `keys` would list this one. */
  exists?(resource: Key): boolean;
  /**
   * Return true if the virtual resource's own workflow removed it, and no signal is sent. The sweep corrects a mistake.
   */
  isEnding?(last: D): boolean;
}
