/** Whether a database still has its data. Without this check, the operator would start an empty one in its place. */
import { isDeleting, shortHash } from 'pawl';
import { claimOf, DEFER_DELETING, STORED, type DataClaim, type DataVolume, type Stored } from './claims.ts';
import { Refusal } from './refusal.ts';
import { GROUP, type Cluster } from './resource.ts';

const ACCEPT_DATA_LOSS = `${GROUP}/accept-data-loss`;

/** Names of PersistentVolumes. They outlast a claim, so binding a new claim to an old volume ends a loss. */
export type Holdings = Record<Stored, string[]>;

function isLiving(claim: DataClaim): boolean {
  return (
    !isDeleting(claim) && claim.status?.phase !== 'Lost' && !claim.metadata.annotations?.[DEFER_DELETING]
  );
}

/** What is left of a lost database. A volume that was just made for the next one is no part of that. */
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

/** Until then nobody can have stored anything. */
export function hasServed({ status }: Cluster): boolean {
  const pdWasHealthy = status?.tasks?.some(({ name, firstReadyAt }) => name === 'pd-health' && firstReadyAt);
  return status?.syncedGeneration !== undefined || Boolean(pdWasHealthy);
}

/** The components that have none of their recorded volumes left. PD and TiKV replace fewer than that by themselves. */
export function lostComponents({ status }: Cluster, held: Holdings, databaseExists: boolean): Stored[] {
  return STORED.filter((component) => {
    const recorded = status?.data?.[component] ?? [];
    if (recorded.length === 0) return held[component].length === 0 && !databaseExists;
    return !recorded.some((name) => held[component].includes(name));
  });
}

/** It differs for each loss, so an annotation that stays behind accepts no later one. */
function lossCode({ metadata, status }: Cluster): string {
  const volumes = STORED.map((component) => status?.data?.[component] ?? []);
  return `loss-${shortHash(JSON.stringify([metadata.uid, volumes])).slice(0, 8)}`;
}

/** Another data plane is reached only after a person has abandoned the recorded one, and the data with it. */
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
