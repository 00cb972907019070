/** An installation's stages, in order. Each works out from live reads what it would change. */
import { desiredAgents, lacksClusterName } from '../../domain/klusterlet/agents.ts';
import { AGENT_CRDS } from '../../domain/klusterlet/crd.ts';
import { ownedBy } from '../../domain/klusterlet/ownership.ts';
import { desiredRbac, RBAC_TYPES } from '../../domain/klusterlet/rbac.ts';
import { abandonedNamespaces, desiredNamespaces, pullSecretChanges } from '../../domain/klusterlet/shared.ts';
import { Deployments, Namespaces, ServiceAccounts } from '../../domain/kubernetes.ts';
import { toApply, toPrune, type Changes, type Live } from '../../domain/objects.ts';
import type { Survey } from './survey.ts';

export const STAGES = {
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
    const [secrets, tenants, terminating] = await Promise.all([
      survey.pullSecrets(),
      survey.tenants(),
      survey.terminatingNamespaces(),
    ]);
    return pullSecretChanges(
      survey.klusterlet,
      secrets,
      survey.settings.klusterletOperatorNamespace,
      tenants,
      terminating,
    );
  },

  async applyRbac(survey) {
    const roles = RBAC_TYPES.filter((type) => type !== ServiceAccounts);
    const live = (await Promise.all([survey.accounts(), survey.labelled(roles)])).flat();
    return toApply(desiredRbac(survey.klusterlet, live), live);
  },

  async applyAgents(survey) {
    const [facts, live] = await Promise.all([survey.agentFacts(), liveDeployments(survey)]);
    return toApply(desiredAgents(survey.klusterlet, facts), live);
  },

  /** Last, so that the other mode's agents, or the old namespace's, run until their successors exist. */
  async prune(survey) {
    const { klusterlet } = survey;
    const [facts, live, namespaces] = await Promise.all([
      survey.agentFacts(),
      survey.labelled([Deployments, ...RBAC_TYPES]),
      namespacesToDelete(survey),
    ]);
    // Until the work agent can be applied, what ran before is not replaced.
    if (lacksClusterName(klusterlet, facts)) return { apply: [], remove: [] };
    const desired = [...desiredRbac(klusterlet), ...desiredAgents(klusterlet, facts)];
    return toPrune(desired, [...ownedBy(klusterlet, live), ...namespaces]);
  },
} satisfies Record<string, (survey: Survey) => Promise<Changes>>;

export type Stage = keyof typeof STAGES;
export const STAGE_ORDER = Object.keys(STAGES) as Stage[];

export async function liveDeployments(survey: Survey): Promise<Live[]> {
  return (await survey.deployments()).map((object) => ({ type: Deployments, object }));
}

export async function namespacesToDelete(survey: Survey): Promise<Live[]> {
  const [labelled, everyone] = await Promise.all([survey.namespacesWithEitherLabel(), survey.klusterlets()]);
  return abandonedNamespaces(
    survey.klusterlet,
    labelled,
    everyone,
    survey.settings.klusterletOperatorNamespace,
  );
}
