/** Writes a Klusterlet's conditions. */
import { oneLine, some, type Conclusion, type Live, type Outcome, type Step } from 'pawl';
import { AGENT_CRDS } from '../domain/agent-crds.ts';
import { desiredAgents } from '../domain/agents.ts';
import { isHostedByUpstream } from '../domain/phase.ts';
import { desiredRbac } from '../domain/rbac.ts';
import type { Klusterlet, Status } from '../domain/resource.ts';
import {
  agentHealth,
  applied,
  applyFailed,
  firstProblem,
  generationsOf,
  related,
  statusWith,
  validGates,
} from '../domain/status.ts';
import { servingPredecessors } from './handover.ts';
import { checkHub } from './hub.ts';
import { liveDeployments } from './stages.ts';
import type { Survey } from './survey.ts';

const CAUSES: Record<string, string> = {
  Applied: 'WaitingForClusterName',
  HubConnectionDegraded: 'WaitingForHub',
};

export function waiting({ settings }: Survey, cause: string, reason: string, recheckMs?: number): Outcome {
  return {
    state: 'Waiting',
    cause,
    reason: oneLine(reason),
    recheckMs,
    deadlineMs: settings.klusterletDeadline,
  };
}

/** `Applied=False`, with the agents' health, which must not stay as it was while nothing can be applied. */
export async function notApplied(survey: Survey, reason: string, message: string): Promise<Status> {
  const { klusterlet } = survey;
  const deployments = isHostedByUpstream(klusterlet)
    ? undefined
    : await survey.deployments().catch(() => undefined);
  const health = deployments ? agentHealth(klusterlet, deployments) : [];
  return statusWith(klusterlet, [applyFailed(reason, message), ...health], new Date());
}

/** For when the Deployments are as wanted. `written` are newer than the survey. */
export async function agentsApplied(survey: Survey, written: Live[] = []): Promise<Status> {
  const { klusterlet } = survey;
  const [facts, read] = await Promise.all([survey.agentFacts(), liveDeployments(survey)]);
  const current = desiredAgents(klusterlet, facts).flatMap(
    ({ metadata }) =>
      [...written, ...read].find(({ object }) => object.metadata.name === metadata.name) ?? [],
  );
  const conditions = [applied(klusterlet, facts), validGates(klusterlet)];
  return { ...statusWith(klusterlet, conditions, new Date()), generations: generationsOf(current) };
}

/** Ends a pass that found nothing left to apply. `addonFailure` is why an add-on's namespace has no pull secret. */
export async function concludeWithHealth(
  step: Step<Klusterlet>,
  survey: Survey,
  addonFailure?: string,
): Promise<Conclusion> {
  const { klusterlet, settings } = survey;
  const [facts, deployments, base, hub, unreadable, serving] = await Promise.all([
    survey.agentFacts(),
    survey.deployments(),
    agentsApplied(survey),
    checkHub(survey),
    survey.unreadable(),
    servingPredecessors(survey),
  ]);
  const status: Status = {
    ...base,
    ...statusWith(
      { ...klusterlet, status: base },
      [...agentHealth(klusterlet, deployments), hub.condition],
      new Date(),
    ),
    relatedResources: [...AGENT_CRDS, ...desiredRbac(klusterlet), ...desiredAgents(klusterlet, facts)].map(
      related,
    ),
  };

  const problem = firstProblem(status.conditions ?? []);
  // No watch sees the cure of any of these.
  const recheckMs =
    hub.failsOnHub || unreadable.length > 0 || addonFailure
      ? settings.klusterletHubRecheck
      : Math.round(settings.klusterletHubResync * (1 - Math.random() / 5));
  const wait = (cause: string, reason: string): Promise<Conclusion> =>
    step.conclude(waiting(survey, cause, reason, recheckMs), status);

  if (unreadable.length > 0)
    return wait(
      'UnreadableObjects',
      `The agents cannot work until these are corrected or deleted: ${some(unreadable)}`,
    );
  if (problem) {
    const names = serving.map(({ metadata }) => `${metadata.namespace ?? ''}/${metadata.name}`);
    const meanwhile = names.length > 0 ? `. The earlier agents stay meanwhile: ${some(names)}` : '';
    return wait(CAUSES[problem.type] ?? 'WaitingForAgents', (problem.message ?? '') + meanwhile);
  }
  if (addonFailure)
    return wait('AddonPullSecretFailed', `Cannot sync an add-on's pull secret: ${addonFailure}`);
  const reason = 'The agents are available, and the hub accepts them';
  return step.conclude({ state: 'Settled', cause: 'Connected', reason, recheckMs }, status);
}
