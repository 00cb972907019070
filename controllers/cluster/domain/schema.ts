/** The pieces that the schemas of the four kinds share. */
import { z } from 'pawl';

export const GROUP = 'cloud.pawl.dev';
export const apiVersion = `${GROUP}/v1alpha1`;

export const COMPONENTS = ['pd', 'tikv', 'tidb'] as const;
export type Component = (typeof COMPONENTS)[number];
export type PerComponent<T> = Record<Component, T>;

export function perComponent<T>(of: (component: Component) => T): PerComponent<T> {
  return { pd: of('pd'), tikv: of('tikv'), tidb: of('tidb') };
}

/** Every string has a maximum length, which also bounds the cost of the CEL rules on it. */
export function string(maxLength = 253): z.ZodString {
  return z.string().min(1).max(maxLength);
}

export const dnsName = string().regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/);

export interface Rule {
  rule: string;
  message: string;
  fieldPath?: string;
  optionalOldSelf?: true;
}

/** CEL rules, for `.meta`. Only the API server checks them. */
export function rules(...list: Rule[]): z.GlobalMeta {
  return { 'x-kubernetes-validations': list };
}

/** Put this rule on the object that holds `path`. A rule on the field itself would not see it added or removed. */
export function immutable(path: string): Rule {
  const steps = path.split('.').map((_, index, fields) => fields.slice(0, index + 1).join('.'));
  const has = (root: string): string => `(${steps.map((step) => `has(${root}.${step})`).join(' && ')})`;
  // Optional chaining would be shorter, but the API server cannot bound its cost.
  const rule = `${has('self')} ? ${has('oldSelf')} && self.${path} == oldSelf.${path} : !${has('oldSelf')}`;
  return { rule, message: 'cannot be changed', fieldPath: `.${path}` };
}

/** The type says what Pawl writes, but the CRD accepts more. A status that another release wrote must stay valid. */
export function lenient<T extends z.ZodType>(schema: T): T {
  return schema.meta({ required: undefined, enum: undefined });
}

export const PROVIDERS = ['eks', 'gke', 'kubernetes'] as const;
export type Provider = (typeof PROVIDERS)[number];

const cloud = z.object({
  name: string(100)
    .regex(/^[0-9A-Za-z][-\w]*$/)
    .describe('The EKS or GKE cluster.'),
  region: string(63)
    .regex(/^[a-z][-a-z0-9]*[a-z0-9]$/)
    .describe('Its region, or on GKE its location.'),
  accountRef: z.object({ name: dnsName }),
  zones: z
    .array(z.object({ name: string(63), subnetId: string(63).describe('For EKS.').optional() }))
    .min(1)
    .max(8)
    .describe('Each gets a node pool for each component that has a machineType.')
    .meta(
      rules({
        rule: 'self.all(a, self.exists_one(b, a.name == b.name))',
        message: 'must not name a zone twice',
      }),
    ),
});

const kubeconfigSecretRef = z
  .object({ name: dnsName, key: string() })
  .describe(
    'For provider kubernetes: a Secret in this namespace. Without it, the cluster that Pawl runs in.',
  );

export type CloudPlaneSpec = { provider: 'eks' | 'gke' } & z.output<typeof cloud>;

/** Names a data plane: the Kubernetes cluster that runs TiDB. */
export type PlaneSpec =
  CloudPlaneSpec | { provider: 'kubernetes'; kubeconfigSecretRef?: z.output<typeof kubeconfigSecretRef> };

const PLANE_RULES: Rule[] = [
  ...Object.keys(cloud.shape).map((field) => ({
    rule: `has(self.${field}) == (self.provider != 'kubernetes')`,
    message: 'is required for providers eks and gke, and only for them',
    fieldPath: `.${field}`,
  })),
  {
    rule: "self.provider != 'eks' || !has(self.zones) || self.zones.all(z, has(z.subnetId))",
    message: 'each needs a subnetId on EKS',
    fieldPath: '.zones',
  },
  {
    rule: "self.provider == 'kubernetes' || !has(self.kubeconfigSecretRef)",
    message: 'is only for provider kubernetes',
    fieldPath: '.kubeconfigSecretRef',
  },
];

/** A CRD cannot hold a union, so the fields are optional and `PLANE_RULES` make them fit `PlaneSpec`. */
export function planeSchema(description: string, ...more: Rule[]): z.ZodType<PlaneSpec> {
  // Not `z.enum`: a Cluster whose provider only a newer CRD allows must be left alone, not reported as invalid.
  const provider = z.string().meta({ enum: PROVIDERS });
  const fields = { provider, ...cloud.partial().shape, kubeconfigSecretRef: kubeconfigSecretRef.optional() };
  return z.object(fields).meta({ description, ...rules(...PLANE_RULES, ...more) }) as z.ZodType<PlaneSpec>;
}
