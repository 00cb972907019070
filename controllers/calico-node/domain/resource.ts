/** Calico's kinds and names. Both datastores are read into the shape of Calico's CRDs. */
import {
  jsonNestsTooDeeply,
  resourceType,
  virtualKind,
  type KubeObject,
  type ResourceType,
  type z,
} from 'pawl';

export const CalicoNodes = virtualKind('CalicoNode');
/** The configuration, and the data that belongs to no node. */
export const CalicoDatastore = virtualKind('CalicoDatastore', { singleton: true });

/** An object as stored. `spec` is unchecked until it is parsed, and a write keeps the fields that Pawl does not know. */
export interface Stored extends KubeObject {
  spec?: unknown;
  status?: unknown;
  /** Why the object could not be decoded. Such an object is reported and never written. */
  problem?: string;
}

export interface Draft {
  metadata: Pick<Stored['metadata'], 'name' | 'labels' | 'annotations'>;
  spec: object;
}

/** Calico's CRDs are in one of two API groups. The native group came with Calico 3.32. */
export const ORIGINAL = 'crd.projectcalico.org/v1';
export const NATIVE = 'projectcalico.org/v3';
export type ApiGroup = typeof ORIGINAL | typeof NATIVE;

function crd(kind: string, plural: string): ResourceType<Stored> {
  return resourceType(ORIGINAL, kind, plural, 'Cluster');
}

export const CRDS = {
  block: { ...crd('IPAMBlock', 'ipamblocks'), lossless: true },
  handle: crd('IPAMHandle', 'ipamhandles'),
  affinity: crd('BlockAffinity', 'blockaffinities'),
  pool: crd('IPPool', 'ippools'),
  endpoint: crd('HostEndpoint', 'hostendpoints'),
  information: crd('ClusterInformation', 'clusterinformations'),
  configuration: crd('KubeControllersConfiguration', 'kubecontrollersconfigurations'),
  ipamConfiguration: crd('IPAMConfig', 'ipamconfigs'),
};

export const NATIVE_CRDS = {
  ...Object.fromEntries(Object.entries(CRDS).map(([kind, type]) => [kind, { ...type, apiVersion: NATIVE }])),
  ipamConfiguration: resourceType(NATIVE, 'IPAMConfiguration', 'ipamconfigurations', 'Cluster'),
} as typeof CRDS;

/** Only etcd has the kinds after `node`. `owner` is Pawl's own record, and the rest are deleted with their node. */
export type Kind =
  keyof typeof CRDS | 'node' | 'owner' | 'workload' | 'peer' | 'felixConfiguration' | 'bgpConfiguration';

export type DatastoreType = 'kubernetes' | 'etcdv3';

/** The name of the one object of each kind of configuration. */
export const DEFAULT = 'default';

export function blockName(type: DatastoreType, cidr: string): string {
  if (type === 'kubernetes') return cidr.replace(/[.:/]/g, '-');
  return `${cidr.includes(':') ? 'ipv6' : 'ipv4'}/block/${cidr.replace('/', '-')}`;
}

/** Calico shortens a Kubernetes name that would be too long, so prefer the name that a watch has seen. */
export function affinityName(type: DatastoreType, node: string, cidr: string): string {
  return `${node}${type === 'kubernetes' ? '-' : '/'}${blockName(type, cidr)}`;
}

export function handleName(type: DatastoreType, id: string): string {
  return type === 'kubernetes' ? id.toLowerCase() : id;
}

/** One field of an object that may be corrupt. */
export function field(value: unknown, name: string): unknown {
  return (Object(value) as Record<string, unknown>)[name];
}

export function textField(value: unknown, name: string): string | undefined {
  const found = field(value, name);
  return typeof found === 'string' && found !== '' ? found : undefined;
}

/** Whether `spec.deleted` is set. Calico sets it before it deletes IPAM data from Kubernetes. */
export function isFlagged({ spec }: Stored): boolean {
  const deleted = field(spec, 'deleted');
  return deleted === true || deleted === 'true';
}

export function withSpec(object: Stored, changes: object): Stored {
  return { ...object, spec: { ...(object.spec as object), ...changes } };
}

/** Names the first invalid field, as in "attributes.2.handle_id is not valid". It never quotes the value. */
export function faultOf({ issues }: z.ZodError, whole = 'spec'): string {
  return `${issues[0]?.path.join('.') || whole} is not valid`;
}

/** Parses an annotation that holds JSON. Returns nothing if the text does not match `schema`. */
export function parseAnnotation<T>(schema: z.ZodType<T>, text: string): T | undefined {
  if (jsonNestsTooDeeply(text)) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
