import { isSuspended, SINGLETON, type Digester, type Key, type ResourceType, type Watches } from 'pawl';
import { KINDS, nodeFacts } from './domain/facts.ts';
import { claimTrigger, nodeTrigger, podTrigger, poolTrigger } from './domain/triggers.ts';
import { podLife } from './domain/pod.ts';
import { GENERATIONS } from './domain/resource.ts';
import type { ConsolidationSettings } from './domain/settings.ts';

function poolsInScope({ scope }: Watches): { optional: true; labelSelector?: string } {
  return { optional: true, labelSelector: scope.selector };
}

export function watchPools(watches: Watches, type: ResourceType): Digester {
  const pools = watches.watch(type, {
    ...poolsInScope(watches),
    keep: poolTrigger,
    affects: (pool) => [pool],
  });
  return { digest: (pool) => pools.get(pool) };
}

export function watchCluster(watches: Watches, given: ConsolidationSettings): Digester {
  // Every change to a kept field calls for an evaluation, so the digest is a count of the changes.
  let changes = 0;
  const changed = (): Key[] => (changes++, [SINGLETON]);

  // A pool's own workflow reports the pool's changes, but runs no step while the pool is suspended.
  const pools = GENERATIONS.map((generation) =>
    watches.watch(generation.pools, {
      ...poolsInScope(watches),
      keep: (pool) => ({ name: pool.metadata.name, suspended: isSuspended(pool) }),
      affects: ({ suspended }) => (suspended ? changed() : [SINGLETON]),
    }),
  );
  const nodes = watches.watch(KINDS.nodes.type, {
    keep: (node) => nodeTrigger(nodeFacts(node)),
    affects: changed,
  });
  watches.watch(KINDS.pods.type, { keep: (pod) => podTrigger(podLife(pod)), affects: changed });
  watches.watch(KINDS.pdbs.type, { keep: (pdb) => KINDS.pdbs.facts(pdb), affects: changed });
  for (const kind of [KINDS.nodeClaims, KINDS.machines])
    watches.watch(kind.type, {
      optional: true,
      keep: (claim) => claimTrigger(kind.facts(claim)),
      affects: changed,
    });

  // A taint that is left after the last pool has gone still needs a workflow to remove it.
  const held = nodes.index((node) => (node.held && given.consolidationMode === 'act' ? 'held' : undefined));
  const exists = (): boolean => pools.some((each) => each.values().length > 0) || held('held').length > 0;
  return {
    digest: () => changes,
    minIntervalMs: given.consolidationInterval,
    exists,
    keys: () => (exists() ? [SINGLETON] : []),
  };
}
