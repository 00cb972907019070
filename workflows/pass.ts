/** What a controller's pass is written against. */
import type { Conclusion } from '../domain/lifecycle.ts';

/** A controller's steps as a workflow calls them: without the `Step` that each receives first. */
export type Calls<S> = {
  [Name in keyof S]: S[Name] extends (step: never, ...args: infer Args) => infer Result
    ? (...args: Args) => Result
    : never;
};

export interface StepOptions {
  /** Attempts before the pass fails. A refused request gets fewer, and losing the worker does not count as one. */
  attempts?: number;
  /** How long one attempt may take, if not 2 minutes. */
  timeoutMs?: number;
}

/**
 * Each call runs one activity, shown in Temporal UI under `summary`. If the step finds the resource gone,
 * recreated or suspended, the call throws; let that propagate. Steps may run concurrently.
 * `S` is the type of the steps, `M` of `memory` and `F` of `forecast`.
 */
export interface Pass<S, M = never, F = unknown> {
  /** For a step that usually finds nothing to do. The resource's state stays as it is. */
  look(summary: string, options?: StepOptions): Calls<S>;
  /** For a step that moves the resource on. It shows as Progressing, and its wait deadline starts again. */
  act(summary: string, options?: StepOptions): Calls<S>;
  /** A durable wait, which holds no worker slot. `retry` and `suspend` end the pass; `reconcile` does not. */
  sleep(summary: string, durationMs: number): Promise<void>;
  /**
   * A small JSON value kept between passes. It is lost when the workflow is replaced or the resource is recreated, so
   * losing it must be safe: it may delay a destructive step, and never allow one. Later releases will read it.
   */
  memory: M | undefined;
  /**
   * The value of the digester's `forecast`, if exactly one signal began this pass. It comes from a cache, and perhaps
   * from another release, so a step must check it and the pass must work without it.
   */
  readonly forecast: F | undefined;
}

export type PassFunction<S, M = never, F = unknown> = (pass: Pass<S, M, F>) => Promise<Conclusion>;

export interface Hooks<S, M> {
  /** Undoes what must not be left in place while a virtual resource is suspended. It may run many times. */
  onSuspend?: (pass: Pass<S, M>) => Promise<unknown>;
}
