/** What a controller's activities are written against. */
import type { Registry } from 'prom-client';
import type { Kube } from '../clients/kubernetes/client.ts';
import type { Logger } from '../clients/log.ts';
import type { Key, KubeObject, ResourceType } from '../domain/kubernetes.ts';
import type { Conclusion, Outcome, Scope } from '../domain/lifecycle.ts';

/** What lasts as long as a worker does. */
export interface Tools {
  /** A write that a step starts through it is fenced like one through the step's own. */
  kube: Kube;
  log: Logger;
  metrics: Registry;
  /** The worker's `--namespace` and `--selector`. */
  scope: Scope;
  /** Aborts when the worker is asked to stop. */
  signal: AbortSignal;
  /** `--watch-timeout`, for a worker that keeps a watch cache of its own. */
  watchTimeoutMs: number;
  /** A step's `wake`, for when such a cache learns something between steps. */
  wake(type: ResourceType, key: Key): Promise<void>;
}

/** The object that an Event is about. */
export interface About {
  type: ResourceType;
  metadata: Key & { uid: string; generation?: number };
}

export interface Step<T extends KubeObject> {
  /**
   * Read from the API server just now. A step never runs for a resource that is gone or suspended. Of a virtual
   * resource, only the name means anything.
   */
  readonly resource: T;
  /** Its requests abort with `signal`. A write is refused once Temporal may have given up on this attempt. */
  readonly kube: Kube;
  /** Aborts when the step is cancelled or refused a write, and shortly before Temporal would give up on it. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  /**
   * Makes one write to something other than Kubernetes, behind the same fence as `kube`'s writes. `description`
   * completes "did not ...", as in "delete the DNS record". Get credentials first, so that `work` sends at once.
   */
  change<R>(description: string, work: (signal: AbortSignal) => Promise<R>): Promise<R>;
  /** Reads `resource` again, and ends the step if it is now gone or suspended. For use after something slow. */
  reread(): Promise<void>;
  /** Writes `status` in the middle of a pass, if it differs. The resource does not show as Ready until the end. */
  record(status: object): Promise<void>;
  /**
   * Ends the pass: writes `status` and the conditions if they differ from what is stored, and records an Event
   * if the outcome is news. The step must return the result to its workflow.
   */
  conclude(outcome: Outcome, status?: object): Promise<Conclusion>;
  /** Ends the workflow of a virtual resource that has nothing left. */
  gone(): never;
  /** Records an Event, on the resource unless `about` says otherwise. It never fails, and a repeat is dropped. */
  event(type: 'Normal' | 'Warning', reason: string, message: string, about?: About): Promise<void>;
  /** Sends `reconcile` to another resource's workflow. One that is not running will begin with a pass anyway. */
  wake(type: ResourceType, key: Key): Promise<void>;
}

/** Each step must be idempotent: it can run again from its start, even after some of its writes. */
export type Steps<T extends KubeObject> = Record<
  string,
  (step: Step<T>, ...args: never[]) => Promise<unknown>
>;
