/** Reads, applies and removes a Cluster's own Kubernetes objects, and no others. */
import {
  allOf,
  applyObject,
  hasCode,
  isDeleting,
  Namespaces,
  objectName,
  some,
  toApply,
  type Desired,
  type Key,
  type Kube,
  type KubeObject,
  type Live,
  type ResourceType,
} from 'pawl';
import { READY, waitFor, type Verdict } from '../domain/graph.ts';
import { isOurs, isUnclaimed, ownOrAbsent, tagsOf, type Names } from '../domain/names.ts';
import type { Survey } from './survey.ts';
import { write, type Removal, type Write } from './task.ts';

export interface Pair<T extends KubeObject = KubeObject> {
  desired: Desired;
  live?: T;
}

/** Refuses an object that has the expected name but is not this Cluster's. */
export function pair<T extends KubeObject>(names: Names, desired: Desired, live: T | undefined): Pair<T> {
  return { desired, live: ownOrAbsent(names, desired.type, live) };
}

export function readPairs(kube: Kube, names: Names, wanted: Desired[]): Promise<Pair[]> {
  return allOf(wanted.map(async (each) => pair(names, each, await kube.get(each.type, each.metadata))));
}

export function differs({ desired, live }: Pair): boolean {
  if (!live) return true;
  return !isDeleting(live) && toApply([desired], [{ type: desired.type, object: live }]).apply.length > 0;
}

/** `applyObject` is not given `live`, with which it would remove the fields that TiDB Operator or Crossplane has set. */
export function applying(kube: Kube, { desired, live }: Pair): Write {
  const verb = live ? (desired.mustRecreate?.(live) ? 'replace' : 'update') : 'create';
  return write(`${verb} ${objectName(desired.type, desired.metadata)}`, () => applyObject(kube, desired));
}

/** For an object that is made once and never updated. If the name is taken, the next check sees by what. */
export function creating(kube: Kube, { type, metadata, content }: Desired): Write {
  return write(`create ${objectName(type, metadata)}`, () =>
    kube.create(type, { ...content, metadata }).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    }),
  );
}

export function applyDiffering(kube: Kube, pairs: Pair[]): Write[] {
  return pairs.filter(differs).map((each) => applying(kube, each));
}

/** Ready, unless one of the objects is being deleted. Pawl can create it again only after it has gone. */
export function allPresent(pairs: Pair[]): Verdict {
  const leaving = pairs.filter(({ live }) => live && isDeleting(live));
  if (leaving.length === 0) return READY;
  const names = some(leaving.map(({ desired }) => objectName(desired.type, desired.metadata)));
  return waitFor('Terminating', `${names} is being deleted, and will be created again`);
}

export function ours(names: Names, found: Partial<Live>[], test = isOurs): Live[] {
  return found.flatMap(({ type, object }) =>
    type && object && test(names, tagsOf(object)) ? { type, object } : [],
  );
}

export function deleting(kube: Kube, objects: Live[]): Write[] {
  return objects
    .filter(({ object }) => !isDeleting(object))
    .map(({ type, object: { metadata } }) =>
      write(`delete ${objectName(type, metadata)}`, () => kube.delete(type, metadata)),
    );
}

export function awaitAbsence(objects: Live[]): Removal {
  const names = objects.map(({ type, object }) => objectName(type, object.metadata));
  return names.length > 0 ? waitFor('Deleting', `waiting for ${some(names)} to go`) : [];
}

export function remove(kube: Kube, objects: Live[]): Removal {
  const writes = deleting(kube, objects);
  return writes.length > 0 ? writes : awaitAbsence(objects);
}

export async function removeIfOurs({ plane, names }: Survey, type: ResourceType, key: Key): Promise<Removal> {
  return remove(plane, ours(names, [{ type, object: await plane.get(type, key) }]));
}

/** If so, the pods and volumes in the namespace belong to someone else too. They have no owner tags to say so. */
export async function namespaceIsAnothers({ plane, names }: Survey): Promise<boolean> {
  const namespace = await plane.get(Namespaces, { name: names.namespace });
  return namespace !== undefined && !isOurs(names, tagsOf(namespace));
}

/**
 * The objects in the Cluster's namespace that have its owner tags or have lost them. An untagged object would block the
 * deletion of what it uses, and would go with the namespace anyway. It counts unless the namespace belongs to someone
 * else and none of the objects is tagged as ours.
 */
export async function oursInNamespace(survey: Survey, found: Partial<Live>[]): Promise<Live[]> {
  const { names } = survey;
  const unclaimed = ours(names, found, isUnclaimed);
  const doubtful = unclaimed.length > 0 && ours(names, found).length === 0;
  return doubtful && (await namespaceIsAnothers(survey)) ? [] : unclaimed;
}

/** Wraps a `destroy` that works on the data plane. Nothing is left there if the Kubernetes cluster is gone. */
export function onPlane(destroy: (survey: Survey) => Promise<Removal>): (survey: Survey) => Promise<Removal> {
  return (survey) => (survey.planeIsGone ? Promise.resolve([]) : destroy(survey));
}
