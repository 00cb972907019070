/** `step.apply`: makes the objects that a resource owns exactly the given ones. */
import { allOf, eachOf } from '../clients/async.ts';
import type { Kube } from '../clients/kubernetes/client.ts';
import { PermanentError } from '../domain/errors.ts';
import type { KubeObject } from '../domain/kubernetes.ts';
import { objectName, toPrune, type Desired } from '../domain/objects.ts';
import {
  isOwnedBy,
  OWNER_LABEL,
  ownedObject,
  whyNotOurs,
  type Manifest,
  type Owner,
} from '../domain/owned.ts';
import { applyChanges } from './apply.ts';

/** No stored object has this version. An apply that names it creates the object, or fails if one has appeared. */
const ONLY_IF_ABSENT = { resourceVersion: '1' };

/** One step's calls of `step.apply`. */
export class OwnedObjects {
  readonly #wanted = new Map<string, Desired>();
  #pruned = false;

  constructor(private readonly kube: Kube) {}

  async apply(owner: Owner, manifests: readonly Manifest[], prune: boolean): Promise<KubeObject[]> {
    if (this.#pruned) {
      throw new PermanentError(
        'step.apply deletes the objects that it is not given, so a second call would undo the first: pass { prune: false } to all but the last',
      );
    }
    this.#pruned = prune;
    const desired = manifests.map((each) => ownedObject(owner, each));
    const names = desired.map(({ type, metadata }) => objectName(type, metadata));
    const twice = names.find((name, index) => names.indexOf(name) < index);
    if (twice) throw new PermanentError(`step.apply was given ${twice} twice`);
    for (const each of desired) this.#wanted.set(objectName(each.type, each.metadata), each);

    const apply = await eachOf(desired, async (each) => ({ desired: await this.#guarded(owner, each) }));
    const applied = await applyChanges(this.kube, { apply, remove: [] });
    // Only after every apply has succeeded, so that an object never goes before its replacement exists.
    if (prune) await this.#prune(owner);
    return applied.map(({ object }) => object);
  }

  /** Adds a precondition, so that the write cannot land on another object than the one that was checked. */
  async #guarded({ resource }: Owner, desired: Desired): Promise<Desired> {
    const live = await this.kube.getMetadata(desired.type, desired.metadata);
    const problem = live && whyNotOurs(desired.type, live, resource);
    // Not permanent: the object may be a deleted owner's, and about to go.
    if (problem) throw new Error(problem);
    const precondition = live ? { uid: live.metadata.uid } : ONLY_IF_ABSENT;
    return { ...desired, metadata: { ...desired.metadata, ...precondition } };
  }

  async #prune({ owns, resource }: Owner): Promise<void> {
    const { namespace, uid } = resource.metadata;
    const lists = owns.map(async (type) =>
      (await this.kube.list(type, { namespace, labelSelector: `${OWNER_LABEL}=${uid}` }))
        // Kubernetes copies some labels, as from a Service to its Endpoints, so the label alone is no proof.
        .filter((object) => isOwnedBy(object, resource))
        .map((object) => ({ type, object })),
    );
    await applyChanges(this.kube, toPrune([...this.#wanted.values()], (await allOf(lists)).flat()));
  }
}
