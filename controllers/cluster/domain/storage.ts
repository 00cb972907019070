/** Storage classes, and what becomes of volumes. */
import { fieldOf, type Desired, type ResourceType, type Volume } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { STORED } from './claims.ts';
import { covers, owned } from './compare.ts';
import { annotationOf, isOn, type Flag } from './features.ts';
import { StorageClasses } from './kinds.ts';
import { ID, isOurs, OWNER, tagsOf, type Names } from './names.ts';
import type { Warning } from './resource.ts';
import { COMPONENTS, GROUP, type Component } from './schema.ts';

const CLOUDS = {
  eks: { driver: 'ebs.csi.aws.com', diskType: 'gp3', throughputUnit: '' },
  gke: { driver: 'pd.csi.storage.gke.io', diskType: 'pd-ssd', throughputUnit: 'Mi' },
};

/** Undefined means the data plane's default class. */
export function storageClassName(
  { cluster, names, planeSpec }: Blueprint,
  component: Component,
): string | undefined {
  return (
    cluster.spec[component].storage?.className ??
    (planeSpec.provider === 'kubernetes' ? undefined : names.base)
  );
}

/** Whose key encrypts the volumes, if any. */
export function keySource({ cluster, planeSpec }: Blueprint): 'customer' | 'own' | undefined {
  if (planeSpec.provider === 'kubernetes') return undefined;
  if (isOn(cluster, 'cmek')) return 'customer';
  return planeSpec.provider === 'eks' && isOn(cluster, 'at-rest-encryption') ? 'own' : undefined;
}

export function storageClassOf(blueprint: Blueprint): Desired | undefined {
  const { cluster, names, planeSpec, revision } = blueprint;
  if (planeSpec.provider === 'kubernetes') return undefined;
  if (STORED.every((component) => cluster.spec[component].storage?.className)) return undefined;

  const { driver, diskType } = CLOUDS[planeSpec.provider];
  const key = keySource(blueprint) && cluster.status?.kms?.arn;
  if (keySource(blueprint) && !key) throw new Error('the encryption key is not recorded yet');
  const encryption =
    planeSpec.provider === 'eks' ? { encrypted: 'true', kmsKeyId: key } : { 'disk-encryption-kms-key': key };
  const parameters = { type: revision.diskType ?? diskType, ...(key && encryption) };
  const content = {
    provisioner: driver,
    parameters,
    reclaimPolicy: 'Retain',
    volumeBindingMode: 'WaitForFirstConsumer',
    allowVolumeExpansion: true,
    mountOptions: isOn(cluster, 'mount-options') ? ['nodelalloc', 'noatime'] : undefined,
  };
  return {
    ...owned(names, StorageClasses, { name: names.base }, content),
    // A class's parameters cannot change, so it is replaced. Existing volumes do not depend on their class.
    mustRecreate: (live) => isOurs(names, tagsOf(live)) && !covers(fieldOf(live, 'parameters'), parameters),
  };
}

function isTuned({ cluster }: Blueprint, component: Component): boolean {
  const { iops, throughputMiB } = cluster.spec[component].storage ?? {};
  return Boolean(iops ?? throughputMiB);
}

function canTune({ cluster, planeSpec }: Blueprint): boolean {
  return planeSpec.provider !== 'kubernetes' && isOn(cluster, 'volume-attributes-class');
}

/** A class's parameters cannot change, so they are in its name. */
export function attributesClassName(blueprint: Blueprint, component: Component): string | undefined {
  if (!canTune(blueprint) || !isTuned(blueprint, component)) return undefined;
  const { iops = 0, throughputMiB = 0 } = blueprint.cluster.spec[component].storage ?? {};
  return `${blueprint.names.base}-${component}-${iops}-${throughputMiB}`;
}

export function needsAttributesClasses(blueprint: Blueprint): boolean {
  return STORED.some((component) => attributesClassName(blueprint, component));
}

export function attributesClassesOf(blueprint: Blueprint, type: ResourceType): Desired[] {
  const { cluster, names, planeSpec } = blueprint;
  return STORED.flatMap((component) => {
    const name = attributesClassName(blueprint, component);
    if (!name || planeSpec.provider === 'kubernetes') return [];
    const { driver, throughputUnit } = CLOUDS[planeSpec.provider];
    const { iops, throughputMiB } = cluster.spec[component].storage ?? {};
    const parameters = {
      iops: iops?.toString(),
      throughput: throughputMiB && `${throughputMiB}${throughputUnit}`,
    };
    return owned(names, type, { name }, { driverName: driver, parameters });
  });
}

/** A warning for each field of the spec that has no effect. */
export function ignoredWarnings(blueprint: Blueprint): Warning[] {
  const { cluster, planeSpec } = blueprint;
  const plain = planeSpec.provider === 'kubernetes';
  const unless = (flag: Flag): string =>
    plain ? 'on provider kubernetes' : `unless ${annotationOf(flag)} is "true"`;
  const messages = [
    ...STORED.filter((each) => isTuned(blueprint, each) && !canTune(blueprint)).map(
      (each) =>
        `spec.${each}.storage.iops and throughputMiB are ignored ${unless('volume-attributes-class')}`,
    ),
    ...STORED.filter((each) => keySource(blueprint) && cluster.spec[each].storage?.className).map(
      (each) =>
        `spec.${each}.storage.className names a class of your own, which alone decides its encryption`,
    ),
  ];
  if (cluster.spec.encryption?.keyId && keySource(blueprint) !== 'customer')
    messages.push(`spec.encryption.keyId is ignored ${unless('cmek')}${plain ? '' : ' on creation'}`);
  if (plain && COMPONENTS.some((each) => cluster.spec[each].machineType))
    messages.push('machineType is ignored on provider kubernetes, which has no node pools');
  return messages.map((message) => ({ reason: 'FeatureIgnored', message }));
}

/**
 * Released volumes count too. A volume that another Cluster retained does not, since anyone can reuse that Cluster's
 * name and id once it is gone.
 */
export function isOurVolume(names: Names, { metadata, spec }: Volume): boolean {
  const owner = metadata.annotations?.[OWNER] ?? names.owner;
  return spec.claimRef?.namespace === names.namespace && owner === names.owner;
}

/** Annotations on a retained volume. */
export const RETAINED = {
  /** The `freshId` of the Cluster that retained it, which a later one with the same id lacks. */
  by: `${GROUP}/retained-by`,
  /** The Secret that has its database's root password. */
  password: `${GROUP}/password-secret`,
  /** The newest version that has run on it. */
  version: `${GROUP}/version`,
  /** Its replica had left the database, so a Cluster that reuses the others leaves it out. */
  unused: `${GROUP}/unused`,
  /** Its Cluster was deleted before the end of its restore. */
  incomplete: `${GROUP}/incomplete`,
};

/** On a retained volume: the id of the Cluster that reuses it. */
export const TAKEN_BY = `${GROUP}/taken-by`;

/** Pawl tags a volume only to retain it. It never deletes a tagged volume, even for a Cluster with the same id. */
export function isRetained({ metadata }: Volume): boolean {
  return metadata.labels?.[ID] !== undefined;
}
