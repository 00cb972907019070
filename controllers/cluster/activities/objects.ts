/** Reading, applying and removing Kubernetes objects that are a Cluster's own, and no others. */
import {
  allOf,
  isDeleting,
  Namespaces,
  objectName,
  some,
  toApply,
  type Desired,
  type Kube,
  type KubeObject,
  type Live,
} from 'pawl';
import { READY, waitFor, type Verdict } from '../domain/graph.ts';
import { assertOurs, isOurs, isUnclaimed, tagsOf, type Names } from '../domain/names.ts';
import type { Survey } from './survey.ts';
import { write, type Removal, type Write } from './task.ts';

export interface Pair<T extends KubeObject = KubeObject> {
  desired: Desired;
  live?: T;
}

/** Refuses an object that has our name and is not ours. */
export function pair<T extends KubeObject>(names: Names, desired: Desired, live: T | undefined): Pair<T> {
  if (live) assertOurs(names, objectName(desired.type, desired.metadata), tagsOf(live));
  return { desired, live };
}

export function readPairs(kube: Kube, names: Names, wanted: Desired[]): Promise<Pair[]> {
  return allOf(wanted.map(async (each) => pair(names, each, await kube.get(each.type, each.metadata))));
}

export function differs({ desired, live }: Pair): boolean {
  if (!live) return true;
  return !isDeleting(live) && toApply([desired], [{ type: desired.type, object: live }]).apply.length > 0;
}

/**
 * A plain forced apply. `applyChanges` would first claim the whole spec, and so remove the fields that belong to
 * TiDB Operator or Crossplane.
 */
export function applying(kube: Kube, { desired, live }: Pair): Write {
  const { type, metadata, content, mustRecreate } = desired;
  const replaced = live && mustRecreate?.(live) ? live : undefined;
  return write(
    `${replaced ? 'replace' : live ? 'update' : 'create'} ${objectName(type, metadata)}`,
    async () => {
      if (replaced) await kube.delete(type, replaced.metadata);
      await kube.apply(type, { ...content, metadata });
    },
  );
}

export function applyDiffering(kube: Kube, pairs: Pair[]): Write[] {
  return pairs.filter(differs).map((each) => applying(kube, each));
}

/** Ready, unless someone has deleted one of them: it can be made again only once it has gone. */
export function allPresent(pairs: Pair[]): Verdict {
  const leaving = pairs.filter(({ live }) => live && isDeleting(live));
  if (leaving.length === 0) return READY;
  const names = some(leaving.map(({ desired }) => objectName(desired.type, desired.metadata)));
  return waitFor('Terminating', `${names} is being deleted, and will be created again`);
}

export function ours(names: Names, found: { type: Live['type']; object?: KubeObject }[]): Live[] {
  return found.flatMap(({ type, object }) =>
    object && isOurs(names, tagsOf(object)) ? { type, object } : [],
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

/** Then the pods and volumes in it are someone else's too, though they carry no mark either way. */
export async function namespaceIsAnothers({ plane, names }: Survey): Promise<boolean> {
  const namespace = await plane.get(Namespaces, { name: names.namespace });
  return namespace !== undefined && !isOurs(names, tagsOf(namespace));
}

/**
 * Of objects in the Cluster's namespace, ours and those that have lost our marks. Left alone, such a one would
 * hold up what it uses, and still go with the namespace. One of ours beside it vouches for it too.
 */
export async function oursInNamespace(
  survey: Survey,
  found: { type: Live['type']; object?: KubeObject }[],
): Promise<Live[]> {
  const { names } = survey;
  const unclaimed = found.flatMap(({ type, object }) =>
    object && isUnclaimed(names, tagsOf(object)) ? { type, object } : [],
  );
  const doubtful = unclaimed.length > 0 && ours(names, found).length === 0;
  return doubtful && (await namespaceIsAnothers(survey)) ? [] : unclaimed;
}

/** For a `destroy` on the data plane, where nothing is left if the cluster itself is gone. */
export function onPlane(destroy: (survey: Survey) => Promise<Removal>): (survey: Survey) => Promise<Removal> {
  return (survey) => (survey.planeIsGone ? Promise.resolve([]) : destroy(survey));
}
