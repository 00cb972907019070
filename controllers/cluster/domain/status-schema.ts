/** The status of the Cluster kind. */
import { z } from 'pawl';
import { backupStatus } from './backup-schema.ts';
import { TASK_NAMES } from './graph.ts';
import { lenient, perComponent, string } from './schema.ts';

export const retention = z.enum(['Retain', 'Delete']);

const [text, texts, time] = [z.string(), z.array(z.string()), z.iso.datetime()];

export const taskStatus = z.object({
  name: lenient(z.enum(TASK_NAMES)),
  state: lenient(z.enum(['Ready', 'Waiting', 'Failed'])),
  message: text.optional(),
  firstReadyAt: time.optional(),
});

/** A hash of a component's image, size and configuration, and the StatefulSet revision that its pods had with them. */
export const template = lenient(z.object({ hash: text, revision: text }));
const warningReason = lenient(
  z.enum([
    'FeatureFrozen',
    'FeatureIgnored',
    'StoresUnlabelled',
    'BackupNotDeleted',
    'CertificateExpiring',
    'NodeGroupQuota',
  ]),
);
export const warning = lenient(z.object({ reason: warningReason, message: text }));

export const replacement = lenient(
  z.object({
    store: text,
    pod: text,
    phase: lenient(z.enum(['Refused', 'Replacing', 'Finishing', 'Done'])),
    spare: z.boolean().describe('TiKV has one replica more than the spec says.'),
    volume: text.optional(),
    zone: text.optional(),
    moving: text.describe('A store that is being moved to the dead store’s zone.').optional(),
  }),
);

const db = z.object({
  version: text,
  /** The newest version in which any process has started, though the upgrade to it may be unfinished. */
  startedVersion: text,
  replicas: lenient(z.object(perComponent(() => z.int()))),
  /** The size of each component's largest volume. */
  volumeSizes: z.object({ pd: string(64), tikv: string(64) }).partial(),
  templates: z.object(perComponent(() => template)).partial(),
  appliedAt: time,
});

export const status = z.object({
  phase: z.enum(['Pending', 'Creating', 'Running', 'Modifying', 'Deleting']),
  id: text.describe('Part of the name of everything that the Cluster creates.'),
  syncedGeneration: z.int().describe('The last generation for which every task was ready.'),
  frozenFeatures: z.record(text, z.boolean()),
  /** Set before the first write to a data plane or a cloud, and cleared once everything there is destroyed. */
  provisioned: z.boolean().describe('Something may exist on the data plane or in the cloud.'),
  dataRetention: retention.describe('As it was when deletion began.'),
  endpoint: text,
  served: z.boolean().describe('Clients have been able to connect, so the database may hold data.'),
  securityGroupId: text,
  kms: z.object({ arn: text, requestedAt: time }).partial(),
  db: db.partial(),
  /** The last revision whose settings PD had, and the settings to reset if a later revision leaves them out. */
  pdSettings: z.object({ revision: text, names: texts }).partial(),
  /** The volumes that hold the database. Pawl compares them with the claims to notice lost data. */
  data: z.object({ planeUid: text, pd: texts, tikv: texts }).partial(),
  /** PersistentVolumes that still exist, and that no pod of the database uses. */
  unusedVolumes: texts,
  backup: backupStatus,
  restore: lenient(z.enum(['Pending', 'Running', 'Failed', 'Complete'])),
  /** The code of the last loss of data that a person accepted. */
  acceptedLoss: text,
  lastBackupDue: z.boolean().describe('A last backup was needed when deletion began.'),
  lastBackup: text.describe('Where the backup before the deletion is.'),
  /** The step that a person has approved to go on without its last backup. */
  waived: text,
  reuse: lenient(z.enum(['Taken', 'Complete'])),
  tls: z.object({ expiresAt: time, authority: text.describe('In PEM, for clients to trust.') }).partial(),
  deadStores: z.array(lenient(z.object({ id: text, pod: text }))),
  replacement,
  tasks: z.array(lenient(taskStatus)),
  /** Fields and flags that have no effect. Each warning was announced once, as an Event. */
  warnings: z.array(warning),
});
