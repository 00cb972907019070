import { lifecycle, stepFailure, type Pass } from 'pawl/workflow';
import type { ClusterSteps } from './activities/steps.ts';
import {
  failure,
  taskFailure,
  type Chore,
  type Direction,
  type Due,
  type Obstacles,
  type TaskName,
  type Ticket,
} from './domain/graph.ts';

/** The tasks whose writes were refused for now in the last pass. */
type Memory = TaskName[];

const SUMMARIES: Record<Chore, string> = {
  prepare: 'add finalizers and default flags',
  'wake-network': 'wake the Network',
  'begin-deletion': 'begin the deletion',
  release: 'remove the finalizers',
};

/** A task can need two goes, as when a key is made and then its twin is deleted. */
const MAX_TRIES = 3;

/** Checks, runs the tasks that have work side by side, and checks again, until all that is left is to wait. */
export const Cluster = lifecycle<ClusterSteps, Memory>(async (pass) => {
  const passStartedAt = Date.now();
  const obstacles: Obstacles = {};
  const tried: TaskName[] = [];

  for (let round = 1; ; round++) {
    const found = await pass.look('check every task').inspect(obstacles, passStartedAt);
    if ('state' in found) {
      const refused = tried.filter((name) => obstacles[name]?.state === 'Waiting');
      pass.memory = refused.length > 0 ? refused : undefined;
      return found;
    }
    if ('chore' in found) {
      await pass.act(SUMMARIES[found.chore])[found.chore]();
      continue;
    }
    const { direction, generation, tasks } = found;
    await Promise.all(
      tasks.map(async (task) => {
        const exhausted = tried.filter((name) => name === task.name).length === MAX_TRIES;
        tried.push(task.name);
        obstacles[task.name] = exhausted
          ? givenUp(task)
          : await attempt(pass, direction, task, { generation, passStartedAt, round });
      }),
    );
  }
});

function givenUp({ message, writes }: Due): Obstacles[TaskName] {
  if (!writes) return taskFailure(message, false);
  return failure(
    'Contested',
    `still ${message} after ${MAX_TRIES} tries; is something else changing it?`,
    false,
  );
}

/** A task's failure is handed to the next check, so that the tasks which do not need it carry on. */
async function attempt(
  pass: Pass<ClusterSteps, Memory>,
  direction: Direction,
  { name, writes }: Due,
  ticket: Ticket,
): Promise<Obstacles[TaskName]> {
  const summary = `${direction} ${name}`;
  // Asking again is not progress, and must not restart the clock of the wait.
  const steps = writes && !pass.memory?.includes(name) ? pass.act(summary) : pass.look(summary);
  try {
    return await steps[`${direction}-${name}`](ticket);
  } catch (error) {
    const { message, permanent } = stepFailure(error);
    return taskFailure(message, permanent);
  }
}
