/**
 * Converts the data that Calico stores differently in Kubernetes than in etcd: nodes, and in the original API
 * group, host endpoints' metadata.
 */
import { z, type Labels } from 'pawl';
import { addressAt, parseNetwork } from './address.ts';
import { validLabels } from './metadata.ts';
import { interfacesSchema, labelsSchema } from './node.ts';
import { field, NATIVE, ORIGINAL, parseAnnotation, textField } from './resource.ts';
import type { ApiGroup, Draft, Kind, Stored } from './resource.ts';

const PREFIX = 'projectcalico.org/';
const METADATA = `${PREFIX}metadata`;

const metadataSchema = z.looseObject({ labels: labelsSchema.nullish(), annotations: labelsSchema.nullish() });
const corrupt = (annotation: string): string => `its annotation ${annotation} is corrupt`;

/** A Calico Node is only a view of the Kubernetes Node. */
function nodeView({ metadata, spec, status }: Stored, usePodCidr: boolean): Stored {
  const note = (name: string): string | undefined => metadata.annotations?.[PREFIX + name] || undefined;
  const labels = parseAnnotation(validLabels.nullable(), note('labels') ?? '{}');
  const interfaces = parseAnnotation(interfacesSchema, note('Interfaces') ?? '[]');
  const unreadable = labels === undefined ? 'labels' : interfaces === undefined ? 'Interfaces' : undefined;
  const pods = usePodCidr ? parseNetwork(textField(spec, 'podCIDR') ?? '') : undefined;
  const fixedTunnel = pods?.base.kind() === 'ipv4' ? addressAt(pods, 1) : undefined;
  const wireguard = {
    interfaceIPv4Address: note('IPv4WireguardInterfaceAddr'),
    interfaceIPv6Address: note('IPv6WireguardInterfaceAddr'),
  };
  return {
    metadata: { ...metadata, labels: { ...labels, ...metadata.labels }, annotations: {} },
    problem: unreadable && corrupt(PREFIX + unreadable),
    spec: {
      bgp: {
        ipv4Address: note('IPv4Address'),
        ipv6Address: note('IPv6Address'),
        ipv4IPIPTunnelAddr: pods ? fixedTunnel : note('IPv4IPIPTunnelAddr'),
      },
      ipv4VXLANTunnelAddr: note('IPv4VXLANTunnelAddr'),
      ipv6VXLANTunnelAddr: note('IPv6VXLANTunnelAddr'),
      // With a pod CIDR, WireGuard shares the IPIP address.
      wireguard: pods ? undefined : wireguard,
      addresses: field(status, 'addresses'),
      interfaces,
      orchRefs: [{ orchestrator: 'k8s', nodeName: metadata.name }],
    },
  };
}

/** The parts of a stored host endpoint that the conversion leaves out. They are kept for the write that follows. */
interface Envelope {
  /** The annotations on the Kubernetes object that Calico did not put there. */
  annotations: Labels;
  metadata: object;
}

function unpackMetadata(object: Stored): Stored & { envelope?: Envelope } {
  const { [METADATA]: packed = '{}', ...outer } = object.metadata.annotations ?? {};
  const inner = parseAnnotation(metadataSchema, packed);
  if (!inner) return { ...object, problem: corrupt(METADATA) };
  const own = calicosOwn(outer);
  const others = Object.entries(outer).filter(([key]) => !Object.hasOwn(own, key));
  const metadata = {
    ...object.metadata,
    labels: { ...object.metadata.labels, ...inner.labels },
    annotations: { ...own, ...inner.annotations },
  };
  return { ...object, metadata, envelope: { annotations: Object.fromEntries(others), metadata: inner } };
}

function calicosOwn(entries: Labels = {}): Labels {
  const own = Object.entries(entries).filter(([key]) =>
    /(projectcalico\.org|operator\.tigera\.io)\//.test(key),
  );
  return Object.fromEntries(own);
}

export function fromKubernetes(
  kind: Kind,
  object: Stored,
  usePodCidr: boolean,
  group: ApiGroup = ORIGINAL,
): Stored {
  if (kind === 'node') return nodeView(object, usePodCidr);
  return kind === 'endpoint' && group !== NATIVE ? unpackMetadata(object) : object;
}

export function toKubernetes<T extends (Draft | Stored) & { envelope?: Envelope }>(
  kind: Kind,
  object: T,
  group: ApiGroup = ORIGINAL,
): T {
  if (kind !== 'endpoint' || group === NATIVE) return object;
  const { labels, annotations } = object.metadata;
  const packed = {
    ...object.envelope?.annotations,
    ...calicosOwn(annotations),
    [METADATA]: JSON.stringify({ ...object.envelope?.metadata, labels, annotations }),
  };
  const metadata = { ...object.metadata, labels: calicosOwn(labels), annotations: packed };
  return { ...object, envelope: undefined, metadata };
}
