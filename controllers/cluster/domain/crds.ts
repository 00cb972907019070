import { crdOf, object, rootSchema, standInCrd, type Crd, type ResourceType, type Schema } from 'pawl';
import { clusterCrd } from './cluster-crd.ts';
import { CoreClusters, GROUPS, NodePools, TidbClusters } from './kinds.ts';
import { Accounts, NETWORK_PHASES, Networks, perComponent, Revisions } from './resource.ts';
import { fixed, nameSchema, oneOf, rules, string, target } from './schema.ts';

const MAX_CONFIG_LENGTH = 65_536;

/** A kind that Clusters refer to, and that has no workflow. */
function referenceCrd(
  type: ResourceType,
  description: string,
  fields: { spec: Schema; status?: Schema },
  columns: Record<string, string>,
): Crd {
  return crdOf(type, {
    subresources: fields.status && { status: {} },
    additionalPrinterColumns: [
      ...Object.entries(columns).map(([name, jsonPath]) => ({ name, type: 'string', jsonPath })),
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ],
    schema: { openAPIV3Schema: rootSchema(description, fields, { required: ['spec'] }) },
  });
}

const networkCrd = referenceCrd(
  Networks,
  'A data plane that the Clusters of a namespace share, and that may hibernate.',
  {
    spec: target('The Kubernetes cluster that runs TiDB.', ['self == oldSelf', 'cannot be changed']),
    status: object({
      phase: oneOf(['', ...NETWORK_PHASES], 'Set by whoever owns the infrastructure. Empty is Normal.'),
    }),
  },
  { Provider: '.spec.provider', Cluster: '.spec.name', Region: '.spec.region', Phase: '.status.phase' },
);

const roleName = (description: string): Schema => string(description, { pattern: '^[\\w+=,.@/-]+$' });

const aws = object(
  {
    accountId: string(undefined, { maxLength: 12, pattern: '^[0-9]{12}$' }),
    partition: string(undefined, { maxLength: 20, pattern: '^aws[-a-z]*$', default: 'aws' }),
    roleName: roleName('The role that workers assume.'),
    readOnlyRoleName: roleName('The role that "pawl dry-run" assumes.'),
    externalId: string(undefined, { minLength: 2, maxLength: 1224, pattern: '^[\\w+=,.@:/-]+$' }),
    nodeRoleArn: string('The role of the nodes in node groups.', { maxLength: 2048, pattern: '^arn:' }),
  },
  ['accountId', 'roleName'],
);

const gcp = object(
  {
    projectId: string(undefined, { maxLength: 100, pattern: '^[a-z0-9][-a-z0-9.:]*[a-z0-9]$' }),
    providerConfigName: nameSchema('Crossplane’s ProviderConfig. The default is "default".'),
    nodeServiceAccount: string('The service account of the nodes in new node pools.'),
  },
  ['projectId'],
);

const allowedNamespaces = {
  type: 'array',
  description: 'The namespaces whose Clusters may use this Account.',
  items: nameSchema(),
};

const accountCrd = referenceCrd(
  Accounts,
  'An AWS account or a Google project, and who may use it.',
  {
    spec: object(
      { aws, gcp, allowedNamespaces },
      ['allowedNamespaces'],
      // In another account everything would seem to be gone already, and deletion would leave it all behind.
      rules(
        ['has(self.aws) != has(self.gcp)', 'must have exactly one of aws and gcp'],
        ...['aws.accountId', 'aws.partition', 'gcp.projectId'].map(fixed),
      ),
    ),
  },
  { AWS: '.spec.aws.accountId', GCP: '.spec.gcp.projectId', Namespaces: '.spec.allowedNamespaces' },
);

const image = (description: string): Schema =>
  string(description, { pattern: '^([\\w.-]+(:[0-9]+)?/)?[\\w.-]+(/[\\w.-]+)*$' });

const revisionCrd = referenceCrd(
  Revisions,
  'One fixed version of the images and configuration that Clusters run with.',
  {
    spec: object(
      {
        images: object(perComponent((name) => image(`Without a tag. The default is pingcap/${name}.`))),
        config: object(perComponent(() => string('TOML.', { minLength: 0, maxLength: MAX_CONFIG_LENGTH }))),
        auditImage: image('The audit sidecar, without a tag.'),
        diskType: string('The default is gp3 on EKS and pd-ssd on GKE.', { maxLength: 63 }),
      },
      undefined,
      { default: {}, ...rules(['self == oldSelf', 'cannot be changed: create another ConfigRevision']) },
    ),
  },
  { Disk: '.spec.diskType', Audit: '.spec.auditImage' },
);

export const crds = [clusterCrd, networkCrd, accountCrd, revisionCrd];

export const borrowedCrds = [
  standInCrd(TidbClusters),
  ...[CoreClusters, ...Object.values(GROUPS), NodePools].map((type) => standInCrd(type, { status: true })),
];
