/** Chooses exactly one KMS key, although every repeat of CreateKey makes another. */
import type { KubeObject } from 'pawl';
import { isOurs, isRestored, type Names, type Tags } from './names.ts';
import type { Cluster } from './resource.ts';

/** How long a key that may have been made can take to show in a search by tag. */
const KEY_VISIBLE_MS = 300_000;

export interface KmsKey {
  arn: string;
  state: string;
  createdAt: number;
  tags: Tags;
}

export interface KeySearch {
  recorded?: KmsKey;
  aliased?: KmsKey;
  tagged: KmsKey[];
}

export function aliasOf({ base }: Names): string {
  return `alias/${base}`;
}

export function isDoomed({ state }: KmsKey): boolean {
  return state === 'PendingDeletion';
}

export function ourKeys(names: Names, { recorded, aliased, tagged }: KeySearch): KmsKey[] {
  const found = [recorded, aliased, ...tagged].flatMap((key) => (key && isOurs(names, key.tags) ? key : []));
  return [...new Map(found.map((key) => [key.arn, key])).values()];
}

/** The Cluster's key, and its duplicates. No key counts as a duplicate until the alias names a key of this Cluster. */
export function chooseKey(names: Names, search: KeySearch): { winner?: KmsKey; losers: KmsKey[] } {
  const { recorded, aliased } = search;
  const living = ourKeys(names, search)
    .filter((key) => !isDoomed(key))
    .sort((a, b) => a.createdAt - b.createdAt || a.arn.localeCompare(b.arn));
  const winner = recorded ?? aliased ?? living[0];
  const chosen = aliased && isOurs(names, aliased.tags);
  const losers = chosen ? living.filter(({ arn }) => arn !== winner?.arn && arn !== aliased.arn) : [];
  return { winner, losers };
}

/** Whether a CreateKey may have gone through although no search shows its key yet. */
export function mayBeUnseen(requestedAt: string | undefined, now: number): boolean {
  return requestedAt !== undefined && now - Date.parse(requestedAt) < KEY_VISIBLE_MS;
}

/**
 * Whether an earlier Cluster with this id retained the key, which shows as a key older than this Cluster and a
 * namespace that is not. Disks and snapshots may need that key even if their PersistentVolumes are gone.
 */
export function isInherited(key: KmsKey, cluster: Cluster, namespace: KubeObject | undefined): boolean {
  const born = Date.parse(cluster.metadata.creationTimestamp);
  const tookOver = namespace !== undefined && Date.parse(namespace.metadata.creationTimestamp) < born;
  return isRestored(cluster) && !isDoomed(key) && key.createdAt < born && !tookOver;
}
