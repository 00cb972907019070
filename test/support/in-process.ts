// A controller's passes and steps, called in this process on the real API server, with no Temporal and no watcher.
// A test decides when each pass runs, so it waits for no signal, timer or backoff.
import { setMaxListeners } from 'node:events';
import { ActivityFailure } from '@temporalio/workflow';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { failureOf } from '../../activities/failure.ts';
import { publish } from '../../activities/publish.ts';
import { runStep } from '../../activities/run-step.ts';
import { behindDoor } from '../../clients/door.ts';
import { messageOf } from '../../domain/errors.ts';
import { keyText } from '../../domain/kubernetes.ts';
import { PERMANENT_FAILURE, STEP_ATTEMPTS } from '../../domain/lifecycle.ts';
import { Repetition } from '../../domain/repetition.ts';
import { reportedOf } from '../../domain/report.ts';
import { defaultsOf } from '../../domain/settings.ts';
import { finalizerOf } from '../../starters/controller.ts';
import { reportingDoor } from '../../testing/steps.ts';
import { eventually } from './eventually.ts';
import { kube as admin, workspace } from './stack.ts';

const json = (value) => (value === undefined ? undefined : JSON.parse(JSON.stringify(value)));

class Ended extends Error {
  constructor(public end) {
    super('the pass has ended');
  }
}

/** One worker's steps. `settings` are as a person would type them, and `kube` may be a user's or go through a proxy. */
export async function inProcess(controller, { settings = {}, kube = admin, scope = {} } = {}) {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  workspace.signal.addEventListener('abort', () => stop.abort());
  const logs = [];
  const woken = [];
  const tools = {
    kube,
    scope,
    signal: stop.signal,
    metrics: new Registry(),
    log: pino({ level: 'debug' }, { write: (line) => logs.push(JSON.parse(line)) }),
    watchTimeoutMs: 120_000,
    wake: async ({ kind }, key) => void woken.push(`${kind} ${keyText(key)}`.trim()),
  };
  const values = defaultsOf(controller.settings, settings);
  const kinds = new Map();
  for (const { resource: type, readOnly, owns, steps, hasWorkflow } of controller.reconcilers) {
    const workflow = hasWorkflow
      ? (await import(`../../controllers/${controller.name}/workflow.ts`))[type.kind]
      : (await import('../../workflows/reconcile.ts')).default;
    const hosted = { type, owns, readOnly, workflow };
    kinds.set(type.kind, { ...hosted, steps: await steps(values, tools, finalizerOf(controller)) });
  }
  return {
    logs,
    /** What `wake` was called for, as "Kind name". */
    woken,
    metrics: tools.metrics,
    /** Ends the watches of the worker's own caches. */
    stop: () => stop.abort(),
    resource: (type, key) => new Driver({ ...tools, ...kinds.get(type.kind) }, key),
  };
}

/** Stands in for one resource's workflow. */
class Driver {
  memory;
  reported;
  /** The summary of each step and sleep so far. */
  summaries = [];
  /** The description of each write that was let through, such as "DELETE /api/v1/namespaces/a/pods/b". */
  writes = [];
  /** Awaited before each step with its name and arguments, to change the world between two steps. */
  beforeStep;
  /** Awaited before a write with its description. It can change the world, or throw to fail the write. */
  beforeWrite;
  /** Awaited in place of `pass.sleep`, which otherwise returns at once. */
  onSleep;
  #target;
  #seen;

  constructor(
    public host,
    { namespace, name },
  ) {
    this.#target = { kind: host.type.kind, namespace, name, clusterUid: '', scope: host.scope };
  }

  /** One attempt at one step. It resolves with the step's value, and rejects with the step's own error. */
  async step(name, ...args) {
    return this.#step(name, args, { passStartedAt: Date.now() });
  }

  /** One whole pass. It resolves with the conclusion, with Stuck for a failure as the real loop does, or with 'gone'. */
  async pass({ forecast = undefined, run = this.host.workflow.pass, undoing = undefined } = {}) {
    const call = { passStartedAt: Date.now(), undoing };
    const repetition = new Repetition();
    const blamed = new Map();
    this.#seen = undefined;
    const calls = (summary, { attempts = STEP_ATTEMPTS } = {}) => {
      const scheduled = async (name, args) => {
        this.summaries.push(summary);
        const [ended] = await Promise.allSettled([this.#retried(name, args, call, attempts)]);
        const problem = repetition.stepEnded(name, json(args), 'value' in ended ? ended.value : ended.status);
        if (!problem && 'value' in ended) return ended.value;
        const error = problem ? new Error(problem) : ended.reason;
        blamed.set(error, summary);
        throw error;
      };
      return new Proxy(
        {},
        {
          get:
            (_, name) =>
            (...args) =>
              scheduled(name, args),
        },
      );
    };
    const pass = {
      forecast,
      memory: json(this.memory),
      look: calls,
      act: (summary, options) => (delete this.reported?.waitingSince, calls(summary, options)),
      sleep: async (summary, durationMs) => {
        if (durationMs <= 0) return;
        this.summaries.push(summary);
        await this.onSleep?.(summary, durationMs);
        repetition.slept();
      },
    };
    const end = await run(pass).catch((error) => this.#failed(error, blamed.get(error), call));
    this.memory = end === 'gone' || end === 'recreated' ? undefined : json(pass.memory);
    if (end === 'recreated') return this.pass();
    if (end?.state) this.#remember(end, call);
    return end;
  }

  /** Runs the workflow's `onSuspend` hook. */
  undo() {
    return this.pass({ run: this.host.workflow.hooks.onSuspend, undoing: true });
  }

  /** Runs passes until one ends in `state` with a matching reason, or with 'gone'. For waiting on a simulated part. */
  until(state, reason = /./) {
    return eventually(async () => {
      const end = await this.pass();
      if (state === 'gone') expect(end).toBe('gone');
      else expect(end).toMatchObject({ state, reason: expect.stringMatching(reason) });
      return end;
    });
  }

  #attempt(call, signal = this.host.signal) {
    const door = reportingDoor(async (description) => {
      await this.beforeWrite?.(description);
      this.writes.push(description);
    });
    const whole = { ...call, target: this.#target, uid: this.#seen?.uid, reported: this.reported };
    return { ...this.host, call: whole, door, signal, kube: this.host.kube.withSignal(signal, door) };
  }

  async #step(name, args, call) {
    await this.beforeStep?.(name, ...args);
    const attempt = this.#attempt(call);
    const body = (step) => this.host.steps[name](step, ...args.map(json));
    const reply = json(await behindDoor(attempt.door, () => runStep(attempt, body)));
    this.#seen = reply.seen;
    if (reply.type === 'done') return reply.value;
    throw new Ended(reply.value ?? reply.type);
  }

  async #retried(name, args, call, attempts) {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#step(name, args, call);
      } catch (error) {
        if (error instanceof Ended || error.matcherResult) throw error;
        const cause = failureOf(error, attempt);
        if (cause.nonRetryable || attempt >= attempts)
          throw new ActivityFailure('the step failed', name, '', 'NON_RETRYABLE_FAILURE', '', cause);
      }
    }
  }

  async #failed(error, summary, call) {
    if (error instanceof Ended) return error.end;
    if (error.matcherResult) throw error;
    const cause = error.cause ?? error;
    const report = {
      state: 'Stuck',
      cause: cause.type === PERMANENT_FAILURE ? 'Invalid' : 'StepFailed',
      reason: `Cannot ${summary}: ${messageOf(cause)}`,
    };
    const { type, kube } = this.host;
    const resource = type.virtual ? undefined : await kube.get(type, this.#target).catch(() => undefined);
    if (resource)
      await publish({ ...this.#attempt(call), resource, previous: this.reported }, report).catch(
        () => undefined,
      );
    return report;
  }

  #remember(end, { passStartedAt: startedAt }) {
    this.reported = this.#seen && reportedOf(end, this.#seen, this.reported, { startedAt, now: Date.now() });
  }
}
