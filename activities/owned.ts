/** `step.apply`: makes the objects that a resource owns exactly the given ones. */
import { allOf, eachOf } from '../clients/async.ts';
import type { Kube } from '../clients/kubernetes/client.ts';
import { hasCode } from '../clients/kubernetes/transport.ts';
import { PermanentError } from '../domain/errors.ts';
import { FIELD_MANAGER, isDeleting, type KubeObject } from '../domain/kubernetes.ts';
import { objectName, toPrune, type Desired } from '../domain/objects.ts';
import {
  isOwnedBy,
  OWNER_LABEL,
  ownedObject,
  whyNotOurs,
  type Manifest,
  type Owner,
} from '../domain/owned.ts';
import { applyChanges, applyObject } from './apply.ts';

/** No stored object has this version. An apply that names it creates the object, or fails if one has appeared. */
const ONLY_IF_ABSENT = '1';
const MAX_TRIES = 5;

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

    // Every object is checked before any is written.
    const checked = await eachOf(desired, async (each) => [each, await this.#readOurs(owner, each)] as const);
    const applied = await eachOf(checked, ([each, live]) => this.#write(owner, each, live));
    // Only after every apply has succeeded, so that an object never goes before its replacement exists.
    if (prune) await this.#prune(owner);
    return applied;
  }

  /** The object's metadata, if it exists. Throws unless the owner may write it. */
  async #readOurs(owner: Owner, { type, metadata }: Desired): Promise<KubeObject | undefined> {
    const live = await this.kube.getMetadata(type, metadata);
    const problem = live && whyNotOurs(type, live, owner.resource);
    // Not permanent: the object may be a deleted owner's, and about to go.
    if (problem) throw new Error(problem);
    if (!live || isOwnedBy(live, owner.resource)) return live;
    // Deleting the owner with --cascade=orphan also leaves objects with the label and no owner reference.
    const current = await this.kube.get(owner.type, owner.resource.metadata);
    if (current?.metadata.uid === owner.resource.metadata.uid && !isDeleting(current)) return live;
    throw new Error(`did not take ${objectName(type, metadata)} back, because its owner is being deleted`);
  }

  /** Writes exactly the version that was checked. Other controllers write status often, so a conflict is tried again. */
  async #write(owner: Owner, desired: Desired, live: KubeObject | undefined, tries = 1): Promise<KubeObject> {
    const { uid, resourceVersion = ONLY_IF_ABSENT } = live?.metadata ?? {};
    const guarded = { ...desired, metadata: { ...desired.metadata, uid, resourceVersion } };
    try {
      return (await applyObject(this.kube, guarded)).object;
    } catch (error) {
      const curable =
        hasCode(error, 409) || (live && hasCode(error, 422) && (await this.#resetLists(desired, live)));
      if (!curable || tries === MAX_TRIES) throw error;
      return this.#write(owner, desired, await this.#readOurs(owner, desired), tries + 1);
    }
  }

  /**
   * An apply keeps the list entries of others, and the result may be invalid, as when someone has changed a Service's
   * only port. A merge patch replaces lists whole. Returns false if that is invalid too, and then changes nothing.
   */
  async #resetLists({ type, metadata, content }: Desired, live: KubeObject): Promise<boolean> {
    // No other metadata is sent, since the patch would also replace the list of owner references.
    const { uid, resourceVersion } = live.metadata;
    const patched = await this.kube
      .patch(type, metadata, { ...content, metadata: { uid, resourceVersion } })
      .catch((error: unknown) => {
        if (!hasCode(error, 422)) throw error;
      });
    if (!patched) return false;
    // Otherwise the patch would go on owning those entries, and no later apply could remove them.
    const managedFields = patched.metadata.managedFields?.filter(
      ({ manager, operation }) => manager !== FIELD_MANAGER || operation === 'Apply',
    );
    await this.kube.patch(type, metadata, { metadata: { uid, managedFields } });
    return true;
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
