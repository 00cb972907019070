/** The names of a Cluster's objects, and the owner tags that identify them: `ID` and `OWNER`. */
import { keyText, objectName, shortHash, type KubeObject, type ResourceType } from 'pawl';
import { Refusal } from './refusal.ts';
import { Clusters, type Cluster } from './resource.ts';
import { GROUP } from './schema.ts';

export const FINALIZER = `${GROUP}/cluster`;
export const ID = `${GROUP}/id`;
export const OWNER = `${GROUP}/owner`;
export const CLOUD_CLUSTER = `${GROUP}/cloud-cluster`;
export const DATA_PLANE = `${GROUP}/data-plane`;
export const TENANT = `${GROUP}/tenant`;
export const PROJECT = `${GROUP}/project`;
export const POOL = `${GROUP}/pool`;
export const AUDIT_TAG = `${GROUP}/audit-sidecar-tag`;
export const IMAGE_TAG = /^\w[\w.-]{0,127}$/;
export const BACKUP_REQUEST = `${GROUP}/backup-request`;
export const REPLACE_STORE = `${GROUP}/replace-store`;
export const AWAKE_TIME = `${GROUP}/awake-time`;
export const TRACEPARENT = `${GROUP}/traceparent`;
export const TOKEN_AUTH_LABELS = {
  [`${GROUP}/used-for`]: 'token-auth',
  [`${GROUP}/service-type`]: 'dedicated',
};

export interface Names {
  id: string;
  owner: string;
  /** The name of everything outside a namespace, or the start of it. */
  base: string;
  /** The namespace on the data plane. */
  namespace: string;
  tags: Record<string, string>;
}

export type Tags = Partial<Record<string, string>>;

/** An id made from the uid, so no earlier Cluster had it. A restored Cluster uses its earlier id instead. */
export function freshId({ metadata }: KubeObject): string {
  return shortHash(metadata.uid).slice(0, 8);
}

/** The annotation lets a restored Cluster find its objects. The id cannot change once it is in the status. */
export function idOf(cluster: Cluster): string {
  return cluster.status?.id ?? cluster.metadata.annotations?.[ID] ?? freshId(cluster);
}

/** It was made from a backup or a saved manifest, and so has the id of an earlier Cluster. */
export function isRestored(cluster: Cluster): boolean {
  return idOf(cluster) !== freshId(cluster);
}

/** Whether anything may exist outside the control plane. A restored Cluster has no status, so assume that it does. */
export function mayHaveThings(cluster: Cluster): boolean {
  return cluster.status?.provisioned ?? isRestored(cluster);
}

export function namesOf(cluster: Cluster): Names {
  const id = idOf(cluster);
  if (!/^[0-9a-f]{8}$/.test(id)) {
    throw new Refusal('Invalid', `The annotation ${ID} must be 8 hex digits: remove it to have one chosen`);
  }
  return namesFor(cluster, cluster.metadata.name, id);
}

/** Reused volumes bring their namespace along, since PD's data holds its members' addresses. */
function namesFor({ metadata, spec }: Cluster, name: string, id: string): Names {
  const owner = keyText({ namespace: metadata.namespace, name });
  const first = spec.reuse ?? { name, id };
  const namespace = `tidb-${first.name}-${first.id}`;
  return { id, owner, base: `pawl-${id}`, namespace, tags: { [ID]: id, [OWNER]: owner } };
}

/** The key of reused volumes keeps the alias and the tags of the Cluster that made it. */
export function keyNamesOf(cluster: Cluster): Names {
  const { reuse } = cluster.spec;
  return reuse ? namesFor(cluster, reuse.name, reuse.id) : namesOf(cluster);
}

export function ownerReferenceTo({ metadata: { name, uid } }: Cluster): object {
  return { apiVersion: Clusters.apiVersion, kind: Clusters.kind, name, uid, controller: true };
}

export const HOLD = /^cloud\.pawl\.dev\/used-by-/;

/** The finalizer by which a Cluster keeps its Network, kubeconfig Secret and root password until it is destroyed. */
export function holdOf({ metadata }: Cluster): string {
  return `${GROUP}/used-by-${metadata.name}`;
}

/** The entries of `wanted` that have a value, and that the Cluster has no annotation for yet. */
export function absentAnnotations(
  { metadata: { annotations = {} } }: Cluster,
  wanted: Tags,
): Record<string, string> {
  const absent = Object.entries(wanted).filter(
    ([name, value]) => value !== undefined && !(name in annotations),
  );
  return Object.fromEntries(absent) as Record<string, string>;
}

export function tagsOf({ metadata }: KubeObject): Tags {
  return { [ID]: metadata.labels?.[ID], [OWNER]: metadata.annotations?.[OWNER] };
}

export function isOurs(names: Names, tags: Tags): boolean {
  return tags[ID] === names.id && tags[OWNER] === names.owner;
}

/** True if each owner tag is either this Cluster's or missing. */
export function isUnclaimed(names: Names, tags: Tags): boolean {
  return isOurs(names, { [ID]: tags[ID] ?? names.id, [OWNER]: tags[OWNER] ?? names.owner });
}

export function assertOurs(names: Names, what: string, tags: Tags): void {
  if (isOurs(names, tags)) return;
  const holder = tags[OWNER] ? `belongs to Cluster ${tags[OWNER]} (${tags[ID] ?? 'no id'})` : 'is not Pawl’s';
  throw new Refusal('NotOwned', `${what} ${holder}, so it is left as it is`);
}

/** Passes on an object that is absent or this Cluster's, and refuses any other. */
export function ownOrAbsent<T extends KubeObject | undefined>(
  names: Names,
  type: ResourceType,
  object: T,
): T {
  if (object) assertOurs(names, objectName(type, object.metadata), tagsOf(object));
  return object;
}
