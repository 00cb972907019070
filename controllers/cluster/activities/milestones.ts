/** Tells the world of each task that a new Cluster has passed. */
import { messageOf, type Step, type Tools } from 'pawl';
import { Histogram } from 'prom-client';
import { TaskEvents } from '../clients/task-events.ts';
import type { TaskName } from '../domain/graph.ts';
import { idOf } from '../domain/names.ts';
import type { Cluster } from '../domain/resource.ts';

export class Milestones {
  readonly #ages: Histogram<'task'>;
  readonly #events?: TaskEvents;

  constructor(topic: string | undefined, { metrics }: Tools) {
    this.#events = topic === undefined ? undefined : new TaskEvents(topic);
    this.#ages = new Histogram({
      name: 'pawl_cluster_stage_seconds',
      help: 'How old new TiDB Clusters were when they passed each task.',
      labelNames: ['task'],
      buckets: [1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600],
      registers: [metrics],
    });
  }

  /**
   * `store` writes the status that keeps these tasks from counting again. A message goes before it, since its id
   * makes a repeat harmless, and a sample after it, since nothing would.
   */
  async passing<T>(
    { resource, signal, log }: Step<Cluster>,
    tasks: TaskName[],
    store: () => Promise<T>,
  ): Promise<T> {
    const { namespace, name, creationTimestamp } = resource.metadata;
    const now = new Date();
    const ageSeconds = Math.max(0, now.getTime() - Date.parse(creationTimestamp)) / 1000;
    const event = {
      resource: 'cluster',
      namespace,
      name,
      status: 'done',
      ageSeconds,
      time: now.toISOString(),
    } as const;
    await Promise.all(
      tasks.map(async (task) =>
        this.#events
          ?.publish({ id: `${idOf(resource)}/${task}`, task, ...event }, signal)
          .catch((error: unknown) =>
            log.warn({ task, error: messageOf(error) }, 'could not publish a task event'),
          ),
      ),
    );
    const stored = await store();
    for (const task of tasks) this.#ages.observe({ task }, ageSeconds);
    return stored;
  }
}
