/** Whether a database still has its data. Without this check, the operator would start an empty one in its place. */
import { isDeleting, shortHash } from 'pawl';
import { claimOf, DEFER_DELETING, STORED, type DataClaim, type DataVolume, type Stored } from './claims.ts';
import { Refusal } from './refusal.ts';
import type { Cluster } from './resource.ts';
import { GROUP } from './schema.ts';

const ACCEPT_DATA_LOSS = `${GROUP}/accept-data-loss`;

/** Names of PersistentVolumes. They outlast a claim, so binding a new claim to an old volume ends a loss. */
export type Holdings = Record<Stored, string[]>;

function isLiving(claim: DataClaim): boolean {
  return (
    !isDeleting(claim) && claim.status?.phase !== 'Lost' && !claim.metadata.annotations?.[DEFER_DELETING]
  );
}

/** The volumes of a lost database, without those that were just made for its replacement. */
export function remainsOf(volumes: DataVolume[], claims: DataClaim[]): DataVolume[] {
  const living = claims.filter(isLiving);
  return volumes.filter((volume) => !claimOf(volume, living));
}

export function holdingsOf(claims: DataClaim[]): Holdings {
  const living = claims.filter(isLiving);
  const of = (component: Stored): string[] =>
    living
      .filter(({ metadata }) => metadata.name.replace(/^data-/, '').startsWith(`${component}-`))
      .flatMap(({ spec }) => spec.volumeName ?? [])
      .sort();
  return { pd: of('pd'), tikv: of('tikv') };
}

/** Until a database has served, nobody can have stored anything in it. */
export function hasServed({ status }: Cluster): boolean {
  const pdWasHealthy = status?.tasks?.some(({ name, firstReadyAt }) => name === 'pd-health' && firstReadyAt);
  return status?.served === true || status?.syncedGeneration !== undefined || Boolean(pdWasHealthy);
}

/** The components that have lost all their recorded volumes. PD and TiKV recover from a partial loss by themselves. */
export function lostComponents({ status }: Cluster, held: Holdings, databaseExists: boolean): Stored[] {
  return STORED.filter((component) => {
    const recorded = status?.data?.[component] ?? [];
    if (recorded.length === 0) return held[component].length === 0 && !databaseExists;
    return !recorded.some((name) => held[component].includes(name));
  });
}

/** The code differs for each loss, so an old annotation does not accept a later loss. */
export function lossCode({ metadata, status }: Cluster): string {
  const volumes = STORED.map((component) => status?.data?.[component] ?? []);
  return `loss-${shortHash(JSON.stringify([metadata.uid, volumes])).slice(0, 8)}`;
}

/** A move counts as acceptance, since Pawl uses a new data plane only after a person has abandoned the old one. */
export function isAccepted(cluster: Cluster, planeUid: string | undefined): boolean {
  const moved = (cluster.status?.data?.planeUid ?? planeUid) !== planeUid;
  return moved || cluster.metadata.annotations?.[ACCEPT_DATA_LOSS] === lossCode(cluster);
}

export function lossRefusal(cluster: Cluster, why: string): Refusal {
  const decision = `${ACCEPT_DATA_LOSS}=${lossCode(cluster)}`;
  return new Refusal(
    'DataLost',
    `the data is gone: ${why}. Restore it, or annotate the Cluster with ${decision} to go on without it`,
  );
}
