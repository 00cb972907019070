/** The three kinds that a Cluster refers to. They have no workflow. */
import { defineResource, z, type ObjectOf } from 'pawl';
import { waitFor, type Wait } from './graph.ts';
import { apiVersion, dnsName, immutable, perComponent, planeSchema, rules, string } from './schema.ts';

function columns(paths: Record<string, string>): { name: string; type: string; jsonPath: string }[] {
  const own = Object.entries(paths).map(([name, jsonPath]) => ({ name, type: 'string', jsonPath }));
  return [...own, { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }];
}

export const Networks = defineResource({
  apiVersion,
  kind: 'Network',
  description: 'A data plane that the Clusters of a namespace share, and that may hibernate.',
  spec: planeSchema('The Kubernetes cluster that runs TiDB.', {
    rule: 'self == oldSelf',
    message: 'cannot be changed',
  }),
  status: z.object({
    phase: z
      .enum(['', 'Creating', 'Normal', 'Hibernating', 'Hibernated', 'WakeUp', 'PendingDelete'])
      .describe('Set by whoever owns the infrastructure. Empty is Normal.'),
  }),
  columns: columns({
    Provider: '.spec.provider',
    Cluster: '.spec.name',
    Region: '.spec.region',
    Phase: '.status.phase',
  }),
});
export type Network = ObjectOf<typeof Networks>;

export function networkWait(name: string, why: string): Wait {
  return waitFor('NetworkNotReady', `Network ${name} ${why}`);
}

/** A Network in PendingDelete stays usable, or its Clusters could never be destroyed. */
export function networkState({ metadata, status }: Network): 'usable' | 'asleep' | Wait {
  const phase = status?.phase || 'Normal';
  if (phase === 'Normal' || phase === 'PendingDelete') return 'usable';
  return phase === 'Hibernated' ? 'asleep' : networkWait(metadata.name, `is in phase ${phase}`);
}

const roleName = string().regex(/^[\w+=,.@/-]+$/);

const aws = z.object({
  accountId: string(12).regex(/^[0-9]{12}$/),
  partition: string(20)
    .regex(/^aws[-a-z]*$/)
    .default('aws'),
  roleName: roleName.describe('The role that workers assume.'),
  readOnlyRoleName: roleName.describe('The role that "pawl dry-run" assumes.').optional(),
  externalId: string(1224)
    .min(2)
    .regex(/^[\w+=,.@:/-]+$/)
    .optional(),
  nodeRoleArn: string(2048).regex(/^arn:/).describe('The role of the nodes in node groups.').optional(),
  nodeGroupQuota: z.int().min(1).describe('Its quota of node groups in each EKS cluster.').optional(),
});

const gcp = z.object({
  projectId: string(100).regex(/^[a-z0-9][-a-z0-9.:]*[a-z0-9]$/),
  providerConfigName: dnsName.describe('Crossplane’s ProviderConfig. The default is "default".').optional(),
  nodeServiceAccount: string().describe('The service account of the nodes in new node pools.').optional(),
});
export type GcpAccount = z.output<typeof gcp>;

const allowedNamespaces = z.array(dnsName).describe('The namespaces whose Clusters may use this Account.');

export const Accounts = defineResource({
  apiVersion,
  kind: 'Account',
  scope: 'Cluster',
  description: 'An AWS account or a Google project, and who may use it.',
  spec: z.object({ aws: aws.optional(), gcp: gcp.optional(), allowedNamespaces }).meta(
    rules(
      { rule: 'has(self.aws) != has(self.gcp)', message: 'must have exactly one of aws and gcp' },
      // In another account everything would seem to be gone already, and a deletion would leave it all behind.
      ...['aws.accountId', 'aws.partition', 'gcp.projectId'].map(immutable),
    ),
  ),
  columns: columns({
    AWS: '.spec.aws.accountId',
    GCP: '.spec.gcp.projectId',
    Namespaces: '.spec.allowedNamespaces',
  }),
});
export type Account = ObjectOf<typeof Accounts>;

const image = string().regex(/^([\w.-]+(:[0-9]+)?\/)?[\w.-]+(\/[\w.-]+)*$/);
const images = perComponent((name) => image.describe(`Without a tag. The default is pingcap/${name}.`));
const configs = perComponent(() => z.string().max(65_536).describe('TOML.'));

export const Revisions = defineResource({
  apiVersion,
  kind: 'ConfigRevision',
  scope: 'Cluster',
  description: 'One fixed version of the images and configuration that Clusters run with.',
  spec: z
    .object({
      images: z
        .object({ ...images, br: image.describe('Without a tag. The default is pingcap/br.') })
        .partial(),
      config: z.object(configs).partial(),
      auditImage: image.describe('The audit sidecar, without a tag.'),
      diskType: string(63).describe('The default is gp3 on EKS and pd-ssd on GKE.'),
    })
    .partial()
    .meta(rules({ rule: 'self == oldSelf', message: 'cannot be changed: create another ConfigRevision' })),
  columns: columns({ Disk: '.spec.diskType', Audit: '.spec.auditImage' }),
});
export type RevisionSpec = ObjectOf<typeof Revisions>['spec'];
