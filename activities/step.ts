/** What a controller's activities are written against. */
import type { Registry } from 'prom-client';
import type { Kube } from '../clients/kubernetes/client.ts';
import type { Logger } from '../clients/log.ts';
import type { Gate } from '../domain/approval.ts';
import type { Deployment, Key, KubeObject, ResourceType, StatefulSet } from '../domain/kubernetes.ts';
import type { Conclusion, Outcome, Scope } from '../domain/lifecycle.ts';
import type { Manifest } from '../domain/owned.ts';

/** The clients and settings that all of a worker's steps share. */
export interface Tools {
  /** For work between steps. During a step, its writes are fenced just as those of `step.kube` are. */
  kube: Kube;
  log: Logger;
  metrics: Registry;
  /** The worker's `--namespace` and `--selector`. */
  scope: Scope;
  /** Aborts when the worker is asked to stop. */
  signal: AbortSignal;
  /** `--watch-timeout`, for a worker that keeps a watch cache of its own. */
  watchTimeoutMs: number;
  /** Set under `pawl plan`, so that a client can log in with read-only credentials. */
  writesAreOff?: true;
  /** A step's `wake`, for when such a cache learns something between steps. */
  wake(type: ResourceType, key: Key): Promise<void>;
}

/** The object that an Event is about. */
export interface About {
  type: ResourceType;
  metadata: Key & { uid: string; generation?: number };
}

/** The fields of a resource's status, any of which may be left out. */
type StatusOf<T> = T extends { status?: infer Status } ? Partial<NonNullable<Status>> & object : object;

/** An object as the API server stores it. Its status is typed if its `kind` is a literal that Pawl knows. */
type Applied<M> = M extends { kind: 'Deployment' }
  ? Deployment
  : M extends { kind: 'StatefulSet' }
    ? StatefulSet
    : KubeObject & Omit<M, 'metadata'> & { status?: Record<string, unknown> };

/**
 * What one step of a pass works with. A step can run again from its start at any point, so it must be safe to repeat.
 *
 * @example
 * const url = 'https://dns.example.com/records/shop';
 * await step.change('delete the DNS record', (signal) => fetch(url, { method: 'DELETE', signal }));
 * await step.event('Normal', 'Unpublished', 'Deleted the DNS record');
 */
export interface Step<T extends KubeObject> {
  /**
   * Read from the API server just now. A step never runs for a resource that is gone or suspended. Of a virtual
   * resource, only the name means anything.
   */
  readonly resource: T;
  /**
   * Its requests abort with `signal`. It is fenced: it refuses to write once Temporal may have given up on this
   * attempt.
   */
  readonly kube: Kube;
  /** Aborts when the step is cancelled or refused a write, and shortly before Temporal would give up on it. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  /**
   * Makes one write to something other than Kubernetes, behind the same fence as `kube`'s writes. `description`
   * completes "did not ...", as in "delete the DNS record", and `pawl changes` shows it. Get credentials first, so that `work` sends at once.
   */
  change<R>(description: string, work: (signal: AbortSignal) => Promise<R>): Promise<R>;
  /**
   * Creates or updates `objects` as the resource's own, deletes its other objects of the kinds in `owns`, and returns
   * the stored objects in order. It refuses to take over an object that is not the resource's. To apply in stages,
   * pass `{ prune: false }` to every call of the step but the last.
   */
  apply<const M extends readonly Manifest[]>(
    objects: M,
    options?: { prune?: boolean },
  ): Promise<{ -readonly [Index in keyof M]: Applied<M[Index]> }>;
  /** Reads `resource` again, and ends the step if it is now gone or suspended. For use after something slow. */
  reread(): Promise<void>;
  /** Whether another resource is suspended or frozen, for a step that acts on that resource's behalf. */
  isSuspended(type: ResourceType, object: KubeObject): boolean;
  /** Writes `status` in the middle of a pass, if it differs. The resource does not show as Ready until the end. */
  record(status: StatusOf<T>): Promise<void>;
  /**
   * Ends the pass: writes `status` and the conditions if they differ from what is stored, and records an Event if the
   * outcome has changed. The step must return the result.
   */
  conclude(outcome: Outcome, status?: StatusOf<T>): Promise<Conclusion>;
  /**
   * Returns nothing if a person has approved this gate. Otherwise it ends the pass as Waiting, with no deadline, and the
   * step must return the result. Approvals are kept for only one revision, so the gates of a pass must share theirs.
   */
  awaitApproval(
    gate: Gate & Pick<Outcome, 'progress' | 'would'>,
    status?: StatusOf<T>,
  ): Promise<Conclusion | undefined>;
  /** Masks a value in this step's later errors, reasons, Events and logs. Values from Secrets are masked without this. */
  conceal(value: string): void;
  /** Ends the workflow of a virtual resource that has nothing left. */
  gone(): never;
  /** Records an Event, on the resource unless `about` says otherwise. It never fails, and a repeat is dropped. */
  event(type: 'Normal' | 'Warning', reason: string, message: string, about?: About): Promise<void>;
  /** Sends `reconcile` to another resource's workflow, if that is running. */
  wake(type: ResourceType, key: Key): Promise<void>;
}

/** Each step must be idempotent: it can run again from its start, even after some of its writes. */
export type Steps<T extends KubeObject> = Record<
  string,
  (step: Step<T>, ...args: never[]) => Promise<unknown>
>;

/** The steps of some kind. A method's parameters are compared loosely, so any `Steps<T>` fits. */
export type AnySteps = Record<
  string,
  { run(step: Step<KubeObject>, ...args: never[]): Promise<unknown> }['run']
>;

/** Functions that take a context first, as steps that take a `Step` first. */
type StepsWith<T extends KubeObject, Functions> = {
  [Name in keyof Functions]: Functions[Name] extends (context: never, ...args: infer Args) => infer Result
    ? (step: Step<T>, ...args: Args) => Result
    : never;
};

/** Makes steps of functions that take a context of your own in place of a `Step`. Each call gets a new context. */
export function stepsWith<
  T extends KubeObject,
  Context,
  Functions extends Record<keyof Functions, (context: Context, ...args: never[]) => Promise<unknown>>,
>(contextOf: (step: Step<T>) => Context | Promise<Context>, functions: Functions): StepsWith<T, Functions> {
  const steps = (Object.keys(functions) as (keyof Functions)[]).map((name) => [
    name,
    async (step: Step<T>, ...args: never[]) => functions[name](await contextOf(step), ...args),
  ]);
  return Object.fromEntries(steps) as StepsWith<T, Functions>;
}
