/** The stages that remove a Klusterlet, in order. A failure keeps the finalizer. The CRDs are never deleted. */
import {
  allOf,
  applyChanges,
  Deployments,
  hasFinalizer,
  objectName,
  Secrets,
  setFinalizer,
  toPrune,
  unlessAbsent,
  type Key,
  type Live,
  type ResourceType,
} from 'pawl';
import { AppliedWorks } from '../domain/agent-crds.ts';
import { departureOf, SILENT_SINCE, type Departure } from '../domain/contact.ts';
import { ownedBy, possibleObjects } from '../domain/ownership.ts';
import { phaseOf } from '../domain/phase.ts';
import { policiesToRemove } from '../domain/policies.ts';
import { isBesideAgents, RBAC_TYPES } from '../domain/rbac.ts';
import {
  FINALIZER,
  HOSTED_FINALIZER,
  HUB_SECRET,
  isHosted,
  Klusterlets,
  WORK_FINALIZER,
} from '../domain/resource.ts';
import { isUsedBy, strandedCopies } from '../domain/shared.ts';
import { contactOf } from './contact.ts';
import { namespacesLeft } from './hosted.ts';
import type { Reader } from './reader.ts';
import type { Survey } from './survey.ts';

async function remove({ kube }: Reader, objects: Live[]): Promise<void> {
  await applyChanges(kube, toPrune([], objects));
}

/** The label finds objects in an earlier namespace. The names find objects that were never labelled. */
async function removeOwned(
  cluster: Reader,
  types: ResourceType[],
  only?: (key: Key) => boolean,
): Promise<void> {
  const { klusterlet, home } = cluster;
  const labelled = await cluster.labelled(types);
  const names = new Set(labelled.map(({ type, object }) => objectName(type, object.metadata)));
  const others = possibleObjects(klusterlet, home).filter(
    ({ type, metadata }) => types.includes(type) && !names.has(objectName(type, metadata)),
  );
  const owned = ownedBy(klusterlet, [...labelled, ...(await cluster.existing(others))]);
  await remove(
    cluster,
    owned.filter(({ object }) => only?.(object.metadata) ?? true),
  );
}

/** The work agent has been deleted, and nothing else would remove its finalizers. */
async function releaseWorks({ kube, klusterlet }: Reader): Promise<void> {
  const works = (await kube.list(AppliedWorks).catch(unlessAbsent)) ?? [];
  const ours = works.filter(({ spec }) => spec?.agentID === klusterlet.metadata.uid);
  await allOf(
    ours.map((work) => setFinalizer(kube, AppliedWorks, work, WORK_FINALIZER, false).catch(unlessAbsent)),
  );
}

async function removePolicies(survey: Survey, labelled: Live[]): Promise<void> {
  const next = policiesToRemove(survey.klusterlet, labelled, []);
  if (next.length === 0) return;
  await remove(survey, next);
  await removePolicies(
    survey,
    labelled.filter((each) => !next.includes(each)),
  );
}

export async function nextDeparture(survey: Survey): Promise<Departure> {
  const contact = await contactOf(survey);
  return departureOf(survey.klusterlet, contact, Date.now(), survey.settings.klusterletAbandonAfter);
}

/** Its finalizer goes before the agents' namespace does, because that namespace holds the way into the cluster. */
async function leaveManagedCluster(survey: Survey): Promise<void> {
  const { step, kube, klusterlet } = survey;
  const [departure, { managed, message }] = await Promise.all([nextDeparture(survey), contactOf(survey)]);
  if (departure.action === 'wait') return;
  if (departure.action === 'note') {
    const { resourceVersion } = klusterlet.metadata;
    const annotations = { [SILENT_SINCE]: departure.since };
    await kube.patch(Klusterlets, klusterlet.metadata, { metadata: { resourceVersion, annotations } });
    return;
  }
  if (managed) {
    await releaseWorks(managed);
    await removeOwned(managed, RBAC_TYPES);
    await remove(managed, await namespacesLeft(survey, managed));
  } else {
    const left = `Left the agents' accounts, roles and namespaces in the managed cluster. ${message}`;
    await step.event('Warning', 'ManagedClusterAbandoned', left);
  }
  await setFinalizer(kube, Klusterlets, klusterlet, HOSTED_FINALIZER, false);
}

const CLEANUP = {
  removeAgents: (survey) => removeOwned(survey, [Deployments]),

  leaveManagedCluster,

  releaseWorks,

  async removeAccess(survey) {
    const { klusterlet } = survey;
    const [secret, tenants] = await Promise.all([survey.secret(HUB_SECRET), survey.tenants()]);
    const shared = tenants.some((tenant) => isUsedBy(survey.home, tenant));
    if (secret && !shared) await remove(survey, [{ type: Secrets, object: secret }]);
    if (tenants.length === 0) {
      const [addons, secrets] = await Promise.all([survey.addonNamespaces(), survey.pullSecrets()]);
      const source = survey.settings.klusterletOperatorNamespace;
      await remove(survey, strandedCopies(klusterlet, addons, secrets, source));
    }
    // This cluster may itself be managed by a hosted Klusterlet of the same name, whose objects have the same labels.
    if (isHosted(klusterlet))
      await removeOwned(survey, [Secrets, ...RBAC_TYPES], (key) => isBesideAgents(klusterlet, key));
    else await removeOwned(survey, RBAC_TYPES);
    await removePolicies(survey, await survey.ownPolicies());
  },

  removeNamespaces: async (survey) => remove(survey, await survey.abandonedNamespaces()),

  removeFinalizer: ({ kube, klusterlet }) => setFinalizer(kube, Klusterlets, klusterlet, FINALIZER, false),
} satisfies Record<string, (survey: Survey) => Promise<void>>;

export type CleanupStage = keyof typeof CLEANUP;
export const CLEANUP_STAGES = Object.keys(CLEANUP) as CleanupStage[];

/** A hosted Klusterlet goes no further until it has left its managed cluster, where its AppliedManifestWorks are. */
export function cleanupDue({ klusterlet }: Survey): CleanupStage[] {
  if (hasFinalizer(klusterlet, HOSTED_FINALIZER)) return ['removeAgents', 'leaveManagedCluster'];
  return CLEANUP_STAGES.filter(
    (stage) => stage !== 'leaveManagedCluster' && !(stage === 'releaseWorks' && isHosted(klusterlet)),
  );
}

export async function runCleanup(stage: CleanupStage, survey: Survey): Promise<void> {
  if (phaseOf(survey.klusterlet) === 'removing' && cleanupDue(survey).includes(stage))
    await CLEANUP[stage](survey);
}
