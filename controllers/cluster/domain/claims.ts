/** The claims that TiDB Operator makes for PD and TiKV. A released volume keeps nothing of its claim but the name. */
import { resourceType, type Condition, type KubeObject, type Volume } from 'pawl';
import { DATABASE } from './operator.ts';

export const STORED = ['pd', 'tikv'] as const;
export type Stored = (typeof STORED)[number];

/** Operator v1 puts it on the claim of a replica that it has removed, and deletes the claim at the next scale-out. */
export const DEFER_DELETING = 'tidb.pingcap.com/pvc-defer-deleting';
/** Operator v1 copies both labels from a claim to its volume. Operator v2 puts them on the claim only. */
export const STORE_ID = 'tidb.pingcap.com/store-id';
export const CLUSTER_ID = 'tidb.pingcap.com/cluster-id';

export interface DataClaim extends KubeObject {
  spec: { volumeName?: string; storageClassName?: string; resources?: { requests?: { storage?: string } } };
  status?: {
    phase?: string;
    capacity?: { storage?: string };
    conditions?: Partial<Condition>[];
    currentVolumeAttributesClassName?: string;
    modifyVolumeStatus?: { status?: string };
  };
}

export type DataVolume = Volume & {
  spec: { claimRef?: { uid?: string }; storageClassName?: string; capacity?: { storage?: string } };
  status?: { phase?: string; lastPhaseTransitionTime?: string };
};

export const DataClaims = resourceType<DataClaim>('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims');

export interface Replica {
  component: Stored;
  pod: string;
  /** Its name among PD's members, or the first label of its store's address. */
  nameInPd: string;
  /** Operator v1 only. */
  ordinal?: number;
}

/** From `tikv-db-tikv-0` (operator v1) or `data-tikv-tikv-x7k2p9` (operator v2). */
export function replicaOf(claimName: string): Replica | undefined {
  for (const component of STORED) {
    const [, pod, ordinal] =
      new RegExp(`^${component}-(${DATABASE}-${component}-(\\d+))$`).exec(claimName) ?? [];
    if (pod) return { component, pod, nameInPd: pod, ordinal: Number(ordinal) };
    const [, podV2, instance] = new RegExp(`^data-(${component}-(${component}-\\w+))$`).exec(claimName) ?? [];
    if (podV2 && instance) return { component, pod: podV2, nameInPd: component === 'pd' ? instance : podV2 };
  }
  return undefined;
}

/** A new volume names its claim before the claim names the volume. */
export function claimOf(
  { metadata, spec: { claimRef } }: DataVolume,
  claims: DataClaim[],
): DataClaim | undefined {
  const claim = claims.find((each) => each.metadata.name === claimRef?.name);
  if (claim?.spec.volumeName) return claim.spec.volumeName === metadata.name ? claim : undefined;
  return claimRef?.uid && claimRef.uid !== claim?.metadata.uid ? undefined : claim;
}
