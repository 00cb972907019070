import { follow, hasCode, Nodes, unlessAbsent } from 'pawl';
import type { Follower, Following, Kube, ResourceType } from 'pawl';
import { fromKubernetes, toKubernetes } from '../domain/kubernetes-form.ts';
import { CRDS, isFlagged, withSpec, type Draft, type Kind, type Stored } from '../domain/resource.ts';
import { Conflict, converting, type Datastore } from './datastore.ts';

/** Calico deletes these kinds in two writes: it sets `spec.deleted` to this value, and then deletes the object. */
const FLAGS: Partial<Record<Kind, boolean | string>> = { block: true, handle: true, affinity: 'true' };

export function resourceOf(kind: Kind): ResourceType<Stored> {
  const type = ({ ...CRDS, node: Nodes } as Partial<Record<Kind, ResourceType<Stored>>>)[kind];
  if (!type) throw new Error(`Calico’s ${kind} is not kept in Kubernetes`);
  return type;
}

/** Calico's CRDs. */
export class KubernetesDatastore implements Datastore {
  readonly type = 'kubernetes';

  constructor(
    private readonly kube: Kube,
    private readonly usePodCidr = false,
  ) {}

  withSignal(signal: AbortSignal): Datastore {
    return new KubernetesDatastore(this.kube.withSignal(signal), this.usePodCidr);
  }

  async get(kind: Kind, name: string): Promise<Stored | undefined> {
    const object = await this.kube.get(resourceOf(kind), { name });
    return object && fromKubernetes(kind, object, this.usePodCidr);
  }

  create(kind: Kind, draft: Draft): Promise<Stored> {
    return this.#written(kind, draft, this.kube.create(resourceOf(kind), toKubernetes(kind, draft)), [409]);
  }

  update(kind: Kind, object: Stored): Promise<Stored> {
    return this.#written(kind, object, this.kube.replace(resourceOf(kind), toKubernetes(kind, object)));
  }

  /** The CRD has had a status subresource only since Calico 3.32. */
  async updateStatus(kind: Kind, object: Stored): Promise<Stored> {
    const type = resourceOf(kind);
    const write = async (): Promise<Stored> =>
      (await this.kube.replace(type, object, 'status').catch(unlessAbsent)) ??
      this.kube.replace(type, object);
    return this.#written(kind, object, write());
  }

  async delete(kind: Kind, object: Stored): Promise<void> {
    const deleted = FLAGS[kind];
    const last =
      deleted && !isFlagged(object) ? await this.update(kind, withSpec(object, { deleted })) : object;
    await this.kube.deleteUnchanged(resourceOf(kind), last).catch((error: unknown) => {
      // Any client that reads a flagged object finishes deleting it, and may have created a new object since.
      if (hasCode(error, 404, 409) && deleted) return;
      throw hasCode(error, 404, 409) ? new Conflict(kind, object) : error;
    });
  }

  follow(kind: Kind, follower: Follower<Stored>, following: Following): Promise<void> {
    const converted = converting(follower, (object: Stored) => fromKubernetes(kind, object, this.usePodCidr));
    return follow(this.kube, resourceOf(kind), following, converted);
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
    return fromKubernetes(kind, written, this.usePodCidr);
  }
}
