import {
  allOf,
  applyChanges,
  ApplyError,
  changedNames,
  Deployments,
  messageOf,
  objectName,
  PermanentError,
  setFinalizer,
  some,
  type Changes,
  type Conclusion,
  type Step,
} from 'pawl';
import { whyUnsupported } from '../domain/features.ts';
import { phaseOf } from '../domain/phase.ts';
import { MANAGEMENT_PREFIX } from '../domain/rbac.ts';
import { agentNamespace, CREATED_BY, FINALIZER, Klusterlets, type Klusterlet } from '../domain/resource.ts';
import type { KlusterletSettings } from '../domain/settings.ts';
import { CLEANUP, CLEANUP_ORDER, type CleanupStage } from './cleanup.ts';
import { agentsApplied, concludeWithHealth, notApplied, waiting } from './report.ts';
import { addonPullSecrets, STAGE_ORDER, STAGES, type Stage } from './stages.ts';
import { Survey } from './survey.ts';

type KlusterletStep = Step<Klusterlet>;
type Findings = { tasks: Task[]; objects: string } | Conclusion;

const OFTEN_IDLE: Stage[] = ['recordRelease', 'applyCrds', 'syncPullSecret'];
const AFTER_A_CHANGE: Stage[] = ['carryCredentials', 'prune'];

export type Task = 'addFinalizer' | Stage | 'syncAddons' | CleanupStage;

/** Every task checks the phase again, since the resource can change between two of them. */
export type KlusterletSteps = Record<Exclude<Task, 'syncAddons'>, (step: KlusterletStep) => Promise<void>> & {
  /** Returns why it failed, for the next `inspect` to report in place of asking for it again. */
  syncAddons: (step: KlusterletStep) => Promise<string | undefined>;
  /** Names the tasks that have work, or if there are none, checks the agents and the hub and ends the pass. */
  inspect: (step: KlusterletStep, addonFailure?: string) => Promise<Findings>;
};

export function klusterletSteps(settings: KlusterletSettings): KlusterletSteps {
  const surveyed =
    <R>(body: (step: KlusterletStep, survey: Survey, hint?: string) => Promise<R>) =>
    (step: KlusterletStep, hint?: string) =>
      body(step, new Survey(step.kube, step.resource, settings, step.signal), hint);

  const stages = STAGE_ORDER.map((stage) => [
    stage,
    surveyed((step, survey) => runStage(stage, step, survey)),
  ]);
  const cleanup = CLEANUP_ORDER.map((stage) => [
    stage,
    surveyed(async ({ kube, resource }, survey) => {
      if (phaseOf(resource) === 'removing') await CLEANUP[stage](kube, survey);
    }),
  ]);
  return {
    ...(Object.fromEntries([...stages, ...cleanup]) as Pick<KlusterletSteps, Stage | CleanupStage>),
    inspect: surveyed(inspect),
    addFinalizer: surveyed(addFinalizer),
    syncAddons: surveyed(syncAddons),
  };
}

async function inspect(step: KlusterletStep, survey: Survey, addonFailure?: string): Promise<Findings> {
  const { resource } = step;
  const phase = phaseOf(resource);
  if (phase === 'removing') return { tasks: CLEANUP_ORDER, objects: 'the finalizer' };
  if (phase === 'released') {
    const finalizers = some(resource.metadata.finalizers ?? []);
    return step.conclude(waiting(survey, 'Deleting', `Waiting for another operator to remove ${finalizers}`));
  }
  if (phase === 'unsupported') {
    const problem = whyUnsupported(resource) ?? '';
    await step.record(await notApplied(survey, 'UnsupportedConfiguration', problem));
    throw new PermanentError(problem);
  }

  if ((await survey.terminatingNamespaces()).includes(agentNamespace(resource))) {
    const reason = `Waiting for Namespace ${agentNamespace(resource)} to finish terminating, to create it again`;
    const status = await notApplied(survey, 'KlusterletApplyFailed', reason);
    return step.conclude(waiting(survey, 'NamespaceTerminating', reason), status);
  }
  const namesOf = async (stage: Stage): Promise<string[]> => changedNames(await STAGES[stage](survey));
  if (phase === 'new') {
    // What is its own cannot be there yet, so only the stages that may have no work are compared ahead.
    const idle = await allOf(
      OFTEN_IDLE.map(async (stage) => ((await namesOf(stage)).length > 0 ? [] : [stage])),
    );
    const stages = STAGE_ORDER.filter((stage) => ![...AFTER_A_CHANGE, ...idle.flat()].includes(stage));
    return { tasks: ['addFinalizer', ...stages], objects: 'the finalizer' };
  }
  const names = await allOf([
    ...STAGE_ORDER.map(namesOf),
    addonFailure ? Promise.resolve([]) : addonPullSecrets(survey).then(changedNames),
  ]);
  const tasks = [...STAGE_ORDER, 'syncAddons' as const].filter((_, index) => names[index]?.length);
  return tasks.length > 0
    ? { tasks, objects: some(names.flat()) }
    : concludeWithHealth(step, survey, addonFailure);
}

async function syncAddons(step: KlusterletStep, survey: Survey): Promise<string | undefined> {
  if (phaseOf(step.resource) !== 'installed') return undefined;
  return applyChanges(step.kube, await addonPullSecrets(survey)).then(() => undefined, messageOf);
}

async function addFinalizer(step: KlusterletStep, survey: Survey): Promise<void> {
  if (phaseOf(step.resource) !== 'new') return;
  await setFinalizer(step.kube, Klusterlets, step.resource, FINALIZER, true).catch((error: unknown) =>
    fail(
      step,
      survey,
      'KlusterletApplyFailed',
      new ApplyError([{ object: objectName(Klusterlets, step.resource.metadata), error }]),
    ),
  );
}

async function runStage(stage: Stage, step: KlusterletStep, survey: Survey): Promise<void> {
  if (phaseOf(step.resource) !== 'installed') return;
  const failed = (error: unknown): Promise<never> => fail(step, survey, failureReason(stage, error), error);
  const changes = await STAGES[stage](survey)
    .then((wanted) => unlessAnothers(wanted, survey))
    .catch(failed);
  if (stage === 'prune') {
    // Asking the hub can take seconds, in which the spec may have been put back.
    await step.reread();
    if (step.resource.metadata.generation !== survey.klusterlet.metadata.generation) return;
  }
  const written = await applyChanges(step.kube, changes).catch(failed);
  if (stage === 'applyAgents') await step.record(await agentsApplied(survey, written));
}

/** `x` in Default mode and `x-work` in Singleton mode both want `x-work-agent`. The first keeps it. */
async function unlessAnothers(changes: Changes, survey: Survey): Promise<Changes> {
  for (const { desired, live } of changes.apply) {
    const holder = live?.metadata.labels?.[CREATED_BY];
    if (desired.type !== Deployments || !holder || holder === survey.klusterlet.metadata.name) continue;
    if ((await survey.tenants()).some(({ name }) => name === holder)) {
      throw new Error(
        `${objectName(desired.type, desired.metadata)} belongs to Klusterlet ${holder}: change spec.namespace`,
      );
    }
  }
  return changes;
}

function failureReason(stage: Stage, error: unknown): string {
  if (stage === 'applyCrds') return 'CRDApplyFailed';
  if (stage !== 'applyRbac') return 'KlusterletApplyFailed';
  const management = error instanceof ApplyError && error.failures[0]?.object.includes(MANAGEMENT_PREFIX);
  return `${management ? 'Management' : 'Managed'}ClusterResourceApplyFailed`;
}

async function fail(step: KlusterletStep, survey: Survey, reason: string, error: unknown): Promise<never> {
  // The step's own failure says more than a failure to record it would.
  await step.record(await notApplied(survey, reason, messageOf(error))).catch(() => undefined);
  throw error;
}
