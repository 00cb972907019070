/** The namespace, and the data in it. Everything else in the namespace needs this task, so a loss stops all of that. */
import { isDeleting, Namespaces, type KubeObject, type Volume } from 'pawl';
import { DataClaims, STORED } from '../../domain/claims.ts';
import { owned } from '../../domain/compare.ts';
import { remainsOf } from '../../domain/data-loss.ts';
import { isUnclaimed, tagsOf } from '../../domain/names.ts';
import { assertDataIntact } from '../data.ts';
import { allPresent, applyDiffering, onPlane, ours, pair, remove } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask } from '../task.ts';
import { ourVolumes, retaining } from '../volumes.ts';

async function findRemains(survey: Survey, home: KubeObject | undefined): Promise<Volume[]> {
  // Before the claims, or a volume made in between would seem to have none.
  const volumes = await ourVolumes(survey);
  if (!home || isDeleting(home)) return volumes;
  return remainsOf(volumes, await survey.plane.list(DataClaims, { namespace: home.metadata.name }));
}

export const namespace = defineTask({
  async observe(survey) {
    const { names, plane } = survey;
    const { namespace: live, held, abandoned } = await assertDataIntact(survey);
    const desired = owned(names, Namespaces, { name: names.namespace });
    // The decision to go on covers a namespace that someone has made again by hand.
    const adopted = abandoned && live && isUnclaimed(names, tagsOf(live));
    const pairs = [adopted ? { desired, live } : pair(names, desired, live)];
    // What is left of a lost database may be its last copy, and must never pass for the remains of a scale-in.
    const keeping = abandoned ? retaining(survey, await findRemains(survey, live)) : [];
    const writes = keeping.length > 0 ? keeping : applyDiffering(plane, pairs);
    // An accepted loss stays on record until the new database has volumes. Sooner, it would look like another loss.
    const replaced = writes.length === 0 && STORED.every((component) => held[component].length > 0);
    return { pairs, writes, held: !abandoned || replaced ? held : undefined };
  },
  facts: ({ held }, { place }) => held && { data: { planeUid: place.planeUid, ...held } },
  ensure: ({ writes }) => writes,
  ready: ({ pairs }) => allPresent(pairs),
  destroy: onPlane(async ({ plane, names }) => {
    const object = await plane.get(Namespaces, { name: names.namespace });
    return remove(plane, ours(names, [{ type: Namespaces, object }]));
  }),
});
