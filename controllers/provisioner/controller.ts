import { defineController, defineReconciler, Events, Nodes, Pods, standInCrd, type Permission } from 'pawl';
import { poolSteps } from './activities/pool-steps.ts';
import { consolidation } from './commands.ts';
import { CapacityBuffers, TEMPLATE_HOLDERS } from './domain/buffers.ts';
import { KINDS } from './domain/facts.ts';
import { Consolidations, GENERATIONS, TAINT_KEY } from './domain/resource.ts';
import { settings, type ConsolidationSettings } from './domain/settings.ts';
import { watchCluster, watchPools } from './watch.ts';

export const provisioner = defineController({
  name: 'provisioner',
  reconcilers: [
    ...GENERATIONS.map(({ pools }) =>
      defineReconciler({
        resource: pools,
        readOnly: true,
        steps: () => poolSteps,
        watch: (watches) => watchPools(watches, pools),
      }),
    ),
    defineReconciler({
      resource: Consolidations,
      steps: async (given: ConsolidationSettings, tools) =>
        (await import('./activities/steps.ts')).consolidationSteps(given, tools),
      watch: watchCluster,
    }),
  ],
  workflows: new URL('./workflow.js', import.meta.url),
  settings,
  permissions,
  taints: [TAINT_KEY],
  commands: [consolidation],
  simulate: async ({ kube }, signal) =>
    void (await import('./sandbox/karpenter.ts')).runKarpenter(kube, signal),
  demo: {
    settings: {
      consolidationMode: 'act',
      consolidationInterval: '500ms',
      consolidationValidation: '500ms',
      consolidationTaintWait: '500ms',
    },
    play: async (stage) => (await import('./sandbox/demo.ts')).consolidationScene(stage),
  },
  borrowedCrds: GENERATIONS.flatMap(({ pools, claims }) =>
    [pools, claims].map((type) => standInCrd(type, { status: true })),
  ),
});

function permissions({ consolidationMode }: ConsolidationSettings): Permission[] {
  const reading = [
    ...Object.values(KINDS).map(({ type }) => ({ type, verbs: ['list', 'watch'] })),
    { type: CapacityBuffers, verbs: ['list'], ifServed: true },
    ...[Nodes, ...TEMPLATE_HOLDERS].map((type) => ({ type, verbs: ['get'] })),
  ];
  if (consolidationMode === 'report') return reading;
  return [
    ...reading,
    { type: Nodes, verbs: ['patch'] },
    { type: Pods, subresource: 'eviction', verbs: ['create'] },
    { type: Events, verbs: ['create'] },
    // A pool is patched only to store a `suspend` or `resume` signal in its annotation.
    ...GENERATIONS.flatMap(({ pools, claims }) => [
      { type: claims, verbs: ['delete'] },
      { type: pools, verbs: ['patch'] },
    ]),
  ];
}
