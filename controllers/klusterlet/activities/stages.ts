/** The stages of an installation, in order. Each stage works out its changes from live reads. */
import { Deployments, Namespaces, ServiceAccounts, toApply, toPrune, type Changes } from 'pawl';
import { AGENT_CRDS } from '../domain/agent-crds.ts';
import { desiredAgents, lacksClusterName } from '../domain/agents.ts';
import { carriedSecrets } from '../domain/handover.ts';
import { lacksRelease, releaseRecord } from '../domain/images.ts';
import { asLive, ownedBy } from '../domain/ownership.ts';
import { desiredRbac, RBAC_TYPES } from '../domain/rbac.ts';
import { Klusterlets } from '../domain/resource.ts';
import { desiredNamespaces, namespacesOf, pullSecretChanges, tlsProfileChanges } from '../domain/shared.ts';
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
    return toApply(AGENT_CRDS, await survey.existing(AGENT_CRDS));
  },

  async applyNamespaces(survey) {
    const [live, tenants] = await Promise.all([survey.namespaces(), survey.tenants()]);
    return toApply(desiredNamespaces(survey.klusterlet, live, tenants), asLive(Namespaces, live));
  },

  async syncPullSecret(survey) {
    const terminating = await survey.terminatingNamespaces();
    return copyPullSecret(survey, namespacesOf(survey.klusterlet), terminating);
  },

  async carryCredentials(survey) {
    return carriedSecrets(survey.klusterlet, await secretsInTransit(survey));
  },

  async applyRbac(survey) {
    const roles = RBAC_TYPES.filter((type) => type !== ServiceAccounts);
    const [serving, ...lists] = await Promise.all([
      servingPredecessors(survey),
      // An unlabelled account is adopted, and keeps the pull secrets that it lists.
      survey.atHome(ServiceAccounts),
      survey.labelled(roles),
    ]);
    const live = lists.flat();
    return toApply(desiredRbac(survey.klusterlet, live, serving), live);
  },

  async applyAgents(survey) {
    const [facts, live] = await Promise.all([survey.agentFacts(), survey.atHome(Deployments)]);
    return toApply(desiredAgents(survey.klusterlet, facts), live);
  },

  /** Comes last, so that the agents of the old mode or namespace run until the new agents take over. */
  async prune(survey) {
    const { klusterlet } = survey;
    const [facts, live, namespaces] = await Promise.all([
      survey.agentFacts(),
      survey.labelled([Deployments, ...RBAC_TYPES]),
      survey.abandonedNamespaces(),
    ]);
    // The work agent cannot be applied without the cluster's name, so the earlier agents stay until it is known.
    if (lacksClusterName(klusterlet, facts) || !(await isHandedOver(survey))) return NOTHING;
    const desired = [...desiredRbac(klusterlet), ...desiredAgents(klusterlet, facts)];
    return toPrune(desired, [...ownedBy(klusterlet, live), ...namespaces]);
  },
} satisfies Record<string, (survey: Survey) => Promise<Changes>>;

export type Stage = keyof typeof STAGES;
export const STAGE_ORDER = Object.keys(STAGES) as Stage[];

async function copyPullSecret(survey: Survey, namespaces: string[], except: string[]): Promise<Changes> {
  const [secrets, tenants] = await Promise.all([survey.pullSecrets(), survey.tenants()]);
  const destinations = namespaces.filter((each) => !except.includes(each));
  const source = survey.settings.klusterletOperatorNamespace;
  return pullSecretChanges(survey.klusterlet, destinations, secrets, source, tenants);
}

/** This is not a stage: other people own the add-ons' namespaces, and a refusal there must not stop the pass. */
export async function addonCopies(survey: Survey): Promise<Changes> {
  const { klusterlet, settings } = survey;
  const namespaces = await survey.addonNamespaces();
  if (namespaces.length === 0) return NOTHING;
  const [secrets, profiles, tenants] = await Promise.all([
    copyPullSecret(survey, namespaces, namespacesOf(klusterlet)),
    survey.tlsProfiles(),
    survey.tenants(),
  ]);
  const source = settings.klusterletOperatorNamespace;
  const { apply, remove } = tlsProfileChanges(klusterlet, namespaces, profiles, source, tenants);
  return { apply: [...secrets.apply, ...apply], remove: [...secrets.remove, ...remove] };
}
