/** The merge patch that gives a status's fields exactly the wanted values. */
import { isDeepStrictEqual } from 'node:util';

type Fields = Record<string, unknown>;

function isMap(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A value as the API server stores it: without the keys that are `undefined` or `null`. */
function stored(value: unknown): unknown {
  if (value instanceof Date) return value.toJSON();
  if (Array.isArray(value)) return value.map(stored);
  if (!isMap(value)) return value ?? undefined;
  const entries = Object.entries(value).map(([key, each]) => [key, stored(each)] as const);
  return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
}

/** A merge patch removes a key only if it names it, with `null`. */
function replacement(before: unknown, after: unknown): unknown {
  if (!isMap(before) || !isMap(after)) return after ?? null;
  const [old, wanted] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const keys = new Set([...old.keys(), ...wanted.keys()]);
  return Object.fromEntries([...keys].map((key) => [key, replacement(old.get(key), wanted.get(key))]));
}

/**
 * Each field in `wanted` is replaced whole, or removed if it is `undefined`. Other fields stay. Returns nothing if
 * `live` is as wanted already.
 */
export function statusPatch(live: object, wanted: object): Fields | undefined {
  if (isDeepStrictEqual(stored({ ...live, ...wanted }), stored(live))) return undefined;
  return Object.fromEntries(
    Object.entries(wanted).map(([key, value]) => [key, replacement((live as Fields)[key], stored(value))]),
  );
}
