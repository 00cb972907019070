/** The volumes that the database no longer uses: deleted once that is safe and wanted, and otherwise listed. */
import { objectName, Pods, some } from 'pawl';
import { DataClaims, type Stored } from '../../domain/claims.ts';
import { READY, waitFor } from '../../domain/graph.ts';
import { fateOf, type Inventory } from '../../domain/unused-volumes.ts';
import { assertDataIntact } from '../data.ts';
import type { Survey } from '../survey.ts';
import { defineTask, write } from '../task.ts';
import { ourVolumes, settingPolicy } from '../volumes.ts';

async function takeInventory(survey: Survey): Promise<Inventory> {
  const { cluster, names, plane } = survey;
  const { namespace } = names;
  // Read the volumes before the claims, or a volume that is made in between would seem to have no claim.
  const volumes = await ourVolumes(survey);
  const [claims, pods, live, answer] = await Promise.all([
    plane.list(DataClaims, { namespace }),
    plane.list(Pods, { namespace }),
    survey.liveDatabase(),
    survey.pd(),
  ]);
  const count = (component: Stored): number =>
    Math.max(cluster.spec[component].replicas, live[component]?.replicas ?? Infinity);
  return {
    volumes,
    claims,
    pods: pods.map(({ metadata }) => metadata.name),
    replicas: { pd: count('pd'), tikv: count('tikv') },
    pd: 'unreachable' in answer ? undefined : answer,
    retention: cluster.spec.dataRetention,
  };
}

export const volumes = defineTask({
  async observe(survey) {
    const inventory = await takeInventory(survey);
    const fates = inventory.volumes.map((volume) => ({ volume, ...fateOf(volume, inventory) }));
    // A new, empty PD lists none of a lost database's stores, so they would all look removed. Delete nothing.
    const deletes = fates.some(({ action }) => action === 'release' || action === 'reclaim');
    if (deletes && (await assertDataIntact(survey)).abandoned)
      return fates.filter(({ action }) => action === 'list');
    return fates;
  },

  facts(fates, { cluster }) {
    const names = fates.flatMap(({ action, volume }) => (action === 'list' ? volume.metadata.name : []));
    return names.length > 0 || cluster.status?.unusedVolumes ? { unusedVolumes: names.sort() } : undefined;
  },

  ensure: (fates, survey) =>
    fates.flatMap((fate) => {
      if (fate.action === 'protect') return settingPolicy(survey, [fate.volume], 'Retain');
      if (fate.action === 'reclaim') return settingPolicy(survey, [fate.volume], 'Delete');
      if (fate.action !== 'release') return [];
      return write(`delete ${objectName(DataClaims, fate.claim.metadata)}`, () =>
        survey.plane.deleteUnchanged(DataClaims, fate.claim),
      );
    }),

  ready(fates) {
    const waits = new Set(fates.flatMap((fate) => (fate.action === 'wait' ? fate.why : [])));
    return waits.size > 0 ? waitFor('VolumesNotReleased', some([...waits])) : READY;
  },
});
