/** The namespace and the data in it. Every task that writes there needs this one, so lost data stops them all. */
import { isDeleting, Namespaces, type KubeObject, type Volume } from 'pawl';
import { DataClaims, STORED } from '../../domain/claims.ts';
import { owned } from '../../domain/compare.ts';
import { lossCode, remainsOf } from '../../domain/data-loss.ts';
import { isUnclaimed, tagsOf } from '../../domain/names.ts';
import { assertDataIntact } from '../data.ts';
import { allPresent, applyDiffering, onPlane, pair, removeIfOurs } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask } from '../task.ts';
import { ourVolumes, retaining } from '../volumes.ts';

async function findRemains(survey: Survey, home: KubeObject | undefined): Promise<Volume[]> {
  // Read the volumes before the claims, or a volume that is made in between would seem to have no claim.
  const volumes = await ourVolumes(survey);
  if (!home || isDeleting(home)) return volumes;
  return remainsOf(volumes, await survey.plane.list(DataClaims, { namespace: home.metadata.name }));
}

export const namespace = defineTask({
  async observe(survey) {
    const { names, plane } = survey;
    const { namespace: live, held, abandoned } = await assertDataIntact(survey);
    const desired = owned(names, Namespaces, { name: names.namespace });
    // Accepting a loss also adopts a namespace that someone has created again by hand.
    const adopted = abandoned && live && isUnclaimed(names, tagsOf(live));
    const pairs = [adopted ? { desired, live } : pair(names, desired, live)];
    // Retain a lost database's volumes. They may be its last copy, and must not be taken for a scale-in's leftovers.
    const keeping = abandoned ? retaining(survey, await findRemains(survey, live)) : [];
    const writes = keeping.length > 0 ? keeping : applyDiffering(plane, pairs);
    // Keep the old record until the new database has volumes. An empty record would look like another loss.
    const replaced = writes.length === 0 && STORED.every((component) => held[component].length > 0);
    return { pairs, writes, abandoned, held: !abandoned || replaced ? held : undefined };
  },
  facts: ({ abandoned, held }, { cluster, place }) => ({
    ...(abandoned && { acceptedLoss: lossCode(cluster) }),
    ...(held && { data: { planeUid: place.planeUid, ...held } }),
  }),
  ensure: ({ writes }) => writes,
  ready: ({ pairs }) => allPresent(pairs),
  destroy: onPlane((survey) => removeIfOurs(survey, Namespaces, { name: survey.names.namespace })),
});
