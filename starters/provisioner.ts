import { consolidationSteps, poolSteps } from '../activities/provisioner/steps.ts';
import { standInCrd } from '../domain/crd.ts';
import { Events, Nodes, Pods, SINGLETON, type Key, type ResourceType } from '../domain/kubernetes.ts';
import { KINDS, nodeFacts } from '../domain/provisioner/facts.ts';
import { claimMark, nodeMark, podMark, poolMark } from '../domain/provisioner/marks.ts';
import { podLife } from '../domain/provisioner/pod.ts';
import { Consolidations, GENERATIONS, TAINT_KEY } from '../domain/provisioner/resource.ts';
import { settings, type ConsolidationSettings } from '../domain/provisioner/settings.ts';
import { isSuspended } from '../domain/suspension.ts';
import {
  defineController,
  defineReconciler,
  type Digester,
  type Permission,
  type Watches,
} from './controller.ts';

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
    defineReconciler({ resource: Consolidations, steps: consolidationSteps, watch: watchCluster }),
  ],
  workflows: new URL('../workflows/provisioner.js', import.meta.url),
  settings,
  permissions,
  taints: [TAINT_KEY],
  crds: [],
  borrowedCrds: GENERATIONS.flatMap(({ pools, claims }) =>
    [pools, claims].map((type) => standInCrd(type, { status: true })),
  ),
});

function permissions({ consolidationMode }: ConsolidationSettings): Permission[] {
  const reading = [
    ...Object.values(KINDS).map(({ type }) => ({ type, verbs: ['list', 'watch'] })),
    { type: Nodes, verbs: ['get'] },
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

function poolsInScope({ scope }: Watches): { optional: true; labelSelector?: string } {
  return { optional: true, labelSelector: scope.selector };
}

function watchPools(watches: Watches, type: ResourceType): Digester {
  const pools = watches.watch(type, { ...poolsInScope(watches), keep: poolMark, affects: (pool) => [pool] });
  return { digest: (pool) => pools.get(pool) };
}

function watchCluster(watches: Watches, given: ConsolidationSettings): Digester {
  // Each change that is kept is a mark, so the digest is just their count.
  let marks = 0;
  const mark = (): Key[] => (marks++, [SINGLETON]);

  // Pools mark through their own workflows, but a suspended one runs no step.
  const pools = GENERATIONS.map((generation) =>
    watches.watch(generation.pools, {
      ...poolsInScope(watches),
      keep: (pool) => ({ name: pool.metadata.name, suspended: isSuspended(pool) }),
      affects: ({ suspended }) => (suspended ? mark() : [SINGLETON]),
    }),
  );
  const nodes = watches.watch(KINDS.nodes.type, { keep: (node) => nodeMark(nodeFacts(node)), affects: mark });
  watches.watch(KINDS.pods.type, { keep: (pod) => podMark(podLife(pod)), affects: mark });
  watches.watch(KINDS.pdbs.type, { keep: (pdb) => KINDS.pdbs.facts(pdb), affects: mark });
  for (const kind of [KINDS.nodeClaims, KINDS.machines])
    watches.watch(kind.type, {
      optional: true,
      keep: (claim) => claimMark(kind.facts(claim)),
      affects: mark,
    });

  // A taint that has outlasted every pool still needs a workflow to remove it.
  const held = nodes.index((node) => (node.held && given.consolidationMode === 'act' ? 'held' : undefined));
  const exists = (): boolean => pools.some((each) => each.values().length > 0) || held('held').length > 0;
  return {
    digest: () => marks,
    minIntervalMs: given.consolidationInterval,
    exists,
    keys: () => (exists() ? [SINGLETON] : []),
  };
}
