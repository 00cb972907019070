/** Counts how addresses are used, under the names and labels of upstream's metrics. */
import { parseNetwork } from './address.ts';
import { keeperOf, UNKNOWN_NODE, type Block } from './block.ts';
import { allocationsOf } from './leaks.ts';
import { poolOf, type Pool } from './records.ts';
import { presenceOf, type NodeState } from './state.ts';
import { judge } from './verdict.ts';

export const NO_POOL = 'no_ippool';
const NO_AFFINITY = 'no_affinity';

type Sample = [labels: string[], value: number];

/** Returns a node's name once for each thing in the block that counts towards that node. */
type Counted = (block: Block) => string[];

export const inUse: Counted = ({ allocations, reserved }) => [
  ...allocations.map(({ node }) => node ?? UNKNOWN_NODE),
  ...Array<string>(reserved).fill(UNKNOWN_NODE),
];
export const borrowed: Counted = ({ allocations, host }) =>
  allocations.flatMap(({ node }) => (node && node !== host ? [node] : []));
export const affine: Counted = ({ host }) => [host ?? NO_AFFINITY];

/** Each gauge is by pool and node. Upstream's older name for it is by node alone. */
export const GAUGES: [name: string, legacyName: string, help: string, counted: Counted][] = [
  ['ipam_allocations_in_use', 'ipam_allocations_per_node', 'Addresses that are allocated.', inUse],
  [
    'ipam_allocations_borrowed',
    'ipam_allocations_borrowed_per_node',
    'Addresses allocated from a block that is not their node’s.',
    borrowed,
  ],
  ['ipam_blocks', 'ipam_blocks_per_node', 'Blocks, by the node that they are affine to.', affine],
];

function tally(zeroes: string[][], counted: string[][]): Sample[] {
  const samples = new Map(zeroes.map((labels): [string, Sample] => [labels.join('\n'), [labels, 0]]));
  for (const labels of counted) {
    const key = labels.join('\n');
    samples.set(key, [labels, (samples.get(key)?.[1] ?? 0) + 1]);
  }
  return [...samples.values()];
}

/** Each of `nodes` gets a sample in each pool, even when its count is 0. */
export function byPoolAndNode(counted: Counted, blocks: Block[], pools: Pool[], nodes: string[]): Sample[] {
  return tally(
    pools.flatMap(({ name }) => nodes.map((node) => [name, node])),
    blocks.flatMap((block) => {
      const pool = poolOf(pools, block.cidr)?.name ?? NO_POOL;
      return counted(block).map((node) => [pool, node]);
    }),
  );
}

/** Upstream's older gauges leave out the addresses that name no node. */
export function byNode(counted: Counted, blocks: Block[]): Sample[] {
  return tally(
    [],
    blocks.flatMap(counted).flatMap((node) => (node === UNKNOWN_NODE ? [] : [[node]])),
  );
}

export function poolSizes(pools: Pool[]): Sample[] {
  return pools.map(({ name, cidr }) => [[name], parseNetwork(cidr)?.size ?? 0]);
}

export function candidates(state: NodeState, pools: Pool[]): Sample[] {
  const judged = state.rules.paused || presenceOf(state) === 'foreign' ? [] : allocationsOf(state);
  const leaked = judged.filter((each) => keeperOf(each) === state.name && judge(state, each).is === 'leak');
  return tally(
    state.node ? pools.map(({ name }) => [name, state.name]) : [],
    leaked.map(({ cidr }) => [poolOf(pools, cidr)?.name ?? NO_POOL, state.name]),
  );
}
