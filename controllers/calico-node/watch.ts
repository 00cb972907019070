/** What wakes the two kinds of workflow, whichever datastore holds Calico's data. */
import { keyText, Nodes, Pods, SINGLETON } from 'pawl';
import type { Digester, Key, Watches } from 'pawl';
import { subset } from './activities/directory.ts';
import { podsOf, readBlock, type Block } from './domain/block.ts';
import { isStray, isUnclaimedWithWork } from './domain/datastore-plan.ts';
import {
  debounceMs,
  forecastOf,
  isExpected,
  restingReason,
  trackDatastore,
  trackNode,
  type Digest,
  type Forecast,
  type Tracked,
} from './domain/digest.ts';
import { readEndpoint } from './domain/endpoints.ts';
import { readHandle } from './domain/handle.ts';
import { aliasesOf, MACHINE_KINDS } from './domain/machine.ts';
import { readNode } from './domain/node.ts';
import { podKey, readPod } from './domain/pod.ts';
import { readAffinity, readPool } from './domain/records.ts';
import { blockName, type Stored } from './domain/resource.ts';
import { wantedEndpoints } from './domain/rules.ts';
import { datastoreType, type CalicoSettings } from './domain/settings.ts';
import { blocksAround, type NodeState } from './domain/state.ts';
import { affine, byNode, byPoolAndNode, candidates, GAUGES, poolSizes } from './domain/usage.ts';
import { calicoWatch, watchRules } from './watch-rules.ts';

/** Limits how often the datastore's digest is computed. It visits every handle, and each pod's start or stop affects it. */
const SCANS_PER_DEBOUNCE = 6;

const parsedBlocks = new WeakMap<Stored, Block>();

/** Both kinds of workflow watch blocks, which are the bulk of the data, so each block is parsed and kept once. */
function keepBlock(object: Stored): Block {
  const block = parsedBlocks.get(object) ?? readBlock(object);
  parsedBlocks.set(object, block);
  return block;
}

const keysOf = (names: (string | undefined)[]): Key[] =>
  [...new Set(names)].flatMap((name) => (name ? [{ name }] : []));
const nodesIn = (blocks: Block[]): Key[] => keysOf(blocks.flatMap(({ nodes }) => nodes));

/** The nodes that could want an endpoint of this name. An automatic endpoint's name begins with its node's name. */
function possibleOwners(endpoint: string): string[] {
  return [...endpoint.matchAll(/-/g)].map(({ index }) => endpoint.slice(0, index));
}

export function watchNodes(watches: Watches, settings: CalicoSettings): Digester<Digest, Forecast> {
  const type = datastoreType(settings);
  const watch = calicoWatch(watches, settings);
  const trackedNodes = new Map<string, Tracked>();
  // A change of the rules affects every node, even one that `keys` no longer lists because Calico was uninstalled.
  const { rules } = watchRules(watches, watch, settings, () => [...keys(), ...nodes.values()]);

  const nodes = watch('node', { keep: readNode, affects: ({ name }) => [{ name }] });
  const nodesCalled = nodes.index(({ kubernetesName }) => kubernetesName);
  const kubernetesNodes = watches.watch(Nodes, {
    keep: ({ metadata: { name, labels = {} } }) => (type === 'etcdv3' ? { name, labels } : undefined),
    affects: ({ name }) => keysOf(nodesCalled(name).map((node) => node.name)),
  });

  const blocks = watch('block', { keep: keepBlock, affects: (block) => keysOf(block.nodes) });
  const lookup = {
    blocksOf: blocks.index((block) => block.nodes),
    blocksWith: blocks.index(({ handles }) => handles),
  };
  const blocksOfPod = blocks.index(({ allocations }) => allocations.flatMap(podsOf));
  const pods = watches.watch(Pods, { keep: readPod, affects: (pod) => nodesIn(blocksOfPod(keyText(pod))) });
  const blocksOfMachine = blocks.index(({ allocations }) =>
    allocations.flatMap(({ machine }) => machine ?? []),
  );
  // A machine that cannot be watched looks deleted. Its node's workflow then gets reminders, and reads the machine live.
  const machinesCalled = MACHINE_KINDS.map((kind) =>
    watches
      .watch(kind, {
        optional: true,
        advisory: true,
        keep: ({ metadata: { namespace, name } }) => ({ namespace, name }),
        affects: (machine) => nodesIn(aliasesOf(machine).flatMap(blocksOfMachine)),
      })
      .index(aliasesOf),
  );

  const affinities = watch('affinity', {
    keep: (object) => readAffinity(object, type),
    affects: ({ node }) => [{ name: node }],
  });
  const affinitiesOf = affinities.index(({ node }) => node);
  const endpoints = watch('endpoint', {
    keep: readEndpoint,
    affects: ({ name, node }) =>
      keysOf([node, ...possibleOwners(name).filter((each) => trackedNodes.has(each))]),
  });
  const ownEndpointsOf = endpoints.index(({ node, ours }) => (ours ? node : undefined));
  const pools = watch('pool', { keep: readPool, affects: () => [] });

  function keys(): Key[] {
    return keysOf([
      ...(rules().installed ? nodes.values().map(({ name }) => name) : []),
      ...blocks.values().flatMap((block) => block.nodes),
      ...[...affinities.values(), ...endpoints.values().filter(({ ours }) => ours)].map(({ node }) => node),
    ]);
  }

  function stateOf({ name }: Key): NodeState {
    const node = nodes.get({ name });
    const claims = affinitiesOf(name);
    const claimed = claims.flatMap(({ block }) => blocks.get({ name: block }) ?? []);
    const named = wantedEndpoints(rules(), node).flatMap((each) => endpoints.get({ name: each }) ?? []);
    return {
      name,
      node,
      rules: rules(),
      affinities: claims,
      kubernetesLabels:
        type === 'kubernetes'
          ? node?.labels
          : kubernetesNodes.get({ name: node?.kubernetesName ?? '' })?.labels,
      blocks: [...new Set([...blocksAround(name, lookup), ...claimed])],
      endpoints: [...new Set([...ownEndpointsOf(name), ...named])],
      pod: (key) => pods.get(podKey(key)),
      machine: (alias) => (machinesCalled.some((called) => called(alias).length > 0) ? 'exists' : 'absent'),
    };
  }

  watches.gauge(
    'ipam_allocations_gc_candidates',
    'Addresses that look leaked, whether or not that is confirmed.',
    ['ippool', 'node'],
    (key) => candidates(stateOf(key), pools.values()),
  );

  return {
    keys,
    isExpected,
    isEnding: ({ ending }) => ending,
    forecast: (key) => forecastOf(stateOf(key)),
    restingReason: (key) => restingReason(stateOf(key), Date.now()),
    exists({ name }) {
      const traces = [lookup.blocksOf, affinitiesOf, ownEndpointsOf];
      const exists = (rules().installed && !!nodes.get({ name })) || traces.some((of) => of(name).length > 0);
      if (!exists) trackedNodes.delete(name);
      return exists;
    },
    digest(key) {
      const now = Date.now();
      const tracked = trackNode(stateOf(key), trackedNodes.get(key.name), now);
      trackedNodes.set(key.name, tracked);
      if (tracked.recheckAt) watches.recheck(key, tracked.recheckAt - now);
      return tracked.digest;
    },
  };
}

export function watchDatastore(watches: Watches, settings: CalicoSettings): Digester<Digest> {
  const watch = calicoWatch(watches, settings);
  const affects = (): Key[] => [SINGLETON];
  const { rules, where } = watchRules(watches, watch, settings, affects);
  const blocks = watch('block', { keep: keepBlock, affects });
  const blocksWith = blocks.index(({ handles }) => handles);
  const unclaimedBlocks = subset(blocks, isUnclaimedWithWork);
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
  watches.gauge(
    'pawl_calico_collecting',
    '1 while Pawl may release addresses, and 0 while it only reports or is paused.',
    ['datastore'],
    () => [[[where()], Number(!rules().readOnly && !rules().paused)]],
  );

  let last: { tracked: Tracked; at: number; rules: unknown } | undefined;
  return {
    isExpected,
    keys: () => (rules().installed ? [SINGLETON] : []),
    exists: () => rules().installed,
    digest() {
      const now = Date.now();
      const waitMs = last?.rules === rules() ? last.at + debounceMs(rules()) / SCANS_PER_DEBOUNCE - now : 0;
      if (last && waitMs > 0) {
        watches.recheck(SINGLETON, waitMs);
        return last.tracked.digest;
      }
      const state = {
        rules: rules(),
        handles: handles.values(),
        pools: pools.values(),
        blocks: unclaimedBlocks(),
        endpoints: strays.values(),
        blockAt: (cidr: string) => blocks.get({ name: blockName(datastoreType(settings), cidr) }),
        blocksWith,
      };
      const tracked = trackDatastore(state, last?.tracked, now);
      last = { tracked, at: now, rules: state.rules };
      if (tracked.recheckAt) watches.recheck(SINGLETON, tracked.recheckAt - now);
      return tracked.digest;
    },
  };
}
