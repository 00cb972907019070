/** The kinds that the agents read. One object that they cannot decode fails their whole list of that kind. */
import { isDeepStrictEqual } from 'node:util';
import {
  crdOf,
  Crds,
  FIELD_MANAGER,
  fieldOf,
  object,
  objectName,
  rootSchema,
  type Desired,
  type KubeObject,
  type ResourceType,
  type Schema,
} from 'pawl';
import { gateFlags } from './features.ts';
import { AppliedWorks, ClusterClaims, type Klusterlet } from './resource.ts';

const text = (description: string, rest: Schema = {}): Schema => ({ type: 'string', description, ...rest });

const appliedResource = object(
  {
    group: text('The API group, which is empty for the core kinds.'),
    version: text('The API version within that group.'),
    resource: text('The plural name of the kind.'),
    namespace: text('Empty for a cluster-scoped object.'),
    name: text('The object’s name.'),
    uid: text('Tells the object from a later one of the same name.'),
  },
  ['version', 'resource', 'name'],
);

const WORK_SCHEMA = rootSchema('What the work agent has created here for one ManifestWork on its hub.', {
  spec: object(
    {
      hubHash: text('Identifies the hub, by a hash of its address.'),
      manifestWorkName: text('The ManifestWork’s name on that hub.'),
      agentID: text('The work agent that looks after these objects.'),
    },
    ['hubHash', 'manifestWorkName'],
  ),
  status: object({
    appliedResources: { type: 'array', description: 'The objects created.', items: appliedResource },
    evictionStartTime: text('When the agent found the ManifestWork gone.', { format: 'date-time' }),
  }),
});

const CLAIM_SCHEMA = rootSchema(
  'A fact about this cluster, which the registration agent reports to the hub.',
  {
    spec: object({ value: text('The fact, as text. Quote a number.', { minLength: 1, maxLength: 1024 }) }),
  },
);

const SCHEMAS = new Map<ResourceType, Schema>([
  [AppliedWorks, WORK_SCHEMA],
  [ClusterClaims, CLAIM_SCHEMA],
]);

/** Earlier releases of Pawl installed these. Any other CRD is somebody else's, or has its schema already. */
function isPawlsWithoutSchema(crd: KubeObject): boolean {
  const { versions } = fieldOf(crd, 'spec') as { versions: { schema?: { openAPIV3Schema?: Schema } }[] };
  const schemaless = [{ type: 'object', 'x-kubernetes-preserve-unknown-fields': true }];
  const authors = (crd.metadata.managedFields ?? []).filter(
    ({ fieldsV1 }) =>
      (fieldsV1 as Record<string, Schema | undefined> | undefined)?.['f:spec']?.['f:versions'],
  );
  return (
    isDeepStrictEqual(
      versions.map(({ schema }) => schema?.openAPIV3Schema),
      schemaless,
    ) && authors.some(({ manager }) => manager === FIELD_MANAGER)
  );
}

export const AGENT_CRDS = [...SCHEMAS].map(([type, openAPIV3Schema]): Desired => {
  const subresources = type === AppliedWorks ? { status: {} } : undefined;
  const { metadata, spec } = crdOf(type, { subresources, schema: { openAPIV3Schema } });
  return {
    type: Crds,
    metadata,
    content: { spec },
    contentMatches: (live) => !isPawlsWithoutSchema(live),
    onlyAsRead: true,
  };
});

export function kindsReadBy({ spec = {} }: Klusterlet): ResourceType[] {
  const claimsOff = gateFlags(spec, 'registrationConfiguration').includes(
    '--feature-gates=ClusterClaim=false',
  );
  return claimsOff ? [AppliedWorks] : [ClusterClaims, AppliedWorks];
}

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** As for the agents' decoder, only types count: null, and missing or unknown fields, do no harm. */
function mistyped(schema: Schema, value: unknown, path: string[]): string[] {
  if (value === undefined || value === null) return [];
  const wrong = (wanted: string): string[] => [`${path.join('.')} must be ${wanted}`];
  if (schema.format === 'date-time')
    return typeof value === 'string' && TIME.test(value) && !Number.isNaN(Date.parse(value))
      ? []
      : wrong('an RFC 3339 time');
  if (schema.type === 'string') return typeof value === 'string' ? [] : wrong('a string');
  if (schema.type === 'array') {
    return Array.isArray(value)
      ? value.flatMap((item, index) => mistyped(schema.items as Schema, item, [...path, String(index)]))
      : wrong('a list');
  }
  if (typeof value !== 'object' || Array.isArray(value)) return wrong('an object');
  return Object.entries((schema.properties ?? {}) as Record<string, Schema>).flatMap(([name, field]) =>
    mistyped(field, (value as Record<string, unknown>)[name], [...path, name]),
  );
}

/** A schema checks only writes, so what was stored before it, or under another's CRD, can still be unreadable. */
export function whyUnreadable(type: ResourceType, stored: KubeObject): string | undefined {
  const [problem] = mistyped(SCHEMAS.get(type) ?? {}, stored, []);
  return problem && `${objectName(type, stored.metadata)} (${problem})`;
}
