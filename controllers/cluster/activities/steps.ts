/** Names the activities: one check, the chores, and two for each task. */
import type { Conclusion, Step, Tools } from 'pawl';
import {
  CHORES,
  DIRECTIONS,
  TASK_NAMES,
  type Chore,
  type Direction,
  type Obstacles,
  type TaskName,
  type Ticket,
  type Wait,
  type Work,
} from '../domain/graph.ts';
import type { Cluster } from '../domain/resource.ts';
import type { ClusterSettings } from '../domain/settings.ts';
import type { ClusterWorker } from './worker.ts';

type ClusterStep = Step<Cluster>;

/** Each resolves with a wait if one of its writes was refused for now. */
type TaskSteps = Record<
  `${Direction}-${TaskName}`,
  (step: ClusterStep, ticket: Ticket) => Promise<Wait | undefined>
>;
type ChoreSteps = Record<Chore, (step: ClusterStep) => Promise<void>>;

export type ClusterSteps = TaskSteps &
  ChoreSteps & {
    inspect: (step: ClusterStep, obstacles: Obstacles, passStartedAt: number) => Promise<Work | Conclusion>;
  };

export function clusterSteps(settings: ClusterSettings, tools: Tools): ClusterSteps {
  let loaded: Promise<ClusterWorker> | undefined;
  // Loaded on first use, since every command imports this file.
  const worker = (): Promise<ClusterWorker> =>
    (loaded ??= import('./worker.ts').then(({ ClusterWorker }) => new ClusterWorker(settings, tools)));

  const chores = CHORES.map((chore) => [
    chore,
    async (step: ClusterStep) => (await worker()).chore(step, chore),
  ]);
  const tasks = DIRECTIONS.flatMap((direction) =>
    TASK_NAMES.map((name) => [
      `${direction}-${name}`,
      async (step: ClusterStep, ticket: Ticket) => (await worker()).task(step, direction, name, ticket),
    ]),
  );
  return {
    ...(Object.fromEntries([...chores, ...tasks]) as ChoreSteps & TaskSteps),
    inspect: async (...args) => (await worker()).inspect(...args),
  };
}
