import { defineController, defineReconciler, Secrets } from 'pawl';
import { clusterSteps } from './activities/steps.ts';
import { dryRun } from './commands.ts';
import { borrowedCrds, crds } from './domain/crds.ts';
import { NodePools } from './domain/kinds.ts';
import { HOLD } from './domain/names.ts';
import { DATA_PLANE_ACCESS } from './domain/permissions.ts';
import { Accounts, Clusters, FINALIZER, Networks, Revisions } from './domain/resource.ts';
import { settings } from './domain/settings.ts';
import { watch } from './watch.ts';

export const cluster = defineController({
  name: 'cluster',
  reconcilers: [defineReconciler({ resource: Clusters, steps: clusterSteps, watch })],
  workflows: new URL('./workflow.js', import.meta.url),
  crds,
  borrowedCrds,
  finalizers: [
    { type: Clusters, name: FINALIZER },
    ...[Networks, Secrets].map((type) => ({ type, name: HOLD })),
  ],
  settings,
  commands: [dryRun],
  simulate: async (api, signal) => (await import('./sandbox/data-plane.ts')).offerDataPlane(api, signal),
  demo: {
    settings: { tidbPoll: '500ms' },
    play: async (stage) => (await import('./sandbox/demo.ts')).clusterScene(stage),
  },
  permissions: ({ tidbAllowInCluster }) => [
    ...[Accounts, Revisions].map((type) => ({ type, verbs: ['get'] })),
    { type: Networks, verbs: ['get', 'patch'] },
    { type: Networks, subresource: 'status', verbs: ['patch'] },
    { type: Secrets, verbs: ['get', 'create', 'patch'] },
    { type: NodePools, verbs: ['get', 'create', 'patch', 'delete'] },
    ...(tidbAllowInCluster ? DATA_PLANE_ACCESS : []),
  ],
});
