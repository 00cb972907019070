/** The stages that remove a Klusterlet, in order. A failure keeps the finalizer. The CRDs are never deleted. */
import {
  allOf,
  applyChanges,
  Deployments,
  objectName,
  Secrets,
  setFinalizer,
  toPrune,
  unlessAbsent,
  type Live,
  type ResourceType,
} from 'pawl';
import { AppliedWorks } from '../domain/agent-crds.ts';
import { ownedBy, possibleObjects } from '../domain/ownership.ts';
import { phaseOf } from '../domain/phase.ts';
import { RBAC_TYPES } from '../domain/rbac.ts';
import { FINALIZER, HUB_SECRET, Klusterlets, WORK_FINALIZER } from '../domain/resource.ts';
import { isUsedBy, strandedCopies } from '../domain/shared.ts';
import type { Survey } from './survey.ts';

async function remove({ kube }: Survey, objects: Live[]): Promise<void> {
  await applyChanges(kube, toPrune([], objects));
}

/** The label finds objects in an earlier namespace. The names find objects that were never labelled. */
async function removeOwned(survey: Survey, types: ResourceType[]): Promise<void> {
  const labelled = await survey.labelled(types);
  const names = new Set(labelled.map(({ type, object }) => objectName(type, object.metadata)));
  const others = possibleObjects(survey.klusterlet).filter(
    ({ type, metadata }) => types.includes(type) && !names.has(objectName(type, metadata)),
  );
  await remove(survey, ownedBy(survey.klusterlet, [...labelled, ...(await survey.existing(others))]));
}

const CLEANUP = {
  removeAgents: (survey) => removeOwned(survey, [Deployments]),

  /** The work agent has been deleted, and nothing else would remove its finalizers. */
  async releaseWorks({ kube, klusterlet }) {
    const works = (await kube.list(AppliedWorks).catch(unlessAbsent)) ?? [];
    const ours = works.filter(({ spec }) => spec?.agentID === klusterlet.metadata.uid);
    await allOf(
      ours.map((work) => setFinalizer(kube, AppliedWorks, work, WORK_FINALIZER, false).catch(unlessAbsent)),
    );
  },

  async removeAccess(survey) {
    const [secret, tenants] = await Promise.all([survey.secret(HUB_SECRET), survey.tenants()]);
    const shared = tenants.some((tenant) => isUsedBy(survey.home, tenant));
    if (secret && !shared) await remove(survey, [{ type: Secrets, object: secret }]);
    if (tenants.length === 0) {
      const [addons, secrets] = await Promise.all([survey.addonNamespaces(), survey.pullSecrets()]);
      const source = survey.settings.klusterletOperatorNamespace;
      await remove(survey, strandedCopies(survey.klusterlet, addons, secrets, source));
    }
    await removeOwned(survey, RBAC_TYPES);
  },

  removeNamespaces: async (survey) => remove(survey, await survey.abandonedNamespaces()),

  removeFinalizer: ({ kube, klusterlet }) => setFinalizer(kube, Klusterlets, klusterlet, FINALIZER, false),
} satisfies Record<string, (survey: Survey) => Promise<void>>;

export type CleanupStage = keyof typeof CLEANUP;
export const CLEANUP_ORDER = Object.keys(CLEANUP) as CleanupStage[];

export async function runCleanup(stage: CleanupStage, survey: Survey): Promise<void> {
  if (phaseOf(survey.klusterlet) === 'removing') await CLEANUP[stage](survey);
}
