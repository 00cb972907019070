import { defineController, defineReconciler, Secrets } from 'pawl';
import { backup, dryRun } from './commands.ts';
import { borrowedCrds, NodePools } from './domain/kinds.ts';
import { FINALIZER, HOLD } from './domain/names.ts';
import { DATA_PLANE_ACCESS } from './domain/permissions.ts';
import { Accounts, Networks, Revisions } from './domain/references.ts';
import { Clusters } from './domain/resource.ts';
import { settings, type ClusterSettings } from './domain/settings.ts';
import { watch } from './watch.ts';

const reconciler = defineReconciler({
  resource: Clusters,
  version: 'built-in',
  steps: async (values: ClusterSettings, tools) =>
    (await import('./activities/steps.ts')).clusterSteps(values, tools),
  watch,
});

export const cluster = defineController({
  name: 'cluster',
  reconcilers: [reconciler],
  workflows: new URL('./workflow.js', import.meta.url),
  crds: [Networks, Accounts, Revisions],
  borrowedCrds,
  finalizers: [
    { type: Clusters, name: FINALIZER },
    ...[Networks, Secrets].map((type) => ({ type, name: HOLD })),
  ],
  settings,
  commands: [dryRun, backup],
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
    // Each database has a namespace of its own.
    ...(tidbAllowInCluster ? DATA_PLANE_ACCESS.map((each) => ({ ...each, everyNamespace: true })) : []),
  ],
});
