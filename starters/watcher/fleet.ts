import { status } from '@grpc/grpc-js';
import { LRUCache } from 'lru-cache';
import { persist } from '../../clients/async.ts';
import { grpcCode } from '../../clients/temporal/connection.ts';
import { unstoredIntent } from '../../clients/temporal/history.ts';
import type { SearchAttributes } from '../../clients/temporal/search-attributes.ts';
import { listRunning, signalWithStart, terminate } from '../../clients/temporal/workflows.ts';
import { messageOf } from '../../domain/errors.ts';
import { taskQueue, workflowId } from '../../domain/identity.ts';
import type { Signal, SignalHint } from '../../domain/lifecycle.ts';
import { planSweep, type KindKey, type Running } from '../../domain/sweep.ts';
import type { Controller } from '../controller.ts';
import { foreignClusterProblem, type Installation } from '../installation.ts';
import type { Dispatcher, Wake } from './dispatcher.ts';
import type { Tracker } from './tracker.ts';

/** How long a change may take to show in Temporal's lists. */
const VISIBILITY_LAG_MS = 5_000;
/** Each run that the sweep replaces costs three calls, outside the dispatcher's pacing. */
const MAX_REPLACEMENTS_PER_SWEEP = 200;

export interface FleetParts {
  dispatcher: Dispatcher;
  searchAttributes: SearchAttributes;
}

/** One controller's workflows, as the watcher deals with them. */
export class Fleet {
  /** As of the last sweep. */
  running: Running[] = [];
  readonly #taskQueue: string;
  readonly #justSignalled = new LRUCache<string, true>({ ttl: VISIBILITY_LAG_MS, ttlAutopurge: true });

  constructor(
    readonly controller: Controller,
    private readonly installation: Installation,
    private readonly parts: FleetParts,
  ) {
    this.#taskQueue = taskQueue(installation.clusterName, controller.name);
  }

  wake(key: KindKey, wake: Wake): void {
    this.parts.dispatcher.wake(this.#taskQueue, this.#id(key), wake, (signal, eventAt) =>
      this.#send(key, signal, { eventAt, forecast: wake.forecast?.() }),
    );
  }

  /** Repairs what no watch event announces: workflows that were terminated, lost, wedged or left over. */
  async sweep(trackers: Tracker[]): Promise<void> {
    const { temporal, clusterName, clusterUid, scope, readiness } = this.installation;
    // A list that began before a signal cannot be expected to show its workflow.
    const busy = new Set([...this.#justSignalled.keys(), ...this.parts.dispatcher.awaited]);
    this.running = await listRunning(temporal, this.#taskQueue);
    const keys = trackers.flatMap((tracker) =>
      tracker.keys().map(({ namespace, name }) => ({ kind: tracker.kind, namespace, name })),
    );
    const plan = planSweep({
      resources: new Map(keys.map((key) => [this.#id(key), key])),
      running: this.running.filter(({ memo }) => trackers.some(({ kind }) => kind === memo.target.kind)),
      clusterUid,
      scope,
      searchAttributes: this.parts.searchAttributes.available,
    });

    const part = `workflows of ${this.controller.name}`;
    if (plan.foreign.length > 0) readiness.failing(part, foreignClusterProblem(clusterName, this.#taskQueue));
    else readiness.ok(part);

    for (const key of plan.signal) {
      const id = this.#id(key);
      if (!busy.has(id) && !this.#justSignalled.has(id))
        trackers.find(({ kind }) => kind === key.kind)?.revisit(key);
    }
    for (const { run, why } of plan.replace.slice(0, MAX_REPLACEMENTS_PER_SWEEP)) {
      await this.#replace(run, why).catch((error: unknown) => {
        this.installation.log.warn(
          { workflow: run.workflowId, error: messageOf(error) },
          'cannot replace a workflow',
        );
      });
    }
  }

  async #replace(run: Running, why: string): Promise<void> {
    const { temporal, log, signal } = this.installation;
    const pending = await temporal.call((client) => unstoredIntent(client, run));
    if (!(await terminate(temporal, run, `Pawl replaced this run because ${why}`))) return;
    log.warn({ workflow: run.workflowId }, `replacing a workflow because ${why}`);
    // Its successor also ends the workflow properly if the resource is gone.
    await persist(
      () => this.#send(run.memo.target, pending?.intent ?? 'reconcile', { eventAt: pending?.at }),
      signal,
    );
  }

  async #send({ kind, namespace, name }: KindKey, signal: Signal, hint: SignalHint): Promise<void> {
    const { temporal, clusterName, clusterUid, scope, log } = this.installation;
    const { searchAttributes } = this.parts;
    const virtual = this.controller.reconcilers.some(
      ({ resource }) => resource.kind === kind && resource.virtual,
    );
    const target = { kind, namespace, name, clusterUid, scope, ...(virtual && { virtual }) };
    const start = {
      clusterName,
      taskQueue: this.#taskQueue,
      target,
      searchAttributes: searchAttributes.available,
    };
    const workflow = this.#id(target);
    this.#justSignalled.set(workflow, true);
    try {
      await signalWithStart(temporal, start, signal, Object.values(hint).some(Boolean) ? hint : undefined);
      log.debug({ workflow, signal }, 'signalled');
    } catch (error) {
      const code = grpcCode(error);
      // An outage is reported once, by the readiness check, and not for every key.
      const outage = code === status.UNAVAILABLE || code === status.DEADLINE_EXCEEDED;
      log[outage ? 'debug' : 'warn']({ workflow, error: messageOf(error) }, 'cannot signal yet');
      // A Temporal that has lost its database has lost the search attributes too.
      if (code === status.INVALID_ARGUMENT) await searchAttributes.ensure();
      throw error;
    }
  }

  #id(key: KindKey): string {
    return workflowId(this.installation.clusterName, key.kind, key);
  }
}
