/** Works out a Klusterlet's status, and how its pass ends. */
import { Deployments, keyText, oneLine, some, type Conclusion, type Live, type Outcome } from 'pawl';
import { AGENT_CRDS } from '../domain/agent-crds.ts';
import { desiredAgents } from '../domain/agents.ts';
import { isHostedByUpstream } from '../domain/phase.ts';
import { desiredRbac } from '../domain/rbac.ts';
import type { Status } from '../domain/resource.ts';
import {
  appliedCondition,
  condition,
  firstProblem,
  gatesCondition,
  generationsOf,
  referenceTo,
  statusWith,
} from '../domain/status.ts';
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

/** The status with `Applied=False`. It includes the gates and the agents' health, which would otherwise go stale during a failure. */
export async function notApplied(survey: Survey, reason: string, message: string): Promise<Status> {
  const { klusterlet } = survey;
  const others = isHostedByUpstream(klusterlet)
    ? []
    : [gatesCondition(klusterlet), ...(await survey.health().catch(() => []))];
  return statusWith(klusterlet, [condition('Applied', false, reason, message), ...others], new Date());
}

/** The status once the Deployments are as wanted. The Deployments in `written` are newer than the survey's reads. */
export async function agentsApplied(survey: Survey, written: Live[] = []): Promise<Status> {
  const { klusterlet } = survey;
  const [facts, read] = await Promise.all([survey.agentFacts(), survey.atHome(Deployments)]);
  const current = desiredAgents(klusterlet, facts).flatMap(
    ({ metadata }) =>
      [...written, ...read].find(({ object }) => object.metadata.name === metadata.name) ?? [],
  );
  const conditions = [appliedCondition(klusterlet, facts), gatesCondition(klusterlet)];
  const status = statusWith(klusterlet, conditions, new Date());
  return { ...status, generations: generationsOf(current) };
}

/** Ends a pass that found nothing left to apply. `addonFailure` is why an add-on's namespace refused a copy. */
export async function concludeWithHealth(survey: Survey, addonFailure?: string): Promise<Conclusion> {
  const { step, klusterlet, settings } = survey;
  const [facts, health, applied, hub, unreadable, serving] = await Promise.all([
    survey.agentFacts(),
    survey.health(),
    agentsApplied(survey),
    checkHub(survey),
    survey.unreadable(),
    servingPredecessors(survey),
  ]);
  const related = [...AGENT_CRDS, ...desiredRbac(klusterlet), ...desiredAgents(klusterlet, facts)];
  const status: Status = {
    ...applied,
    ...statusWith({ ...klusterlet, status: applied }, [...health, hub.condition], new Date()),
    relatedResources: related.map(referenceTo),
  };

  const problem = firstProblem(status.conditions ?? []);
  // No watch reports that one of these three problems has been fixed, so each is checked again soon.
  const recheckMs =
    hub.failsOnHub || unreadable.length > 0 || addonFailure
      ? settings.klusterletHubRecheck
      : Math.round(settings.klusterletHubResync * (1 - Math.random() / 5));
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
  const reason = 'The agents are available, and the hub accepts them';
  return step.conclude({ state: 'Settled', cause: 'Connected', reason, recheckMs }, status);
}
