/**
 * Whose etcd this is. Against another cluster's, every node and pod looks deleted, so nothing is written until a
 * record in etcd names this cluster. The record is made once, on evidence, and so outlasts every node.
 */
import type { Allocation, Block } from './block.ts';
import type { PodFacts } from './pod.ts';
import { textField, type Stored } from './resource.ts';

export const OWNER_KEY = '/calico/pawl/cluster';

/** Pods that are asked for in one search. */
const SAMPLE_SIZE = 32;

/** Kubernetes ends a generated name in five random characters of these. */
const GENERATED_NAME = /-[bcdfghjklmnpqrstvwxz24-9]{5}$/;

export type Ownership = { is: 'ours' } | { is: 'unproven' | 'anothers'; why: string };

/** Calico's CRDs are in the cluster itself. */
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
 * Addresses whose pods could prove the tie. Two clusters can well share node names, addresses and a `web-0`, so
 * only random names count. Each `turn` gives others, since any number of them may be leaks.
 */
export function possibleWitnesses(blocks: Block[], turn: number): Allocation[] {
  const all = blocks.flatMap(({ allocations }) =>
    allocations.filter(({ pod = '' }) => GENERATED_NAME.test(pod)),
  );
  const stride = Math.ceil(all.length / SAMPLE_SIZE);
  return all.filter((_, at) => at % stride === turn % stride);
}

/** A pod restored from another cluster's backup has its old address in an annotation until it starts. */
export function bearsWitness({ address }: Allocation, pod: PodFacts | undefined): boolean {
  return pod !== undefined && !pod.finished && pod.reportsAddress && pod.addresses.includes(address);
}
