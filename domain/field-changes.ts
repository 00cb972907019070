/** The differences between two versions of an object, field by field. */
import { isDeepStrictEqual } from 'node:util';
import { concealed } from './errors.ts';
import { isMap, type Fields } from './patches.ts';
import { parseQuantity } from './units.ts';

/** `from` is absent for a field that is added, and `to` for one that is removed. */
export interface FieldChange {
  /** Such as `spec.containers[app].image`. */
  path: string;
  from?: unknown;
  to?: unknown;
}

/** Kubernetes keeps these itself. A status is a report, and not a change. */
const BOOKKEEPING =
  /^(apiVersion|kind|status|metadata\.(name|namespace|uid|resourceVersion|generation|creationTimestamp|managedFields))$/;
/** The annotation is kubectl's copy of the whole object. */
const SECRET_FIELDS = /^(data|stringData)\b|last-applied-configuration/;
const HIDDEN = '***';

const PLAIN_MAPS = /(^|\.)(labels|annotations|data)$/;
const QUANTITIES = /\.(limits|requests|hard|sizeLimit)\b/;

/** Whether the API server would store the two alike. An empty map can matter: as a selector, it selects everything. */
function isSame(from: unknown, to: unknown, path: string): boolean {
  const blanks = [undefined, null, [], ...(PLAIN_MAPS.test(path) ? [{}] : [])];
  const isBlank = (value: unknown): boolean => blanks.some((blank) => isDeepStrictEqual(value, blank));
  const amount = QUANTITIES.test(path) ? parseQuantity(from) : undefined;
  return (
    isDeepStrictEqual(from, to) ||
    (isBlank(from) && isBlank(to)) ||
    (amount !== undefined && amount === parseQuantity(to))
  );
}

/** A list's items by name, if each has its own. */
function byName(list: unknown[]): Fields | undefined {
  const named = list.flatMap((item) =>
    isMap(item) && typeof item.name === 'string' ? [[item.name, item] as const] : [],
  );
  return new Map(named).size === list.length ? Object.fromEntries(named) : undefined;
}

function lacking<T>(items: T[], others: T[]): T[] {
  const known = new Set(others.map((each) => JSON.stringify(each)));
  return items.filter((each) => !known.has(JSON.stringify(each)));
}

function inMaps(before: Fields, after: Fields, pathOf: (key: string) => string): FieldChange[] {
  const [from, to] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...from.keys(), ...to.keys()])].flatMap((key) =>
    between(from.get(key), to.get(key), pathOf(key)),
  );
}

function reordering(from: unknown[], to: unknown[], path: string): FieldChange[] {
  const namesOf = (list: unknown[]): unknown[] => list.map((item) => (item as Fields).name);
  const [before, after] = [namesOf(from), namesOf(to)];
  const isKept = (name: unknown): boolean => before.includes(name) && after.includes(name);
  return isDeepStrictEqual(before.filter(isKept), after.filter(isKept))
    ? []
    : [{ path: `${path}[].name`, from: before, to: after }];
}

function inLists(from: unknown[], to: unknown[], path: string): FieldChange[] {
  const [before, after] = [byName(from), byName(to)];
  const itemPath = (key: string): string => `${path}[${key}]`;
  if (before && after) return [...reordering(from, to, path), ...inMaps(before, after, itemPath)];
  if (from.length === to.length)
    return from.flatMap((item, at) => between(item, to[at], itemPath(String(at))));
  const items = [
    ...lacking(from, to).map((item) => ({ path: itemPath(''), from: item })),
    ...lacking(to, from).map((item) => ({ path: itemPath(''), to: item })),
  ];
  return items.length > 0 ? items : [{ path, from, to }];
}

/** Of a text of several lines, only the lines that differ. */
function inTexts(from: string, to: string, path: string): FieldChange[] {
  const [before, after] = [from.split('\n'), to.split('\n')];
  const [removed, added] = [lacking(before, after), lacking(after, before)];
  if (removed.length + added.length === 0) return [{ path, from, to }];
  return [{ path, from: removed.join('\n'), to: added.join('\n') }];
}

function between(from: unknown, to: unknown, path: string): FieldChange[] {
  if (BOOKKEEPING.test(path) || isSame(from, to, path)) return [];
  if (Array.isArray(from) && Array.isArray(to)) return inLists(from, to, path);
  if (typeof from === 'string' && typeof to === 'string') {
    // The old text may hold an earlier secret, which the step has not seen.
    const isSecret = concealed(to) !== to;
    return isSecret ? [{ path, from: HIDDEN, to }] : inTexts(concealed(from), to, path);
  }
  const [before = {}, after = {}] = [from, to];
  // An item of a list that comes or goes is one change. The fields of any other map are listed one by one.
  if (!isMap(before) || !isMap(after)) return [{ path, from, to }];
  const isWhole = path.endsWith(']') || Object.keys({ ...before, ...after }).length === 0;
  if (isWhole && !(from && to)) return [{ path, from, to }];
  return inMaps(before, after, (key) =>
    /^[\w-]+$/.test(key) ? `${path}${path && '.'}${key}` : `${path}[${JSON.stringify(key)}]`,
  );
}

function masked(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(masked);
  if (isMap(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, masked(each)]));
  return typeof value === 'string' ? concealed(value) : value;
}

/** A Secret's values are hidden, and so is any other value that the running step knows to be secret. */
export function fieldChanges(kind: string, before: object, after: object): FieldChange[] {
  return between(before, after, '').map(({ path, ...values }) => {
    const hide = kind === 'Secret' && SECRET_FIELDS.test(path);
    const present = Object.entries(values).filter(([, value]) => value !== undefined);
    return {
      path,
      ...Object.fromEntries(present.map(([side, value]) => [side, hide ? HIDDEN : masked(value)])),
    };
  });
}
