/** Writes a Klusterlet's conditions. */
import { desiredAgents } from '../../domain/klusterlet/agents.ts';
import { AGENT_CRDS } from '../../domain/klusterlet/crd.ts';
import { isHostedByUpstream } from '../../domain/klusterlet/phase.ts';
import { desiredRbac } from '../../domain/klusterlet/rbac.ts';
import type { Klusterlet, Status } from '../../domain/klusterlet/resource.ts';
import {
  agentHealth,
  applied,
  applyFailed,
  firstProblem,
  generationsOf,
  related,
  statusWith,
  validGates,
} from '../../domain/klusterlet/status.ts';
import type { Conclusion, Outcome } from '../../domain/lifecycle.ts';
import type { Live } from '../../domain/objects.ts';
import { oneLine } from '../../domain/text.ts';
import type { Step } from '../step.ts';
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

/** Ends a pass that found nothing left to apply. */
export async function concludeWithHealth(step: Step<Klusterlet>, survey: Survey): Promise<Conclusion> {
  const { klusterlet, settings } = survey;
  const [facts, deployments, base, hub] = await Promise.all([
    survey.agentFacts(),
    survey.deployments(),
    agentsApplied(survey),
    checkHub(survey, step.signal),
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
  const recheckMs = hub.failsOnHub
    ? settings.klusterletHubRecheck
    : Math.round(settings.klusterletHubResync * (1 - Math.random() / 5));
  const outcome: Outcome = problem
    ? waiting(survey, CAUSES[problem.type] ?? 'WaitingForAgents', problem.message ?? '', recheckMs)
    : {
        state: 'Settled',
        cause: 'Connected',
        reason: 'The agents are available, and the hub accepts them',
        recheckMs,
      };
  return step.conclude(outcome, status);
}
