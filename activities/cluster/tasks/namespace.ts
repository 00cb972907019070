/** The namespace, and the data in it. Everything else in the namespace needs this task, so a loss stops all of that. */
import { STORED } from '../../../domain/cluster/claims.ts';
import { owned } from '../../../domain/cluster/compare.ts';
import { isUnclaimed, tagsOf } from '../../../domain/cluster/names.ts';
import { Namespaces } from '../../../domain/kubernetes.ts';
import { assertDataIntact } from '../data.ts';
import { allPresent, applyDiffering, onPlane, ours, pair, remove } from '../objects.ts';
import { defineTask } from '../task.ts';
import { ourVolumes, retaining } from '../volumes.ts';

export const namespace = defineTask({
  async observe(survey) {
    const { names, plane } = survey;
    const { namespace: live, held, abandoned } = await assertDataIntact(survey);
    const desired = owned(names, Namespaces, { name: names.namespace });
    // The decision to go on covers a namespace that someone has made again by hand.
    const adopted = abandoned && live && isUnclaimed(names, tagsOf(live));
    const pairs = [adopted ? { desired, live } : pair(names, desired, live)];
    // What is left of a lost database may be its last copy, and must never pass for the remains of a scale-in.
    const inUse = Object.values(held).flat();
    const remains = abandoned
      ? (await ourVolumes(survey)).filter(({ metadata }) => !inUse.includes(metadata.name))
      : [];
    const keeping = retaining(survey, remains);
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
