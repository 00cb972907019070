/** What the API server would make of a patch. `pawl plan` works this out, since a server-side dry run needs write access. */
import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER, type KubeObject } from './kubernetes.ts';
import { union, type FieldSet } from './objects.ts';

export type Fields = Record<string, unknown>;

export function isMap(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function mapOf(value: unknown): Map<string, unknown> {
  return new Map(Object.entries(isMap(value) ? value : {}));
}

/** A JSON merge patch (RFC 7386). */
export function mergePatched(live: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch;
  const fields = mapOf(live);
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) fields.delete(name);
    else fields.set(name, mergePatched(fields.get(name), value));
  }
  return Object.fromEntries(fields);
}

/** Which fields Pawl's last apply set, and which any other writer set. */
interface Owners {
  ours?: FieldSet;
  theirs?: FieldSet;
}

/** The defaults that the API server fills in inside values that an apply replaces whole. */
const DEFAULTS: Fields = { apiVersion: 'v1', protocol: 'TCP', scope: '*', defaultMode: 420 };

const EMPTY = [false, 0, '', {}];

const inside = ({ ours, theirs }: Owners, key: string): Owners => ({
  ours: ours?.[key],
  theirs: theirs?.[key],
});
const keysOf = ({ ours, theirs }: Owners): string[] => Object.keys({ ...ours, ...theirs });

function replaced(live: unknown, wanted: unknown): unknown {
  if (Array.isArray(live) && Array.isArray(wanted)) return wanted.map((each, at) => replaced(live[at], each));
  if (!isMap(live) || !isMap(wanted)) return wanted;
  const defaults = Object.entries(live).filter(([name, value]) => DEFAULTS[name] === value);
  const given = Object.entries(wanted).map(([name, value]) => [name, replaced(live[name], value)]);
  return Object.fromEntries([...defaults, ...given]);
}

/** Managed fields name a list's item as `k:` and its key fields, or as `v:` and its value. */
function isNamedBy(key: string, item: unknown): boolean {
  const named: unknown = JSON.parse(key.slice(2));
  if (key.startsWith('v:')) return isDeepStrictEqual(named, item);
  const fields = mapOf(item);
  return [...mapOf(named)].every(([name, value]) => (fields.get(name) ?? DEFAULTS[name]) === value);
}

function appliedList(live: unknown[], wanted: unknown[], owners: Owners): unknown[] {
  const keys = keysOf(owners).filter((key) => /^[kv]:/.test(key));
  const keyOf = (item: unknown): string => keys.find((key) => isNamedBy(key, item)) ?? '';
  const stored = new Map(live.map((item) => [keyOf(item), item]));
  const given = wanted.map((item) => {
    const key = keyOf(item);
    return { key, item: key ? applied(stored.get(key), item, inside(owners, key)) : item };
  });
  const wantedKeys = new Set(given.map(({ key }) => key).filter(Boolean));
  // Other writers' items keep their places, and the given items fill the rest in their own order.
  const merged = live.flatMap((item) => {
    const key = keyOf(item);
    if (wantedKeys.has(key))
      return given.splice(0, given.findIndex((each) => each.key) + 1).map((each) => each.item);
    const { ours, theirs } = inside(owners, key);
    return ours && !theirs ? [] : [item];
  });
  return [...merged, ...given.map(({ item }) => item)];
}

function applied(live: unknown, wanted: unknown, owners: Owners): unknown {
  const { ours, theirs } = owners;
  if (wanted === undefined || wanted === null) {
    if (!ours) return live;
    if (!theirs) return undefined;
    if (Object.keys(ours).length === 0) return live;
    wanted = Array.isArray(live) ? [] : {};
  }
  // The last apply set this field too, so the API server drops its empty value.
  if (live === undefined && ours && EMPTY.some((empty) => isDeepStrictEqual(wanted, empty))) return undefined;
  const isWhole = (ours ?? theirs) !== undefined && keysOf(owners).length === 0;
  if (Array.isArray(live) && Array.isArray(wanted) && keysOf(owners).length > 0)
    return appliedList(live, wanted, owners);
  // An empty map is also listed with no fields inside it, and may have been filled with defaults since.
  if (!isMap(live) || !isMap(wanted) || (isWhole && Object.keys(wanted).length > 0))
    return replaced(live, wanted);
  const [before, given] = [mapOf(live), mapOf(wanted)];
  const fields = [...new Set([...before.keys(), ...given.keys()])].map(
    (name) => [name, applied(before.get(name), given.get(name), inside(owners, `f:${name}`))] as const,
  );
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** A forced server-side apply by Pawl. Fields that only Pawl's last apply set are removed if `wanted` lacks them. */
export function serverSideApplied(live: KubeObject, wanted: unknown): unknown {
  const owners: Required<Owners> = { ours: {}, theirs: {} };
  for (const { manager, operation, fieldsV1 = {} } of live.metadata.managedFields ?? []) {
    const side = manager === FIELD_MANAGER && operation === 'Apply' ? 'ours' : 'theirs';
    owners[side] = union(owners[side], fieldsV1 as FieldSet);
  }
  // Nobody owns an object's name and version, so neither the object nor its metadata is ever replaced whole.
  owners.theirs = union(owners.theirs, { 'f:metadata': { 'f:name': {} } });
  return applied(live, wanted, owners);
}
