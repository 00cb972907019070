import { nodeSteps, sharedSteps } from '../../activities/calico-node/steps.ts';
import { MACHINE_KINDS } from '../../domain/calico-node/machine.ts';
import { CalicoDatastore, CalicoNodes, CRDS } from '../../domain/calico-node/resource.ts';
import { datastoreType, settings, type CalicoSettings } from '../../domain/calico-node/settings.ts';
import { standInCrd } from '../../domain/crd.ts';
import { Nodes, Pods } from '../../domain/kubernetes.ts';
import type { Scope } from '../../domain/lifecycle.ts';
import { defineController, defineReconciler, type Permission } from '../controller.ts';
import { watchNodes } from './watch-nodes.ts';
import { watchDatastore } from './watch-shared.ts';
import { entranceOf } from './worker.ts';

function scoped(given: CalicoSettings, { scope }: { scope: Scope }): CalicoSettings {
  return { ...given, selector: scope.selector };
}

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
  crds: [],
  borrowedCrds: Object.values(CRDS).map((type) => standInCrd(type)),
  workflows: new URL('../../workflows/calico-node.js', import.meta.url),
  reconcilers: [
    defineReconciler({
      resource: CalicoNodes,
      steps: (given: CalicoSettings, tools) => nodeSteps(entranceOf(scoped(given, tools), tools)),
      watch: (watches, given) => watchNodes(watches, scoped(given, watches)),
    }),
    defineReconciler({
      resource: CalicoDatastore,
      steps: (given: CalicoSettings, tools) => sharedSteps(entranceOf(scoped(given, tools), tools)),
      watch: (watches, given) => watchDatastore(watches, scoped(given, watches)),
    }),
  ],
});
