import { randomUUID } from 'node:crypto';
import { status } from '@grpc/grpc-js';
import { LRUCache } from 'lru-cache';
import { eachOf } from '../../clients/async.ts';
import { grpcCode } from '../../clients/temporal/connection.ts';
import type { SearchAttributes } from '../../clients/temporal/search-attributes.ts';
import { recentPollers } from '../../clients/temporal/workers.ts';
import {
  describeRunning,
  listRunning,
  replaceRun,
  signalRest,
  signalWithStart,
  type Start,
} from '../../clients/temporal/workflows.ts';
import { messageOf } from '../../domain/errors.ts';
import { taskQueue, workflowId } from '../../domain/identity.ts';
import { sameScope, type Signal, type SignalHint } from '../../domain/lifecycle.ts';
import { planSweep, type KindKey, type Running, type SweepPlan } from '../../domain/sweep.ts';
import type { Controller } from '../controller.ts';
import { foreignClusterProblem, type Installation } from '../installation.ts';
import { runsRelease } from '../release.ts';
import type { Dispatcher, Wake } from './dispatcher.ts';
import type { Presence } from './presence.ts';
import type { Receipts } from './receipts.ts';
import type { Rests } from './rests.ts';
import type { Tracker } from './tracker.ts';

/** How long a workflow is left to act on a signal. */
const JUST_SIGNALLED_MS = 5_000;
/** How long a run is left to add its search attributes, as while no worker runs. */
const INDEX_AGAIN_MS = 600_000;
/** The dispatcher does not pace replacements, so they need a limit of their own. */
const MAX_REPLACEMENTS_PER_SWEEP = 200;
/** Bounds the describes that find nothing to do, as while the list lags. The next sweep goes on with the rest. */
const MAX_FALSE_ALARMS_PER_SWEEP = 200;

export interface FleetParts {
  dispatcher: Dispatcher;
  searchAttributes: SearchAttributes;
  receipts: Receipts;
  presence: Presence;
  rests: Rests;
}

/** Signals one controller's workflows, and repairs them in the sweep. */
export class Fleet {
  /** As of the last sweep. */
  running: Running[] = [];
  /** By workflow id, as of the last sweep. */
  resources: ReadonlyMap<string, KindKey> = new Map();
  readonly #taskQueue: string;
  readonly #justSignalled = new LRUCache<string, true>({ ttl: JUST_SIGNALLED_MS, ttlAutopurge: true });
  /** The runs that have been asked to add their search attributes. */
  readonly #askedToIndex = new LRUCache<string, true>({ ttl: INDEX_AGAIN_MS, ttlAutopurge: true });
  /** The workflows whose next signal will ask them to add search attributes. */
  readonly #toIndex = new Set<string>();
  /** When each of the last sweep's suspects was last described. */
  #describedAt = new Map<string, number>();
  #catchingUp = false;

  constructor(
    readonly controller: Controller,
    private readonly installation: Installation,
    private readonly parts: FleetParts,
  ) {
    this.#taskQueue = taskQueue(installation.clusterName, controller.name);
  }

  wake(key: KindKey, wake: Wake): void {
    this.parts.dispatcher.wake(this.#taskQueue, this.#id(key), wake, (signal, eventAt, why) =>
      this.#send(
        key,
        signal,
        {
          eventAt,
          why,
          forecast: wake.forecast?.(),
          suspended: wake.suspended?.() || undefined,
        },
        wake.resting?.(),
      ),
    );
  }

  /** After a list, signals the resting resources whose workflows show something else, or all if Temporal cannot say. */
  catchUp(trackers: Tracker[]): void {
    if (this.#catchingUp) return;
    this.#catchingUp = true;
    void listRunning(this.installation.temporal, this.#taskQueue)
      .catch(() => [])
      .then((runs) => {
        this.#catchingUp = false;
        this.#compare(trackers, runs);
      });
  }

  #compare(trackers: Tracker[], runs: Running[]): void {
    const memos = new Map(runs.map((run) => [run.workflowId, run.memo]));
    for (const { kind, backlog } of trackers)
      backlog.compare((key) => memos.get(this.#id({ ...key, kind })), this.parts.rests.release);
  }

  /** Repairs what no watch event announces: workflows that were terminated, lost, wedged or left over. */
  async sweep(trackers: Tracker[]): Promise<void> {
    const { temporal, clusterName, readiness, log } = this.installation;
    const keys = trackers.flatMap((tracker) =>
      tracker.keys().map(({ namespace, name }) => ({ kind: tracker.kind, namespace, name })),
    );
    const resources = new Map(keys.map((key) => [this.#id(key), key]));
    const listed = await listRunning(temporal, this.#taskQueue).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, 'cannot list workflows, so the sweep describes each one');
    });
    if (listed) {
      Object.assign(this, { running: listed, resources });
      this.#compare(trackers, listed);
    }

    // Temporal's list can lag, so each workflow that seems to need repair is described before anything is done to it.
    const trackerOf = ({ kind }: KindKey): Tracker | undefined => trackers.find((each) => each.kind === kind);
    const planned = await this.#plan(trackers, resources, listed ?? []);
    const signal = planned.signal.filter((key) => !trackerOf(key)?.backlog.isDue(key));
    const suspects = this.#suspects({ ...planned, signal });
    const tally = { falseAlarms: 0, replaced: 0, foreign: 0 };
    const examine = async (id: string): Promise<void> => {
      if (tally.falseAlarms >= MAX_FALSE_ALARMS_PER_SWEEP) return;
      this.#describedAt.set(id, performance.now());
      const key = resources.get(id);
      const plan = await this.#plan(
        trackers,
        new Map(key && [[id, key]]),
        await describeRunning(temporal, id),
      );
      const [replacement] = plan.replace;
      const [toSignal] = [...plan.signal, ...plan.index.flatMap((run) => this.#askToIndex(run))];
      tally.foreign += plan.foreign.length;
      if (toSignal) trackerOf(toSignal)?.revisit(toSignal, 'the watcher’s sweep');
      else if (replacement && tally.replaced++ < MAX_REPLACEMENTS_PER_SWEEP) await this.#replace(replacement);
      else tally.falseAlarms++;
    };
    await eachOf(suspects, (id) =>
      examine(id).catch((error: unknown) => {
        // Against a Temporal that does not answer, a few failures end the sweep.
        tally.falseAlarms += MAX_FALSE_ALARMS_PER_SWEEP / 10;
        throw error;
      }),
    );

    const part = `workflows of ${this.controller.name}`;
    if (tally.foreign > 0) readiness.failing(part, foreignClusterProblem(clusterName, this.#taskQueue));
    else readiness.ok(part);
    await this.#storeRests(trackers, listed ?? []);
  }

  async #storeRests(trackers: Tracker[], runs: Running[]): Promise<void> {
    const { temporal, clusterUid } = this.installation;
    const { dispatcher, rests } = this.parts;
    const trackerOf = ({ memo: { target } }: Running): Tracker | undefined =>
      trackers.find(({ kind }) => kind === target.kind && target.clusterUid === clusterUid);
    const idle = runs.filter(
      (run) => this.resources.has(run.workflowId) && trackerOf(run) && !dispatcher.has(run.workflowId),
    );
    for (const run of await rests.toRenew(idle, () => this.#workersAreCurrent()))
      trackerOf(run)?.revisit(run.memo.target, 'a new release or setting');
    await rests.store(idle, {
      digestOf: (run) =>
        dispatcher.has(run.workflowId) ? undefined : trackerOf(run)?.restingDigest(run.memo.target),
      signal: (run, hint) => {
        // The memo is about to differ from the last list, which is no reason for a pass.
        trackerOf(run)?.backlog.signalled(run.memo.target);
        return signalRest(temporal, run.workflowId, hint);
      },
    });
  }

  async #workersAreCurrent(): Promise<boolean> {
    const { temporal, log } = this.installation;
    const workers = await recentPollers(temporal, this.#taskQueue).catch(() => []);
    const others = workers.filter((identity) => !runsRelease(identity, this.parts.rests.release));
    if (others.length > 0)
      log.warn(
        { controller: this.controller.name, workers: others },
        'these workers differ from the watcher in release or settings, so each restart costs every resource a pass',
      );
    return workers.length > 0 && others.length === 0;
  }

  async #plan(trackers: Tracker[], resources: Map<string, KindKey>, runs: Running[]): Promise<SweepPlan> {
    const { clusterUid, scope } = this.installation;
    const { presence, searchAttributes } = this.parts;
    const running = runs.filter(({ memo }) => trackers.some(({ kind }) => kind === memo.target.kind));
    const mixed = running.some(({ memo }) => !sameScope(memo.target.scope, scope));
    return planSweep({
      resources,
      running,
      clusterUid,
      scope,
      contested: mixed && (await presence.isContested(this.controller.name)),
      searchAttributes: searchAttributes.available,
      attributesAreNew: searchAttributes.areNew,
    });
  }

  /** The workflows that a plan would touch. Those that have waited longest for a description come first. */
  #suspects({ signal, index, replace, foreign }: SweepPlan): string[] {
    const isBusy = (id: string): boolean => this.#justSignalled.has(id) || this.parts.dispatcher.has(id);
    const unasked = index.filter(({ runId }) => !this.#askedToIndex.has(runId));
    const toSignal = [...signal.map((key) => this.#id(key)), ...unasked.map((run) => run.workflowId)];
    const ids = [
      // Ten workflows of another cluster are enough to report the problem. They go first so that every sweep reports
      // it.
      ...foreign.slice(0, 10).map((run): [string, number] => [run.workflowId, -1]),
      ...[...replace.map(({ run }) => run.workflowId), ...toSignal.filter((id) => !isBusy(id))].map(
        (id): [string, number] => [id, this.#describedAt.get(id) ?? 0],
      ),
    ];
    this.#describedAt = new Map(ids.sort(([, a], [, b]) => a - b));
    return [...this.#describedAt.keys()];
  }

  #askToIndex({ workflowId, runId, memo }: Running): KindKey[] {
    if (this.#askedToIndex.has(runId)) return [];
    this.#askedToIndex.set(runId, true);
    this.#toIndex.add(workflowId);
    return [memo.target];
  }

  /** The successor also ends the workflow properly if the resource is gone. */
  async #replace({ run, why }: SweepPlan['replace'][number]): Promise<void> {
    const { temporal, log } = this.installation;
    const workflow = run.workflowId;
    try {
      await replaceRun(temporal, this.#start(run.memo.target), run.runId);
      this.#justSignalled.set(workflow, true);
      log.warn({ workflow }, `replacing a workflow because ${why}`);
    } catch (error) {
      log.warn({ workflow, error: messageOf(error) }, 'cannot replace a workflow');
    }
  }

  #start({ kind, namespace, name }: KindKey): Start {
    const { clusterName, clusterUid, scope } = this.installation;
    const virtual = this.controller.reconcilers.some(
      ({ resource }) => resource.kind === kind && resource.virtual,
    );
    return {
      clusterName,
      taskQueue: this.#taskQueue,
      target: { kind, namespace, name, clusterUid, scope, ...(virtual && { virtual }) },
      searchAttributes: this.parts.searchAttributes.available,
      release: this.parts.rests.release,
    };
  }

  async #send(key: KindKey, signal: Signal, hint: SignalHint, settled?: string): Promise<void> {
    const { temporal, clusterName, log } = this.installation;
    const { searchAttributes, receipts } = this.parts;
    const workflow = this.#id(key);
    const indexAs = this.#toIndex.has(workflow) && searchAttributes.available ? clusterName : undefined;
    const [receipt, sentAt] = [randomUUID(), performance.now()];
    this.#justSignalled.set(workflow, true);
    try {
      const runId = await signalWithStart(temporal, { ...this.#start(key), settled }, signal, {
        ...hint,
        receipt,
        indexAs,
        reasonColumn: searchAttributes.reasonColumn,
      });
      receipts.add({ workflowId: workflow, runId, id: receipt, sentAt, acknowledgedAt: performance.now() });
      if (indexAs !== undefined) this.#toIndex.delete(workflow);
      log.debug({ workflow, signal }, 'signalled');
    } catch (error) {
      const code = grpcCode(error);
      // An outage is reported once, by the readiness check, and not for every key.
      const outage = code === status.UNAVAILABLE || code === status.DEADLINE_EXCEEDED;
      log[outage ? 'debug' : 'warn']({ workflow, error: messageOf(error) }, 'cannot signal yet');
      // A Temporal that has lost its database has lost the search attributes too.
      if (code === status.INVALID_ARGUMENT) {
        searchAttributes.available = false;
        await searchAttributes.ensure();
      }
      throw error;
    }
  }

  #id(key: KindKey): string {
    return workflowId(this.installation.clusterName, key.kind, key);
  }
}
