/** Whether a pod still uses an address. */
import { isFinished, type Key, type Pod } from 'pawl';
import { addressesIn } from './address.ts';
import type { Allocation } from './block.ts';
import { field, textField } from './resource.ts';

/** The CNI annotates a pod before the kubelet reports its address. Only Multus's annotation has a second network's. */
const ADDRESS_ANNOTATIONS = ['cni.projectcalico.org/podIPs', 'k8s.v1.cni.cncf.io/network-status'];

/** How far a node's clock may be behind the API server's. */
const CLOCK_SKEW_MS = 60_000;

export interface PodFacts extends Key {
  uid: string;
  createdAt: number;
  node?: string;
  finished: boolean;
  reportsAddress: boolean;
  addresses: string[];
}

export function readPod(pod: Pod): PodFacts {
  const { metadata, spec, status } = pod;
  const { namespace, name, uid, deletionTimestamp, annotations = {} } = metadata;
  const listed = (field(status, 'podIPs') ?? []) as unknown[];
  const reported = listed.map((each) => textField(each, 'ip'));
  const annotated = ADDRESS_ANNOTATIONS.flatMap((key) => annotations[key]?.match(/[\da-f.:]{3,}/gi) ?? []);
  const unplugged = deletionTimestamp !== undefined && annotations['cni.projectcalico.org/podIP'] === '';
  return {
    namespace,
    name,
    uid,
    node: spec.nodeName,
    createdAt: Date.parse(metadata.creationTimestamp),
    finished: unplugged || isFinished(pod),
    reportsAddress: reported.length > 0,
    addresses: addressesIn([...reported, ...annotated]),
  };
}

export function podKey(text: string): Key {
  const slash = text.indexOf('/');
  return { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

/** Why an address counts as leaked. */
interface Evidence {
  /** Completes "pod default/web ...". */
  why: string;
  /** The uid of a pod that still runs, and so may yet turn out to use the address. */
  running?: string;
  /** The running pod may be about to report the address, so the grace period applies even if the node is lost. */
  doubtful?: boolean;
  /** The pod is a successor of the same name, which has no node yet and so no address. */
  unscheduled?: true;
}

/** Returns nothing if the address is in use, or may be. `node` is the Kubernetes name of the allocation's node. */
export function evidenceOfLeak(
  { address, givenAt = -Infinity }: Pick<Allocation, 'address' | 'givenAt'>,
  node: string | undefined,
  pod: PodFacts | undefined,
): Evidence | undefined {
  if (!pod) return { why: 'does not exist' };
  if (!pod.finished && pod.addresses.includes(address)) return undefined;
  const running = pod.finished ? undefined : pod.uid;
  // An address given out in this pod's lifetime may belong to a new pod sandbox, while the status shows the old address.
  const doubtful = !pod.finished && (!pod.reportsAddress || givenAt >= pod.createdAt - CLOCK_SKEW_MS);
  if (node && pod.node && pod.node !== node) return { why: `is on node ${pod.node}`, running, doubtful };
  if (pod.finished) return { why: 'has finished' };
  if (pod.reportsAddress) return { why: 'has another address', running, doubtful };
  return pod.node ? undefined : { why: 'is not scheduled', running, doubtful, unscheduled: true };
}
