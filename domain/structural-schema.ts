/** Turns a zod schema into the restricted form of OpenAPI that a CRD takes. */
import * as z from 'zod';
import type { Schema } from './crd.ts';
import { UsageError } from './errors.ts';

const KEEPS_UNKNOWN = { 'x-kubernetes-preserve-unknown-fields': true };
/** The API server reads other formats differently from zod, so only Pawl checks those. */
const SHARED_FORMATS: unknown[] = ['date-time', 'date'];
/** Lookaround, backreferences and `\u`, which Go's regular expressions lack. */
const NOT_IN_GO = /\(\?<?[=!]|\\[1-9ku]|\[\^\]/;
const NOT_JSON = ['date', 'bigint', 'map', 'set', 'symbol', 'custom', 'function', 'file'];
const NOT_IN_CRDS = [
  '$schema',
  'id',
  'readOnly',
  'propertyNames',
  'examples',
  'deprecated',
  'contentEncoding',
];

function without(schema: Schema, keys: string[]): Schema {
  return Object.fromEntries(Object.entries(schema).filter(([key]) => !keys.includes(key)));
}

function refuse(field: string, problem: string): never {
  throw new UsageError(`${field} cannot be part of a CRD: ${problem}`);
}

function integer(schema: Schema): Schema {
  if (schema.minimum === -(2 ** 31) && schema.maximum === 2 ** 31 - 1)
    return { ...without(schema, ['minimum', 'maximum']), format: 'int32' };
  const implied = ['minimum', 'maximum'].filter(
    (key) => Math.abs(Number(schema[key])) === Number.MAX_SAFE_INTEGER,
  );
  return without(schema, implied);
}

function string(schema: Schema): Schema {
  const { format, allOf } = schema as { format?: string; allOf?: Schema[] };
  // zod's own pattern for a format may use lookahead, which Go's regular expressions lack.
  if (format)
    return without(schema, ['pattern', 'allOf', ...(SHARED_FORMATS.includes(format) ? [] : ['format'])]);
  return allOf ? { ...schema, allOf: allOf.map(({ pattern }) => ({ pattern })) } : schema;
}

function object(schema: Schema, field: string): Schema {
  const { properties = {}, additionalProperties: rest } = schema as {
    properties?: Record<string, Schema>;
    additionalProperties?: Schema | false;
  };
  const fields = Object.entries(properties).map(([name, each]) => [name, convert(each, `${field}.${name}`)]);
  const known = {
    ...without(schema, ['properties', 'additionalProperties']),
    ...(fields.length > 0 && { properties: Object.fromEntries(fields) as Schema }),
  };
  if (!rest) return known;
  if (Object.keys(rest).length === 0) return { ...known, ...KEEPS_UNKNOWN };
  if (fields.length > 0)
    refuse(field, 'it mixes named fields with a catchall; use z.record or z.looseObject');
  return { ...known, additionalProperties: convert(rest, `${field}.*`) };
}

/** The only union that Kubernetes has is of an integer and a string. */
function union(schema: Schema, options: Schema[], field: string): Schema {
  if (
    options
      .map(({ type }) => String(type))
      .sort()
      .join() !== 'integer,string'
  )
    refuse(field, 'the only union allowed is of z.int() and z.string(); use z.enum, or optional fields');
  const limits = options.flatMap((each) => Object.entries(without(convert(each, field), ['type'])));
  return {
    ...Object.fromEntries(limits),
    ...schema,
    anyOf: [{ type: 'integer' }, { type: 'string' }],
    'x-kubernetes-int-or-string': true,
  };
}

function convert(given: Schema, field: string): Schema {
  const schema = without(given, NOT_IN_CRDS);
  // The API server refuses null for an enum, even one that lists it, so only Pawl checks a nullable enum.
  if (schema.nullable) delete schema.enum;
  const options = (schema.anyOf ?? schema.oneOf) as Schema[] | undefined;
  if (options) return union(schema, options, field);
  if (schema.type === 'integer') return integer(schema);
  if (schema.type === 'string') return string(schema);
  if (schema.type === 'object') return object(schema, field);
  if (schema.type === 'array') return { ...schema, items: convert(schema.items as Schema, `${field}[]`) };
  if (schema.allOf ?? schema.$ref)
    refuse(field, 'it is recursive, an intersection or has an id; write its fields out');
  return schema.type ? schema : { ...schema, ...KEEPS_UNKNOWN };
}

function problemWith({ _zod: { def } }: z.core.$ZodTypes): string | undefined {
  const rewrites = def.checks?.some((check) => check._zod.def.check === 'overwrite');
  // Watches and `kube.get` give the stored value, which would then differ from `step.resource`.
  if (def.type === 'transform' || def.type === 'pipe' || rewrites)
    return 'it has a transform; convert the value in your code';
  if (def.type === 'default' && JSON.stringify(def.defaultValue) !== JSON.stringify(def.defaultValue))
    return 'its default changes from call to call, and a CRD holds one value; make the field optional';
  return NOT_JSON.includes(def.type)
    ? `JSON has no ${def.type}; use a string, a number or an array`
    : undefined;
}

/** `field` names the schema in errors, as in "Site spec". */
export function structuralSchema(schema: z.ZodType, field: string): Schema {
  const json = z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    cycles: 'ref',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema, path }) {
      const problem = problemWith(zodSchema);
      if (problem) refuse([field, ...path.filter((step) => step !== 'properties')].join('.'), problem);
      // The API server would reject or misread such a pattern, so only Pawl checks it.
      const checks = zodSchema._zod.def.checks ?? [];
      const patterns = checks.flatMap((check) => (check._zod.def as { pattern?: RegExp }).pattern ?? []);
      if (patterns.some(({ flags, source }) => /[ims]/.test(flags) || NOT_IN_GO.test(source))) {
        delete jsonSchema.pattern;
        delete jsonSchema.allOf;
      }
    },
  });
  return convert({ ...json }, field);
}
