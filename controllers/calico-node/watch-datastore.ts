import { SINGLETON, type Digester, type Key, type Watches } from 'pawl';
import { isExpected, patienceMs, watchShared, type Digest, type Vigil } from './domain/digest.ts';
import { readEndpoint } from './domain/endpoints.ts';
import { readHandle } from './domain/handle.ts';
import { readPool } from './domain/records.ts';
import { blockName } from './domain/resource.ts';
import { datastoreType, type CalicoSettings } from './domain/settings.ts';
import { isStray, needsMinding } from './domain/shared-plan.ts';
import { affine, borrowed, byNode, byPoolAndNode, inUse, poolSizes, type Counted } from './domain/usage.ts';
import { subset } from './activities/directory.ts';
import { calicoWatch, keepBlock, watchRules } from './watch-sources.ts';

/** A scan visits every handle, and every pod that starts or stops asks for one. */
const SCANS_PER_PATIENCE = 6;

const GAUGES: [name: string, legacyName: string, help: string, counted: Counted][] = [
  ['ipam_allocations_in_use', 'ipam_allocations_per_node', 'Addresses that are allocated.', inUse],
  [
    'ipam_allocations_borrowed',
    'ipam_allocations_borrowed_per_node',
    'Addresses allocated from a block that is not their node’s.',
    borrowed,
  ],
  ['ipam_blocks', 'ipam_blocks_per_node', 'Blocks, by the node that they are affine to.', affine],
];

export function watchDatastore(watches: Watches, settings: CalicoSettings): Digester<Digest> {
  const watch = calicoWatch(watches, settings);
  const affects = (): Key[] => [SINGLETON];
  const rules = watchRules(watches, watch, settings, affects);
  const blocks = watch('block', { keep: keepBlock, affects });
  const blocksWith = blocks.index(({ handles }) => handles);
  const blocksToMind = subset(blocks, needsMinding);
  const handles = watch('handle', { keep: readHandle, affects });
  const pools = watch('pool', { keep: readPool, affects });
  const strays = watch('endpoint', { keep: (object) => [readEndpoint(object)].find(isStray), affects });
  const nodes = watch('node', { keep: ({ metadata: { name } }) => ({ name }), affects: () => [] });

  for (const [name, legacyName, help, counted] of GAUGES) {
    const zeroed = (): string[] => (counted === affine ? [] : nodes.values().map((node) => node.name));
    watches.gauge(name, help, ['ippool', 'node'], () =>
      byPoolAndNode(counted, blocks.values(), pools.values(), zeroed()),
    );
    watches.gauge(legacyName, help, ['node'], () => byNode(counted, blocks.values()));
  }
  watches.gauge('ipam_ippool_size', 'Addresses in each pool.', ['ippool'], () => poolSizes(pools.values()));

  let last: { vigil: Vigil; at: number; rules: unknown } | undefined;
  return {
    isExpected,
    keys: () => (rules().installed ? [SINGLETON] : []),
    exists: () => rules().installed,
    digest() {
      const now = Date.now();
      const waitMs = last?.rules === rules() ? last.at + patienceMs(rules()) / SCANS_PER_PATIENCE - now : 0;
      if (last && waitMs > 0) {
        watches.recheck(SINGLETON, waitMs);
        return last.vigil.digest;
      }
      const state = {
        ...{ rules: rules(), handles: handles.values(), pools: pools.values() },
        ...{ blocks: blocksToMind(), endpoints: strays.values() },
        blockAt: (cidr: string) => blocks.get({ name: blockName(datastoreType(settings), cidr) }),
        isMentioned: (handle: string) => blocksWith(handle).length > 0,
      };
      const vigil = watchShared(state, last?.vigil, now);
      last = { vigil, at: now, rules: state.rules };
      if (vigil.recheckAt) watches.recheck(SINGLETON, vigil.recheckAt - now);
      return vigil.digest;
    },
  };
}
