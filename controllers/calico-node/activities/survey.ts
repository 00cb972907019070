/**
 * Reads one node's state live, at a cost that depends on that node alone.
 *
 * The order is what makes a verdict safe. An address is seen in its block first, and its owner is looked for
 * afterwards, so an owner that is missing has gone and is not merely yet to come. Handles are read before both,
 * so a write to one fails if its owner has returned since.
 */
import { Nodes } from 'pawl';
import { readBlock, type Allocation } from '../domain/block.ts';
import { isValidName, readEndpoint } from '../domain/endpoints.ts';
import { readHandle } from '../domain/handle.ts';
import { allocationsOf } from '../domain/leaks.ts';
import { readNode, type CalicoNode } from '../domain/node.ts';
import { readAffinity, readDependant } from '../domain/records.ts';
import { affinityName, blockName, handleName, type Kind, type Stored } from '../domain/resource.ts';
import { blocksAround, presenceOf, type NodeState } from '../domain/state.ts';
import { notLookedFor, readMachines, readPods } from './owners.ts';
import { readAll, readRules, type World } from './world.ts';

export interface Survey {
  state: NodeState;
  /** The objects that `state` was read from, by name. A write is conditional on one of these. */
  stored: Record<
    Extract<Kind, 'handle' | 'affinity' | 'block' | 'endpoint' | 'workload'>,
    Map<string, Stored>
  >;
  node?: Stored;
}

interface Extent {
  /** Without it the state has no blocks, and its plan for them means nothing. Likewise for `endpoints`. */
  ipam?: boolean;
  endpoints?: boolean;
  /** Addresses that are to be released. Their handles are read too, and every block that those name. */
  claims?: Allocation[];
}

const namesOf = (objects: { name: string }[]): string[] => objects.map(({ name }) => name);

/** An affinity that the directory has not seen yet is found under its usual name. */
export function affinityFor({ store, directory }: World, node: string, cidr: string): string {
  const known = directory.affinitiesOf(node).find((affinity) => affinity.cidr === cidr);
  return known?.name ?? affinityName(store.type, node, cidr);
}

async function readIpam(world: World, { state, stored }: Survey, claims: Allocation[]): Promise<void> {
  const { directory, store } = world;
  const { name, rules } = state;
  const ids = claims.map(({ handle }) => handle).filter(Boolean);
  const near = blocksAround(name, directory);
  const owned = near.filter(({ host, cidr }) => host === name && cidr);
  stored.handle = await readAll(
    world,
    rules,
    'handle',
    ids.map((id) => handleName(store.type, id)),
  );
  stored.affinity = await readAll(world, rules, 'affinity', [
    ...namesOf(directory.affinitiesOf(name)),
    ...owned.map(({ cidr }) => affinityFor(world, name, cidr)),
  ]);
  state.affinities = [...stored.affinity.values()]
    .flatMap((object) => readAffinity(object, store.type) ?? [])
    .filter(({ node }) => node === name);

  const handles = [...stored.handle.values()].map((object) => {
    const handle = readHandle(object);
    return { ...handle, blocks: Object.keys(handle.counts).map((cidr) => blockName(store.type, cidr)) };
  });
  stored.block = await readAll(world, rules, 'block', [
    ...namesOf(near),
    ...state.affinities.map(({ block }) => block),
    ...claims.map(({ cidr }) => blockName(store.type, cidr)),
    ...handles.flatMap(({ blocks }) => blocks),
  ]);
  state.blocks = [...stored.block.values()].map(readBlock);

  const corrupt = new Set(namesOf(state.blocks.filter(({ problem }) => problem)));
  state.unsure = new Map(
    handles.flatMap(({ id, problem, blocks }): [string, string][] => {
      if (problem) return [[id, 'its handle is corrupt']];
      return blocks.some((block) => corrupt.has(block)) ? [[id, 'its handle names a corrupt block']] : [];
    }),
  );
}

async function kubernetesLabelsOf(
  { kube, store }: World,
  node: CalicoNode,
): Promise<NodeState['kubernetesLabels']> {
  if (!node.kubernetesName) return undefined;
  if (store.type === 'kubernetes') return node.labels;
  const found = await kube.getMetadata(Nodes, { name: node.kubernetesName });
  return found && { ...found.metadata.labels };
}

export async function survey(
  world: World,
  name: string,
  { ipam, endpoints, claims = [] }: Extent,
): Promise<Survey> {
  const { store, directory } = world;
  const rules = await readRules(world);
  const state: NodeState = {
    name,
    rules,
    blocks: [],
    affinities: [],
    endpoints: [],
    pod: notLookedFor,
    machine: notLookedFor,
  };
  const none = new Map<string, Stored>();
  const stored = { handle: none, affinity: none, block: none, endpoint: none, workload: none };
  if (ipam) await readIpam(world, { state, stored }, claims);

  const node = await store.get('node', name);
  state.node = node && readNode(node);
  state.kubernetesLabels = state.node && (await kubernetesLabelsOf(world, state.node));
  const presence = presenceOf(state);

  if (ipam && presence !== 'foreign' && !rules.paused) {
    const allocations = [...allocationsOf(state), ...claims];
    state.pod = await readPods(world.kube, state, allocations);
    state.machine = await readMachines(world.kube, state, allocations);
  }
  if (ipam && presence === 'departing') {
    const found = await readAll(world, rules, 'workload', namesOf(directory.dependantsOf('workload', name)));
    stored.workload = new Map([...found].filter(([, object]) => readDependant(object).node === name));
    state.workloadAddresses = [...stored.workload.values()].flatMap(
      (object) => readDependant(object).addresses,
    );
  }
  if (endpoints) {
    const wanted = (state.node && rules.endpointRules?.wanted(state.node).keys()) ?? [];
    const names = [...namesOf(directory.endpointsOf(name)), ...[...wanted].filter(isValidName)];
    stored.endpoint = await readAll(world, rules, 'endpoint', names);
    state.endpoints = [...stored.endpoint.values()].map(readEndpoint);
  }
  return { state, stored, node };
}
