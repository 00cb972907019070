/**
 * What the lifecycle workflow, its activities and its callers say to each other. All of it is stored in
 * Temporal's history, so it is small, holds no secret, and must stay readable by later releases.
 */
import type { Key } from './kubernetes.ts';
import type { Change, Write } from './writes.ts';

export const STATES = ['Settled', 'Progressing', 'Waiting', 'Stuck', 'Suspended'] as const;
export type State = (typeof STATES)[number];

export type Signal = 'reconcile' | 'retry' | 'suspend' | 'resume' | 'approve';

/** A search attribute bypasses the payload codec, so with a codec it gets only the one word of the `cause`. */
export type ReasonColumn = 'reason' | 'cause';

/** Optional on any signal. */
export interface SignalHint {
  /** When the watcher saw the change. */
  eventAt?: number;
  /** The change in words, such as "a change to StatefulSet db/web". */
  why?: string;
  /** The user who ran the command that sent the signal, by their own account. */
  by?: string;
  /** What the controller's watcher expects the pass to find. */
  forecast?: unknown;
  /** Unique to this signal. The watcher looks for it in history to learn whether Temporal has lost signals. */
  receipt?: string;
  /** The cluster name. It asks a run that has no search attributes to add them. */
  indexAs?: string;
  /** What the search attribute `PawlReason` is to hold. The watcher leaves this out if Temporal lacks the attribute. */
  reasonColumn?: ReasonColumn;
  /** A `Suspension` covers the virtual resource. The pass then looks for it first, even if it would begin with a sleep. */
  suspended?: boolean;
}

/** The resources that an installation drives: `--namespace` and `--selector`. */
export interface Scope {
  namespace?: string;
  selector?: string;
}

/** A workflow that release 0.1.0 started may hold an empty text, which means no limit. */
export function sameScope(a: Scope, b: Scope): boolean {
  return (a.namespace ?? '') === (b.namespace ?? '') && (a.selector ?? '') === (b.selector ?? '');
}

/** Which resource a workflow is for. Fixed when the workflow starts. */
export interface Target extends Key {
  kind: string;
  /** There is no Kubernetes object, so a suspension is stored as a `Suspension`. */
  virtual?: true;
  /** The uid of the cluster's `kube-system` namespace. */
  clusterUid: string;
  scope: Scope;
}

/** What people are told about a resource. */
export interface Report {
  state: State;
  /** One CamelCase word: the reason of the Event and of the conditions. */
  cause: string;
  /** A sentence naming the step, the object and the cause. */
  reason: string;
}

/** Writes that a pass leaves undone, because a report-only mode holds them back or a later pass will make them. */
export interface Foreseen {
  /** A line for people, such as "would release 10.0.0.5". */
  summary: string;
  changes: Change[];
}

/** How far along a long piece of work is. */
export interface Progress {
  done: number;
  total: number;
  /** Such as "4 of 6 pods, zone 2 of 3". */
  text: string;
}

/**
 * How a controller ends a pass.
 *
 * @example
 * await step.conclude({ state: 'Waiting', cause: 'Copying', reason: '3 of 8 tables are copied', recheckMs: 30_000 });
 */
export type Outcome = Report & {
  /** Run another pass after this long. Needed only for a change that no watch reports. */
  recheckMs?: number;
  /** Lines for `pawl describe` and Temporal UI. */
  details?: string[];
  /** Shown by `pawl get`, `pawl describe` and Temporal UI until another pass ends. */
  progress?: Progress;
  /** `pawl plan` lists all of these, and the first summaries are added to `details`. */
  would?: Foreseen[];
} & (
    | { state: 'Settled' }
    | {
        state: 'Waiting';
        /** The resource counts as Stuck once it has waited this long for the same cause. Without it, never. */
        deadlineMs?: number;
      }
    | {
        /** For a failure that the controller caught, so that it can name the cause and finish its other work. */
        state: 'Stuck';
        /** Try again as after a failed step, unless `recheckMs` comes sooner. */
        backOff?: true;
      }
  );

/** An outcome that has been written to the resource's status and Events. */
export interface Conclusion extends Report {
  /** Set while waiting, also once the wait is overdue. */
  waiting?: true;
  backOff?: true;
  /** The id of the gate at which it waits for a person. */
  gate?: string;
  wakeInMs?: number;
  details?: string[];
  progress?: Progress;
}

export function isConclusion(value: unknown): value is Conclusion {
  const { state, reason } = Object(value) as Partial<Conclusion>;
  return STATES.some((each) => each === state) && typeof reason === 'string';
}

/** The version of a resource that a step saw. */
export interface Seen {
  uid: string;
  generation: number;
}

/** The last conclusion, by which a step avoids repeating an Event and knows how long a wait has lasted. */
export interface Reported extends Report, Seen {
  at: number;
  waitingSince?: number;
  gate?: string;
}

/** The first argument of every activity. */
export interface StepCall {
  target: Target;
  /** When the pass began, on Temporal's clock. */
  passStartedAt: number;
  /** The resource that earlier steps of this pass saw. A step does not run if the name now belongs to another. */
  uid?: string;
  reported?: Reported;
  /** The step belongs to `onSuspend`, so a suspension does not stop it. */
  undoing?: true;
  /** The step was called with `pass.act`, so history points it out if it changed nothing. */
  acting?: true;
}

/** `stored` says that the step found the suspension in Kubernetes. */
export type StepReply<T> = { writes?: Write[]; release?: string } & (
  | { type: 'done'; seen: Seen; value: T }
  | { type: 'suspended'; seen: Seen; value: Conclusion; stored?: true }
  | { type: 'recreated' }
  | { type: 'gone' }
);

/** A signal or a cancellation that is not yet stored in Kubernetes. */
export interface PendingIntent {
  intent: 'suspend' | 'resume';
  /** When Temporal received it. */
  at: number;
  /** The sender's Temporal identity. */
  by?: string;
  /** A `Suspension` holds the virtual resource already, so nothing is left to store. */
  stored?: true;
}

interface PassTimes {
  startedAt: string;
  endedAt: string;
}

/** What continue-as-new hands to the next run. Losing it only restarts clocks and counts. */
export interface Carried {
  version: 1;
  failures: number;
  reported?: Reported;
  /** A `suspend` or `resume` signal may be in the history and not yet in Kubernetes. */
  unstoredIntent?: boolean;
  /** The gate that an `approve` signal was for, until the approval is in Kubernetes. */
  unstoredApproval?: string;
  /** When a virtual resource was suspended. While it is set, a pass runs nothing but `onSuspend`. */
  suspended?: number;
  /** That suspension is in Kubernetes, so deleting it there ends it. Until then, only `resume` does. */
  suspensionStored?: true;
  /** What the controller's pass remembers, and the resource that it is about. */
  memory?: { value: unknown; uid?: string };
  lastPass?: PassTimes;
  /** As in the watcher's last signal. */
  reasonColumn?: ReasonColumn;
  /** The next step's heartbeat timeout. It is longer than usual while workers are slow. */
  heartbeatTimeoutMs?: number;
}

export interface WorkflowInput {
  target: Target;
  carried?: Carried;
  /** The run that the sweep ended to start this one. It may hold a signal that is not stored yet. */
  replaces?: string;
}

/** The workflow's memo, which can be listed with no worker running. */
export interface Memo {
  target: Target;
  state: State;
  reason: string;
  since: string;
  progress?: Progress;
  /** A hash of the code and the settings under which the last pass ran. */
  release?: string;
  /** A hash of the digest at which the resource needs no pass. Any pass that may change something removes it. */
  restingDigest?: string;
}

/** The answer to the `status` query. Times are ISO 8601, on Temporal's clock. */
export interface Status {
  state: State;
  reason: string;
  since: string;
  progress?: Progress;
  /** Passes that have failed in a row. */
  failures: number;
  /** A signal has asked for a pass that has not begun yet. */
  requested: boolean;
  currentPass?: { startedAt: string; step?: string };
  lastPass?: PassTimes;
  nextPassAt?: string;
  details?: string[];
  memory?: unknown;
}

/** How often Temporal tries a step before the pass fails. */
export const STEP_ATTEMPTS = 5;

/** The `type` of an activity failure that the loop must not back off from and repeat. */
export const PERMANENT_FAILURE = 'PermanentError';

/** How long the loop waits after `failures` failed passes in a row. `jitter` is in [0, 1). */
export function backoffMs(failures: number, jitter: number): number {
  return Math.round(Math.min(5_000 * 2 ** (failures - 1), 300_000) * (1 - jitter / 5));
}
