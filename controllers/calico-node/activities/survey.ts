/**
 * Reads one node's state live. The number of requests depends on that node alone, not on the size of the cluster.
 *
 * The order of the reads makes a release safe. An address's block is read before its pod or machine, so an owner
 * that is missing has been deleted, and is not about to be created. Handles are read before both, so a write to a
 * handle fails if its owner has allocated again since.
 */
import { Nodes, type Labels } from 'pawl';
import { readBlock, type Allocation } from '../domain/block.ts';
import { readEndpoint } from '../domain/endpoints.ts';
import { readHandle } from '../domain/handle.ts';
import { allocationsOf } from '../domain/leaks.ts';
import { isValidName } from '../domain/metadata.ts';
import { readNode, type CalicoNode } from '../domain/node.ts';
import { readAffinity, readDependant } from '../domain/records.ts';
import { affinityName, blockName, handleName, type Stored } from '../domain/resource.ts';
import { wantedEndpoints } from '../domain/rules.ts';
import { blocksAround, presenceOf, type NodeState } from '../domain/state.ts';
import { readAll, readRules, type Context } from './context.ts';
import { notLookedFor, readMachines, readPods } from './owners.ts';

export interface Survey {
  state: NodeState;
  /** The objects that `state` was read from, by name. Each write is conditional on the version here. */
  stored: Record<'handle' | 'affinity' | 'block' | 'endpoint' | 'workload', Map<string, Stored>>;
  node?: Stored;
}

/** What to read. A plan says nothing useful about a part that was not read. */
export interface Extent {
  ipam?: boolean;
  endpoints?: boolean;
  /** Addresses that are to be released. Their handles are read too, and every block that those handles name. */
  claims?: Allocation[];
  /** If the node is gone, assume that its pods are too. No write and no conclusion may rest on such a survey. */
  deserted?: boolean;
}

/** The name of a node's affinity for a block. An affinity that is not in the index yet is assumed to have the usual name. */
export function affinityFor({ store, directory }: Context, node: string, cidr: string): string {
  const known = directory.affinitiesOf(node).find((affinity) => affinity.cidr === cidr);
  return known?.name ?? affinityName(store.type, node, cidr);
}

async function readIpam(context: Context, { state, stored }: Survey, claims: Allocation[]): Promise<void> {
  const { directory, store } = context;
  const { name, rules } = state;
  const handleNames = claims.flatMap(({ handle }) => (handle ? handleName(store.type, handle) : []));
  const near = blocksAround(name, directory);
  const owned = near.filter(({ host, cidr }) => host === name && cidr);
  stored.handle = await readAll(context, rules, 'handle', handleNames);
  stored.affinity = await readAll(context, rules, 'affinity', [
    ...directory.affinitiesOf(name),
    ...owned.map(({ cidr }) => affinityFor(context, name, cidr)),
  ]);
  state.affinities = [...stored.affinity.values()]
    .flatMap((object) => readAffinity(object, store.type) ?? [])
    .filter(({ node }) => node === name);

  const handles = [...stored.handle.values()].map((object) => {
    const handle = readHandle(object);
    return { ...handle, blocks: Object.keys(handle.counts).map((cidr) => blockName(store.type, cidr)) };
  });
  stored.block = await readAll(context, rules, 'block', [
    ...near,
    ...state.affinities.map(({ block }) => block),
    ...claims.map(({ cidr }) => blockName(store.type, cidr)),
    ...handles.flatMap(({ blocks }) => blocks),
  ]);
  state.blocks = [...stored.block.values()].map(readBlock);

  const corrupt = new Set(state.blocks.filter(({ problem }) => problem).map((block) => block.name));
  state.unsure = new Map(
    handles.flatMap(({ id, problem, blocks }): [string, string][] => {
      if (problem) return [[id, 'its handle is corrupt']];
      return blocks.some((block) => corrupt.has(block)) ? [[id, 'its handle names a corrupt block']] : [];
    }),
  );
}

async function kubernetesLabelsOf({ kube, store }: Context, node: CalicoNode): Promise<Labels | undefined> {
  if (!node.kubernetesName) return undefined;
  if (store.type === 'kubernetes') return node.labels;
  const found = await kube.getMetadata(Nodes, { name: node.kubernetesName });
  return found && { ...found.metadata.labels };
}

export async function survey(context: Context, extent: Extent): Promise<Survey> {
  const { ipam, endpoints, claims = [], deserted } = extent;
  const { store, directory } = context;
  const { name } = context.step.resource.metadata;
  const rules = await readRules(context);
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
  if (ipam) await readIpam(context, { state, stored }, claims);

  const node = await store.get('node', name);
  state.node = node && readNode(node);
  state.kubernetesLabels = state.node && (await kubernetesLabelsOf(context, state.node));
  const presence = presenceOf(state);

  if (ipam && presence !== 'foreign' && !rules.paused) {
    const allocations = [...allocationsOf(state), ...claims];
    state.pod =
      deserted && presence === 'gone'
        ? (): undefined => undefined
        : await readPods(context.kube, state, allocations);
    state.machine = await readMachines(context.kube, state, allocations);
  }
  if (ipam && presence === 'departing') {
    const found = await readAll(context, rules, 'workload', directory.workloadsOf?.(name) ?? []);
    stored.workload = new Map([...found].filter(([, object]) => readDependant(object).node === name));
    state.workloadAddresses = [...stored.workload.values()].flatMap(
      (object) => readDependant(object).addresses,
    );
  }
  if (endpoints) {
    const names = [...directory.endpointsOf(name), ...wantedEndpoints(rules, state.node).filter(isValidName)];
    stored.endpoint = await readAll(context, rules, 'endpoint', names);
    state.endpoints = [...stored.endpoint.values()].map(readEndpoint);
  }
  return { state, stored, node };
}
