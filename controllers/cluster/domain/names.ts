/** What a Cluster's things are called, and how they are known to be its own. */
import { keyText, shortHash, type KubeObject } from 'pawl';
import { Refusal } from './refusal.ts';
import { GROUP, ID, OWNER, type Cluster } from './resource.ts';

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

/** The id of a Cluster that was not restored from a backup. No earlier life of it had this one. */
export function freshId({ metadata }: Cluster): string {
  return shortHash(metadata.uid).slice(0, 8);
}

/** The annotation lets a Cluster restored from a backup find its things. Once in the status, the id is fixed. */
export function idOf(cluster: Cluster): string {
  return cluster.status?.id ?? cluster.metadata.annotations?.[ID] ?? freshId(cluster);
}

/** It was made from a backup or a saved manifest, and so has the id of an earlier Cluster. */
export function isRestored(cluster: Cluster): boolean {
  return idOf(cluster) !== freshId(cluster);
}

/** A restored Cluster has lost the status that would say so, but its id shows that it had an earlier life. */
export function mayHaveThings(cluster: Cluster): boolean {
  return cluster.status?.provisioned ?? isRestored(cluster);
}

export function namesOf(cluster: Cluster): Names {
  const id = idOf(cluster);
  if (!/^[0-9a-f]{8}$/.test(id)) {
    throw new Refusal('Invalid', `The annotation ${ID} must be 8 hex digits: remove it to have one chosen`);
  }
  const owner = keyText(cluster.metadata);
  const namespace = `tidb-${cluster.metadata.name}-${id}`;
  return { id, owner, base: `pawl-${id}`, namespace, tags: { [ID]: id, [OWNER]: owner } };
}

export const HOLD = /^cloud\.pawl\.dev\/used-by-/;

/** The finalizer by which a Cluster keeps its Network, kubeconfig Secret and root password until it is destroyed. */
export function holdOf({ metadata }: Cluster): string {
  return `${GROUP}/used-by-${metadata.name}`;
}

export function tagsOf({ metadata }: KubeObject): Tags {
  return { [ID]: metadata.labels?.[ID], [OWNER]: metadata.annotations?.[OWNER] };
}

export function isOurs(names: Names, tags: Tags): boolean {
  return tags[ID] === names.id && tags[OWNER] === names.owner;
}

/** It may have lost our marks, but it has nobody else's. */
export function isUnclaimed(names: Names, tags: Tags): boolean {
  return isOurs(names, { [ID]: tags[ID] ?? names.id, [OWNER]: tags[OWNER] ?? names.owner });
}

export function assertOurs(names: Names, what: string, tags: Tags): void {
  if (isOurs(names, tags)) return;
  const holder = tags[OWNER] ? `belongs to Cluster ${tags[OWNER]} (${tags[ID] ?? 'no id'})` : 'is not Pawl’s';
  throw new Refusal('NotOwned', `${what} ${holder}, so it is left as it is`);
}
