/** What a change of namespace or mode has left to do, from live reads. */
import { allOf, type Secret } from 'pawl';
import {
  awaitsApproval,
  CARRIED_SECRETS,
  carriedSecrets,
  leavesCredentials,
  predecessorsOf,
} from '../domain/handover.ts';
import { installedIn } from '../domain/phase.ts';
import { agentNamespace, HUB_SECRET, type Agent } from '../domain/resource.ts';
import { agentHealth, firstProblem } from '../domain/status.ts';
import { checkHub } from './hub.ts';
import type { Survey } from './survey.ts';

async function predecessors(survey: Survey): Promise<Agent[]> {
  return predecessorsOf(survey.klusterlet, await survey.ownAgents());
}

/** The Secrets of the agents' namespace and of those being left, or none if none is being left. */
export async function secretsInTransit(survey: Survey): Promise<Secret[]> {
  const home = agentNamespace(survey.klusterlet);
  const [agents, abandoned, terminating] = await Promise.all([
    predecessors(survey),
    survey.abandonedNamespaces(),
    survey.terminatingNamespaces(),
  ]);
  const left = [
    ...agents.flatMap(({ metadata }) => metadata.namespace ?? []),
    ...abandoned.map(({ object }) => object.metadata.name),
    ...installedIn(survey.klusterlet),
  ].filter((namespace) => namespace !== home && !terminating.includes(namespace));
  if (left.length === 0) return [];
  const reads = [home, ...new Set(left)].flatMap((namespace) =>
    CARRIED_SECRETS.map((name) => survey.secret(name, namespace)),
  );
  return (await allOf(reads)).flatMap((secret) => secret ?? []);
}

/** The earlier agents that keep the cluster connected until the new ones take over. */
export async function servingPredecessors(survey: Survey): Promise<Agent[]> {
  const { klusterlet } = survey;
  const agents = await predecessors(survey);
  if (agents.length === 0) return [];
  const [secrets, secret] = await Promise.all([secretsInTransit(survey), survey.secret(HUB_SECRET)]);
  return leavesCredentials(klusterlet, secrets) || awaitsApproval(klusterlet, agents, secret) ? agents : [];
}

/** Whether the earlier agents, and the namespace that they ran in, may be deleted. */
export async function isHandedOver(survey: Survey): Promise<boolean> {
  const { klusterlet } = survey;
  const secrets = await secretsInTransit(survey);
  if (carriedSecrets(klusterlet, secrets).apply.length > 0) return false;
  if (!leavesCredentials(klusterlet, secrets)) return (await servingPredecessors(survey)).length === 0;
  const health = agentHealth(klusterlet, await survey.deployments());
  return !firstProblem(health) && !firstProblem([(await checkHub(survey)).condition]);
}
