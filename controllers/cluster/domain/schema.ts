/** The pieces that the four CRDs are written with. */
import { object, type Schema } from 'pawl';
import { PROVIDERS } from './resource.ts';

const DNS_NAME = '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$';

/** Every string has a limit, which also bounds the cost of the rules on it. */
export function string(description?: string, rest: Schema = {}): Schema {
  return { type: 'string', description, minLength: 1, maxLength: 253, ...rest };
}

export function nameSchema(description?: string): Schema {
  return string(description, { pattern: DNS_NAME });
}

export function oneOf(values: readonly string[], description?: string, fallback?: string): Schema {
  return { type: 'string', description, enum: values, default: fallback };
}

export function rules(...list: [rule: string, message: string, fieldPath?: string][]): Schema {
  return {
    'x-kubernetes-validations': list.map(([rule, message, fieldPath]) => ({ rule, message, fieldPath })),
  };
}

/** A rule for the object that holds `path`, since one on the field itself would not see it added or removed. */
export function fixed(path: string): [string, string, string] {
  const steps = path.split('.').map((_, index, fields) => fields.slice(0, index + 1).join('.'));
  const has = (root: string): string => `(${steps.map((step) => `has(${root}.${step})`).join(' && ')})`;
  // Optional chaining would be shorter, but the API server cannot bound its cost.
  const rule = `${has('self')} ? ${has('oldSelf')} && self.${path} == oldSelf.${path} : !${has('oldSelf')}`;
  return [rule, 'cannot be changed', `.${path}`];
}

const zone = object(
  { name: string(undefined, { maxLength: 63 }), subnetId: string('For EKS.', { maxLength: 63 }) },
  ['name'],
);

export function target(description: string, ...more: Parameters<typeof rules>): Schema {
  const properties = {
    provider: oneOf(PROVIDERS),
    name: string('The EKS or GKE cluster.', { maxLength: 100, pattern: '^[0-9A-Za-z][-\\w]*$' }),
    region: string('Its region, or on GKE its location.', {
      maxLength: 63,
      pattern: '^[a-z][-a-z0-9]*[a-z0-9]$',
    }),
    accountRef: object({ name: nameSchema() }, ['name']),
    zones: {
      type: 'array',
      description: 'Each gets a node pool for each component that has a machineType.',
      minItems: 1,
      maxItems: 8,
      items: zone,
      ...rules(['self.all(a, self.exists_one(b, a.name == b.name))', 'must not name a zone twice']),
    },
    kubeconfigSecretRef: object({ name: nameSchema(), key: string() }, ['name', 'key'], {
      description:
        'For provider kubernetes: a Secret in this namespace. Without it, the cluster that Pawl runs in.',
    }),
  };
  const cloud = ['name', 'region', 'accountRef', 'zones'].map((field): [string, string, string] => [
    `has(self.${field}) == (self.provider != 'kubernetes')`,
    'is required for providers eks and gke, and only for them',
    `.${field}`,
  ]);
  return object(properties, ['provider'], {
    description,
    ...rules(
      ...cloud,
      [
        "self.provider != 'eks' || !has(self.zones) || self.zones.all(z, has(z.subnetId))",
        'each needs a subnetId on EKS',
        '.zones',
      ],
      [
        "self.provider == 'kubernetes' || !has(self.kubeconfigSecretRef)",
        'is only for provider kubernetes',
        '.kubeconfigSecretRef',
      ],
      ...more,
    ),
  });
}
