/** Which retained volumes a new Cluster may take, and the claims that give them to its operator. */
import { Claims, parseQuantity, some, type Desired, type Volume } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { replicaOf, STORE_ID, STORED, type DataVolume, type Replica } from './claims.ts';
import { inNamespace, owned } from './compare.ts';
import { isOn } from './features.ts';
import { OWNER } from './names.ts';
import { operatorOf } from './operators.ts';
import { Refusal } from './refusal.ts';
import type { Cluster } from './resource.ts';
import { isRetained, RETAINED, storageClassName, TAKEN_BY } from './storage.ts';
import { compareVersions, newest } from './versions.ts';

export interface Heirloom {
  volume: DataVolume;
  claimName: string;
  replica: Replica;
}

function refusal(why: string): Refusal {
  return new Refusal('Invalid', `spec.reuse: ${why}`);
}

function assertCounts({ spec }: Cluster, found: Heirloom[]): void {
  for (const component of STORED) {
    const own = found.filter(({ replica }) => replica.component === component);
    const listed = some(own.map(({ volume, claimName }) => `${volume.metadata.name} (${claimName})`));
    const skip = `annotate each volume that holds no needed data with ${RETAINED.unused}=true`;
    const gap = own.some(({ replica }) => (replica.ordinal ?? 0) >= own.length);
    if (gap || new Set(own.map(({ claimName }) => claimName)).size < own.length)
      throw refusal(`there is not one volume for each replica of ${component}: ${skip}. They are ${listed}`);
    if (own.length === 0) throw refusal(`no volume of ${component} is left`);
    if (own.length !== spec[component].replicas)
      throw refusal(`set spec.${component}.replicas to ${own.length}, or ${skip}. They are ${listed}`);
  }
}

/** `volumes` are those that were claimed in the namespace. It refuses unless they are exactly one whole database. */
export function heirloomsOf({ cluster, names }: Blueprint, volumes: DataVolume[]): Heirloom[] {
  const { metadata, spec } = cluster;
  const note = ({ metadata: { annotations } }: Volume, name: string): string | undefined =>
    annotations?.[name];
  // Data never passes from one namespace of the control plane to another, since those are the tenants.
  const found = volumes.flatMap((volume) => {
    const claimName = volume.spec.claimRef?.name ?? '';
    const replica = replicaOf(claimName);
    const isKin = note(volume, OWNER)?.startsWith(`${metadata.namespace ?? ''}/`);
    const isWanted = note(volume, RETAINED.unused) !== 'true';
    return replica && isKin && isWanted && isRetained(volume) ? { volume, claimName, replica } : [];
  });
  if (found.length === 0)
    throw refusal(
      `no Cluster of this namespace has retained volumes of ${names.namespace} on the data plane`,
    );

  if (found.some(({ volume }) => note(volume, RETAINED.incomplete)))
    throw refusal('the volumes hold a restore that did not end: use spec.restore in a new Cluster instead');
  const taker = volumes.map((each) => note(each, TAKEN_BY)).find((id) => id && id !== names.id);
  if (taker)
    throw new Refusal('VolumesTaken', `spec.reuse: the Cluster with id ${taker} has taken the volumes`);
  const operatorV2 = isOn(cluster, 'operator-v2');
  if (found.some(({ replica }) => (replica.ordinal === undefined) !== operatorV2))
    throw refusal(`create the Cluster again with the flag operator-v2 set to "${String(!operatorV2)}"`);
  if (new Set(found.map(({ volume }) => note(volume, RETAINED.password))).size > 1)
    throw refusal(
      `the volumes are of several databases: annotate all but one’s with ${RETAINED.unused}=true`,
    );
  assertCounts(cluster, found);
  const ran = newest(found.map(({ volume }) => note(volume, RETAINED.version)));
  if (ran && compareVersions(spec.version, ran) < 0)
    throw refusal(`raise spec.version to ${ran}, which has run on these volumes`);
  return found;
}

/** The Secret in which the deletion left the root password of these volumes. */
export function passwordSecretOf({ spec }: Cluster, volumes: Volume[]): string {
  const noted = volumes.find(({ metadata }) => metadata.annotations?.[RETAINED.password]);
  return (
    noted?.metadata.annotations?.[RETAINED.password] ??
    `${spec.reuse?.name ?? ''}-root-${spec.reuse?.id ?? ''}`
  );
}

/** The earlier Cluster's own class is gone, and a volume grows only if its claim's class exists. */
export function classOf(blueprint: Blueprint, { volume, replica }: Heirloom): string {
  return storageClassName(blueprint, replica.component) ?? volume.spec.storageClassName ?? '';
}

export function claimFor(blueprint: Blueprint, heirloom: Heirloom): Desired {
  const { cluster, names } = blueprint;
  const { volume, claimName, replica } = heirloom;
  const [wanted, capacity] = [cluster.spec[replica.component].storage?.size, volume.spec.capacity?.storage];
  // A claim cannot shrink, and binds to no volume that is smaller. The operator grows it later.
  const storage = (parseQuantity(wanted) ?? 0n) < (parseQuantity(capacity) ?? 0n) ? wanted : capacity;
  const storeId = volume.metadata.labels?.[STORE_ID];
  const labels = {
    ...operatorOf(cluster).claimLabels(replica.component),
    ...(storeId && { [STORE_ID]: storeId }),
  };
  const spec = {
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage } },
    storageClassName: classOf(blueprint, heirloom),
    volumeName: volume.metadata.name,
  };
  return owned(names, Claims, { ...inNamespace(names, claimName), labels }, { spec });
}
