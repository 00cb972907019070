/**
 * Which cluster an etcd belongs to. In another cluster's etcd every node and pod looks deleted, so Pawl writes nothing
 * until an owner record in etcd names this cluster. Pawl creates the record once, when it finds a witness: an address
 * that etcd and Kubernetes both give to the same pod.
 */
import type { Allocation, Block } from './block.ts';
import type { PodFacts } from './pod.ts';
import { textField, type Stored } from './resource.ts';

export const OWNER_KEY = '/calico/pawl/cluster';

/** How many pods one search for a witness reads. */
const SAMPLE_SIZE = 32;

/** Kubernetes ends a generated name in five random characters from this set. */
const GENERATED_NAME = /-[bcdfghjklmnpqrstvwxz24-9]{5}$/;

export type Ownership = { is: 'ours' } | { is: 'unproven' | 'anothers'; why: string };

/** Always the case with Calico's CRDs, which are in the cluster itself. */
export const OURS: Ownership = { is: 'ours' };

/** The uid of the recorded cluster's `kube-system` namespace. A corrupt record names no cluster that exists. */
export function readOwner({ spec }: Stored): string {
  return textField(spec, 'uid') ?? 'unreadable';
}

export function ownershipOf(owner: string | undefined, clusterUid: string | undefined): Ownership {
  if (owner === undefined) {
    const why = 'no pod has shown that etcd is this cluster’s: check ETCD_ENDPOINTS, or start a Deployment';
    return { is: 'unproven', why };
  }
  if (owner === clusterUid) return OURS;
  const fix = `correct ETCD_ENDPOINTS, or if that cluster is gone for good, delete the key ${OWNER_KEY}`;
  return { is: 'anothers', why: `etcd is that of another cluster (kube-system uid ${owner}): ${fix}` };
}

/**
 * A sample of the addresses that could be witnesses. Two clusters can share node names, addresses and a pod `web-0`,
 * so only pods with random names count. Each `turn` gives another sample, because a whole sample may be leaks.
 */
export function possibleWitnesses(blocks: Block[], turn: number): Allocation[] {
  const all = blocks.flatMap(({ allocations }) =>
    allocations.filter(({ pod = '' }) => GENERATED_NAME.test(pod)),
  );
  const stride = Math.ceil(all.length / SAMPLE_SIZE);
  return all.filter((_, at) => at % stride === turn % stride);
}

/** The pod must report an address, because a pod restored from another cluster has its old address in an annotation. */
export function bearsWitness({ address }: Allocation, pod: PodFacts | undefined): boolean {
  return pod !== undefined && !pod.finished && pod.reportsAddress && pod.addresses.includes(address);
}
