/** The stages of an installation, and their order. Each stage works out its changes from live reads. */
import {
  applyChanges,
  Deployments,
  Namespaces,
  toApply,
  toPrune,
  type Changes,
  type KubeObject,
  type Live,
} from 'pawl';
import { crdChanges, crdsOf } from '../domain/agent-crds.ts';
import { AGENT_KINDS, desiredAgents } from '../domain/agents.ts';
import { carriedSecrets } from '../domain/handover.ts';
import { lacksRelease, releaseRecord } from '../domain/images.ts';
import { kubeconfigKeys } from '../domain/kubeconfigs.ts';
import { toSync } from '../domain/labels.ts';
import { asLive, ownedBy, retiredBindings } from '../domain/ownership.ts';
import { NetworkPolicies, policiesToApply, policiesToRemove, wantsPolicies } from '../domain/policies.ts';
import { desiredRbac, isBesideAgents, RBAC_TYPES } from '../domain/rbac.ts';
import { isHosted, Klusterlets } from '../domain/resource.ts';
import {
  desiredNamespaces,
  namespacesOf,
  NOTHING,
  pullSecretChanges,
  tlsProfileChanges,
} from '../domain/shared.ts';
import { mayPrune, secretsInTransit, servingPredecessors } from './handover.ts';
import {
  addHostedFinalizer,
  kubeconfigsDue,
  lacksKubeconfigs,
  MANAGED_STAGES,
  withTokens,
  writableCluster,
} from './hosted.ts';
import type { Survey } from './survey.ts';

const STAGES = {
  async recordRelease(survey) {
    const { klusterlet } = survey;
    const release = lacksRelease(klusterlet) && (await survey.release());
    return release
      ? toApply([releaseRecord(klusterlet, release)], [{ type: Klusterlets, object: klusterlet }])
      : NOTHING;
  },

  async applyCrds(survey) {
    const { klusterlet } = survey;
    return isHosted(klusterlet) ? NOTHING : crdChanges(klusterlet, await survey.existing(crdsOf(klusterlet)));
  },

  async applyNamespaces(survey) {
    const wanted = namespacesOf(survey.klusterlet);
    const live = (await survey.namespaces()).filter(({ metadata }) => wanted.includes(metadata.name));
    const tenants = await survey.holdersOf(live);
    return toSync(desiredNamespaces(survey.klusterlet, live, tenants), asLive(Namespaces, live));
  },

  addHostedFinalizer,
  issueKubeconfigs: kubeconfigsDue,

  async syncPullSecret(survey) {
    const terminating = await survey.terminatingNamespaces();
    return copyPullSecret(survey, namespacesOf(survey.klusterlet), terminating);
  },

  async carryCredentials(survey) {
    return carriedSecrets(survey.klusterlet, await secretsInTransit(survey));
  },

  async applyRbac(survey) {
    const [serving, live] = await Promise.all([servingPredecessors(survey), survey.rbac()]);
    return toSync(desiredRbac(survey.klusterlet, live, serving), live);
  },

  async syncPolicies(survey) {
    const { klusterlet } = survey;
    const [live, labelled, agents] = await Promise.all([
      wantsPolicies(klusterlet) ? survey.atHome(NetworkPolicies) : [],
      survey.ownPolicies(),
      survey.ownAgents(),
    ]);
    const tenants = await survey.holdersOf(live.map(({ object }) => object));
    return {
      apply: policiesToApply(klusterlet, live, tenants),
      remove: policiesToRemove(klusterlet, labelled, agents),
    };
  },

  async applyAgents(survey) {
    const [facts, live] = await Promise.all([survey.agentFacts(), survey.atHome(Deployments)]);
    return toSync(desiredAgents(survey.klusterlet, facts), live);
  },

  async prune(survey) {
    const { klusterlet } = survey;
    const hosted = isHosted(klusterlet);
    const [facts, live, kubeconfigs, namespaces] = await Promise.all([
      survey.agentFacts(),
      survey.labelled([Deployments, ...RBAC_TYPES]),
      survey.existing(hosted ? kubeconfigKeys(klusterlet, AGENT_KINDS) : []),
      survey.abandonedNamespaces(),
    ]);
    if (!(await mayPrune(survey))) return NOTHING;
    const owned = ownedBy(klusterlet, [...live, ...kubeconfigs]).filter(
      ({ type, object }) => !hosted || type === Deployments || isBesideAgents(klusterlet, object.metadata),
    );
    const wanted = [
      ...desiredRbac(klusterlet),
      ...desiredAgents(klusterlet, facts),
      ...kubeconfigKeys(klusterlet),
      ...retiredBindings(klusterlet),
    ];
    return toPrune(wanted, [...owned, ...namespaces]);
  },
} satisfies Record<string, (survey: Survey) => Promise<Changes>>;

type ManagedStage = keyof typeof MANAGED_STAGES;
export type Stage = keyof typeof STAGES | ManagedStage;

const PREPARATION: Stage[] = [
  'recordRelease',
  'applyCrds',
  'applyNamespaces',
  'addHostedFinalizer',
  'applyManagedCrds',
  'applyManagedNamespaces',
  'syncManagedPullSecret',
  'applyManagedRbac',
  'issueKubeconfigs',
];
/** Pruning comes last, so that the agents of the old mode or namespace run until the new agents take over. */
export const STAGE_ORDER: Stage[] = [
  ...PREPARATION,
  'syncPullSecret',
  'carryCredentials',
  'applyRbac',
  'syncPolicies',
  'applyAgents',
  'prune',
  'pruneManaged',
];

export function isManaged(stage: Stage): stage is ManagedStage {
  return stage in MANAGED_STAGES;
}

/** What a stage would write now, or nothing at all if it has to wait for the managed cluster. */
export async function changesOf(stage: Stage, survey: Survey): Promise<Changes | undefined> {
  if (!PREPARATION.includes(stage) && (await lacksKubeconfigs(survey))) return undefined;
  if (!isManaged(stage)) return STAGES[stage](survey);
  const managed = await writableCluster(survey);
  return managed && MANAGED_STAGES[stage](survey, managed);
}

export async function write(stage: Stage, survey: Survey, changes: Changes): Promise<Live[]> {
  if (stage === 'issueKubeconfigs') return applyChanges(survey.kube, await withTokens(survey, changes));
  const cluster = isManaged(stage) ? await writableCluster(survey) : survey;
  return cluster ? applyChanges(cluster.kube, changes) : [];
}

function within(namespaces: string[], objects: KubeObject[]): KubeObject[] {
  return objects.filter(({ metadata: { namespace = '' } }) => namespaces.includes(namespace));
}

async function copyPullSecret(survey: Survey, namespaces: string[], except: string[]): Promise<Changes> {
  const secrets = await survey.pullSecrets();
  const from = survey.settings.klusterletOperatorNamespace;
  const destinations = namespaces.filter((each) => each !== from && !except.includes(each));
  const source = secrets.find(({ metadata }) => metadata.namespace === from);
  const tenants = await survey.holdersOf(within(destinations, secrets));
  return pullSecretChanges(survey.klusterlet, destinations, secrets, source, tenants);
}

/** This is not a stage: other people own the add-ons' namespaces, and a refusal there must not stop the pass. */
export async function addonCopies(survey: Survey): Promise<Changes> {
  const { klusterlet, settings } = survey;
  const namespaces = await survey.addonNamespaces();
  if (namespaces.length === 0) return NOTHING;
  const [secrets, profiles] = await Promise.all([
    copyPullSecret(survey, namespaces, namespacesOf(klusterlet)),
    survey.tlsProfiles(),
  ]);
  const tenants = await survey.holdersOf(within(namespaces, profiles));
  const source = settings.klusterletOperatorNamespace;
  const { apply, remove } = tlsProfileChanges(klusterlet, namespaces, profiles, source, tenants);
  return { apply: [...secrets.apply, ...apply], remove: [...secrets.remove, ...remove] };
}
