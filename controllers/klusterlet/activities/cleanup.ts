/** Removing a Klusterlet, in order. Any failure keeps the finalizer, and the CRDs stay. */
import {
  allOf,
  applyChanges,
  Deployments,
  objectName,
  Secrets,
  setFinalizer,
  toPrune,
  unlessAbsent,
  type Kube,
  type ResourceType,
} from 'pawl';
import { ownedBy, possibleObjects } from '../domain/ownership.ts';
import { RBAC_TYPES } from '../domain/rbac.ts';
import {
  agentNamespace,
  AppliedWorks,
  FINALIZER,
  HUB_SECRET,
  Klusterlets,
  WORK_FINALIZER,
} from '../domain/resource.ts';
import { isUsedBy, strandedCopies } from '../domain/shared.ts';
import type { Survey } from './survey.ts';

/** By label, which finds those in an earlier namespace, and by name, which finds those never labelled. */
async function removeOwned(kube: Kube, survey: Survey, types: ResourceType[]): Promise<void> {
  const labelled = await survey.labelled(types);
  const seen = new Set(labelled.map(({ type, object }) => objectName(type, object.metadata)));
  const unseen = possibleObjects(survey.klusterlet).filter(
    ({ type, metadata }) => types.includes(type) && !seen.has(objectName(type, metadata)),
  );
  const found = await allOf(
    unseen.map(async ({ type, metadata }) => ({ type, object: await kube.get(type, metadata) })),
  );
  const unlabelled = found.flatMap(({ type, object }) => (object ? { type, object } : []));
  await applyChanges(kube, toPrune([], ownedBy(survey.klusterlet, [...labelled, ...unlabelled])));
}

export const CLEANUP = {
  async removeAgents(kube, survey) {
    await removeOwned(kube, survey, [Deployments]);
  },

  /** Only the work agent would remove these finalizers, and it is gone. */
  async releaseWorks(kube, { klusterlet }) {
    const works = (await kube.list(AppliedWorks).catch(unlessAbsent)) ?? [];
    const ours = works.filter(({ spec }) => spec?.agentID === klusterlet.metadata.uid);
    await allOf(
      ours.map((work) => setFinalizer(kube, AppliedWorks, work, WORK_FINALIZER, false).catch(unlessAbsent)),
    );
  },

  async removeAccess(kube, survey) {
    const [secret, tenants] = await Promise.all([survey.secret(HUB_SECRET), survey.tenants()]);
    const shared = tenants.some((tenant) => isUsedBy(agentNamespace(survey.klusterlet), tenant));
    if (secret && !shared) await applyChanges(kube, toPrune([], [{ type: Secrets, object: secret }]));
    if (tenants.length === 0) {
      const [addons, secrets] = await Promise.all([survey.addonNamespaces(), survey.pullSecrets()]);
      const source = survey.settings.klusterletOperatorNamespace;
      await applyChanges(kube, toPrune([], strandedCopies(survey.klusterlet, addons, secrets, source)));
    }
    await removeOwned(kube, survey, RBAC_TYPES);
  },

  async removeNamespaces(kube, survey) {
    await applyChanges(kube, toPrune([], await survey.abandonedNamespaces()));
  },

  async removeFinalizer(kube, { klusterlet }) {
    await setFinalizer(kube, Klusterlets, klusterlet, FINALIZER, false);
  },
} satisfies Record<string, (kube: Kube, survey: Survey) => Promise<void>>;

export type CleanupStage = keyof typeof CLEANUP;
export const CLEANUP_ORDER = Object.keys(CLEANUP) as CleanupStage[];
