/** Works out a Klusterlet's status, and how its pass ends. */
import {
  allOf,
  Deployments,
  keyText,
  oneLine,
  some,
  type Conclusion,
  type Condition,
  type Live,
  type Outcome,
} from 'pawl';
import { crdsOf } from '../domain/agent-crds.ts';
import { desiredAgents } from '../domain/agents.ts';
import { obstacleOf, readyCondition } from '../domain/contact.ts';
import { phaseOf } from '../domain/phase.ts';
import { desiredPolicies } from '../domain/policies.ts';
import { desiredRbac, managedRbac } from '../domain/rbac.ts';
import { isHosted, type Status } from '../domain/resource.ts';
import {
  appliedCondition,
  condition,
  firstProblem,
  gatesCondition,
  generationsOf,
  referenceTo,
  statusWith,
} from '../domain/status.ts';
import { contactOf } from './contact.ts';
import { servingPredecessors } from './handover.ts';
import { checkHub } from './hub.ts';
import type { Survey } from './survey.ts';

const CAUSES: Record<string, string> = {
  Applied: 'WaitingForClusterName',
  HubConnectionDegraded: 'WaitingForHub',
};

export function waiting({ settings }: Survey, cause: string, reason: string, recheckMs?: number): Outcome {
  const deadlineMs = settings.klusterletDeadline;
  return { state: 'Waiting', cause, reason: oneLine(reason), recheckMs, deadlineMs };
}

/** `ReadyToApply`, and `Applied=False` if the managed cluster is out of reach. Only a hosted Klusterlet has these. */
async function hostedConditions(survey: Survey): Promise<Condition[]> {
  if (!isHosted(survey.klusterlet) || phaseOf(survey.klusterlet) === 'unsupported') return [];
  const contact = await contactOf(survey);
  const reason = obstacleOf(contact)?.reason;
  return [readyCondition(contact), ...(reason ? [condition('Applied', false, reason, contact.message)] : [])];
}

/** The status with `Applied=False`. It includes the gates and the agents' health, which would otherwise go stale during a failure. */
export async function notApplied(survey: Survey, reason: string, message: string): Promise<Status> {
  const { klusterlet } = survey;
  const others = await allOf([hostedConditions(survey), survey.health()].map((read) => read.catch(() => [])));
  const own = [condition('Applied', false, reason, message), gatesCondition(klusterlet)];
  return statusWith(klusterlet, [...others.flat(), ...own], new Date());
}

/** The status once the Deployments are as wanted. The Deployments in `written` are newer than the survey's reads. */
export async function agentsApplied(survey: Survey, written: Live[] = []): Promise<Status> {
  const { klusterlet } = survey;
  const [facts, read] = await Promise.all([survey.agentFacts(), survey.atHome(Deployments)]);
  const current = desiredAgents(klusterlet, facts).flatMap(
    ({ metadata }) =>
      [...written, ...read].find(({ object }) => object.metadata.name === metadata.name) ?? [],
  );
  const conditions = [
    appliedCondition(klusterlet, facts),
    gatesCondition(klusterlet),
    ...(await hostedConditions(survey)),
  ];
  const status = statusWith(klusterlet, conditions, new Date());
  return { ...status, generations: generationsOf(current) };
}

function resyncMs({ settings }: Survey): number {
  return Math.round(settings.klusterletHubResync * (1 - Math.random() / 5));
}

/** Ends a pass that can do no more until the managed cluster answers, if this is such a pass. */
async function concludeWithoutCluster(survey: Survey): Promise<Conclusion | undefined> {
  const { step, klusterlet, settings } = survey;
  const contact = await contactOf(survey);
  const obstacle = obstacleOf(contact);
  if (!obstacle) return undefined;
  const [failed, hub] = await Promise.all([
    notApplied(survey, obstacle.reason, contact.message),
    checkHub(survey),
  ]);
  const status = statusWith({ ...klusterlet, status: failed }, [hub.condition], new Date());
  // A watch reports the arrival of the kubeconfig.
  const recheckMs = contact.result === 'NoKubeconfig' ? resyncMs(survey) : settings.klusterletHubRecheck;
  return step.conclude(waiting(survey, obstacle.cause, contact.message, recheckMs), status);
}

/** Ends a pass that found nothing left to apply. `addonFailure` is why an add-on's namespace refused a copy. */
export async function concludeWithHealth(survey: Survey, addonFailure?: string): Promise<Conclusion> {
  const { step, klusterlet, settings } = survey;
  const hosted = isHosted(klusterlet);
  const blocked = hosted && (await concludeWithoutCluster(survey));
  if (blocked) return blocked;
  const cluster = (hosted && (await contactOf(survey)).managed) || survey;
  const [facts, health, applied, hub, unreadable, serving] = await Promise.all([
    survey.agentFacts(),
    survey.health(),
    agentsApplied(survey),
    checkHub(survey),
    cluster.unreadable(),
    servingPredecessors(survey),
  ]);
  const related = [
    ...crdsOf(klusterlet),
    ...(hosted ? managedRbac(klusterlet) : []),
    ...desiredRbac(klusterlet),
    ...desiredPolicies(klusterlet),
    ...desiredAgents(klusterlet, facts),
  ];
  const status: Status = {
    ...applied,
    ...statusWith({ ...klusterlet, status: applied }, [...health, hub.condition], new Date()),
    relatedResources: related.map(referenceTo),
  };

  const problem = firstProblem(status.conditions ?? []);
  // No watch reports that one of these three problems has been fixed, so each is checked again soon.
  const recheckMs =
    hub.unwatched || unreadable.length > 0 || addonFailure ? settings.klusterletHubRecheck : resyncMs(survey);
  const wait = (cause: string, reason: string): Promise<Conclusion> =>
    step.conclude(waiting(survey, cause, reason, recheckMs), status);

  if (unreadable.length > 0) {
    const reason = `The agents cannot work until these are corrected or deleted: ${some(unreadable)}`;
    return wait('UnreadableObjects', reason);
  }
  if (problem) {
    const names = serving.map(({ metadata }) => keyText(metadata));
    const meanwhile = names.length > 0 ? `. The earlier agents stay meanwhile: ${some(names)}` : '';
    return wait(CAUSES[problem.type] ?? 'WaitingForAgents', (problem.message ?? '') + meanwhile);
  }
  if (addonFailure)
    return wait('AddonPullSecretFailed', `Cannot sync an add-on's namespace: ${addonFailure}`);
  const checked = hub.condition.reason === 'HubConnectionFunctional';
  const reason = `The agents are available, and the hub ${checked ? 'accepts' : 'has admitted'} them`;
  return step.conclude({ state: 'Settled', cause: 'Connected', reason, recheckMs }, status);
}
