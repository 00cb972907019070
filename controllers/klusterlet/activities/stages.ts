/** An installation's stages, in order. Each works out from live reads what it would change. */
import { Deployments, Namespaces, ServiceAccounts, toApply, toPrune, type Changes, type Live } from 'pawl';
import { AGENT_CRDS } from '../domain/agent-crds.ts';
import { desiredAgents, lacksClusterName } from '../domain/agents.ts';
import { carriedSecrets } from '../domain/handover.ts';
import { lacksRelease, releaseRecord } from '../domain/images.ts';
import { ownedBy } from '../domain/ownership.ts';
import { desiredRbac, RBAC_TYPES } from '../domain/rbac.ts';
import { Klusterlets } from '../domain/resource.ts';
import { desiredNamespaces, namespacesOf, pullSecretChanges } from '../domain/shared.ts';
import { isHandedOver, secretsInTransit, servingPredecessors } from './handover.ts';
import type { Survey } from './survey.ts';

const NOTHING: Changes = { apply: [], remove: [] };

export const STAGES = {
  async recordRelease(survey) {
    const { klusterlet } = survey;
    const release = lacksRelease(klusterlet) && (await survey.release());
    return release
      ? toApply([releaseRecord(klusterlet, release)], [{ type: Klusterlets, object: klusterlet }])
      : NOTHING;
  },

  async applyCrds(survey) {
    return toApply(AGENT_CRDS, await survey.crds());
  },

  async applyNamespaces(survey) {
    const [live, tenants] = await Promise.all([survey.namespaces(), survey.tenants()]);
    const desired = desiredNamespaces(survey.klusterlet, live, tenants);
    return toApply(
      desired,
      live.map((object) => ({ type: Namespaces, object })),
    );
  },

  async syncPullSecret(survey) {
    const terminating = await survey.terminatingNamespaces();
    return copyPullSecret(
      survey,
      namespacesOf(survey.klusterlet).filter((each) => !terminating.includes(each)),
    );
  },

  async carryCredentials(survey) {
    return carriedSecrets(survey.klusterlet, await secretsInTransit(survey));
  },

  async applyRbac(survey) {
    const roles = RBAC_TYPES.filter((type) => type !== ServiceAccounts);
    const [serving, ...lists] = await Promise.all([
      servingPredecessors(survey),
      survey.accounts(),
      survey.labelled(roles),
    ]);
    const live = lists.flat();
    return toApply(desiredRbac(survey.klusterlet, live, serving), live);
  },

  async applyAgents(survey) {
    const [facts, live] = await Promise.all([survey.agentFacts(), liveDeployments(survey)]);
    return toApply(desiredAgents(survey.klusterlet, facts), live);
  },

  /** After the agents, so that the other mode's, or the old namespace's, run until their successors take over. */
  async prune(survey) {
    const { klusterlet } = survey;
    const [facts, live, namespaces] = await Promise.all([
      survey.agentFacts(),
      survey.labelled([Deployments, ...RBAC_TYPES]),
      survey.abandonedNamespaces(),
    ]);
    // Until the work agent can be applied, what ran before is not replaced.
    if (lacksClusterName(klusterlet, facts) || !(await isHandedOver(survey))) return NOTHING;
    const desired = [...desiredRbac(klusterlet), ...desiredAgents(klusterlet, facts)];
    return toPrune(desired, [...ownedBy(klusterlet, live), ...namespaces]);
  },
} satisfies Record<string, (survey: Survey) => Promise<Changes>>;

export type Stage = keyof typeof STAGES;
export const STAGE_ORDER = Object.keys(STAGES) as Stage[];

export async function liveDeployments(survey: Survey): Promise<Live[]> {
  return (await survey.deployments()).map((object) => ({ type: Deployments, object }));
}

async function copyPullSecret(survey: Survey, namespaces: string[]): Promise<Changes> {
  const [secrets, tenants] = await Promise.all([survey.pullSecrets(), survey.tenants()]);
  const source = survey.settings.klusterletOperatorNamespace;
  return pullSecretChanges(survey.klusterlet, namespaces, secrets, source, tenants);
}

/** Not a stage: these namespaces are other people's, and one that refuses a Secret must hold up nothing else. */
export async function addonPullSecrets(survey: Survey): Promise<Changes> {
  const own = namespacesOf(survey.klusterlet);
  return copyPullSecret(
    survey,
    (await survey.addonNamespaces()).filter((each) => !own.includes(each)),
  );
}
