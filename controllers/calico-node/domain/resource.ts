/** Calico's data, in the one shape that both datastores are read into: that of its CRDs. */
import { jsonNestsTooDeeply, resourceType, virtualKind, type KubeObject, type ResourceType } from 'pawl';
import type { z } from 'zod';

export const CalicoNodes = virtualKind('CalicoNode');
/** What belongs to no one node. */
export const CalicoDatastore = virtualKind('CalicoDatastore', { singleton: true });

/** An object as stored. Nothing is known of `spec` until it is parsed, and a write keeps what was not understood. */
export interface Stored extends KubeObject {
  spec?: unknown;
  status?: unknown;
  /** Why the datastore could not make sense of it. Such an object is reported and never written. */
  problem?: string;
}

export interface Draft {
  metadata: Pick<Stored['metadata'], 'name' | 'labels' | 'annotations'>;
  spec: object;
}

function crd(kind: string, plural: string): ResourceType<Stored> {
  return resourceType('crd.projectcalico.org/v1', kind, plural, 'Cluster');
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

/** Only etcd has the kinds after `node`. `owner` is Pawl's own, and the rest matter when a node is deleted. */
export type Kind =
  keyof typeof CRDS | 'node' | 'owner' | 'workload' | 'peer' | 'felixConfiguration' | 'bgpConfiguration';

export type DatastoreType = 'kubernetes' | 'etcdv3';

/** The name of each kind of configuration. */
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

/** The first of the two steps in which Calico deletes IPAM data from Kubernetes has been taken. */
export function isFlagged({ spec }: Stored): boolean {
  const deleted = field(spec, 'deleted');
  return deleted === true || deleted === 'true';
}

export function withSpec(object: Stored, changes: object): Stored {
  return { ...object, spec: { ...(object.spec as object), ...changes } };
}

/** "attributes.2.handle_id is not valid". It never quotes the value. */
export function faultOf({ issues }: z.ZodError, whole = 'spec'): string {
  return `${issues[0]?.path.join('.') || whole} is not valid`;
}

/** An annotation that holds JSON, or nothing if it is not what `schema` describes. */
export function parseAnnotation<T>(schema: z.ZodType<T>, text: string): T | undefined {
  if (jsonNestsTooDeeply(text)) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
