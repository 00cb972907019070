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
import { LOCATING_KINDS } from './clients/locate.ts';
import { MACHINE_KINDS } from './domain/machine.ts';
import { CalicoDatastore, CalicoNodes, CRDS, NATIVE_CRDS } from './domain/resource.ts';
import { datastoreType, settings, type CalicoSettings } from './domain/settings.ts';
import { watchDatastore, watchNodes } from './watch.ts';

function onCrds(crds: typeof CRDS, { calicoReportOnly }: CalicoSettings): Permission[] {
  const { block, handle, affinity, endpoint, pool, configuration, information, ipamConfiguration } = crds;
  const reads = [
    ...[block, handle, affinity, endpoint, pool].map((type) => ({ type, verbs: ['get', 'list', 'watch'] })),
    ...[configuration, information, ipamConfiguration].map((type) => ({ type, verbs: ['get'] })),
  ];
  if (calicoReportOnly) return reads;
  return [
    ...reads,
    ...[block, handle, affinity].map((type) => ({ type, verbs: ['update', 'delete'] })),
    { type: endpoint, verbs: ['create', 'update', 'delete'] },
    { type: configuration, verbs: ['create', 'update'] },
    { type: configuration, subresource: 'status', verbs: ['update'] },
  ];
}

function permissions(given: CalicoSettings): Permission[] {
  const served = [
    ...MACHINE_KINDS.map((type) => ({ type, verbs: ['get', 'list'] })),
    ...(datastoreType(given) === 'etcdv3'
      ? []
      : [
          ...[CRDS, NATIVE_CRDS].flatMap((crds) => onCrds(crds, given)),
          ...LOCATING_KINDS.map((type) => ({ type, verbs: ['list'] })),
        ]),
  ];
  return [
    { type: Nodes, verbs: ['get'] },
    { type: Pods, verbs: ['get', 'list'] },
    ...served.map((permission) => ({ ...permission, ifServed: true })),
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
