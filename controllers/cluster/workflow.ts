import { converge, lifecycle, stepFailure, type Pass } from 'pawl/workflow';
import type { ClusterSteps } from './activities/steps.ts';
import {
  failure,
  taskFailure,
  type ControlStep,
  type Direction,
  type Due,
  type Obstacles,
  type TaskName,
  type Ticket,
  type Work,
} from './domain/graph.ts';

/** The tasks whose writes were refused for now in the last pass. */
type Memory = TaskName[];

const SUMMARIES: Record<ControlStep, string> = {
  prepare: 'add finalizers and default flags',
  'wake-network': 'wake the Network',
  'begin-deletion': 'begin the deletion',
  release: 'remove the finalizers',
};

/** A task can need a second try in one pass, as when it makes a key and then deletes a duplicate key. */
const MAX_TRIES = 3;

/** Checks every task, runs those that have work side by side, and repeats until it can only wait. */
export const Cluster = lifecycle<ClusterSteps, Memory>(async (pass) => {
  const passStartedAt = Date.now();
  const obstacles: Obstacles = {};
  const tried: TaskName[] = [];

  async function act(work: Work, round: number): Promise<unknown> {
    if ('chore' in work) return pass.act(SUMMARIES[work.chore])[work.chore]();
    const ticket = { generation: work.generation, passStartedAt, round };
    return Promise.all(
      work.tasks.map(async (task) => {
        const exhausted = tried.filter((name) => name === task.name).length === MAX_TRIES;
        tried.push(task.name);
        obstacles[task.name] = exhausted ? givenUp(task) : await attempt(pass, work.direction, task, ticket);
      }),
    );
  }

  const conclusion = await converge(
    () => pass.look('check every task').inspect(obstacles, passStartedAt),
    act,
  );
  const refused = tried.filter((name) => obstacles[name]?.state === 'Waiting');
  pass.memory = refused.length > 0 ? refused : undefined;
  return conclusion;
});

function givenUp({ message, writes }: Due): Obstacles[TaskName] {
  if (!writes) return taskFailure(message, false);
  const problem = `still ${message} after ${MAX_TRIES} tries; is something else changing it?`;
  return failure('Contested', problem, false);
}

/** Returns a task's failure for the next check to report, so that the tasks which do not need it carry on. */
async function attempt(
  pass: Pass<ClusterSteps, Memory>,
  direction: Direction,
  { name, writes }: Due,
  ticket: Ticket,
): Promise<Obstacles[TaskName]> {
  const summary = `${direction} ${name}`;
  // Repeating a refused write is not progress, so it must not restart the deadline of the wait.
  const steps = writes && !pass.memory?.includes(name) ? pass.act(summary) : pass.look(summary);
  try {
    return await steps[`${direction}-${name}`](ticket);
  } catch (error) {
    const { message, permanent } = stepFailure(error);
    return taskFailure(message, permanent);
  }
}
