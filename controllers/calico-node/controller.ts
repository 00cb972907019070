import {
  defineController,
  defineReconciler,
  Nodes,
  Pods,
  standInCrd,
  stepsWith,
  type Permission,
} from 'pawl';
import * as datastoreSteps from './activities/datastore-steps.ts';
import * as nodeSteps from './activities/node-steps.ts';
import { contextsOf } from './activities/worker.ts';
import { MACHINE_KINDS } from './domain/machine.ts';
import { CalicoDatastore, CalicoNodes, CRDS } from './domain/resource.ts';
import { datastoreType, settings, type CalicoSettings } from './domain/settings.ts';
import { watchDatastore, watchNodes } from './watch.ts';

function permissions(given: CalicoSettings): Permission[] {
  const { block, handle, affinity, endpoint, pool, configuration, information, ipamConfiguration } = CRDS;
  const owners = [
    { type: Nodes, verbs: ['get'] },
    { type: Pods, verbs: ['get', 'list'] },
    ...MACHINE_KINDS.map((type) => ({ type, verbs: ['get', 'list'], ifServed: true })),
  ];
  if (datastoreType(given) === 'etcdv3') return owners;
  const reads = [
    ...owners,
    ...[block, handle, affinity, endpoint, pool].map((type) => ({ type, verbs: ['get', 'list', 'watch'] })),
    ...[configuration, information, ipamConfiguration].map((type) => ({ type, verbs: ['get'] })),
  ];
  if (given.calicoReportOnly) return reads;
  return [
    ...reads,
    ...[block, handle, affinity].map((type) => ({ type, verbs: ['update', 'delete'] })),
    { type: endpoint, verbs: ['create', 'update', 'delete'] },
    { type: configuration, verbs: ['create', 'update'] },
    { type: configuration, subresource: 'status', verbs: ['update'] },
  ];
}

export const calicoNode = defineController({
  name: 'calico-node',
  settings,
  permissions,
  borrowedCrds: Object.values(CRDS).map((type) => standInCrd(type)),
  workflows: new URL('./workflow.js', import.meta.url),
  simulate: async ({ kube }, signal) => void (await import('./sandbox/cni.ts')).runCni(kube, signal),
  demo: { play: async (stage) => (await import('./sandbox/demo.ts')).calicoScene(stage) },
  reconcilers: [
    defineReconciler({
      resource: CalicoNodes,
      steps: (given: CalicoSettings, tools) => stepsWith(contextsOf(given, tools), nodeSteps),
      watch: watchNodes,
    }),
    defineReconciler({
      resource: CalicoDatastore,
      steps: (given: CalicoSettings, tools) => stepsWith(contextsOf(given, tools), datastoreSteps),
      watch: watchDatastore,
    }),
  ],
});
