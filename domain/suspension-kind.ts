/** The `Suspension` kind. It stores a freeze, or the suspension of a virtual resource, which has no object to annotate. */
import * as z from 'zod';
import { fit, shortHash } from './identity.ts';
import type { Key, Labels } from './kubernetes.ts';
import { crdFor, defineResource, type ObjectOf } from './resource.ts';
import { oneLine } from './text.ts';

/** A resource. A singleton's name is empty. */
export interface Covered extends Key {
  kind: string;
  labels?: Labels;
}

const text = (description: string, maxLength = 1024): z.ZodString =>
  // The API server counts characters and zod counts UTF-16 units, so the limit is left to the CRD.
  z.string().meta({ description, maxLength });

export const Suspensions = defineResource({
  apiVersion: 'pawl.dev/v1alpha1',
  kind: 'Suspension',
  scope: 'Cluster',
  description:
    'Stops Pawl from changing the resources that match every field given. With none given, it stops everything.',
  spec: z.object({
    kind: text('Only this kind, as "pawl get" shows it.', 63)
      .regex(/^[A-Za-z][A-Za-z0-9]*$/)
      .optional(),
    namespace: text('Only resources in this namespace.', 63).optional(),
    name: text('Only resources of this name.').optional(),
    labels: z
      .record(z.string(), z.string())
      .describe('Only resources that have all of these labels.')
      .optional(),
    until: z.iso
      .datetime({ offset: true })
      .describe('When it stops counting. Without this, it lasts until it is deleted.')
      .optional(),
    by: text('Who suspended it.').optional(),
    reason: text('Why.').optional(),
  }),
  columns: [
    { name: 'Kind', type: 'string', jsonPath: '.spec.kind' },
    { name: 'Namespace', type: 'string', jsonPath: '.spec.namespace' },
    { name: 'Resource', type: 'string', jsonPath: '.spec.name' },
    { name: 'By', type: 'string', jsonPath: '.spec.by' },
    { name: 'Until', type: 'string', jsonPath: '.spec.until' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Reason', type: 'string', jsonPath: '.spec.reason', priority: 1 },
  ],
});

export type Suspension = ObjectOf<typeof Suspensions>;

export const SUSPENSION_CRD = crdFor(Suspensions);

export const NOT_INSTALLED =
  'the Suspension kind is not installed: run "pawl crds | kubectl apply -f -", or upgrade the Helm chart';

type Specified = Pick<Suspension, 'spec'>;

/** Which resources a Suspension is for. */
export type Reach = Pick<Suspension['spec'], 'kind' | 'namespace' | 'name' | 'labels'>;

export function isOfKind({ spec }: Specified, kind: string): boolean {
  return !spec.kind || spec.kind.toLowerCase() === kind.toLowerCase();
}

/** A time that cannot be read never comes. */
export function endOf({ spec }: Specified): number {
  return Date.parse(spec.until ?? '') || Infinity;
}

export function covers(suspension: Specified, resource: Covered, now = Date.now()): boolean {
  const { namespace, name, labels = {} } = suspension.spec;
  return (
    isOfKind(suspension, resource.kind) &&
    (!namespace || namespace === resource.namespace) &&
    (!name || name === resource.name) &&
    Object.entries(labels).every(([key, value]) => resource.labels?.[key] === value) &&
    now < endOf(suspension)
  );
}

/** "everything", or such as "kind Site, namespace db". Two Suspensions have the same reach if this is the same. */
export function reachText({ kind, namespace, name, labels = {} }: Reach): string {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  const parts = { kind: kind?.toLowerCase(), namespace, name, labels: pairs.sort().join(',') };
  const given = Object.entries(parts).flatMap(([field, value]) => (value ? `${field} ${value}` : []));
  return oneLine(given.join(', ')) || 'everything';
}

/** Resuming a virtual resource deletes only these. Any other Suspension that covers it is a freeze. */
export function coversOnly({ spec }: Specified, { kind, name }: Covered): boolean {
  return !spec.until && reachText(spec) === reachText({ kind, name });
}

/** " by ana until 2026-03-01T09:30:00Z: changing the bulb". */
export function byWhomAndWhy({
  by,
  until,
  reason,
}: Pick<Suspension['spec'], 'by' | 'until' | 'reason'>): string {
  return [by && ` by ${by}`, until && ` until ${until}`, reason && `: ${reason}`].filter(Boolean).join('');
}

/** "Suspension lamp.hall, by ana: changing the bulb". */
export function suspensionText({ metadata, spec }: Suspension): string {
  return oneLine(`Suspension ${metadata.name}${byWhomAndWhy(spec).replace(/^ /, ', ')}`);
}

/** The name of an object about a virtual resource. It is always the same, so a repeated create makes no second object. */
export function objectNameFor({ kind, name }: Covered): string {
  const plain = /^([a-z\d]+([.-][a-z\d]+)*)?$/.test(name) && name.length <= 180 ? name : shortHash(name);
  return [kind.toLowerCase(), plain].filter(Boolean).join('.');
}

export function suspensionOf(
  { kind, name }: Covered,
  { by, reason }: Pick<Suspension['spec'], 'by' | 'reason'> = {},
): Specified & { metadata: Key } {
  return {
    metadata: { name: objectNameFor({ kind, name }) },
    spec: { kind, name: name || undefined, by: by && fit(by, 1024), reason },
  };
}
