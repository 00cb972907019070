import { follow, hasCode, Nodes, unlessAbsent } from 'pawl';
import type { Follower, Following, Kube, ResourceType } from 'pawl';
import { fromKubernetes, toKubernetes } from '../domain/kubernetes-form.ts';
import { CRDS, isFlagged, NATIVE, NATIVE_CRDS, ORIGINAL, withSpec } from '../domain/resource.ts';
import type { ApiGroup, Draft, Kind, Stored } from '../domain/resource.ts';
import { Conflict, converting, type Datastore } from './datastore.ts';

/** Calico deletes these kinds in two writes: it sets `spec.deleted` to this value, and then deletes the object. */
const FLAGS: Record<ApiGroup, Partial<Record<Kind, boolean | string>>> = {
  [ORIGINAL]: { block: true, handle: true, affinity: 'true' },
  [NATIVE]: { block: true, handle: true, affinity: true },
};

export function resourceOf(kind: Kind, group: ApiGroup = ORIGINAL): ResourceType<Stored> {
  const crds = group === NATIVE ? NATIVE_CRDS : CRDS;
  const type = ({ ...crds, node: Nodes } as Partial<Record<Kind, ResourceType<Stored>>>)[kind];
  if (!type) throw new Error(`Calico’s ${kind} is not kept in Kubernetes`);
  return type;
}

/** Calico's CRDs in one API group. */
export class KubernetesDatastore implements Datastore {
  readonly type = 'kubernetes';

  constructor(
    private readonly kube: Kube,
    private readonly usePodCidr = false,
    readonly group: ApiGroup = ORIGINAL,
  ) {}

  withSignal(signal: AbortSignal): Datastore {
    return new KubernetesDatastore(this.kube.withSignal(signal), this.usePodCidr, this.group);
  }

  async get(kind: Kind, name: string): Promise<Stored | undefined> {
    const object = await this.kube.get(resourceOf(kind, this.group), { name });
    return object && this.#read(kind, object);
  }

  create(kind: Kind, draft: Draft): Promise<Stored> {
    return this.#written(
      kind,
      draft,
      this.kube.create(resourceOf(kind, this.group), toKubernetes(kind, draft, this.group)),
      [409],
    );
  }

  update(kind: Kind, object: Stored): Promise<Stored> {
    return this.#written(
      kind,
      object,
      this.kube.replace(resourceOf(kind, this.group), toKubernetes(kind, object, this.group)),
    );
  }

  /** The CRD has had a status subresource only since Calico 3.32. */
  async updateStatus(kind: Kind, object: Stored): Promise<Stored> {
    const type = resourceOf(kind, this.group);
    const write = async (): Promise<Stored> =>
      (await this.kube.replace(type, object, 'status').catch(unlessAbsent)) ??
      this.kube.replace(type, object);
    return this.#written(kind, object, write());
  }

  async delete(kind: Kind, object: Stored): Promise<void> {
    const deleted = FLAGS[this.group][kind];
    // A conditional delete does both writes at once, unless a finalizer delays it. Every pod has a handle, so for
    // handles the saving matters.
    const isAtomic = kind === 'handle' && !object.metadata.finalizers?.length;
    const needsFlag = deleted && !isFlagged(object) && !isAtomic;
    const last = needsFlag ? await this.update(kind, withSpec(object, { deleted })) : object;
    await this.kube.deleteUnchanged(resourceOf(kind, this.group), last).catch((error: unknown) => {
      // Any client that reads a flagged object finishes deleting it, and may have created a new object since.
      if (hasCode(error, 404, 409) && deleted && isFlagged(last)) return;
      throw hasCode(error, 404, 409) ? new Conflict(kind, object) : error;
    });
  }

  follow(kind: Kind, follower: Follower<Stored>, following: Following): Promise<void> {
    const converted = converting(follower, (object: Stored) => this.#read(kind, object));
    return follow(this.kube, resourceOf(kind, this.group), following, converted);
  }

  #read(kind: Kind, object: Stored): Stored {
    return fromKubernetes(kind, object, this.usePodCidr, this.group);
  }

  async #written(
    kind: Kind,
    object: Draft | Stored,
    write: Promise<Stored>,
    conflicts = [404, 409],
  ): Promise<Stored> {
    const written = await write.catch((error: unknown) => {
      throw hasCode(error, ...conflicts) ? new Conflict(kind, object) : error;
    });
    return this.#read(kind, written);
  }
}
