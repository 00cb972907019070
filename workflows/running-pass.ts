/** One pass as it runs: schedules its steps and timers, and keeps what they found. */
import { CancellationScope, sleep } from '@temporalio/workflow';
import type { LifecycleActivities } from '../activities/runtime.ts';
import type { Carried, Conclusion, Seen, StepCall, StepReply, Target } from '../domain/lifecycle.ts';
import { Repetition } from '../domain/repetition.ts';
import { PROGRESSING } from '../domain/report.ts';
import { capital } from '../domain/text.ts';
import { label, show } from './display.ts';
import type { Calls, Pass, StepOptions } from './pass.ts';
import { schedule } from './schedule.ts';

/** How a pass ended. `again` means that it was cut short and another must follow. */
export type End = Conclusion | 'gone' | 'again';

type CallOptions = StepOptions & Pick<StepCall, 'acting'>;

/** Unwinds a pass whose resource is gone, recreated or suspended. */
export class Halt extends Error {
  constructor(readonly end: End) {
    super('the pass has ended');
  }
}

/** Stops a pass that repeats its steps without making progress. */
export class Overrun extends Error {}

export class RunningPass<S, M> implements Pass<S, M> {
  readonly scope = new CancellationScope();
  readonly startedAt = Date.now();
  /** The summary of the step or wait that began last. */
  step?: string;
  seen?: Seen;
  /** One of its steps has reported a write. */
  wrote = false;
  /** The release of the worker that ran the last step. */
  release?: string;
  /** Set while `onSuspend` runs. */
  undoing?: true;
  #stop?: (error: Error) => void;
  /** Rejects with an `Overrun`. The step that caused it never returns, so no `catch` can keep the pass going. */
  readonly overrun = new Promise<never>((_, reject) => (this.#stop = reject));
  readonly #repetition = new Repetition();
  #lastAct?: string;
  readonly #failedSteps = new Map<unknown, string>();

  constructor(
    readonly target: Target,
    readonly state: Carried,
    readonly forecast: unknown,
    private readonly loop: { stepBegan(): void; inBackground(): boolean },
  ) {}

  get memory(): M | undefined {
    return this.state.memory?.value as M | undefined;
  }

  set memory(value: M | undefined) {
    this.state.memory = value === undefined ? undefined : { value, uid: this.call().uid };
  }

  look(summary: string, options?: StepOptions): Calls<S> {
    return calls((name, args) => this.#run(name, args, summary, options));
  }

  act(summary: string, options?: StepOptions): Calls<S> {
    return calls((name, args) => {
      this.#lastAct = summary;
      this.#progress(summary);
      return this.#run(name, args, summary, { ...options, acting: true });
    });
  }

  async sleep(summary: string, durationMs: number): Promise<void> {
    if (durationMs <= 0) return;
    this.#begin(summary);
    await sleep(durationMs, { summary: label(summary) });
    this.#repetition.slept();
  }

  /** The loop's own activities. */
  own(summary: string, options?: StepOptions): Calls<LifecycleActivities> {
    return calls((name, args) => this.#schedule(name, args, summary, options));
  }

  call(): StepCall {
    const { reported, memory } = this.state;
    return {
      target: this.target,
      passStartedAt: this.startedAt,
      uid: this.seen?.uid ?? memory?.uid,
      reported,
      undoing: this.undoing,
    };
  }

  /** The step to blame for `error`. With steps side by side, that need not be the last to begin. */
  blame(error: unknown): string | undefined {
    return this.#failedSteps.get(error) ?? this.step;
  }

  /** The value of a reply, unless it ends the pass. */
  accept(reply: StepReply<unknown>): unknown {
    this.release = reply.release ?? '';
    this.wrote ||= reply.writes !== undefined;
    if (reply.type === 'gone' || reply.type === 'recreated') {
      delete this.state.memory;
      throw new Halt(reply.type === 'gone' ? 'gone' : 'again');
    }
    this.seen = reply.seen;
    if (this.state.memory) this.state.memory.uid = reply.seen.uid;
    if (reply.type !== 'suspended') return reply.value;
    if (this.target.virtual && reply.stored) {
      this.state.suspended ??= Date.now();
      this.state.suspensionStored = true;
    }
    throw new Halt(reply.value);
  }

  async #run(name: string, args: unknown[], summary: string, options?: CallOptions): Promise<unknown> {
    // A copy, since the pass may change its arguments while the step runs.
    const given = JSON.parse(JSON.stringify(args)) as unknown[];
    const [ended] = await Promise.allSettled([this.#schedule(name, args, summary, options)]);
    const value =
      ended.status === 'fulfilled' ? this.accept(ended.value as StepReply<unknown>) : ended.status;
    const problem = this.#repetition.stepEnded(name, given, value);
    if (problem) {
      const error = new Overrun(problem);
      this.#failedSteps.set(error, this.#lastAct ?? summary);
      this.#stop?.(error);
      return new Promise(() => undefined);
    }
    if (ended.status === 'rejected') throw ended.reason;
    return value;
  }

  #schedule(name: string, args: unknown[], summary: string, options?: CallOptions): Promise<unknown> {
    this.#begin(summary);
    return schedule(name, [{ ...this.call(), acting: options?.acting }, ...args], {
      ...options,
      summary,
      background: this.loop.inBackground(),
      carried: this.state,
    }).catch((error: unknown) => {
      this.#failedSteps.set(error, summary);
      throw error;
    });
  }

  #progress(summary: string): void {
    delete this.state.reported?.waitingSince;
    delete this.state.reported?.gate;
    // A failing resource stays Stuck while it is retried, or alerts on it would flap.
    if (this.state.failures > 0) return;
    show({ ...PROGRESSING, reason: capital(summary) }, this.state.reasonColumn);
  }

  #begin(summary: string): void {
    this.step = summary;
    this.loop.stepBegan();
  }
}

function calls<S>(run: (name: string, args: unknown[]) => unknown): Calls<S> {
  return new Proxy({} as Calls<S>, {
    get:
      (_, name: string) =>
      (...args: unknown[]) =>
        run(name, args),
  });
}
