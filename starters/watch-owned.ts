import { isDeepStrictEqual } from 'node:util';
import { shortHash } from '../domain/identity.ts';
import { controllerOf, keyText, type KubeObject, type ResourceType } from '../domain/kubernetes.ts';
import { OWNER_LABEL } from '../domain/owned.ts';
import type { Digester, Watches } from './watches.ts';

/** Only a hash is cached, since the object may be a Secret. An apply that changes nothing leaves the hash as it is. */
function contentHash({ metadata, ...content }: KubeObject): string {
  return shortHash(JSON.stringify([{ ...metadata, resourceVersion: '', managedFields: [] }, content]));
}

/** Adds the objects that a resource owns to its digest, so that any change to them wakes its workflow. */
export function watchingOwned(
  watches: Watches,
  resource: ResourceType,
  owns: ResourceType[],
  inner: Digester = { digest: () => undefined },
): Digester<[inner: unknown, owned: string[]]> {
  const lookups = owns.map((type) =>
    watches
      .watch(type, {
        labelSelector: OWNER_LABEL,
        keep(object) {
          const { namespace, name } = object.metadata;
          const reference = controllerOf(object);
          if (reference?.kind !== resource.kind) return undefined;
          const owner = { namespace: resource.namespaced ? namespace : undefined, name: reference.name };
          return { namespace, name, owner, hash: contentHash(object) };
        },
        affects: ({ owner }) => [owner],
      })
      .index(({ owner }) => keyText(owner)),
  );
  return {
    minIntervalMs: inner.minIntervalMs,
    forecast: (key) => inner.forecast?.(key),
    digest: (key) => [
      inner.digest(key),
      lookups.flatMap((ownedBy) => ownedBy(keyText(key)).map(({ hash }) => hash)).sort(),
    ],
    isExpected: ([before, ownedBefore], [after, ownedAfter]) =>
      isDeepStrictEqual(ownedBefore, ownedAfter) && !!inner.isExpected?.(before, after),
  };
}
