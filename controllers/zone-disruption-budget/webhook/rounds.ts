/** Decides evictions against live reads, and stores their reservations before any of them is answered. */
import { setTimeout as sleep } from 'node:timers/promises';
import { allOf, hasCode, statusPatch, withDeadline, type Kube } from 'pawl';
import { Observer } from '../activities/observe.ts';
import { decide, type Answer, type Eviction } from '../domain/eviction.ts';
import { ZoneDisruptionBudgets } from '../domain/resource.ts';
import { budgetFacts } from '../domain/snapshot.ts';

const REUSE_ZONE_MS = 60_000;
/** A round that takes longer has nobody left to answer. */
const ROUND_MS = 8_000;
/** Replicas that conflict wait for a random part of this, so that one of them gets through. */
const JITTER_MS = 20;

interface Waiting {
  eviction: Eviction;
  signal: AbortSignal;
  resolve: (answer: Answer) => void;
  reject: (error: unknown) => void;
}

/**
 * A drain sends all of a node's evictions at once. Those under the same budgets wait for the running round, and then
 * share the next round's reads and its one write. Between replicas, the write's precondition decides.
 */
export class Rounds {
  readonly #observer = new Observer(REUSE_ZONE_MS);
  readonly #queues = new Map<string, Waiting[]>();

  constructor(private readonly kube: Kube) {}

  ask(namespace: string, budgets: string[], eviction: Eviction, signal: AbortSignal): Promise<Answer> {
    // Budgets are written in one order, so that two evictions cannot each hold a budget that the other needs.
    const names = budgets.toSorted();
    const id = [namespace, ...names].join('/');
    return new Promise((resolve, reject) => {
      const running = this.#queues.get(id);
      const queue = running ?? [];
      this.#queues.set(id, queue);
      queue.push({ eviction, signal, resolve, reject });
      if (!running) void this.#serve(id, queue, namespace, names);
    });
  }

  async #serve(id: string, queue: Waiting[], namespace: string, names: string[]): Promise<void> {
    while (queue.length > 0) {
      const round = queue.splice(0);
      for (const { signal, reject } of round) if (signal.aborted) reject(signal.reason);
      const wanted = round.filter(({ signal }) => !signal.aborted);
      if (wanted.length === 0) continue;
      try {
        const evictions = wanted.map(({ eviction }) => eviction);
        const answers = await withDeadline(undefined, ROUND_MS, (signal) =>
          this.#round(this.kube.withSignal(signal), namespace, names, evictions),
        );
        for (const [index, answer] of answers.entries()) wanted[index]?.resolve(answer);
      } catch (error) {
        if (hasCode(error, 409)) {
          queue.unshift(...wanted);
          await sleep(Math.random() * JITTER_MS);
        } else for (const { reject } of wanted) reject(error);
      }
    }
    this.#queues.delete(id);
  }

  async #round(kube: Kube, namespace: string, names: string[], evictions: Eviction[]): Promise<Answer[]> {
    const found = await allOf(names.map((name) => kube.get(ZoneDisruptionBudgets, { namespace, name })));
    const budgets = found.filter((budget) => budget !== undefined);
    const snapshots = await allOf(budgets.map((budget) => this.#observer.observe(kube, budgetFacts(budget))));
    const { answers, statuses } = decide(snapshots, evictions);
    for (const budget of budgets) {
      const patch = statusPatch(budget.status ?? {}, statuses.get(budget.metadata.name) ?? {});
      if (patch) await kube.patchStatus(ZoneDisruptionBudgets, budget, patch);
    }
    return answers;
  }
}
