/** "Apply this set of objects, and prune the rest": the decisions. `activities/apply.ts` carries them out. */
import { isDeepStrictEqual } from 'node:util';
import { titleOf } from './identity.ts';
import { FIELD_MANAGER, type Key, type KubeObject, type ResourceType } from './kubernetes.ts';

/** An object as it should be. */
export interface Desired {
  type: ResourceType;
  metadata: Key & { labels?: Record<string, string>; annotations?: Record<string, string> };
  /**
   * Top-level fields such as `rules` or `spec`. They are ours alone, and one that is `undefined` must be absent.
   * Labels and annotations are shared.
   */
  content: Record<string, unknown>;
  /** Replaces the comparison of `content`, for a kind whose fields the API server fills in. */
  contentMatches?: (live: KubeObject) => boolean;
  /** Whether the live object differs in a field that cannot be changed, and so must be deleted first. */
  mustRecreate?: (live: KubeObject) => boolean;
  /** The path of one field inside `content` that is left to whoever sets it. */
  shared?: string[];
  /**
   * For an object that others write too. It is created, or merged into the version that was read, and left as
   * it is if somebody else got there first.
   */
  onlyAsRead?: boolean;
}

/** An object as it was read, with the kind that list items leave out. */
export interface Live {
  type: ResourceType;
  object: KubeObject;
}

/** The objects to write, and those to delete. */
export interface Changes {
  apply: { desired: Desired; live?: KubeObject }[];
  remove: Live[];
}

/** "Role kube-system/reader". */
export function objectName(type: ResourceType, key: Key): string {
  return titleOf(type.kind, key);
}

/** A top-level field that the object's type does not list. */
export function fieldOf(object: KubeObject, name: string): unknown {
  return Reflect.get(object, name);
}

function matches({ metadata, content, contentMatches }: Desired, live: KubeObject): boolean {
  const has = (field: 'labels' | 'annotations'): boolean =>
    Object.entries(metadata[field] ?? {}).every(([key, value]) => live.metadata[field]?.[key] === value);
  const sameContent =
    contentMatches?.(live) ??
    Object.entries(content).every(([name, value]) => isDeepStrictEqual(fieldOf(live, name), value));
  return has('labels') && has('annotations') && sameContent;
}

/** The desired objects that are missing or differ. */
export function toApply(desired: Desired[], live: Live[]): Changes {
  const found = new Map(live.map(({ type, object }) => [objectName(type, object.metadata), object]));
  const paired = desired.map((each) => ({
    desired: each,
    live: found.get(objectName(each.type, each.metadata)),
  }));
  return { apply: paired.filter((pair) => !pair.live || !matches(pair.desired, pair.live)), remove: [] };
}

/** The objects among `owned` that are not desired, and not already on their way out. */
export function toPrune(desired: Pick<Desired, 'type' | 'metadata'>[], owned: Live[]): Changes {
  const wanted = new Set(desired.map(({ type, metadata }) => objectName(type, metadata)));
  const remove = owned.filter(
    ({ type, object: { metadata } }) =>
      !wanted.has(objectName(type, metadata)) && !metadata.deletionTimestamp,
  );
  return { apply: [], remove };
}

/** The objects that the changes touch, as "Role kube-system/reader". */
export function changedNames({ apply, remove }: Changes): string[] {
  return [
    ...apply.map(({ desired }) => objectName(desired.type, desired.metadata)),
    ...remove.map(({ type, object }) => objectName(type, object.metadata)),
  ];
}

/** The fields that one manager has set, as `managedFields` lists them. */
export type FieldSet = { [field: string]: FieldSet };
type ManagedFields = NonNullable<KubeObject['metadata']['managedFields']>;

export function union(a: FieldSet, b: FieldSet): FieldSet {
  return Object.fromEntries(
    [...new Set([...Object.keys(a), ...Object.keys(b)])].map((key) => [
      key,
      union(a[key] ?? {}, b[key] ?? {}),
    ]),
  );
}

/** Also drops the parents that this leaves empty. */
function without(fields: FieldSet, [name, ...rest]: string[]): FieldSet {
  if (name === undefined) return fields;
  const { [`f:${name}`]: inner, ...others } = fields;
  const left = inner && rest.length > 0 ? without(inner, rest) : {};
  return Object.keys(left).some((key) => key !== '.') ? { ...others, [`f:${name}`]: left } : others;
}

/**
 * Server-side apply leaves alone what other managers have set, such as a sidecar added by hand or a volume from
 * a predecessor. These `managedFields` make all of the content ours, so that one apply removes it; there are
 * none if it is ours already. Changing them restarts nothing.
 */
export function claimContent(
  { type, content, shared = [] }: Pick<Desired, 'type' | 'content' | 'shared'>,
  live: KubeObject,
): ManagedFields | undefined {
  const isContent = ([key]: [string, FieldSet]): boolean => key.slice('f:'.length) in content;
  let ours: FieldSet = {};
  let taken = false;
  const others: ManagedFields = [];
  for (const entry of live.metadata.managedFields ?? []) {
    const fields = Object.entries(without((entry.fieldsV1 ?? {}) as FieldSet, shared));
    const isOurs = entry.manager === FIELD_MANAGER && entry.operation === 'Apply';
    const rest = fields.filter((field) => !isContent(field));
    ours = union(ours, Object.fromEntries(isOurs ? fields : fields.filter(isContent)));
    taken ||= !isOurs && rest.length < fields.length;
    if (!isOurs && rest.length > 0) others.push({ ...entry, fieldsV1: Object.fromEntries(rest) });
  }
  const own = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: type.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: ours,
  };
  return taken ? [own, ...others] : undefined;
}
