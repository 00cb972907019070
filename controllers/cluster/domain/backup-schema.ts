/** The parts of the Cluster kind that are about backups and restoring. */
import { z } from 'pawl';
import { dnsName, lenient, rules, string, type Rule } from './schema.ts';

const location = string(512).regex(/^(s3|gs):\/\/[a-z0-9][-a-z0-9._]+[a-z0-9](\/\w[\w.=-]*)*\/?$/);

const bucket = z.object({
  location,
  region: string(63)
    .regex(/^[-a-z0-9]+$/)
    .describe('Of an S3 bucket.')
    .optional(),
  endpoint: string()
    .regex(/^https?:\/\/[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]{1,5})?\/?$/)
    .describe('Of a service that is compatible with S3.')
    .optional(),
  projectId: string(100)
    .regex(/^[a-z0-9][-a-z0-9.:]*[a-z0-9]$/)
    .describe('Of a GCS bucket.')
    .optional(),
  secretName: dnsName
    .describe('A Secret in this namespace with access_key and secret_key for S3, or credentials for GCS.')
    .optional(),
});
export type Bucket = z.output<typeof bucket>;

const BUCKET_RULES: Rule[] = [
  {
    rule: "has(self.projectId) == self.location.startsWith('gs:')",
    message: 'is required for a gs:// location, and only for that',
    fieldPath: '.projectId',
  },
  {
    rule: "(has(self.region) || has(self.endpoint)) == self.location.startsWith('s3:')",
    message: 'an s3:// location needs region or endpoint, and a gs:// location takes neither',
    fieldPath: '.region',
  },
];

export const backupSpec = bucket
  .extend({
    location: location.describe('Such as s3://bucket/folder or gs://bucket/folder.'),
    schedule: string(100)
      .regex(/^[0-5]?[0-9]( [-0-9A-Za-z*,/]+){4}$/)
      .default('0 0 * * *')
      .describe('Five cron fields, in UTC. The minute is one number, so backups are at most hourly.'),
    keepDays: z.int().min(1).max(366).default(7).describe('How far back a restore must be able to go.'),
    pointInTime: z.boolean().default(false).describe('Also streams every change to the bucket.'),
  })
  .meta(rules(...BUCKET_RULES));
export type BackupSpec = z.output<typeof backupSpec>;

export const restoreSpec = bucket
  .extend({
    location: location.describe('One backup, as status.backup of its Cluster gives it.'),
    pointInTime: z
      .object({
        log: location.describe('As in status.backup.pointInTime.log.'),
        time: z.iso.datetime({ offset: true }).max(40).describe('Later than the backup in location.'),
      })
      .optional(),
    passwordSecretName: dnsName
      .describe('A Secret in this namespace whose password is root’s in the backup.')
      .optional(),
    withoutAccounts: z
      .boolean()
      .describe('Leaves out users and privileges, and gives root a new password.')
      .optional(),
  })
  .meta(
    rules(
      ...BUCKET_RULES,
      {
        rule: 'has(self.passwordSecretName) != (has(self.withoutAccounts) && self.withoutAccounts)',
        message: 'must name the Secret with the backup’s root password, unless withoutAccounts is true',
        fieldPath: '.passwordSecretName',
      },
      {
        rule: "!has(self.pointInTime) || self.pointInTime.log.startsWith('s3:') == self.location.startsWith('s3:')",
        message: 'must be in the same cloud as location',
        fieldPath: '.pointInTime.log',
      },
    ),
  );
export type RestoreSpec = z.output<typeof restoreSpec>;

/** Without it, the Cluster would open its endpoint to a database that is empty or half restored. */
export const RESTORE_IS_FIXED: Rule = {
  rule: `has(self.spec.restore) ? has(oldSelf.spec.restore) && self.spec.restore == oldSelf.spec.restore : !has(oldSelf.spec.restore) || (has(oldSelf.status) && has(oldSelf.status.restore) && oldSelf.status.restore == 'Complete')`,
  message: 'can only be set on creation, and removed once the restore is complete',
  fieldPath: '.spec.restore',
};

export const workloadIdentity = z
  .object({
    awsRoleArn: string(2048).regex(/^arn:aws[-a-z]*:iam::[0-9]{12}:role\/[\w+=,.@/-]+$/),
    gcpServiceAccount: string().regex(/^[-a-z0-9.]+@[-a-z0-9.]+$/),
  })
  .partial()
  .describe('Who TiKV and the backup Jobs are in the cloud, for a bucket with no secretName.');

const [text, time] = [z.string(), z.iso.datetime()];
const goodBackup = lenient(z.object({ location: text, time, version: text.optional() }));

export const backupStatus = z
  .object({
    lastGood: goodBackup,
    recent: z.array(goodBackup).describe('The newest good backups, newest first.'),
    pointInTime: lenient(z.object({ log: text, from: time.optional(), to: time.optional() })),
    running: text.describe('The backup that is under way.'),
    nextAt: time,
    overdueAt: time,
    failure: lenient(z.object({ reason: text, message: text })),
    /** What became of the last request for a backup. It has neither `location` nor `failure` until it ends. */
    request: lenient(z.object({ id: text, location: text.optional(), failure: text.optional() })),
  })
  .partial();
export type BackupStatus = z.output<typeof backupStatus>;
