/** Decides which of the volumes that a scale-in leaves behind are certain to hold no needed data. */
import { isDeleting } from 'pawl';
import {
  claimOf,
  CLUSTER_ID,
  replicaOf,
  STORE_ID,
  type DataClaim,
  type DataVolume,
  type Replica,
  type Stored,
} from './claims.ts';
import type { PdReport } from './pd.ts';
import type { Retention } from './resource.ts';
import { isRetained } from './storage.ts';

export interface Inventory {
  volumes: DataVolume[];
  claims: DataClaim[];
  /** The names of the namespace's pods. */
  pods: string[];
  /** What the operator has been asked for, or the spec's count if that is higher. */
  replicas: Record<Stored, number>;
  /** Absent if PD does not answer. */
  pd?: PdReport;
  retention: Retention;
}

export type Fate =
  | { action: 'use' | 'protect' | 'list' | 'reclaim' }
  | { action: 'release'; claim: DataClaim }
  | { action: 'wait'; why: string };

const firstLabel = (host: string): string | undefined => host.split(/[.:]/)[0];

/** PD leaves tombstones out of its list and forgets them after 30 days, so a store that it does not list is removed. */
function standing(
  volume: DataVolume,
  { component, nameInPd, ordinal }: Replica,
  { pd, claims }: Inventory,
): 'member' | 'leaving' | 'removed' | 'unknown' {
  if (!pd?.leader || !pd.stores?.length) return 'unknown';
  // Operator v1 gives a later replica the same name, with a new claim and volume.
  const succeeded =
    ordinal !== undefined &&
    claims.some(
      ({ metadata, spec }) =>
        metadata.name === volume.spec.claimRef?.name &&
        spec.volumeName &&
        spec.volumeName !== volume.metadata.name,
    );
  if (component === 'pd') {
    const member = pd.members.find(({ name }) => firstLabel(name) === nameInPd);
    return !member || (succeeded && member.healthy) ? 'removed' : 'member';
  }
  const ownId = volume.metadata.labels?.[STORE_ID];
  const stores = pd.stores.filter(({ id, address }) => {
    if (ownId && id === ownId) return true;
    return firstLabel(address) === nameInPd && !(succeeded && ownId && id);
  });
  if (stores.length === 0) return 'removed';
  return stores.some(({ state }) => state === 'Offline') ? 'leaving' : 'member';
}

/** The volume is from an earlier database in the namespace. This PD cannot say whether its store was removed. */
function isOfAnotherDatabase({ metadata }: DataVolume, { claims }: Inventory): boolean {
  const own = metadata.labels?.[CLUSTER_ID];
  return own !== undefined && claims.some((claim) => (claim.metadata.labels?.[CLUSTER_ID] ?? own) !== own);
}

/**
 * A volume that was released before every present claim was made may hold a lost database, since a scale-in leaves
 * older claims in place. Operator v2 labels no volume, so there this is the only sign.
 */
function predatesClaims(
  { metadata, status }: DataVolume,
  { component }: Replica,
  { claims }: Inventory,
): boolean {
  if (status?.phase !== 'Released') return false;
  const released = Date.parse(status.lastPhaseTransitionTime ?? metadata.creationTimestamp);
  return claims
    .filter((claim) => replicaOf(claim.metadata.name)?.component === component)
    .every((claim) => released < Date.parse(claim.metadata.creationTimestamp));
}

function mayDelete(volume: DataVolume, inventory: Inventory): boolean {
  return inventory.retention === 'Delete' && !isRetained(volume) && !isOfAnotherDatabase(volume, inventory);
}

function fateOfClaimed(volume: DataVolume, claim: DataClaim, inventory: Inventory): Fate {
  const replica = replicaOf(claim.metadata.name);
  if (!replica) return { action: 'use' };
  const { component, ordinal, pod } = replica;
  const wanted = inventory.replicas[component];
  if (ordinal === undefined) {
    // Operator v2 keeps the class's reclaim policy. Under Delete, the volume would go as soon as its claim does.
    if (inventory.retention === 'Retain' && volume.spec.persistentVolumeReclaimPolicy === 'Delete')
      return { action: 'protect' };
    // Operator v2 chooses which replicas go, and deletes their claims itself.
    const count = inventory.claims.filter(
      ({ metadata }) => replicaOf(metadata.name)?.component === component,
    ).length;
    return count > wanted
      ? { action: 'wait', why: `${component} still has ${count} claims for ${wanted} replicas` }
      : { action: 'use' };
  }
  if (ordinal < wanted) return { action: 'use' };
  if (standing(volume, replica, inventory) !== 'removed')
    return { action: 'wait', why: `PD has not removed ${pod} yet` };
  if (!mayDelete(volume, inventory)) return { action: 'list' };
  if (inventory.pods.includes(pod)) return { action: 'wait', why: `pod ${pod} has not gone yet` };
  // Delete the claim first. While it exists, operator v1 sets its volume's policy back to Retain.
  return isDeleting(claim)
    ? { action: 'wait', why: `claim ${claim.metadata.name} is being deleted` }
    : { action: 'release', claim };
}

function fateOfReleased(volume: DataVolume, inventory: Inventory): Fate {
  const { metadata, spec, status } = volume;
  // Available: a person has reserved it for a claim that is yet to come. Failed: its driver cannot delete it.
  if (status?.phase === 'Available' || status?.phase === 'Failed') return { action: 'list' };
  if (spec.persistentVolumeReclaimPolicy === 'Delete')
    return { action: 'wait', why: `PersistentVolume ${metadata.name} is being deleted` };
  const replica = replicaOf(spec.claimRef?.name ?? '');
  if (!replica || !mayDelete(volume, inventory) || predatesClaims(volume, replica, inventory))
    return { action: 'list' };
  const found = standing(volume, replica, inventory);
  if (found === 'removed') return { action: 'reclaim' };
  return found === 'member'
    ? { action: 'list' }
    : { action: 'wait', why: `PD has not removed ${replica.pod} yet` };
}

export function fateOf(volume: DataVolume, inventory: Inventory): Fate {
  const claim = claimOf(volume, inventory.claims);
  return claim ? fateOfClaimed(volume, claim, inventory) : fateOfReleased(volume, inventory);
}
