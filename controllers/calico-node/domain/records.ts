/** The small kinds: block affinities, pools, WorkloadEndpoints and BGPPeers. */
import { isDeleting, messageOf, type Labels } from 'pawl';
import { addressesIn, contains, parseNetwork } from './address.ts';
import { blockName, field, textField, type DatastoreType, type Stored } from './resource.ts';
import { parseSelector } from './selector.ts';

export interface Affinity {
  name: string;
  node: string;
  cidr: string;
  /** The name of the block that the affinity claims. */
  block: string;
  /** The affinity's release has begun. */
  ending: boolean;
  problem?: string;
}

/** Returns nothing for an affinity that is not a node's, such as a load balancer's. */
export function readAffinity(
  { metadata: { name }, spec, problem }: Stored,
  type: DatastoreType,
): Affinity | undefined {
  const [node, cidr] = [textField(spec, 'node'), textField(spec, 'cidr')];
  if (!node || !cidr || (textField(spec, 'type') ?? 'host') !== 'host') return undefined;
  const fault = problem ?? (parseNetwork(cidr) ? undefined : 'cidr is not valid');
  return {
    name,
    node,
    cidr,
    block: blockName(type, cidr),
    ending: textField(spec, 'state') === 'pendingDeletion',
    problem: fault && `affinity ${name} is corrupt and is left untouched: ${fault}`,
  };
}

export interface Pool {
  name: string;
  cidr: string;
  nodeSelector: string;
  /** Calico gives out none of the pool's addresses. */
  disabled: boolean;
  problem?: string;
}

/** Returns nothing for a pool that is being deleted. In the native API group, a finalizer keeps it until its blocks go. */
export function readPool(stored: Stored): Pool | undefined {
  if (isDeleting(stored)) return undefined;
  const { metadata, spec, status } = stored;
  const { name } = metadata;
  // The native API group accepts a pool that overlaps another, and marks it in this way.
  const unallocatable = [field(status, 'conditions')]
    .flat()
    .some((each) => field(each, 'type') === 'Allocatable' && field(each, 'status') === 'False');
  const pool = {
    name,
    cidr: textField(spec, 'cidr') ?? '',
    nodeSelector: textField(spec, 'nodeSelector') ?? '',
    disabled: field(spec, 'disabled') === true || unallocatable,
  };
  if (!parseNetwork(pool.cidr)) return { ...pool, problem: `IPPool ${name} is ignored: cidr is not valid` };
  try {
    parseSelector(pool.nodeSelector);
    return pool;
  } catch (error) {
    return {
      ...pool,
      problem: `IPPool ${name} is taken to select every node: nodeSelector: ${messageOf(error)}`,
    };
  }
}

/** Where pools overlap, the block is in the pool that gives out addresses. */
export function poolOf(pools: Pool[], blockCidr: string): Pool | undefined {
  const around = pools.filter(({ cidr }) => {
    const network = parseNetwork(cidr);
    return network && contains(network, blockCidr.split('/')[0] ?? '');
  });
  return around.find(({ disabled }) => !disabled) ?? around[0];
}

/** Whether the pool's selector leaves out a node with these labels. Calico ignores a disabled pool's selector. */
export function excludes(pool: Pool, labels: Labels): boolean {
  return !pool.problem && !pool.disabled && !parseSelector(pool.nodeSelector)(labels);
}

/** A WorkloadEndpoint or a BGPPeer. */
interface Dependant {
  name: string;
  node?: string;
  addresses: string[];
}

export function readDependant({ metadata: { name }, spec }: Stored): Dependant {
  const networks = [field(spec, 'ipNetworks')].flat().filter((each) => typeof each === 'string');
  return { name, node: textField(spec, 'node'), addresses: addressesIn(networks) };
}
