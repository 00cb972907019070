/** The `Suspension` kind. It stores the suspension of a virtual resource, which has no object to annotate. */
import * as z from 'zod';
import { fit, shortHash } from './identity.ts';
import type { Key } from './kubernetes.ts';
import { crdFor, defineResource, type ObjectOf } from './resource.ts';
import { oneLine } from './text.ts';

/** A virtual resource. A singleton's name is empty. */
export interface Covered {
  kind: string;
  name: string;
}

const text = (description: string, maxLength = 1024): z.ZodString =>
  // The API server counts characters and zod counts UTF-16 units, so the limit is left to the CRD.
  z.string().meta({ description, maxLength });

export const Suspensions = defineResource({
  apiVersion: 'pawl.dev/v1alpha1',
  kind: 'Suspension',
  scope: 'Cluster',
  description: 'Stops Pawl from changing a virtual resource, for as long as this object exists.',
  spec: z.object({
    kind: text('A virtual kind, as "pawl get" shows it. Other kinds take an annotation.', 63).regex(
      /^[A-Za-z][A-Za-z0-9]*$/,
    ),
    name: text('The resource. Leave it out to cover every resource of the kind.').optional(),
    by: text('Who suspended it.').optional(),
    reason: text('Why.').optional(),
  }),
  columns: [
    { name: 'Kind', type: 'string', jsonPath: '.spec.kind' },
    { name: 'Resource', type: 'string', jsonPath: '.spec.name' },
    { name: 'By', type: 'string', jsonPath: '.spec.by' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Reason', type: 'string', jsonPath: '.spec.reason', priority: 1 },
  ],
});

export type Suspension = ObjectOf<typeof Suspensions>;

export const SUSPENSION_CRD = crdFor(Suspensions);

export const NOT_INSTALLED =
  'the Suspension kind is not installed: run "pawl crds | kubectl apply -f -", or upgrade the Helm chart';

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

/** "Suspension lamp.hall, by ana: changing the bulb". */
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
