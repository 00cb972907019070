/** What a worker does for Clusters, and the connections and metrics that it keeps meanwhile. */
import { allOf, isDeleting, PermanentError, type Conclusion, type Step, type Tools } from 'pawl';
import { DataPlanes } from '../clients/data-planes.ts';
import { NO_SPANS, passSpans, type PassSpans } from '../clients/spans.ts';
import type { Chore, Direction, Obstacles, TaskName, Ticket, Wait, Work } from '../domain/graph.ts';
import { phaseOf, type Cluster } from '../domain/resource.ts';
import type { ClusterSettings } from '../domain/settings.ts';
import { inspect } from './inspect.ts';
import { Milestones } from './milestones.ts';
import { preflight } from './preflight.ts';
import type { Means, Survey } from './survey.ts';
import type { Write } from './task.ts';
import { failureOf, nextToDestroy, TASKS } from './walk.ts';

type ClusterStep = Step<Cluster>;

/** `prepare` stores the defaults, fixes the frozen flags, and holds a Network and a Secret. */
const MAX_WRITES_IN_A_CHORE = 4;

export class ClusterWorker {
  readonly #planes = new DataPlanes();
  readonly #milestones: Milestones;

  constructor(
    private readonly settings: ClusterSettings,
    tools: Tools,
  ) {
    this.#milestones = new Milestones(settings.tidbTaskTopic, tools);
  }

  async inspect(step: ClusterStep, obstacles: Obstacles, passStartedAt: number): Promise<Work | Conclusion> {
    const spans = spansOf(step.resource, passStartedAt);
    const inspection = { step, obstacles, spans, milestones: this.#milestones, pacing: this.settings };
    const found = await inspect(inspection, this.#means(step));
    if ('state' in found) spans.end(found.state === 'Stuck' ? found.reason : undefined);
    return found;
  }

  chore(step: ClusterStep, chore: Chore): Promise<void> {
    return runChore(chore, step, this.#means(step));
  }

  task(step: ClusterStep, direction: Direction, name: TaskName, ticket: Ticket): Promise<Wait | undefined> {
    const means = this.#means(step, `${ticket.passStartedAt}/${ticket.round}`);
    return spansOf(step.resource, ticket.passStartedAt)
      .task(`${direction} ${name}`, () => runTask(direction, name, step, means, ticket))
      .catch(classify);
  }

  #means(step: ClusterStep, nonce = ''): Means {
    const announce = (reason: string, message: string): Promise<void> => {
      // A namespace that is being deleted takes no Events.
      step.log.info({ reason }, message);
      return step.event('Normal', reason, message);
    };
    return {
      control: step.kube,
      signal: step.signal,
      planes: this.#planes,
      settings: this.settings,
      nonce,
      announce,
    };
  }
}

function spansOf(cluster: Cluster, passStartedAt: number): PassSpans {
  const isNew = ['Pending', 'Creating'].includes(phaseOf(cluster)) && !isDeleting(cluster);
  return isNew ? passSpans(cluster, passStartedAt) : NO_SPANS;
}

function classify(error: unknown): never {
  const { permanent, message } = failureOf(error);
  throw permanent ? new PermanentError(message) : error;
}

async function runChore(chore: Chore, step: ClusterStep, means: Means): Promise<void> {
  for (let writes = 0; writes < MAX_WRITES_IN_A_CHORE; writes++) {
    const found = await preflight(step.resource, means);
    if (found.next !== 'chore' || found.chore !== chore) return;
    await found.write.run();
    await step.reread();
  }
}

async function writesOf(direction: Direction, name: TaskName, survey: Survey): Promise<Write[]> {
  if (direction === 'destroy') {
    // Everything that is destroyed before this task must be gone now, not just when it was scheduled.
    const next = await nextToDestroy(survey);
    if (next?.verdict.state === 'Failed' && next.unread) throw new Error(next.verdict.message);
    return next?.name === name ? next.writes : [];
  }
  await survey.connect();
  const found = TASKS[name].applies(survey) ? await TASKS[name].check(survey) : [];
  return Array.isArray(found) ? found : [];
}

/** It does nothing if the Cluster has been edited, paused or deleted since the check; the next check sees that. */
async function runTask(
  direction: Direction,
  name: TaskName,
  step: ClusterStep,
  means: Means,
  { generation }: Ticket,
): Promise<Wait | undefined> {
  const unchanged = (): boolean =>
    step.resource.metadata.generation === generation &&
    isDeleting(step.resource) === (direction === 'destroy');
  const found = await preflight(step.resource, means);
  if (found.next !== 'tasks' || !unchanged()) return undefined;
  const writes = await writesOf(direction, name, found.survey);
  // A task that could not be read gets here before the check has stored this, and a deletion would then pass over
  // what it made. `access` writes only to the Cluster.
  if (direction === 'ensure' && name !== 'access' && !step.resource.status?.provisioned) return undefined;

  for (const stage of [writes.filter(({ later }) => !later), writes.filter(({ later }) => later)]) {
    if (stage.length === 0) continue;
    // Reading a cloud can take a while.
    await step.reread();
    if (!unchanged()) return undefined;
    const wait = (await allOf(stage.map((each) => each.run()))).find(Boolean);
    if (wait) return wait;
  }
  return undefined;
}
