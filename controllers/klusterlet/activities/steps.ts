import {
  allOf,
  applyChanges,
  ApplyError,
  changedNames,
  Deployments,
  hasFinalizer,
  isDeleting,
  messageOf,
  objectName,
  PermanentError,
  setFinalizer,
  some,
  stepsWith,
  type Changes,
  type Conclusion,
  type Step,
} from 'pawl';
import { whyUnsupported } from '../domain/features.ts';
import { phaseOf } from '../domain/phase.ts';
import { MANAGEMENT_PREFIX } from '../domain/rbac.ts';
import {
  CREATED_BY,
  FINALIZER,
  HOSTED_FINALIZER,
  isHosted,
  Klusterlets,
  type Klusterlet,
} from '../domain/resource.ts';
import type { KlusterletSettings } from '../domain/settings.ts';
import { NOTHING } from '../domain/shared.ts';
import { CLEANUP_STAGES, cleanupDue, nextDeparture, runCleanup, type CleanupStage } from './cleanup.ts';
import { agentsApplied, concludeWithHealth, notApplied, waiting } from './report.ts';
import { addonCopies, changesOf, isManaged, STAGE_ORDER, write, type Stage } from './stages.ts';
import { Survey } from './survey.ts';

export type Task = 'addFinalizer' | Stage | 'syncAddons' | CleanupStage;
/** `objects` names what the tasks will change. */
type Findings = { tasks: Task[]; objects: string } | Conclusion;

/** Every task checks the phase again, because the Klusterlet can change between two tasks. */
export type KlusterletSteps = Record<
  Exclude<Task, 'syncAddons'>,
  (step: Step<Klusterlet>) => Promise<void>
> & {
  /** Returns the reason for a failure. The next `inspect` reports that reason, and does not ask for the task again. */
  syncAddons: (step: Step<Klusterlet>) => Promise<string | undefined>;
  /** Names the tasks that have work. If there are none, it checks the agents and the hub, and ends the pass. */
  inspect: (step: Step<Klusterlet>, addonFailure?: string) => Promise<Findings>;
};

export function klusterletSteps(settings: KlusterletSettings): KlusterletSteps {
  const tasks = Object.fromEntries([
    ...STAGE_ORDER.map((stage) => [stage, closing((survey) => runStage(stage, survey))]),
    ...CLEANUP_STAGES.map((stage) => [stage, closing((survey) => runCleanup(stage, survey))]),
  ]) as Record<Stage | CleanupStage, (survey: Survey) => Promise<void>>;
  const surveyOf = (step: Step<Klusterlet>): Survey => new Survey(step, settings);
  return stepsWith(surveyOf, {
    ...tasks,
    inspect: closing(inspect),
    addFinalizer: closing(addFinalizer),
    syncAddons,
  });
}

function closing<Args extends unknown[], Result>(
  body: (survey: Survey, ...args: Args) => Promise<Result>,
): typeof body {
  return (survey, ...args) => body(survey, ...args).finally(() => survey.connection?.close());
}

async function inspect(survey: Survey, addonFailure?: string): Promise<Findings> {
  const { step, klusterlet } = survey;
  const phase = phaseOf(klusterlet);
  if (phase === 'removing') return inspectRemoval(survey);
  if (phase === 'released') {
    const finalizers = some(klusterlet.metadata.finalizers ?? []);
    return step.conclude(waiting(survey, 'Deleting', `Waiting for another operator to remove ${finalizers}`));
  }
  if (phase === 'unsupported') {
    const problem = whyUnsupported(klusterlet) ?? '';
    await step.record(await notApplied(survey, 'UnsupportedConfiguration', problem));
    throw new PermanentError(problem);
  }
  if ((await survey.terminatingNamespaces()).includes(survey.home)) {
    const reason = `Waiting for Namespace ${survey.home} to finish terminating, to create it again`;
    const status = await notApplied(survey, 'KlusterletApplyFailed', reason);
    return step.conclude(waiting(survey, 'NamespaceTerminating', reason), status);
  }
  if (phase === 'new') return { tasks: await firstTasks(survey), objects: 'the finalizer' };

  const names = await allOf([
    ...STAGE_ORDER.map((stage) => namesChangedBy(stage, survey)),
    addonFailure ? Promise.resolve([]) : addonCopies(survey).then(changedNames),
  ]);
  const tasks = [...STAGE_ORDER, 'syncAddons' as const].filter((_, index) => names[index]?.length);
  return tasks.length > 0 ? { tasks, objects: some(names.flat()) } : concludeWithHealth(survey, addonFailure);
}

async function namesChangedBy(stage: Stage, survey: Survey): Promise<string[]> {
  try {
    return changedNames((await changesOf(stage, survey)) ?? NOTHING);
  } catch (error) {
    // The stage itself then fails, and its summary says which of the two clusters refused the read.
    if (isManaged(stage) || stage === 'issueKubeconfigs') return ['the managed cluster'];
    throw error;
  }
}

async function inspectRemoval(survey: Survey): Promise<Findings> {
  const tasks = cleanupDue(survey);
  if (!hasFinalizer(survey.klusterlet, HOSTED_FINALIZER)) return { tasks, objects: 'the finalizer' };
  const [departure, agents] = await Promise.all([nextDeparture(survey), survey.ownAgents()]);
  if (departure.action !== 'wait' || !agents.every(isDeleting))
    return { tasks, objects: departure.action === 'note' ? 'its annotation' : 'the managed cluster' };
  const recheckMs = Math.min(departure.forMs, survey.settings.klusterletHubRecheck);
  return survey.step.conclude(waiting(survey, 'WaitingForManagedCluster', departure.reason, recheckMs));
}

/** A new Klusterlet has no namespaces, RBAC or agents yet, so those stages are scheduled without reading anything. */
async function firstTasks(survey: Survey): Promise<Task[]> {
  const ifNeeded = async (stage: Stage): Promise<Stage[]> =>
    (await namesChangedBy(stage, survey)).length > 0 ? [stage] : [];
  const needed = await allOf([ifNeeded('recordRelease'), ifNeeded('applyCrds'), ifNeeded('syncPullSecret')]);
  // Hosted agents have to wait for their kubeconfigs.
  const agents = isHosted(survey.klusterlet) ? [] : ['applyRbac', 'applyAgents'];
  const stages = [...needed.flat(), 'applyNamespaces', ...agents];
  return ['addFinalizer', ...STAGE_ORDER.filter((stage) => stages.includes(stage))];
}

async function syncAddons(survey: Survey): Promise<string | undefined> {
  if (phaseOf(survey.klusterlet) !== 'installed') return undefined;
  return applyChanges(survey.kube, await addonCopies(survey)).then(() => undefined, messageOf);
}

async function addFinalizer(survey: Survey): Promise<void> {
  const { kube, klusterlet } = survey;
  if (phaseOf(klusterlet) !== 'new') return;
  const object = objectName(Klusterlets, klusterlet.metadata);
  await setFinalizer(kube, Klusterlets, klusterlet, FINALIZER, true).catch((error: unknown) =>
    fail(survey, 'addFinalizer', new ApplyError([{ object, error }])),
  );
}

async function runStage(stage: Stage, survey: Survey): Promise<void> {
  const { step, klusterlet } = survey;
  if (phaseOf(klusterlet) !== 'installed') return;
  const failed = (error: unknown): Promise<never> => fail(survey, stage, error);
  const changes = await changesOf(stage, survey)
    .then((wanted) => wanted && refuseTakenDeployments(wanted, survey))
    .catch(failed);
  if (!changes) return;
  if (stage === 'prune' || stage === 'pruneManaged') {
    // The hub check can take seconds, and somebody may have reverted the spec in that time.
    await step.reread();
    if (step.resource.metadata.generation !== klusterlet.metadata.generation) return;
  }
  const written = await write(stage, survey, changes).catch(failed);
  if (stage === 'applyAgents') await step.record(await agentsApplied(survey, written));
}

/** Klusterlet `x` in Default mode and `x-work` in Singleton mode both want `x-work-agent`. Its first owner keeps it. */
async function refuseTakenDeployments(changes: Changes, survey: Survey): Promise<Changes> {
  for (const { desired, live } of changes.apply) {
    const holder = live?.metadata.labels?.[CREATED_BY];
    if (desired.type !== Deployments || !holder || holder === survey.klusterlet.metadata.name) continue;
    if ((await survey.holdersOf([live])).some(({ name }) => name === holder)) {
      throw new Error(
        `${objectName(desired.type, desired.metadata)} belongs to Klusterlet ${holder}: change spec.namespace`,
      );
    }
  }
  return changes;
}

function failureReason({ klusterlet }: Survey, task: Task, error: unknown): string {
  if (task === 'applyCrds' || task === 'applyManagedCrds') return 'CRDApplyFailed';
  if (task === 'applyManagedRbac') return 'ManagedClusterResourceApplyFailed';
  if (task !== 'applyRbac' && task !== 'syncPolicies') return 'KlusterletApplyFailed';
  const management =
    task === 'syncPolicies' ||
    isHosted(klusterlet) ||
    (error instanceof ApplyError && error.failures[0]?.object.includes(MANAGEMENT_PREFIX));
  return `${management ? 'Management' : 'Managed'}ClusterResourceApplyFailed`;
}

/** Records `Applied=False` and throws `error`, which says more than a failure to write the status would. */
async function fail(survey: Survey, task: Task, error: unknown): Promise<never> {
  const status = await notApplied(survey, failureReason(survey, task, error), messageOf(error));
  await survey.step.record(status).catch(() => undefined);
  throw error;
}
