/** The kinds that the agents read. One object that an agent cannot decode fails its whole list of that kind. */
import { isDeepStrictEqual } from 'node:util';
import {
  crdFor,
  Crds,
  defineResource,
  FIELD_MANAGER,
  fieldOf,
  objectName,
  toApply,
  z,
  type Changes,
  type Desired,
  type KubeObject,
  type Live,
  type ResourceType,
} from 'pawl';
import { gateFlags, isEnabled } from './features.ts';
import type { Klusterlet } from './resource.ts';

const text = z.string('a string');
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;
const time = z
  .string('an RFC 3339 time')
  .refine((value) => TIME.test(value) && !Number.isNaN(Date.parse(value)), 'an RFC 3339 time')
  .meta({ format: 'date-time' });

const appliedResource = z.object({
  group: text.describe('The API group, which is empty for the core kinds.').optional(),
  version: text.describe('The API version within that group.'),
  resource: text.describe('The plural name of the kind.'),
  namespace: text.describe('Empty for a cluster-scoped object.').optional(),
  name: text.describe('The object’s name.'),
  uid: text.describe('Tells the object from a later one of the same name.').optional(),
});

export const AppliedWorks = defineResource({
  apiVersion: 'work.open-cluster-management.io/v1',
  kind: 'AppliedManifestWork',
  scope: 'Cluster',
  description: 'What the work agent has created here for one ManifestWork on its hub.',
  spec: z
    .object({
      hubHash: text.describe('Identifies the hub, by a hash of its address.'),
      manifestWorkName: text.describe('The ManifestWork’s name on that hub.'),
      agentID: text.describe('The work agent that looks after these objects.').optional(),
    })
    .optional(),
  status: z.object({
    appliedResources: z.array(appliedResource, 'a list').describe('The objects created.'),
    evictionStartTime: time.describe('When the agent found the ManifestWork gone.'),
  }),
});

export const ClusterClaims = defineResource({
  apiVersion: 'cluster.open-cluster-management.io/v1alpha1',
  kind: 'ClusterClaim',
  scope: 'Cluster',
  description: 'A fact about this cluster, which the registration agent reports to the hub.',
  spec: z
    .object({ value: text.min(1).max(1024).describe('The fact, as text. Quote a number.').optional() })
    .optional(),
});

export const ClusterProperties = defineResource({
  apiVersion: 'about.k8s.io/v1alpha1',
  kind: 'ClusterProperty',
  plural: 'clusterproperties',
  scope: 'Cluster',
  description: 'A fact about this cluster, in the form that SIG Multicluster defines.',
  spec: z.object({ value: text.min(1).describe('The fact, as text. Quote a number.') }).optional(),
  status: z.object({}),
  columns: [
    { name: 'value', type: 'string', jsonPath: '.spec.value' },
    { name: 'age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});

/** Earlier releases of Pawl installed these CRDs with no schema. No other existing CRD is ever replaced. */
function isPawlsWithoutSchema(crd: KubeObject): boolean {
  const { versions } = fieldOf(crd, 'spec') as { versions: { schema?: { openAPIV3Schema?: object } }[] };
  const schemas = versions.map(({ schema }) => schema?.openAPIV3Schema);
  const pawlWroteVersions = (crd.metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 = {} }) =>
      manager === FIELD_MANAGER && 'f:versions' in ((fieldsV1 as { 'f:spec'?: object })['f:spec'] ?? {}),
  );
  const schemaless = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return pawlWroteVersions && isDeepStrictEqual(schemas, [schemaless]);
}

function crdOf(type: ResourceType, annotations?: Record<string, string>): Desired {
  const { metadata, spec } = crdFor(type);
  return {
    type: Crds,
    metadata: { ...metadata, annotations },
    content: { spec },
    contentMatches: (live) => !isPawlsWithoutSchema(live),
    onlyAsRead: true,
  };
}

export const AGENT_CRDS = [crdOf(AppliedWorks), crdOf(ClusterClaims)];
/** The API server refuses a CRD in a k8s.io group that has no link to its approval. */
export const PROPERTIES_CRD = crdOf(ClusterProperties, {
  'api-approved.kubernetes.io': 'https://github.com/kubernetes/enhancements/pull/3084',
});

export function crdsOf({ spec }: Klusterlet): Desired[] {
  return isEnabled(spec, 'ClusterProperty') ? [...AGENT_CRDS, PROPERTIES_CRD] : AGENT_CRDS;
}

/** Only an existing CRD's schema matters: whoever installed it may have given it another approval link. */
export function crdChanges(klusterlet: Klusterlet, live: Live[]): Changes {
  const { apply } = toApply(crdsOf(klusterlet), live);
  return { apply: apply.filter((each) => !each.live || isPawlsWithoutSchema(each.live)), remove: [] };
}

export function kindsReadBy({ spec = {} }: Klusterlet): ResourceType[] {
  const gates = gateFlags(spec, 'registrationConfiguration');
  return [
    ...(gates.includes('--feature-gates=ClusterClaim=false') ? [] : [ClusterClaims]),
    ...(isEnabled(spec, 'ClusterProperty') ? [ClusterProperties] : []),
    AppliedWorks,
  ];
}

/**
 * Names a field that the agents cannot decode. Only a wrong type or a malformed time breaks their decoder. A CRD checks
 * only writes, so an object that was stored before the schema, or under another CRD, can still be unreadable.
 */
export function whyUnreadable(type: ResourceType, stored: KubeObject): string | undefined {
  const { spec = z.unknown(), status = z.unknown() } = type.definition ?? {};
  // Each message names what the field must be. Only objects have no message in their schema.
  const { error } = z
    .object({ spec, status })
    .safeParse(stored, { reportInput: true, error: () => 'an object' });
  const issue = error?.issues.find(
    ({ code, input }) =>
      (code === 'invalid_type' || code === 'custom') && input !== undefined && input !== null,
  );
  return issue && `${objectName(type, stored.metadata)} (${issue.path.join('.')} must be ${issue.message})`;
}
