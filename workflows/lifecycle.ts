/**
 * The one loop that every resource's workflow runs: a pass, then a wait for a signal or a timer, for as long as
 * the resource exists.
 *
 * - Every run begins with a pass, so a run can be failed, terminated or continued at any time.
 * - A signal that arrives during a pass causes another, because `requested` is cleared before anything is read.
 * - A cancellation of the workflow counts as `suspend`. Temporal delivers only one to a run, so the run rolls over.
 * - Nothing is awaited between the last look at `requested` and the end of a run. Temporal fails a workflow task
 *   that would close a run over an unseen signal, and replays it with that signal.
 */
import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  makeContinueAsNewFunc,
  proxySinks,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { messageOf } from '../domain/errors.ts';
import {
  backoffMs,
  isConclusion,
  PERMANENT_FAILURE,
  type Carried,
  type Conclusion,
  type Report,
  type Seen,
  type Signal,
  type SignalHint,
  type Status,
  type Target,
  type WorkflowInput,
} from '../domain/lifecycle.ts';
import { retryPauseMs, WORKFLOW_TASK_TIMEOUT_MS } from '../domain/pressure.ts';
import { reportedOf } from '../domain/report.ts';
import { canRest, digestToStore, REST_SIGNAL } from '../domain/rest.ts';
import { iso, oneLine } from '../domain/text.ts';
import { addSearchAttributes, label, show, showDetails, shown, showRest } from './display.ts';
import { isRefusal } from './failure.ts';
import type { Hooks, PassFunction } from './pass.ts';
import { Halt, Overrun, RunningPass, type End } from './running-pass.ts';
import { unlessSuspended } from './suspension.ts';
import type { PassSinks } from './sinks.ts';

/** Short enough that a worker replays a history in milliseconds. */
const MAX_HISTORY_EVENTS = 500;

const SIGNALS: Record<Signal, string> = {
  reconcile: 'Look again. Ends any wait, and cancels nothing.',
  retry: 'Cancel the running step, forget past failures and start afresh.',
  suspend: 'Stop now, and change nothing until resumed.',
  resume: 'End a suspension.',
  approve: 'Go on past the gate at which it is waiting now.',
};

const sinks = proxySinks<PassSinks>();

/** Makes a controller's workflow. Export it under the name of the resource's kind. */
export function lifecycle<S, M = never, F = unknown>(
  pass: PassFunction<S, M, F>,
  hooks: Hooks<S, M> = {},
): (input: WorkflowInput) => Promise<void> {
  // A forecast is whatever JSON the controller's own digester sent.
  const workflow = (input: WorkflowInput): Promise<void> =>
    new Loop(pass as PassFunction<S, M>, hooks, input).run();
  // `pawl plan` runs the pass without the loop.
  return Object.assign(workflow, { pass, hooks });
}

class Loop<S, M> {
  readonly #pass: PassFunction<S, M>;
  readonly #hooks: Hooks<S, M>;
  readonly #target: Target;
  readonly #state: Carried;
  #requested = true;
  /** The last pass was stopped for repeating itself. Signals for its own writes must not cut the backoff short. */
  #overran = false;
  /** A timer began this pass, and no signal has come since. */
  #background = false;
  /** The longest that recording a failure has taken since passes began to fail. */
  #reportMs = 0;
  /** When the watcher saw the oldest change that no pass has looked at. */
  #eventAt?: number;
  /** One for each signal since the last pass began. Several are all ignored, since their order is unknown. */
  #forecasts: unknown[] = [];
  #current?: RunningPass<S, M>;
  #nextPassAt?: number;
  #details?: string[];

  constructor(pass: PassFunction<S, M>, hooks: Hooks<S, M>, { target, carried, replaces }: WorkflowInput) {
    const { attempt } = workflowInfo();
    this.#pass = pass;
    this.#hooks = hooks;
    this.#target = target;
    // A retried run gets the original input back, however old that is by now.
    this.#state = attempt === 1 && carried?.version === 1 ? carried : { version: 1, failures: 0 };
    // The run that failed or was replaced may have taken a `suspend` or `resume` with it.
    if (attempt > 1 || replaces) this.#state.unstoredIntent = true;
  }

  async run(): Promise<void> {
    // Set the default handler first: only it gets the signals that were sent before the start in their order.
    setDefaultSignalHandler((name, hint) => this.#receive(name, hint));
    for (const [name, description] of Object.entries(SIGNALS)) {
      setHandler(defineSignal<[unknown]>(name), (hint) => this.#receive(name, hint), { description });
    }
    setHandler(defineQuery<Status>('status'), () => this.#status(), {
      description: 'State, reason and timing.',
    });
    const whole = CancellationScope.current();
    whole.cancelRequested.catch(() => this.#receive('suspend', undefined));
    return CancellationScope.nonCancellable(() => this.#loop(whole));
  }

  async #loop(whole: CancellationScope): Promise<void> {
    for (;;) {
      const end = await this.#runPass();
      if (end === 'gone' && !this.#requested) return;
      if (typeof end === 'object') await this.#wait(end.wakeInMs);

      // A pass is due now and every run begins with a pass, so continuing as new here adds no work.
      const { historyLength, continueAsNewSuggested, memo, typedSearchAttributes } = workflowInfo();
      if (historyLength > MAX_HISTORY_EVENTS || continueAsNewSuggested || whole.consideredCancelled) {
        // By default the SDK would pass on the memo that this run started with, and not the current one.
        const continueAsNew = makeContinueAsNewFunc({
          memo,
          // A run that an earlier release started may have a different timeout.
          workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
          typedSearchAttributes: typedSearchAttributes
            .getAll()
            .filter(({ key }) => key.name.startsWith('Pawl')),
        });
        await continueAsNew({ target: this.#target, carried: this.#state } satisfies WorkflowInput);
      }
    }
  }

  #receive(signal: string, hint: unknown): void {
    if (signal === REST_SIGNAL) this.#storeRest(hint);
    if (!Object.hasOwn(SIGNALS, signal)) return;
    this.#requested = true;
    this.#background = false;
    const { eventAt, forecast, suspended, indexAs, receipt, reasonColumn } = Object(hint) as SignalHint;
    this.#overran &&= signal === 'reconcile' && receipt !== undefined;
    addSearchAttributes(this.#target, indexAs);
    if (receipt !== undefined) this.#state.reasonColumn = reasonColumn;
    this.#forecasts = [...this.#forecasts.slice(0, 1), forecast];
    if (typeof eventAt === 'number') this.#eventAt ??= eventAt;
    if (suspended && this.#target.virtual && !this.#state.suspended)
      Object.assign(this.#state, { suspended: Date.now(), suspensionStored: true });
    // The gate is fixed as the signal arrives, so a signal that is early, repeated or slow cannot open a later gate.
    if (signal === 'approve') this.#state.unstoredApproval ??= this.#state.reported?.gate;
    if (signal === 'reconcile' || signal === 'approve') return;
    if (signal === 'suspend' || signal === 'resume') this.#state.unstoredIntent = true;
    this.#state.failures = 0;
    this.#current?.scope.cancel();
  }

  #storeRest(hint: unknown): void {
    const digest = digestToStore(hint, Date.parse(this.#state.lastPass?.endedAt ?? ''), Date.now());
    if (digest && !this.#requested && !this.#current && canRest(shown().state)) showRest(digest);
  }

  async #wait(wakeInMs: number | undefined): Promise<void> {
    const isDue = (): boolean => this.#requested && !this.#overran;
    if (isDue()) return;
    this.#nextPassAt = wakeInMs === undefined ? undefined : Date.now() + wakeInMs;
    showDetails(this.#status());
    // The label puts the reason, and so a failure's error, on the first screen of Temporal UI.
    const summary = label(shown().reason);
    if (wakeInMs === undefined) await condition(isDue);
    else await condition(isDue, wakeInMs, { summary });
    this.#nextPassAt = undefined;
    this.#background = !this.#requested;
  }

  async #runPass(): Promise<End> {
    const forecast = this.#forecasts.length === 1 ? this.#forecasts[0] : undefined;
    const pass = new RunningPass<S, M>(this.#target, this.#state, forecast, {
      stepBegan: () => showDetails(this.#status()),
      inBackground: () => this.#background,
    });
    const { scope, startedAt } = pass;
    if (this.#eventAt !== undefined) sinks.pawl.eventReached(startedAt - this.#eventAt);
    this.#eventAt = undefined;
    this.#forecasts = [];
    this.#requested = this.#overran = false;
    this.#current = pass;
    // A timer's pass that changes nothing leaves the resource at rest, so that a resync costs no more.
    if (!this.#background) showRest();
    const end = await scope.run(() => this.#attempt(pass).catch((error: unknown) => this.#fail(pass, error)));
    // A step that ran beside one that failed must not outlive its pass.
    scope.cancel();
    this.#current = undefined;
    if (pass.wrote) showRest();

    if (end === 'again') return end;
    if (end === 'gone') delete this.#state.reported;
    this.#state.lastPass = { startedAt: iso(startedAt), endedAt: iso(Date.now()) };
    sinks.pawl.passEnded(this.#target, end, startedAt, Date.now());
    return end;
  }

  async #attempt(pass: RunningPass<S, M>): Promise<End> {
    const work = unlessSuspended(pass, this.#pass, this.#hooks);
    const conclusion: unknown = await Promise.race([work, pass.overrun]);
    // Any other value sets no timer, so the workflow could wait for ever. A step of another release may return one.
    if (!isConclusion(conclusion)) throw new Error('the pass did not return what step.conclude gave it');
    return this.#conclude(pass, conclusion);
  }

  #conclude(pass: RunningPass<S, M>, conclusion: Conclusion): Conclusion {
    const { state, waiting, backOff, wakeInMs = Infinity } = conclusion;
    this.#state.failures = state === 'Stuck' && !waiting ? this.#state.failures + 1 : 0;
    this.#details = conclusion.details;
    show({ progress: null, ...conclusion, release: pass.release }, this.#state.reasonColumn);
    this.#remember(pass, conclusion, pass.seen);
    if (!backOff) return conclusion;
    return { ...conclusion, wakeInMs: Math.min(wakeInMs, backoffMs(this.#state.failures, Math.random())) };
  }

  async #fail(pass: RunningPass<S, M>, error: unknown): Promise<End> {
    if (error instanceof Halt)
      return typeof error.end === 'object' ? this.#conclude(pass, error.end) : error.end;
    if (CancellationScope.current().consideredCancelled) return 'again';

    const cause = error instanceof ActivityFailure ? error.cause : error;
    const permanent = cause instanceof ApplicationFailure && cause.type === PERMANENT_FAILURE;
    const report: Report = {
      state: 'Stuck',
      cause: permanent ? 'Invalid' : 'StepFailed',
      reason: oneLine(`Cannot ${pass.blame(error) ?? 'start the pass'}: ${messageOf(cause)}`),
    };
    const failures = ++this.#state.failures;
    this.#overran = error instanceof Overrun;
    show(report, this.#state.reasonColumn);
    // Few attempts: the workflow already shows the failure, and the API server may be what is failing.
    const own = pass.own('record the failure on the resource', { attempts: 2 });
    const reportedAt = Date.now();
    const [written] = await Promise.allSettled([own.reportFailure(report)]);
    // A report that ran into an outage says nothing about how busy the workers are.
    const answered = written.status === 'fulfilled' || isRefusal(written.reason);
    this.#reportMs = Math.max(failures > 1 ? this.#reportMs : 0, answered ? Date.now() - reportedAt : 0);
    if (written.status === 'fulfilled') this.#remember(pass, report, written.value);
    // Until the failure is on the resource, its conditions may still say that all is well.
    const final = permanent && written.status === 'fulfilled';
    return { ...report, wakeInMs: final ? undefined : retryPauseMs(failures, this.#reportMs, Math.random()) };
  }

  #remember({ startedAt }: RunningPass<S, M>, conclusion: Conclusion, seen?: Seen): void {
    const times = { startedAt, now: Date.now() };
    if (seen) this.#state.reported = reportedOf(conclusion, seen, this.#state.reported, times);
  }

  #status(): Status {
    const current = this.#current;
    return {
      ...shown(),
      failures: this.#state.failures,
      requested: this.#requested,
      currentPass: current && { startedAt: iso(current.startedAt), step: current.step },
      lastPass: this.#state.lastPass,
      nextPassAt: this.#nextPassAt === undefined ? undefined : iso(this.#nextPassAt),
      details: this.#details,
      memory: this.#state.memory?.value,
    };
  }
}
