import { keyText, Nodes, Pods, type Digester, type Key, type Watches } from 'pawl';
import { podsOf } from './domain/block.ts';
import { isExpected, watchNode, type Digest, type Vigil } from './domain/digest.ts';
import { readEndpoint } from './domain/endpoints.ts';
import { aliasesOf, MACHINE_KINDS } from './domain/machine.ts';
import { readNode } from './domain/node.ts';
import { podKey, readPod } from './domain/pod.ts';
import { readAffinity, readPool } from './domain/records.ts';
import { datastoreType, type CalicoSettings } from './domain/settings.ts';
import { blocksAround, type NodeState } from './domain/state.ts';
import { candidates } from './domain/usage.ts';
import { calicoWatch, keepBlock, watchRules } from './watch-sources.ts';

const keysOf = (names: (string | undefined)[]): Key[] =>
  [...new Set(names)].flatMap((name) => (name ? [{ name }] : []));

/** The nodes that could want an endpoint of this name: it begins with its node's. */
function possibleOwners(endpoint: string): string[] {
  return [...endpoint.matchAll(/-/g)].map(({ index }) => endpoint.slice(0, index));
}

export function watchNodes(watches: Watches, settings: CalicoSettings): Digester<Digest> {
  const type = datastoreType(settings);
  const watch = calicoWatch(watches, settings);
  const vigils = new Map<string, Vigil>();
  // With the nodes that exist only while Calico does, and so may have just ceased to.
  const rules = watchRules(watches, watch, settings, () => [...keys(), ...nodes.values()]);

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
  const pods = watches.watch(Pods, {
    keep: readPod,
    affects: (pod) => keysOf(blocksOfPod(keyText(pod)).flatMap((block) => block.nodes)),
  });
  const blocksOfMachine = blocks.index(({ allocations }) =>
    allocations.flatMap(({ machine }) => machine ?? []),
  );
  // A machine that cannot be watched looks deleted, so its workflow is reminded to ask for itself.
  const machinesCalled = MACHINE_KINDS.map((kind) =>
    watches
      .watch(kind, {
        optional: true,
        advisory: true,
        keep: ({ metadata: { namespace, name } }) => ({ namespace, name }),
        affects: (machine) =>
          keysOf(
            aliasesOf(machine)
              .flatMap(blocksOfMachine)
              .flatMap((block) => block.nodes),
          ),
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
    affects: ({ name, node }) => keysOf([node, ...possibleOwners(name).filter((each) => vigils.has(each))]),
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
    const wanted = (node && rules().endpointRules?.wanted(node).keys()) ?? [];
    return {
      ...{ name, node, rules: rules(), affinities: claims },
      kubernetesLabels:
        type === 'kubernetes'
          ? node?.labels
          : kubernetesNodes.get({ name: node?.kubernetesName ?? '' })?.labels,
      blocks: [
        ...new Set([
          ...blocksAround(name, lookup),
          ...claims.flatMap(({ block }) => blocks.get({ name: block }) ?? []),
        ]),
      ],
      endpoints: [
        ...new Set([
          ...ownEndpointsOf(name),
          ...[...wanted].flatMap((each) => endpoints.get({ name: each }) ?? []),
        ]),
      ],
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
    exists({ name }) {
      const traces = [lookup.blocksOf, affinitiesOf, ownEndpointsOf];
      const exists = (rules().installed && !!nodes.get({ name })) || traces.some((of) => of(name).length > 0);
      if (!exists) vigils.delete(name);
      return exists;
    },
    digest(key) {
      const now = Date.now();
      const vigil = watchNode(stateOf(key), vigils.get(key.name), now);
      vigils.set(key.name, vigil);
      if (vigil.recheckAt) watches.recheck(key, vigil.recheckAt - now);
      return vigil.digest;
    },
  };
}
