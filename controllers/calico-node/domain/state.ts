import type { Labels } from 'pawl';
import { keeperOf, type Block } from './block.ts';
import type { Endpoint } from './endpoints.ts';
import type { MachineFacts } from './machine.ts';
import type { CalicoNode } from './node.ts';
import type { PodFacts } from './pod.ts';
import type { Affinity } from './records.ts';
import type { Rules } from './rules.ts';

/** Everything that one node's plan depends on. The watcher fills it from its caches, and a step from live reads. */
export interface NodeState {
  name: string;
  rules: Rules;
  node?: CalicoNode;
  /** Absent if there is no such Kubernetes Node. */
  kubernetesLabels?: Labels;
  /** The blocks that mention the node or one of its handles, and the blocks that its affinities claim. */
  blocks: Block[];
  affinities: Affinity[];
  /** The endpoints on the node, and any other endpoint that has a name which the node wants. */
  endpoints: Endpoint[];
  /** Returns nothing if the pod does not exist, and an error if the pod could not be read. */
  pod(key: string): PodFacts | Error | undefined;
  machine(alias: string): MachineFacts;
  /** The addresses of the node's WorkloadEndpoints. They are read only for a node that is about to be deleted. */
  workloadAddresses?: string[];
  /** Handles that may have more addresses than `blocks` shows, each with the reason. */
  unsure?: Map<string, string>;
}

/** A `foreign` node is another orchestrator's. A `departing` node is gone from Kubernetes but still in etcd. */
export type Presence = 'present' | 'foreign' | 'departing' | 'gone';

export function presenceOf({ node, kubernetesLabels }: NodeState): Presence {
  if (!node) return 'gone';
  if (!node.kubernetesName) return 'foreign';
  return kubernetesLabels ? 'present' : 'departing';
}

export interface BlockLookup {
  blocksOf(node: string): Block[];
  blocksWith: (handle: string) => Block[];
}

/** The blocks that mention a node, or share a handle with it. */
export function blocksAround(node: string, lookup: BlockLookup): Block[] {
  const near = lookup.blocksOf(node);
  const own = near.flatMap(({ allocations }) => allocations.filter((each) => keeperOf(each) === node));
  return [...new Set([...near, ...own.flatMap(({ handle }) => lookup.blocksWith(handle))])];
}
