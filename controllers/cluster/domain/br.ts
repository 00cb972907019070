/** TiDB Operator's Backup and Restore objects, whose Jobs run BR. Both operators give them the same fields. */
import {
  apiGroup,
  isTrue,
  oneLine,
  RBAC_GROUP,
  RoleBindings,
  Roles,
  ServiceAccounts,
  type Desired,
} from 'pawl';
import type { Bucket, RestoreSpec } from './backup-schema.ts';
import type { Blueprint } from './blueprint.ts';
import { inNamespace, owned } from './compare.ts';
import type { BrObject } from './kinds.ts';
import { DATABASE } from './operator.ts';
import { operatorOf } from './operators.ts';
import { identityAnnotations, pullSecretsOf } from './pod-access.ts';

const JOB_ACCOUNT = 'db-backup';
export const RESTORE = 'restore';

/** Also the field of the spec that names the bucket. */
export type Use = 'backup' | 'restore';

export function credentialsName(use: Use): string {
  return `${DATABASE}-${use}-credentials`;
}

/** The names that the operator requires. */
export function credentialKeys({ location }: Bucket): string[] {
  return location.startsWith('s3:') ? ['access_key', 'secret_key'] : ['credentials'];
}

/** A TiDB timestamp is milliseconds followed by an 18-bit counter. */
export function timeOfTso(tso: string | undefined): number | undefined {
  return tso && /^[1-9]\d{0,19}$/.test(tso) ? Number(BigInt(tso) >> 18n) : undefined;
}

export function tsoOf(time: number): string {
  return String(BigInt(time) << 18n);
}

function storageOf(use: Use, { region, endpoint, projectId, secretName }: Bucket, location: string): object {
  const [scheme, bucket, ...folders] = location.split('/').filter(Boolean);
  const shared = { bucket, prefix: folders.join('/'), secretName: secretName && credentialsName(use) };
  return scheme === 's3:'
    ? { s3: { provider: endpoint ? 'other' : 'aws', region, endpoint, ...shared } }
    : { gcs: { projectId, ...shared } };
}

export function locationOf({ spec: { s3, gcs } }: BrObject): string {
  const { bucket = '', prefix = '' } = s3 ?? gcs ?? {};
  return `${s3 ? 's3' : 'gs'}://${bucket}/${prefix}`;
}

export function jobSpec(
  { cluster, names, revision }: Blueprint,
  use: Use,
  bucket: Bucket,
  location: string,
): { br: object; toolImage?: string } {
  const spec = {
    br: {
      cluster: DATABASE,
      // Operator v1 prepares TiKV for a restore to a point in time only if this is set, and otherwise waits for ever.
      clusterNamespace: names.namespace,
      // The credentials of a Job's own identity would expire under a long backup, so TiKV then uses its own.
      sendCredToTikv: bucket.secretName !== undefined,
    },
    ...storageOf(use, bucket, location),
    serviceAccount: JOB_ACCOUNT,
    toolImage: revision.images?.br,
    imagePullSecrets: pullSecretsOf(cluster),
  };
  return spec;
}

/** The operator would add the tag itself, but takes a registry's port for one. */
export function withTag(image: string | undefined, version: string): string | undefined {
  return image && `${image.replace(/:v[\d.]+$/, '')}:${version}`;
}

export function restoreOf(blueprint: Blueprint, restore: RestoreSpec, version: string): Desired {
  const { cluster, names } = blueprint;
  const { location, pointInTime, withoutAccounts } = restore;
  const job = jobSpec(blueprint, 'restore', restore, pointInTime?.log ?? location);
  const spec = {
    ...job,
    toolImage: withTag(job.toolImage, version),
    // BR's default differs between versions, and decides which password root ends up with.
    br: { ...job.br, options: [`--with-sys-table=${String(!withoutAccounts)}`] },
    ...(pointInTime && {
      restoreMode: 'pitr',
      pitrRestoredTs: tsoOf(Date.parse(pointInTime.time)),
      pitrFullBackupStorageProvider: storageOf('restore', restore, location),
    }),
  };
  return owned(names, operatorOf(cluster).restores, inNamespace(names, RESTORE), { spec });
}

/** A Job reads its Backup or Restore, and reports in that object's status. */
export function jobAccessOf({ cluster, names }: Blueprint): Desired[] {
  const key = inNamespace(names, JOB_ACCOUNT);
  const { backups } = operatorOf(cluster);
  const rules = [
    { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
    { apiGroups: [apiGroup(backups)], resources: ['backups', 'restores'], verbs: ['get', 'list', 'watch'] },
    {
      apiGroups: [apiGroup(backups)],
      resources: ['backups', 'restores', 'backups/status', 'restores/status'],
      verbs: ['update'],
    },
  ];
  return [
    owned(names, ServiceAccounts, { ...key, annotations: identityAnnotations(cluster) }),
    owned(names, Roles, key, { rules }),
    owned(names, RoleBindings, key, {
      roleRef: { apiGroup: RBAC_GROUP, kind: Roles.kind, name: JOB_ACCOUNT },
      subjects: [{ kind: ServiceAccounts.kind, ...key }],
    }),
  ];
}

/** What the operator or the Job last said under a condition of one of these types. */
export function reportOf({ status }: BrObject, ...types: string[]): string | undefined {
  const found = status?.conditions?.findLast(({ type, status }) => types.includes(type) && status === 'True');
  // BR ends its output with the cause, which can follow pages of logs.
  return found && oneLine((found.message || found.reason || found.type).slice(-400));
}

export function whyFailed(object: BrObject): string | undefined {
  return reportOf(object, 'Failed', 'Invalid');
}

export function isComplete(object: BrObject): boolean {
  return isTrue(object.status?.conditions, 'Complete') && whyFailed(object) === undefined;
}
