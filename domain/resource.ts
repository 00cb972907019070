/** A kind of your own, from zod schemas: one source for its type, its CRD and its validation. */
import * as z from 'zod';
import { crdOf, defineCrd, rootSchema, type Crd, type Schema } from './crd.ts';
import type { Definition } from './definition.ts';
import { PermanentError, UsageError } from './errors.ts';
import { isDeleting, resourceType, type KubeObject, type ResourceType } from './kubernetes.ts';
import type { CommonStatus } from './report.ts';
import { structuralSchema } from './structural-schema.ts';
import { some } from './text.ts';

interface Names extends Pick<
  ResourceType,
  'apiVersion' | 'kind' | 'shortNames' | 'settledCondition' | 'stuckEvent'
> {
  /** The default is the kind in lower case, with "s", "es" or "ies". */
  plural?: string;
  scope?: 'Namespaced' | 'Cluster';
}

type Fields<Spec, Status> = (undefined extends Spec ? { spec?: Spec } : { spec: Spec }) & {
  status?: Partial<Status> & CommonStatus;
};

/** The type of a kind's objects, as in `type Site = ObjectOf<typeof Sites>`. */
export type ObjectOf<R> = R extends ResourceType<infer T> ? T : never;

function pluralOf(kind: string): string {
  return `${kind.toLowerCase()}s`.replace(/([^aeiou])ys$/, '$1ies').replace(/(s|x|z|ch|sh)s$/, '$1es');
}

/**
 * Defines a kind from zod schemas, which give its type, its CRD and its validation.
 *
 * @example
 * const Backups = defineResource({
 *   apiVersion: 'example.com/v1',
 *   kind: 'Backup',
 *   spec: z.object({ database: z.string(), keepDays: z.int().min(1).default(7) }),
 *   status: z.object({ url: z.string().optional() }),
 * });
 */
export function defineResource<Spec extends z.ZodType, Status extends z.ZodType = z.ZodType<object>>(
  declared: Names & Definition<Spec, Status>,
): ResourceType<KubeObject & Fields<z.output<Spec>, z.output<Status>>> {
  const {
    apiVersion,
    kind,
    plural = pluralOf(kind),
    scope,
    shortNames,
    settledCondition,
    stuckEvent,
  } = declared;
  if (!/^[a-z\d-]+(\.[a-z\d-]+)+\/[a-z][a-z\d-]*$/.test(apiVersion))
    throw new UsageError(`the apiVersion of ${kind} must be a domain and a version, such as example.com/v1`);
  return {
    ...resourceType(apiVersion, kind, plural, scope),
    shortNames,
    settledCondition,
    stuckEvent,
    definition: declared,
  };
}

function objectSchema(schema: z.ZodType, field: string): Schema & { properties?: Record<string, Schema> } {
  const converted = structuralSchema(schema, field);
  if (converted.type !== 'object') throw new UsageError(`${field} must be a z.object`);
  return converted;
}

/** The CRD of a kind from `defineResource`. A kind that is `reconciled` also gets Pawl's conditions and columns. */
export function crdFor(type: ResourceType, reconciled = false): Crd {
  if (!type.definition) throw new UsageError(`crds lists ${type.kind}, which is not from defineResource`);
  const { description = `A ${type.kind}.`, rules, columns = [], selectable, ...schemas } = type.definition;
  const spec = objectSchema(schemas.spec, `${type.kind} spec`);
  const status = schemas.status && objectSchema(schemas.status, `${type.kind} status`);
  const mayBeAbsent = schemas.spec.safeParse(undefined).success;
  const defaulted = !mayBeAbsent && schemas.spec.safeParse({}).success;
  const constraints = {
    spec: defaulted ? { ...spec, default: {} } : spec,
    root: { required: mayBeAbsent || defaulted ? undefined : ['spec'], 'x-kubernetes-validations': rules },
  };
  if (reconciled) {
    const fields = { spec: spec.properties ?? {}, status: status?.properties ?? {} };
    return defineCrd(type, { ...fields, description, constraints, columns, selectable });
  }
  const fields = { spec: constraints.spec, ...(status && { status: { ...status, required: undefined } }) };
  return crdOf(type, {
    subresources: status && { status: {} },
    selectableFields: selectable?.map((jsonPath) => ({ jsonPath })),
    additionalPrinterColumns: columns.length > 0 ? columns : undefined,
    schema: { openAPIV3Schema: rootSchema(description, fields, constraints.root) },
  });
}

/**
 * The resource with its spec checked and its defaults filled in. A CRD cannot express every check, and the installed
 * CRD may be older than the code. A resource that is being deleted is never refused, or it could not be cleaned up.
 */
export function validated(
  { definition }: ResourceType,
  resource: KubeObject & { spec?: unknown },
): KubeObject {
  if (!definition) return resource;
  const absent = resource.spec === undefined && !definition.spec.safeParse(undefined).success;
  const { data, error } = definition.spec.safeParse(absent ? {} : resource.spec);
  if (!error) return Object.assign({}, resource, { spec: data });
  if (isDeleting(resource)) return resource;
  const problems = error.issues.map(({ path, message }) => {
    // A message such as "is 0: set it to 1 or more" continues the field's name.
    const separator = message.startsWith('is ') ? ' ' : ': ';
    return z.core.toDotPath(['spec', ...path]) + separator + message;
  });
  throw new PermanentError(some(problems));
}
