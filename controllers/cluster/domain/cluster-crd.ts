import { defineCrd, object, type Schema } from 'pawl';
import { Clusters, perComponent, PHASES, type Component } from './resource.ts';
import { fixed, nameSchema, oneOf, rules, string, target } from './schema.ts';
import { OLDEST_VERSION } from './versions.ts';

const flag = (description: string): Schema => ({ type: 'boolean', description, default: false });
const positive = (description?: string): Schema => ({
  type: 'integer',
  description,
  minimum: 1,
  maximum: 1_000_000,
});
/** A number above zero. */
const AMOUNT = '([1-9][0-9]*(\\.[0-9]{1,3})?|0?\\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9]))';
/** A small number with no unit, or with `m`, is a slip for `Gi` or `Mi`. */
const bytes = (description: string): Schema =>
  string(description, { maxLength: 16, pattern: `^(${AMOUNT}([MGTP]i?|Ki|k)|[1-9][0-9]{6,})$` });
const text = { type: 'string' };
const texts = { type: 'array', items: text };
const time = { type: 'string', format: 'date-time' };
const RETENTIONS = ['Retain', 'Delete'];

const storage = object(
  {
    size: bytes('Of each volume, such as 100Gi.'),
    className: nameSchema('An existing StorageClass, instead of one of the Cluster’s own.'),
    iops: positive('Needs the volume-attributes-class flag.'),
    throughputMiB: positive('Needs the volume-attributes-class flag.'),
  },
  ['size'],
  rules(fixed('className')),
);

/** A size that no volume has grown to can be taken back, or a class that cannot expand would leave no way out. */
function onlyGrows(name: Component): [string, string, string] {
  const size = `spec.${name}.storage.size`;
  const reached = ['status', 'db', 'volumeSizes', name];
  const known = reached
    .map((_, index) => `has(oldSelf.${reached.slice(0, index + 1).join('.')})`)
    .join(' && ');
  const atLeast = (path: string): string => `!quantity(self.${size}).isLessThan(quantity(oldSelf.${path}))`;
  return [
    `!isQuantity(self.${size}) || ${atLeast(size)} || (${known} && ${atLeast(reached.join('.'))})`,
    `can only grow, or go back as far as ${reached.join('.')}`,
    `.${size}`,
  ];
}

const version = string('Of TiDB, such as v8.5.2.', {
  maxLength: 16,
  pattern: '^v(0|[1-9][0-9]*)(\\.(0|[1-9][0-9]*)){2}$',
  'x-kubernetes-validations': [
    {
      // A Cluster that already has such a version must still be able to change, and to be deleted.
      rule: "!self.matches('^v([0-5][.]|6[.][0-4][.]|6[.]5[.]0$)') || (oldSelf.hasValue() && oldSelf.value() == self)",
      optionalOldSelf: true,
      message: `must be ${OLDEST_VERSION} or later, since earlier versions leave root with no password`,
    },
  ],
});

function component(name: Component): Schema {
  const stored = name !== 'tidb';
  const properties = {
    replicas: name === 'pd' ? { type: 'integer', enum: [1, 3, 5, 7] } : { ...positive(), maximum: 1000 },
    cpu: {
      description: 'Each pod’s request and limit, such as 4 or 500m.',
      'x-kubernetes-int-or-string': true,
      anyOf: [{ type: 'integer' }, { type: 'string' }],
      pattern: `^([1-9][0-9]{0,5}m|${AMOUNT})$`,
      maxLength: 10,
      minimum: 1,
    },
    memory: bytes('Each pod’s request and limit, such as 8Gi.'),
    machineType: string('Gives the component node pools of its own, of this type.', { maxLength: 63 }),
    ...(stored && { storage }),
  };
  return object(
    properties,
    ['replicas', 'cpu', 'memory', ...(stored ? ['storage'] : [])],
    rules(fixed('machineType')),
  );
}

const service = object(
  {
    type: oneOf(['ClusterIP', 'Internal', 'Public'], 'Internal and Public are load balancers.', 'ClusterIP'),
    allowedCIDRs: {
      type: 'array',
      description: 'The IPv4 ranges that may reach the load balancer.',
      maxItems: 60,
      'x-kubernetes-list-type': 'set',
      items: string(undefined, {
        maxLength: 18,
        pattern: '^[0-9./]+$',
        // EC2 would store 10.1.2.3/8 as 10.0.0.0/8, and the rules would never compare equal.
        ...rules([
          'isCIDR(self) && cidr(self) == cidr(self).masked()',
          'must be a range with no host bits, such as 10.0.0.0/8',
        ]),
      }),
    },
  },
  undefined,
  {
    default: { type: 'ClusterIP' },
    ...rules(fixed('type'), [
      "self.type == 'ClusterIP' || (has(self.allowedCIDRs) && size(self.allowedCIDRs) > 0)",
      'must list who may reach the load balancer',
      '.allowedCIDRs',
    ]),
  },
);

const status = {
  phase: oneOf(PHASES),
  id: { ...text, description: 'Part of the name of everything that the Cluster creates.' },
  syncedGeneration: { type: 'integer', description: 'The last generation for which every task was ready.' },
  frozenFeatures: { type: 'object', additionalProperties: { type: 'boolean' } },
  provisioned: { type: 'boolean', description: 'Something may exist on the data plane or in the cloud.' },
  dataRetention: oneOf(RETENTIONS, 'As it was when deletion began.'),
  endpoint: text,
  securityGroupId: text,
  kms: object({ arn: text, requestedAt: time }),
  db: object({
    version: text,
    startedVersion: text,
    replicas: object(perComponent(() => ({ type: 'integer' }))),
    volumeSizes: object({
      pd: string(undefined, { maxLength: 64 }),
      tikv: string(undefined, { maxLength: 64 }),
    }),
    templates: object(perComponent(() => object({ hash: text, revision: text }))),
    appliedAt: time,
  }),
  pdSettings: object({ revision: text, names: texts }),
  data: object({ planeUid: text, pd: texts, tikv: texts }),
  unusedVolumes: texts,
  tasks: { type: 'array', items: object({ name: text, state: text, message: text, firstReadyAt: time }) },
  warnings: { type: 'array', items: object({ reason: text, message: text }) },
};

export const clusterCrd = defineCrd(Clusters, {
  description: 'A managed TiDB cluster, with its node pools, storage, credentials and load balancer.',
  spec: {
    paused: flag('Nothing is written while this is true, even during deletion.'),
    deletionProtection: flag('A deleted Cluster loses nothing while this is true.'),
    configRevisionRef: object({ name: nameSchema('A ConfigRevision.') }),
    networkName: nameSchema('A Network in this namespace, which names the data plane.'),
    kubernetes: target('The data plane, for a Cluster with no Network.'),
    version,
    ...perComponent(component),
    encryption: object({ keyId: string('The customer’s key, for the cmek flag.', { maxLength: 2048 }) }),
    service,
    tokenAuth: flag('Lets users log in with tokens signed by a key of the Cluster’s own.'),
    dataRetention: oneOf(RETENTIONS, 'Whether volumes and the key outlive the Cluster.', 'Retain'),
  },
  status,
  constraints: {
    spec: {
      required: ['version', 'pd', 'tikv', 'tidb'],
      ...rules(
        [
          'has(self.networkName) != has(self.kubernetes)',
          'must have exactly one of networkName and kubernetes',
        ],
        ...['networkName', 'kubernetes', 'encryption.keyId'].map(fixed),
      ),
    },
    root: {
      required: ['spec'],
      ...rules(
        [
          "self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')",
          'metadata.name must be at most 40 lower-case letters, digits and dashes',
        ],
        onlyGrows('pd'),
        onlyGrows('tikv'),
      ),
    },
  },
  columns: [
    { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
    { name: 'Version', type: 'string', jsonPath: '.status.db.version' },
    { name: 'Endpoint', type: 'string', jsonPath: '.status.endpoint' },
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Degraded', type: 'string', jsonPath: '.status.conditions[?(@.type=="Degraded")].status' },
  ],
});
