import { setTimeout as sleep } from 'node:timers/promises';
import type { InjectedSinks } from '@temporalio/worker';
import { LRUCache } from 'lru-cache';
import { aborted, eachOf, untilAborted } from '../clients/async.ts';
import { describeRunning, findTask, replaceRun } from '../clients/temporal/workflows.ts';
import { messageOf } from '../domain/errors.ts';
import { withReceipt, type Receipt } from '../domain/receipts.ts';
import type { Installation } from '../starters/installation.ts';
import { Receipts } from '../starters/watcher/receipts.ts';
import type { CacheSinks } from '../workflows/sinks.ts';

export const MAX_CACHED_RUNS = 200;
const CHECK_INTERVAL_MS = 5_000;
/** Tasks reach a worker in about the order in which Temporal wrote them. */
const DELIVERY_MS = 100;

/**
 * After a restore from a backup, a worker's cached copy of a run can be ahead of Temporal's. The SDK then takes the
 * run's new events for ones that it has handled, and drops them, signals included. Only a new run cures that.
 */
export class CachedRuns {
  /**
   * Each run's last task before the last check, and its tasks since. It holds more runs than the cache does, since a run
   * may drop events and then be evicted.
   */
  readonly #tasks = new LRUCache<string, Receipt[]>({ max: 2 * MAX_CACHED_RUNS });
  readonly #receipts: Receipts;
  /** After a restore, the tasks of each run that has not yet been compared with Temporal's history. */
  #suspects: Receipt[][] = [];

  readonly sinks: InjectedSinks<CacheSinks> = {
    cache: {
      taskSeen: {
        fn: ({ workflowId, runId }, startedAt) => {
          const now = performance.now();
          const task = {
            workflowId,
            runId,
            id: String(startedAt),
            sentAt: now - DELIVERY_MS,
            acknowledgedAt: now,
          };
          this.#tasks.set(runId, withReceipt(this.#tasks.get(runId) ?? [], task));
          this.#receipts.add(task);
        },
      },
    },
  };

  constructor(
    private readonly installation: Installation,
    private readonly taskQueue: string,
  ) {
    this.#receipts = new Receipts((task) => findTask(installation.temporal, task));
  }

  /** Replaces the runs that are ahead of Temporal, until the installation's signal aborts. */
  repair(): Promise<void> {
    const { log, signal } = this.installation;
    const checking = untilAborted(signal, async () => {
      await sleep(CHECK_INTERVAL_MS, undefined, { signal });
      // An outage is reported by the readiness check.
      await this.#check().catch((error: unknown) => {
        log.debug({ error: messageOf(error) }, 'cannot compare cached workflows with Temporal');
      });
    });
    return Promise.race([checking, aborted(signal)]);
  }

  async #check(): Promise<void> {
    const startedAt = performance.now();
    const checked = await this.#receipts.check();
    if (checked === 'lost') this.#suspects = [...this.#tasks.values()];
    if (checked === 'found' && this.#suspects.length === 0) this.#forgetBefore(startedAt);
    await eachOf(this.#suspects, async (tasks) => {
      if (await this.#clear(tasks)) this.#suspects = this.#suspects.filter((each) => each !== tasks);
    });
  }

  /** Each run keeps its last task from before `time`. */
  #forgetBefore(time: number): void {
    for (const tasks of this.#tasks.values()) {
      const last = tasks.findLastIndex(({ acknowledgedAt }) => acknowledgedAt < time);
      tasks.splice(0, last);
    }
  }

  /** Replaces a run if Temporal has lost one of its tasks. Returns false if that cannot be told yet. */
  async #clear(tasks: Receipt[]): Promise<boolean> {
    for (const task of tasks) {
      const verdict = await findTask(this.installation.temporal, task);
      if (verdict === 'lost') await this.#replace(task);
      if (verdict !== 'found') return verdict === 'lost';
    }
    // Keep one task to check, so that a second restore is noticed even on a quiet cluster.
    for (const task of tasks.slice(-1)) this.#receipts.add(task);
    return true;
  }

  async #replace({ workflowId, runId }: Receipt): Promise<void> {
    const { temporal, clusterName, log } = this.installation;
    const [run] = await describeRunning(temporal, workflowId);
    if (run?.runId !== runId) return;
    const { memo, hasSearchAttributes: searchAttributes } = run;
    await replaceRun(
      temporal,
      { clusterName, taskQueue: this.taskQueue, target: memo.target, searchAttributes },
      runId,
    );
    log.warn({ workflow: workflowId }, 'replacing a workflow because Temporal has lost part of its history');
  }
}
