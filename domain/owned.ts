/** The decisions behind `step.apply`: which objects are a resource's own, and the metadata that says so. */
import { PermanentError } from './errors.ts';
import { controllerOf, type Key, type KubeObject, type ResourceType } from './kubernetes.ts';
import { objectName, type Desired } from './objects.ts';

/** Holds the owner's uid, so that owned objects can be listed and watched with a selector. */
export const OWNER_LABEL = 'pawl.dev/owner';

/** An object as you would write it in YAML. Its namespace defaults to its owner's. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: Desired['metadata'];
}

export interface Owner {
  type: ResourceType;
  owns: ResourceType[];
  resource: KubeObject;
}

function keyOf({ type: ownerType, resource }: Owner, type: ResourceType, { namespace, name }: Key): Key {
  if (!type.namespaced) return { namespace: undefined, name };
  const key = { namespace: namespace ?? resource.metadata.namespace, name };
  if (!key.namespace) throw new PermanentError(`${objectName(type, key)} needs a metadata.namespace`);
  if (ownerType.namespaced && key.namespace !== resource.metadata.namespace) {
    throw new PermanentError(
      `${objectName(type, key)} is outside its owner’s namespace, so Kubernetes would delete it: remove its metadata.namespace`,
    );
  }
  return key;
}

/** The API server moves `stringData` into `data` without recording who set it, so a key left out later would stay. */
export function secretContent({
  stringData = {},
  data,
  ...rest
}: Partial<Record<string, object>>): Desired['content'] {
  const given = Object.entries(stringData).filter(([, text]) => text !== undefined);
  const encoded = given.map(([key, text]: [string, unknown]) => {
    if (typeof text !== 'string') throw new PermanentError(`a Secret’s stringData.${key} must be a string`);
    return [key, Buffer.from(text).toString('base64')] as const;
  });
  return { ...rest, data: { ...data, ...Object.fromEntries(encoded) } };
}

/** A manifest with the label and the owner reference that make it the resource's own. */
export function ownedObject(owner: Owner, manifest: Manifest): Desired {
  const { apiVersion, kind, metadata, ...content } = manifest;
  const type = owner.owns.find((each) => each.apiVersion === apiVersion && each.kind === kind);
  if (!type) throw new PermanentError(`step.apply was given a ${apiVersion} ${kind}: add that kind to owns`);
  if (!(metadata as Partial<Key> | undefined)?.name)
    throw new PermanentError(`step.apply was given a ${kind} with no metadata.name`);
  const { name, uid } = owner.resource.metadata;
  const reference = {
    apiVersion: owner.type.apiVersion,
    kind: owner.type.kind,
    name,
    uid,
    controller: true,
    blockOwnerDeletion: true,
  };
  const owned = {
    ...metadata,
    ...keyOf(owner, type, metadata),
    labels: { ...metadata.labels, [OWNER_LABEL]: uid },
    ownerReferences: [reference],
  };
  return {
    type,
    metadata: owned,
    content: apiVersion === 'v1' && kind === 'Secret' ? secretContent(content) : content,
  };
}

export function isOwnedBy(object: KubeObject, { metadata }: KubeObject): boolean {
  return controllerOf(object)?.uid === metadata.uid;
}

/** Why an object that exists already may not be applied, if so. A person hands one over by adding the owner label. */
export function whyNotOurs(type: ResourceType, live: KubeObject, owner: KubeObject): string | undefined {
  const [other, { uid }] = [controllerOf(live), owner.metadata];
  if (other ? other.uid === uid : live.metadata.labels?.[OWNER_LABEL] === uid) return undefined;
  const name = objectName(type, live.metadata);
  return other
    ? `${name} belongs to another ${other.kind}, ${other.name}: choose another name`
    : `${name} exists already: choose another name, or hand it over with the label ${OWNER_LABEL}=${uid}`;
}
