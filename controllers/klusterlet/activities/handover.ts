/** Finds out from live reads how far a change of namespace or mode has come. */
import { allOf, type Secret } from 'pawl';
import { lacksClusterName } from '../domain/agents.ts';
import {
  awaitsApproval,
  carriedNames,
  carriedSecrets,
  leavesCredentials,
  predecessorsOf,
} from '../domain/handover.ts';
import { HUB_SECRET, installedIn, isHosted, type Agent } from '../domain/resource.ts';
import { firstProblem } from '../domain/status.ts';
import { checkHub } from './hub.ts';
import type { Survey } from './survey.ts';

async function predecessors(survey: Survey): Promise<Agent[]> {
  return predecessorsOf(survey.klusterlet, await survey.ownAgents());
}

/** During a move, the Secrets in the new namespace and in the old namespaces. Otherwise empty. */
export async function secretsInTransit(survey: Survey): Promise<Secret[]> {
  const { home, klusterlet } = survey;
  if (isHosted(klusterlet)) return [];
  const [agents, abandoned, terminating] = await Promise.all([
    predecessors(survey),
    survey.abandonedNamespaces(),
    survey.terminatingNamespaces(),
  ]);
  const left = [
    ...agents.flatMap(({ metadata }) => metadata.namespace ?? []),
    ...abandoned.map(({ object }) => object.metadata.name),
    ...installedIn(klusterlet),
  ].filter((namespace) => namespace !== home && !terminating.includes(namespace));
  if (left.length === 0) return [];
  const reads = [home, ...new Set(left)].flatMap((namespace) =>
    carriedNames(klusterlet).map((name) => survey.secret(name, namespace)),
  );
  return (await allOf(reads)).flatMap((secret) => secret ?? []);
}

/** The earlier agents that keep the cluster connected until the new agents take over. */
export async function servingPredecessors(survey: Survey): Promise<Agent[]> {
  const { klusterlet } = survey;
  const agents = await predecessors(survey);
  if (agents.length === 0) return [];
  const [secrets, secret] = await Promise.all([secretsInTransit(survey), survey.secret(HUB_SECRET)]);
  return leavesCredentials(klusterlet, secrets) || awaitsApproval(klusterlet, agents, secret) ? agents : [];
}

/** Whether the earlier agents, and the namespace that they ran in, may be deleted. */
export async function mayPrune(survey: Survey): Promise<boolean> {
  const { klusterlet } = survey;
  // The work agent cannot be applied without the cluster's name.
  if (lacksClusterName(klusterlet, await survey.agentFacts())) return false;
  const secrets = await secretsInTransit(survey);
  if (carriedSecrets(klusterlet, secrets).apply.length > 0) return false;
  if (!leavesCredentials(klusterlet, secrets)) return (await servingPredecessors(survey)).length === 0;
  return !firstProblem(await survey.health()) && !firstProblem([(await checkHub(survey)).condition]);
}
