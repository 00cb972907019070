/** The classes that volumes are made from, and on deletion the volumes themselves. */
import { allOf, type Desired, type Live, type ResourceType } from 'pawl';
import { annotationOf, isOn } from '../../domain/features.ts';
import { attributesClasses, StorageClasses } from '../../domain/kinds.ts';
import { ID } from '../../domain/names.ts';
import { Refusal } from '../../domain/refusal.ts';
import { attributesClassesOf, needsAttributesClasses, storageClassOf } from '../../domain/storage.ts';
import { allPresent, applyDiffering, deleting, onPlane, ours, readPairs } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask } from '../task.ts';
import { disposeOfVolumes } from '../volumes.ts';

async function firstServed(
  { plane }: Survey,
  versions: ('v1' | 'v1beta1')[],
): Promise<ResourceType | undefined> {
  const types = versions.map(attributesClasses);
  const served = await allOf(types.map((type) => plane.serves(type)));
  return types[served.indexOf(true)];
}

/** Operator v2 knows only the beta API. */
export function servedAttributesClasses(survey: Survey): Promise<ResourceType | undefined> {
  return firstServed(survey, isOn(survey.cluster, 'operator-v2') ? ['v1beta1'] : ['v1', 'v1beta1']);
}

async function attributes(survey: Survey): Promise<Desired[]> {
  if (!needsAttributesClasses(survey)) return [];
  const type = await servedAttributesClasses(survey);
  if (type) return attributesClassesOf(survey, type);
  const fix = `set ${annotationOf('volume-attributes-class')} to "false"`;
  throw new Refusal(
    'Invalid',
    `the data plane serves no VolumeAttributesClass that ${survey.operator.name} can use: ${fix}`,
  );
}

/** By label, which also finds the attributes classes of earlier specs. */
async function ourClasses(survey: Survey): Promise<Live[]> {
  const { plane, names, planeSpec } = survey;
  if (planeSpec.provider === 'kubernetes') return [];
  const types = [StorageClasses, await firstServed(survey, ['v1', 'v1beta1'])].filter(
    (type) => type !== undefined,
  );
  const lists = types.map(async (type) =>
    (await plane.list(type, { labelSelector: `${ID}=${names.id}` })).map((object) => ({ type, object })),
  );
  return ours(names, (await allOf(lists)).flat());
}

export const storage = defineTask({
  // It applies even with no class to make, because the database waits for the key through this task.
  applies: ({ planeSpec }) => planeSpec.provider !== 'kubernetes',
  async observe(survey) {
    const own = [storageClassOf(survey)].filter((each) => each !== undefined);
    return readPairs(survey.plane, survey.names, [...own, ...(await attributes(survey))]);
  },
  ensure: (pairs, { plane }) => applyDiffering(plane, pairs),
  // An attributes class that was deleted stays, and works, for as long as a retained volume names it.
  ready: (pairs) => allPresent(pairs.filter(({ desired }) => desired.type === StorageClasses)),

  destroy: onPlane(async (survey) => {
    const volumes = await disposeOfVolumes(survey);
    if (!Array.isArray(volumes) || volumes.length > 0) return volumes;
    // Not awaited: Kubernetes keeps an attributes class for as long as a retained volume names it.
    return deleting(survey.plane, await ourClasses(survey));
  }),
});
