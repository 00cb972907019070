/** Image pull secrets and TiKV's cloud identity. They go with the namespace. */
import { allOf } from 'pawl';
import { READY } from '../../domain/graph.ts';
import { pullSecretName, tikvAccountOf } from '../../domain/pod-access.ts';
import { copying } from '../copies.ts';
import { applyDiffering, readPairs } from '../objects.ts';
import { defineTask } from '../task.ts';

export const podAccess = defineTask({
  applies: ({ cluster: { spec } }) => Boolean(spec.imagePullSecrets?.length || spec.workloadIdentity),

  async observe(survey) {
    const { cluster, names, plane } = survey;
    const { imagePullSecrets = [], workloadIdentity } = cluster.spec;
    const copies = await allOf(
      imagePullSecrets.map(({ name }) => {
        const source = { field: 'spec.imagePullSecrets', name, keys: ['.dockerconfigjson'] };
        return copying(survey, source, pullSecretName(name), 'kubernetes.io/dockerconfigjson');
      }),
    );
    const accounts = await readPairs(plane, names, workloadIdentity ? [tikvAccountOf(cluster, names)] : []);
    return { copies, accounts };
  },

  ensure: ({ copies, accounts }, { plane }) => [
    ...copies.flatMap(({ writes }) => writes),
    ...applyDiffering(plane, accounts),
  ],

  // This holds the database's changes back, since a pod that is restarted might not get its image.
  ready: ({ copies }) => copies.find(({ problem }) => problem)?.problem ?? READY,
});
