/** Reports each task that a new Cluster has passed, to a histogram and to Pub/Sub. */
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
   * `store` writes the status that records these tasks as passed. Messages are published before it, since their ids
   * make a repeat harmless. The histogram is updated after it, since a repeat would count twice.
   */
  async passing<T>(step: Step<Cluster>, tasks: TaskName[], store: () => Promise<T>): Promise<T> {
    const { namespace, name, creationTimestamp } = step.resource.metadata;
    const time = new Date().toISOString();
    const ageSeconds = Math.max(0, Date.parse(time) - Date.parse(creationTimestamp)) / 1000;
    const event = { resource: 'cluster', namespace, name, status: 'done', ageSeconds, time };
    const publish = async (task: TaskName): Promise<void> =>
      this.#events
        ?.publish({ id: `${idOf(step.resource)}/${task}`, task, ...event }, step.signal)
        .catch((error: unknown) =>
          step.log.warn({ task, error: messageOf(error) }, 'could not publish a task event'),
        );
    await Promise.all(tasks.map(publish));
    const stored = await store();
    for (const task of tasks) this.#ages.observe({ task }, ageSeconds);
    return stored;
  }
}
