/** The Cluster kind. */
import { defineResource, z, type ObjectOf } from 'pawl';
import {
  backupSpec,
  backupStatus,
  RESTORE_IS_FIXED,
  restoreSpec,
  workloadIdentity,
} from './backup-schema.ts';
import { TASK_NAMES } from './graph.ts';
import {
  apiVersion,
  dnsName,
  immutable,
  lenient,
  perComponent,
  planeSchema,
  rules,
  string,
  type Component,
  type Rule,
} from './schema.ts';

/** Earlier versions of TiDB have no `initialize-sql-file`, so their root user would have no password. */
export const OLDEST_VERSION = 'v6.5.1';

/** A number above zero. */
const AMOUNT = '(0*[1-9][0-9]*(\\.[0-9]{1,3})?|0*\\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9]))';
/** It refuses a small number with no unit, or with `m`, where `Gi` or `Mi` must have been meant. */
const bytes = string(16).regex(new RegExp(`^(${AMOUNT}([MGTP]i?|Ki|k)|[1-9][0-9]{6,})$`));
const cores = z
  .string()
  .max(10)
  .regex(new RegExp(`^([1-9][0-9]{0,5}m|${AMOUNT})$`));
const tuning = z.int().min(1).max(1_000_000).describe('Needs the volume-attributes-class flag.').optional();
const toggle = z.boolean().default(false);
const retention = z.enum(['Retain', 'Delete']);

const storage = z
  .object({
    size: bytes.describe('Of each volume, such as 100Gi.'),
    className: dnsName.describe('An existing StorageClass, instead of one of the Cluster’s own.').optional(),
    iops: tuning,
    throughputMiB: tuning,
  })
  .meta(rules(immutable('className')));

const pods = z.object({
  replicas: z.int().min(1).max(1000),
  cpu: z.union([z.int().min(1), cores]).describe('Each pod’s request and limit, such as 4 or 500m.'),
  memory: bytes.describe('Each pod’s request and limit, such as 8Gi.'),
  machineType: string(63).describe('Gives the component node pools of its own, of this type.').optional(),
});

function component(
  name: Component,
): z.ZodType<z.output<typeof pods> & { storage?: z.output<typeof storage> }> {
  const members = z.literal([1, 3, 5, 7]).meta({ type: 'integer' });
  const schemas = {
    pd: pods.extend({ replicas: members, storage }),
    tikv: pods.extend({ storage }),
    tidb: pods,
  };
  return schemas[name].meta(rules(immutable('machineType')));
}

/** A size that no volume has reached can be lowered again. Otherwise a class that cannot expand would trap the Cluster. */
function onlyGrows(name: Component): Rule {
  const size = `spec.${name}.storage.size`;
  const reached = ['status', 'db', 'volumeSizes', name];
  const known = reached.map((_, index) => `has(oldSelf.${reached.slice(0, index + 1).join('.')})`);
  const atLeast = (path: string): string => `!quantity(self.${size}).isLessThan(quantity(oldSelf.${path}))`;
  return {
    rule: `!isQuantity(self.${size}) || ${atLeast(size)} || (${known.join(' && ')} && ${atLeast(reached.join('.'))})`,
    message: `can only grow, or go back as far as ${reached.join('.')}`,
    fieldPath: `.${size}`,
  };
}

const hasPassword: Rule = {
  // A Cluster that already has an older version must still accept other edits, and its deletion.
  rule: "!self.matches('^v([0-5][.]|6[.][0-4][.]|6[.]5[.]0$)') || (oldSelf.hasValue() && oldSelf.value() == self)",
  optionalOldSelf: true,
  message: `must be ${OLDEST_VERSION} or later, since earlier versions leave root with no password`,
};
const version = string(16).regex(/^v(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}$/);

const noHostBits: Rule = {
  // EC2 would store 10.1.2.3/8 as 10.0.0.0/8, and the two would never compare equal.
  rule: 'isCIDR(self) && cidr(self) == cidr(self).masked()',
  message: 'must be a range with no host bits, such as 10.0.0.0/8',
};
const cidr = string(18).regex(/^[0-9./]+$/);
const cidrs = z.array(cidr.meta(rules(noHostBits))).max(60);
const serviceType = z.enum(['ClusterIP', 'Internal', 'Public']).default('ClusterIP');

const service = z
  .object({
    type: serviceType.describe('Internal and Public are load balancers.'),
    allowedCIDRs: cidrs.optional().meta({
      description: 'The IPv4 ranges that may reach the load balancer.',
      'x-kubernetes-list-type': 'set',
    }),
  })
  .meta(
    rules(immutable('type'), {
      rule: "self.type == 'ClusterIP' || (has(self.allowedCIDRs) && size(self.allowedCIDRs) > 0)",
      message: 'must list who may reach the load balancer',
      fieldPath: '.allowedCIDRs',
    }),
  );

const keyId = string(2048).describe('The customer’s key, for the cmek flag.').optional();

const spec = z.object({
  paused: toggle.describe('Nothing is written while this is true, even during deletion.'),
  deletionProtection: toggle.describe('A deleted Cluster loses nothing while this is true.'),
  configRevisionRef: z.object({ name: dnsName.describe('A ConfigRevision.').optional() }).optional(),
  networkName: dnsName.describe('A Network in this namespace, which names the data plane.').optional(),
  kubernetes: planeSchema('The data plane, for a Cluster with no Network.').optional(),
  version: version.describe('Of TiDB, such as v8.5.2.').meta(rules(hasPassword)),
  ...perComponent(component),
  encryption: z.object({ keyId }).optional(),
  service: service.default({ type: 'ClusterIP' }),
  tokenAuth: toggle.describe('Lets users log in with tokens signed by a key of the Cluster’s own.'),
  dataRetention: retention.default('Retain').describe('Whether volumes and the key outlive the Cluster.'),
  backup: backupSpec.optional(),
  restore: restoreSpec.optional(),
  workloadIdentity: workloadIdentity.optional(),
  imagePullSecrets: z
    .array(z.object({ name: dnsName.max(240) }))
    .max(8)
    .describe('Secrets in this namespace, which Pawl copies to the data plane.')
    .optional(),
});

const [text, texts, time] = [z.string(), z.array(z.string()), z.iso.datetime()];

const taskStatus = z.object({
  name: lenient(z.enum(TASK_NAMES)),
  state: lenient(z.enum(['Ready', 'Waiting', 'Failed'])),
  message: text.optional(),
  firstReadyAt: time.optional(),
});

/** A hash of a component's image, size and configuration, and the StatefulSet revision that its pods had with them. */
const template = lenient(z.object({ hash: text, revision: text }));
const warningReason = lenient(
  z.enum(['FeatureFrozen', 'FeatureIgnored', 'StoresUnlabelled', 'BackupNotDeleted']),
);
const warning = lenient(z.object({ reason: warningReason, message: text }));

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

const status = z.object({
  phase: z.enum(['Pending', 'Creating', 'Running', 'Modifying', 'Deleting']),
  id: text.describe('Part of the name of everything that the Cluster creates.'),
  syncedGeneration: z.int().describe('The last generation for which every task was ready.'),
  frozenFeatures: z.record(text, z.boolean()),
  /** Set before the first write to a data plane or a cloud, and cleared once everything there is destroyed. */
  provisioned: z.boolean().describe('Something may exist on the data plane or in the cloud.'),
  dataRetention: retention.describe('As it was when deletion began.'),
  endpoint: text,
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
  lastBackup: text.describe('Where the backup before the deletion is.'),
  /** The step that a person has approved to go on without its last backup. */
  waived: text,
  tasks: z.array(lenient(taskStatus)),
  /** Fields and flags that have no effect. Each warning was announced once, as an Event. */
  warnings: z.array(warning),
});

export const Clusters = defineResource({
  apiVersion,
  kind: 'Cluster',
  description: 'A managed TiDB cluster, with its node pools, storage, credentials and load balancer.',
  // A database can serve while a change to it is still under way, so Ready says whether it serves.
  settledCondition: 'Synced',
  stuckEvent: 'ReconcileFail',
  spec: spec.meta(
    rules(
      {
        rule: 'has(self.networkName) != has(self.kubernetes)',
        message: 'must have exactly one of networkName and kubernetes',
      },
      ...['networkName', 'kubernetes', 'encryption.keyId'].map(immutable),
    ),
  ),
  status,
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')",
      message: 'metadata.name must be at most 40 lower-case letters, digits and dashes',
    },
    onlyGrows('pd'),
    onlyGrows('tikv'),
    RESTORE_IS_FIXED,
  ],
  columns: [
    { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
    { name: 'Version', type: 'string', jsonPath: '.status.db.version' },
    { name: 'Endpoint', type: 'string', jsonPath: '.status.endpoint' },
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Degraded', type: 'string', jsonPath: '.status.conditions[?(@.type=="Degraded")].status' },
    { name: 'Backup', type: 'date', jsonPath: '.status.backup.lastGood.time' },
  ],
});

export type Cluster = ObjectOf<typeof Clusters>;
export type Spec = Cluster['spec'];
export type Status = NonNullable<Cluster['status']>;
export type Phase = NonNullable<Status['phase']>;
export type Retention = Spec['dataRetention'];
export type TaskStatus = z.output<typeof taskStatus>;
export type Template = z.output<typeof template>;
export type Warning = z.output<typeof warning>;

export function phaseOf(cluster: Cluster): Phase {
  return cluster.status?.phase ?? 'Pending';
}
