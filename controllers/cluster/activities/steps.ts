/** The activities: `inspect`, the control-plane steps, and an `ensure` and a `destroy` step for each task. */
import { allOf, isDeleting, PermanentError, stepsWith, type Step, type Tools } from 'pawl';
import { DataPlanes } from '../clients/data-planes.ts';
import { passSpans } from '../clients/spans.ts';
import {
  CONTROL_STEPS,
  DIRECTIONS,
  TASK_NAMES,
  type ControlStep,
  type Direction,
  type TaskName,
  type Ticket,
  type Wait,
} from '../domain/graph.ts';
import type { Cluster } from '../domain/resource.ts';
import type { ClusterSettings } from '../domain/settings.ts';
import { inspect, type Context } from './inspect.ts';
import { Milestones } from './milestones.ts';
import { preflight } from './preflight.ts';
import type { Survey } from './survey.ts';
import type { Write } from './task.ts';
import { failureOf, nextToDestroy, TASKS } from './walk.ts';

/** A task's step resolves with a wait if one of its writes was refused for now. */
type Functions = { inspect: typeof inspect } & Record<ControlStep, (context: Context) => Promise<void>> &
  Record<`${Direction}-${TaskName}`, (context: Context, ticket: Ticket) => Promise<Wait | undefined>>;

export type ClusterSteps = ReturnType<typeof stepsWith<Cluster, Context, Functions>>;

/** `prepare` needs the most: the default flags, the frozen flags, and a finalizer each on a Network and a Secret. */
const MAX_CONTROL_WRITES = 4;

export function clusterSteps(settings: ClusterSettings, tools: Tools): ClusterSteps {
  const [planes, milestones] = [
    new DataPlanes(tools.writesAreOff),
    new Milestones(settings.tidbTaskTopic, tools),
  ];
  function contextOf(step: Step<Cluster>): Context {
    const announce = (reason: string, message: string): Promise<void> => {
      // Logged too, because a namespace that is being deleted accepts no Events.
      step.log.info({ reason }, message);
      return step.event('Normal', reason, message);
    };
    return { step, control: step.kube, signal: step.signal, planes, settings, milestones, announce };
  }
  const control = CONTROL_STEPS.map((name) => [name, (context: Context) => runControlStep(context, name)]);
  const tasks = DIRECTIONS.flatMap((direction) =>
    TASK_NAMES.map((name) => [
      `${direction}-${name}`,
      (context: Context, ticket: Ticket) =>
        passSpans(context.step.resource, ticket.passStartedAt)
          .task(`${direction} ${name}`, () => runTask(context, direction, name, ticket))
          .catch(classify),
    ]),
  );
  return stepsWith(contextOf, { inspect, ...Object.fromEntries([...control, ...tasks]) } as Functions);
}

function classify(error: unknown): never {
  const { permanent, message } = failureOf(error);
  throw permanent ? new PermanentError(message) : error;
}

async function runControlStep(context: Context, name: ControlStep): Promise<void> {
  for (let writes = 0; writes < MAX_CONTROL_WRITES; writes++) {
    const found = await preflight(context.step.resource, context);
    if (found.next !== name) return;
    await found.write.run();
    await context.step.reread();
  }
}

async function writesOf(direction: Direction, name: TaskName, survey: Survey): Promise<Write[]> {
  if (direction === 'destroy') {
    // The tasks that are destroyed before this one must be gone now, not just when this step was scheduled.
    const next = await nextToDestroy(survey);
    if (next?.verdict.state === 'Failed' && next.unread) throw new Error(next.verdict.message);
    return next?.name === name ? next.writes : [];
  }
  await survey.connect();
  const found = TASKS[name].applies(survey) ? await TASKS[name].check(survey) : [];
  return Array.isArray(found) ? found : [];
}

/** Writes nothing if the Cluster has been edited, paused or deleted since `inspect`. The next `inspect` sees why. */
async function runTask(
  context: Context,
  direction: Direction,
  name: TaskName,
  ticket: Ticket,
): Promise<Wait | undefined> {
  const { step } = context;
  const unchanged = (): boolean =>
    step.resource.metadata.generation === ticket.generation &&
    isDeleting(step.resource) === (direction === 'destroy');
  const found = await preflight(step.resource, {
    ...context,
    nonce: `${ticket.passStartedAt}/${ticket.round}`,
  });
  if (found.next !== 'tasks' || !unchanged()) return undefined;
  const writes = await writesOf(direction, name, found.survey);
  // Make nothing until `provisioned` is stored, or a deletion would skip it. A task that `inspect` could not read is
  // run before then. `access` is exempt, because it writes only to the Cluster.
  if (direction === 'ensure' && name !== 'access' && !step.resource.status?.provisioned) return undefined;

  for (const stage of [writes.filter(({ later }) => !later), writes.filter(({ later }) => later)]) {
    if (stage.length === 0) continue;
    // The Cluster may have changed during the slow reads of a cloud.
    await step.reread();
    if (!unchanged()) return undefined;
    const wait = (await allOf(stage.map((each) => each.run()))).find(Boolean);
    if (wait) return wait;
  }
  return undefined;
}
