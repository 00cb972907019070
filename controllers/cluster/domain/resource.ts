/** The Cluster kind. */
import { defineResource, z, type ObjectOf } from 'pawl';
import { backupSpec, RESTORE_IS_FIXED, restoreSpec, workloadIdentity } from './backup-schema.ts';
import {
  apiVersion,
  dnsName,
  immutable,
  perComponent,
  planeSchema,
  rules,
  string,
  type Component,
  type Rule,
} from './schema.ts';
import {
  retention,
  status,
  type replacement,
  type taskStatus,
  type template,
  type warning,
} from './status-schema.ts';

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
  rootDiskGiB: z.int().min(20).max(16_384).describe('The size of its nodes’ own disks.').optional(),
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
  return schemas[name].meta(
    rules(
      {
        rule: 'has(self.machineType) == has(oldSelf.machineType)',
        message: 'can be changed, but not added or removed',
        fieldPath: '.machineType',
      },
      {
        rule: 'has(self.machineType) || !has(self.rootDiskGiB)',
        message: 'needs machineType',
        fieldPath: '.rootDiskGiB',
      },
    ),
  );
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

const tlsSpec = z
  .object({
    enabled: z.boolean().default(true),
    secretName: dnsName.describe('A Secret in this namespace with tls.crt and tls.key.').optional(),
    dnsNames: z
      .array(string().regex(/^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/))
      .max(20)
      .describe('More names for the certificate that Pawl issues.')
      .optional(),
  })
  .meta(
    rules({
      rule: '!has(self.secretName) || !has(self.dnsNames)',
      message: 'is only for a certificate that Pawl issues, so not with secretName',
      fieldPath: '.dnsNames',
    }),
  );

const reuseSpec = z
  .object({
    name: string(40).regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/),
    id: string(8).regex(/^[0-9a-f]{8}$/),
  })
  .describe('The deleted Cluster that first made the retained volumes that this one takes.');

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
  reuse: reuseSpec.optional(),
  tls: tlsSpec.optional(),
  workloadIdentity: workloadIdentity.optional(),
  imagePullSecrets: z
    .array(z.object({ name: dnsName.max(240) }))
    .max(8)
    .describe('Secrets in this namespace, which Pawl copies to the data plane.')
    .optional(),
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
      { rule: '!has(self.restore) || !has(self.reuse)', message: 'must not have both restore and reuse' },
      ...['networkName', 'kubernetes', 'encryption.keyId', 'reuse'].map(immutable),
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
export type Replacement = z.output<typeof replacement>;
export type Template = z.output<typeof template>;
export type Warning = z.output<typeof warning>;

export function phaseOf(cluster: Cluster): Phase {
  return cluster.status?.phase ?? 'Pending';
}
