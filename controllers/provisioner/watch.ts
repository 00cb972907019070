import { isSuspended, SINGLETON, type Digester, type Key, type ResourceType, type Watches } from 'pawl';
import { KINDS, nodeFacts } from './domain/facts.ts';
import { claimMark, nodeMark, podMark, poolMark } from './domain/marks.ts';
import { podLife } from './domain/pod.ts';
import { GENERATIONS } from './domain/resource.ts';
import { type ConsolidationSettings } from './domain/settings.ts';

function poolsInScope({ scope }: Watches): { optional: true; labelSelector?: string } {
  return { optional: true, labelSelector: scope.selector };
}

export function watchPools(watches: Watches, type: ResourceType): Digester {
  const pools = watches.watch(type, { ...poolsInScope(watches), keep: poolMark, affects: (pool) => [pool] });
  return { digest: (pool) => pools.get(pool) };
}

export function watchCluster(watches: Watches, given: ConsolidationSettings): Digester {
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
