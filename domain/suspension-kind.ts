/** The `Suspension` kind. It stores the suspension of a virtual resource, which has no object to annotate. */
import { crdOf, object, rootSchema } from './crd.ts';
import { fit, shortHash } from './identity.ts';
import { resourceType, type Key, type KubeObject } from './kubernetes.ts';
import { oneLine } from './text.ts';

export interface Suspension extends KubeObject {
  /** Without a name, it covers every resource of the kind. */
  spec: { kind: string; name?: string; by?: string; reason?: string };
}

/** A virtual resource. A singleton's name is empty. */
export interface Covered {
  kind: string;
  name: string;
}

export const Suspensions = resourceType<Suspension>(
  'pawl.dev/v1alpha1',
  'Suspension',
  'suspensions',
  'Cluster',
);

export const NOT_INSTALLED =
  'the Suspension kind is not installed: run "pawl crds | kubectl apply -f -", or upgrade the Helm chart';

const text = (description: string, maxLength: number): Record<string, unknown> => ({
  type: 'string',
  description,
  maxLength,
});

export const SUSPENSION_CRD = crdOf(Suspensions, {
  additionalPrinterColumns: [
    { name: 'Kind', type: 'string', jsonPath: '.spec.kind' },
    { name: 'Resource', type: 'string', jsonPath: '.spec.name' },
    { name: 'By', type: 'string', jsonPath: '.spec.by' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Reason', type: 'string', jsonPath: '.spec.reason', priority: 1 },
  ],
  schema: {
    openAPIV3Schema: rootSchema(
      'Stops Pawl from changing a virtual resource, for as long as this object exists.',
      {
        spec: object(
          {
            kind: {
              ...text('A virtual kind, as "pawl get" shows it. Other kinds take an annotation.', 63),
              pattern: '^[A-Za-z][A-Za-z0-9]*$',
            },
            name: text('The resource. Leave it out to cover every resource of the kind.', 1024),
            by: text('Who suspended it.', 1024),
            reason: text('Why.', 1024),
          },
          ['kind'],
        ),
      },
      { required: ['spec'] },
    ),
  },
});

export function isOfKind({ spec }: Pick<Suspension, 'spec'>, kind: string): boolean {
  return spec.kind.toLowerCase() === kind.toLowerCase();
}

export function covers(suspension: Pick<Suspension, 'spec'>, { kind, name }: Covered): boolean {
  return isOfKind(suspension, kind) && [name, ''].includes(suspension.spec.name ?? '');
}

/** Resuming one resource deletes only these, since a wider Suspension holds other resources too. */
export function coversOnly(suspension: Suspension, { kind, name }: Covered): boolean {
  return isOfKind(suspension, kind) && (suspension.spec.name ?? '') === name;
}

/** "Suspension caliconode.n1, by ana: looking into a leak". */
export function suspensionText({ metadata, spec: { by, reason } }: Suspension): string {
  return oneLine(`Suspension ${metadata.name}${by ? `, by ${by}` : ''}${reason ? `: ${reason}` : ''}`);
}

/** The same resource always gets the same object name, so a repeated create makes no second object. */
export function suspensionOf(
  { kind, name }: Covered,
  by?: string,
): Pick<Suspension, 'spec'> & { metadata: Key } {
  const plain = /^([a-z\d]+([.-][a-z\d]+)*)?$/.test(name) && name.length <= 180 ? name : shortHash(name);
  return {
    metadata: { name: [kind.toLowerCase(), plain].filter(Boolean).join('.') },
    spec: { kind, name: name || undefined, by: by && fit(by, 1024) },
  };
}
