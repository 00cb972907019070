/** What a controller declares. The watcher, the worker and the CLI know nothing else about it. */
import type { Steps, Tools } from '../activities/step.ts';
import type { Follower, Following } from '../clients/kubernetes/follow.ts';
import type { Crd } from '../domain/crd.ts';
import { UsageError } from '../domain/errors.ts';
import type { Key, KubeObject, ResourceType } from '../domain/kubernetes.ts';
import type { Scope } from '../domain/lifecycle.ts';
import type { Settings, Values } from '../domain/settings.ts';
import type { Cache } from './watcher/cache.ts';

export interface Permission {
  type: ResourceType;
  subresource?: string;
  verbs: string[];
  /** Only this object. */
  name?: string;
  /** Needed only in a cluster that serves the kind. */
  ifServed?: boolean;
}

/** Narrows a watch on the API server. */
export interface Narrowing {
  labelSelector?: string;
  /** Only objects of this name, which also narrows the permission that it needs. */
  name?: string;
}

export interface Interest<T, V extends Key> {
  /** The fields worth keeping, or nothing to ignore the object. An event that changes none is dropped. */
  keep: (object: T) => V | undefined;
  /** The resources whose digests depend on it. */
  affects: (value: V) => Key[];
}

export interface Watch<T, V extends Key> extends Interest<T, V>, Narrowing {
  /** A kind that is not installed reads as empty, where otherwise the reconciler would wait for it. */
  optional?: boolean;
  /** With `optional`: a kind that cannot be listed, as for lack of permission, reads as empty too. Steps must read it live. */
  advisory?: boolean;
}

/** Keeps `follower` in step with a source other than Kubernetes, through any failure, until `signal` aborts. */
export type Feed<T> = (follower: Follower<T>, following: Following) => Promise<void>;

/**
 * The first watch is of the reconciler's own kind, unless that is virtual. The rest open once it has listed. If
 * the first few are optional, as for two generations of an API, the rest open once any one of them is installed.
 */
export interface Watches {
  /** The watcher's `--namespace` and `--selector`. Only the reconciler's own kind gets the selector unasked. */
  scope: Scope;
  watch<T extends KubeObject, V extends Key>(type: ResourceType<T>, watch: Watch<T, V>): Cache<V>;
  /** Feeds of one name are run once and shared. */
  follow<T extends { metadata: Key }, V extends Key>(
    name: string,
    feed: Feed<T>,
    interest: Interest<T, V>,
  ): Cache<V>;
  /** Computes a digest again after this long, for one that depends on the time. The earliest request wins. */
  recheck(resource: Key, afterMs: number): void;
  /** A gauge computed at each scrape for the resources that exist, so no series outlives its resource. */
  gauge(name: string, help: string, labels: string[], samples: (resource: Key) => [string[], number][]): void;
}

export interface Digester<D = unknown> {
  /** Recomputed on every event that affects the resource. Any change signals its workflow. */
  digest(resource: Key): D;
  /** Spares a signal for a change that the workflow already expects. */
  isExpected?(before: D, after: D): boolean;
  /** Small JSON that goes with the watcher's `reconcile`, and can spare the pass some work: see `Pass.forecast`. */
  forecast?(resource: Key): unknown;
  /** Changes of one resource's digest are signalled no more often than this. */
  minIntervalMs?: number;
  /** For a virtual kind: every resource that should have a workflow. */
  keys?(): Key[];
  /** For a virtual kind: whether `keys` would list this one. */
  exists?(resource: Key): boolean;
  /** Spares the signal for a virtual resource that goes by its workflow's own work. If not, the sweep ends that. */
  isEnding?(last: D): boolean;
}

/** One kind of workflow. `V` is the values of the settings that it reads. */
export interface Reconciler<T extends KubeObject = KubeObject, V = Values<Settings>> {
  /** The kind that gets one workflow per resource. */
  resource: ResourceType<T>;
  /** The kind is someone else's, so the runtime writes no status and no Events on it. */
  readOnly?: boolean;
  /** Called once in each worker. */
  steps: (settings: V, tools: Tools) => Steps<T>;
  /** Without it, only changes to the resource itself are signalled. */
  watch?: (watches: Watches, settings: V) => Digester;
}

export interface Controller<S extends Settings = Settings> {
  name: string;
  /** They share the controller's task queue and its workflow module. */
  reconcilers: Reconciler<KubeObject, NoInfer<Values<S>>>[];
  /** The compiled module that exports each workflow under the name of its kind. */
  workflows: URL;
  settings: S;
  /** What steps need, beyond reading, annotating and reporting on their own resources. */
  permissions: (settings: Values<S>) => Permission[];
  /** The CRDs that `pawl crds` prints. */
  crds: Crd[];
  /** Stand-ins for other projects' CRDs, which only the sandbox installs. */
  borrowedCrds?: Crd[];
  /** The finalizers that its steps add, which `pawl uninstall` removes. `where` is for a name that others use too. */
  finalizers?: { type: ResourceType; name: string | RegExp; where?(object: KubeObject): boolean }[];
  /** The keys of the taints that its steps put on Nodes, which `pawl uninstall` removes. */
  taints?: string[];
}

export function defineReconciler<T extends KubeObject, V>(
  reconciler: Reconciler<T, V>,
): Reconciler<KubeObject, V> {
  return reconciler as unknown as Reconciler<KubeObject, V>;
}

const defined = new WeakSet();

export function defineController<S extends Settings>(controller: Controller<S>): Controller {
  defined.add(controller);
  return controller as unknown as Controller;
}

/** False too for a controller of another copy of Pawl, whose errors this copy would not recognise. */
export function isController(value: unknown): value is Controller {
  return defined.has(value as object);
}

/** A cluster-scoped resource is in no namespace, so `--namespace` leaves its controller out. */
export function inScope({ reconcilers }: Controller, { namespace }: Scope): boolean {
  return namespace === undefined || reconcilers.every(({ resource }) => resource.namespaced);
}

/** The controllers that a process with these settings runs. */
export function controllersInScope(settings: Scope & { controllers: Controller[] }): Controller[] {
  const kept = settings.controllers.filter((controller) => inScope(controller, settings));
  if (kept.length === 0)
    throw new UsageError('--namespace cannot narrow cluster-scoped resources: use --selector');
  return kept;
}
