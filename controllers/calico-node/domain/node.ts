/** A Calico Node, and the labels that it takes from Kubernetes. */
import { isDeepStrictEqual } from 'node:util';
import { z, type Labels } from 'pawl';
import { addressesIn } from './address.ts';
import { faultOf, parseAnnotation, type Stored } from './resource.ts';

const SYNCED_LABELS = 'projectcalico.org/kube-labels';

export const labelsSchema = z.record(z.string(), z.string());
export const interfacesSchema = z
  .array(z.object({ name: z.string(), addresses: z.array(z.string()).nullish() }))
  .nullish();

const text = z.string().nullish();
const schema = z.object({
  metadata: z.object({ labels: labelsSchema.nullish(), annotations: labelsSchema.nullish() }),
  spec: z.object({
    bgp: z.object({ ipv4Address: text, ipv6Address: text, ipv4IPIPTunnelAddr: text }).nullish(),
    ipv4VXLANTunnelAddr: text,
    ipv6VXLANTunnelAddr: text,
    wireguard: z.object({ interfaceIPv4Address: text, interfaceIPv6Address: text }).nullish(),
    addresses: z.array(z.object({ address: text, type: text })).nullish(),
    interfaces: interfacesSchema,
    orchRefs: z.array(z.object({ orchestrator: text, nodeName: text })).nullish(),
  }),
});

export interface CalicoNode {
  name: string;
  /** Absent for another orchestrator's node, which Kubernetes knows nothing about. */
  kubernetesName?: string;
  labels: Labels;
  /** The annotation that records which labels came from Kubernetes. */
  synced?: string;
  addresses: string[];
  tunnels: string[];
  interfaces: { name: string; addresses: string[] }[];
  /** Why the node's labels or addresses cannot be trusted. */
  problem?: string;
}

export function readNode(stored: Stored): CalicoNode {
  const { name } = stored.metadata;
  const { data, error } = schema.safeParse(stored);
  if (error) {
    const problem = `Calico Node ${name} is corrupt and is left untouched: ${stored.problem ?? faultOf(error)}`;
    return { name, labels: {}, addresses: [], tunnels: [], interfaces: [], problem };
  }
  const { metadata, spec } = data;
  const tunnels = addressesIn([
    spec.bgp?.ipv4IPIPTunnelAddr,
    spec.ipv4VXLANTunnelAddr,
    spec.ipv6VXLANTunnelAddr,
    spec.wireguard?.interfaceIPv4Address,
    spec.wireguard?.interfaceIPv6Address,
  ]);
  const interfaces = (spec.interfaces ?? []).map((each) => ({
    name: each.name,
    addresses: addressesIn(each.addresses ?? []),
  }));
  const internal = (spec.addresses ?? []).filter(({ type }) => type === 'InternalIP');
  return {
    name,
    tunnels,
    interfaces,
    labels: metadata.labels ?? {},
    kubernetesName: spec.orchRefs?.find(({ orchestrator }) => orchestrator === 'k8s')?.nodeName || undefined,
    synced: metadata.annotations?.[SYNCED_LABELS],
    addresses: addressesIn([
      spec.bgp?.ipv4Address,
      spec.bgp?.ipv6Address,
      ...tunnels,
      ...internal.map(({ address }) => address),
      ...interfaces.flatMap(({ addresses }) => addresses),
    ]),
    problem: stored.problem && `the host endpoints of ${name} are left untouched: ${stored.problem}`,
  };
}

export interface LabelChange {
  labels: Labels;
  synced: string;
  /** The old annotation could not be read, so no label is removed. */
  wasCorrupt: boolean;
}

/** Returns nothing if the node already has its Kubernetes labels. */
export function labelChange(node: CalicoNode, kubernetes: Labels): LabelChange | undefined {
  const before = parseAnnotation(labelsSchema.nullable(), node.synced ?? '{}');
  const own = Object.entries(node.labels).filter(([key]) => !Object.hasOwn(before ?? {}, key));
  const labels = { ...Object.fromEntries(own), ...kubernetes };
  // A list of keys fixes their order, which an object would not for keys that look like numbers.
  const synced = JSON.stringify(kubernetes, Object.keys(kubernetes).sort());
  if (synced === node.synced && isDeepStrictEqual(labels, node.labels)) return undefined;
  return { labels, synced, wasCorrupt: before === undefined };
}

export function withLabels(stored: Stored, { labels, synced }: LabelChange): Stored {
  const annotations = { ...stored.metadata.annotations, [SYNCED_LABELS]: synced };
  return { ...stored, metadata: { ...stored.metadata, labels, annotations } };
}
