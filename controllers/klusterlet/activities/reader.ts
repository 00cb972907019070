import {
  allOf,
  hasCode,
  isDeleting,
  Namespaces,
  objectName,
  ServiceAccounts,
  type Desired,
  type Key,
  type Kube,
  type KubeObject,
  type Live,
  type ResourceType,
  type Selection,
} from 'pawl';
import { kindsReadBy, whyUnreadable } from '../domain/agent-crds.ts';
import { asLive } from '../domain/ownership.ts';
import { RBAC_TYPES } from '../domain/rbac.ts';
import { AGENT_NAMESPACE_LABEL, CREATED_BY, type Klusterlet } from '../domain/resource.ts';

export function noneIfUnlistable(error: unknown): never[] {
  if (hasCode(error, 403, 404)) return [];
  throw error;
}

/** One step's reads of one cluster. Each is made when it is first needed, and is then shared within the step. */
export class Reader {
  readonly #reads = new Map<string, unknown>();

  constructor(
    readonly kube: Kube,
    /** The Klusterlet as it was when the step began. */
    readonly klusterlet: Klusterlet,
    /** The namespace that the spec gives the Klusterlet in this cluster. */
    readonly home: string,
  ) {}

  /** The objects, in any namespace, that have this Klusterlet's owner label. */
  async labelled(types: ResourceType[]): Promise<Live[]> {
    const labelSelector = `${CREATED_BY}=${this.klusterlet.metadata.name}`;
    const lists = types.map(async (type) => asLive(type, await this.list(type, { labelSelector })));
    return (await allOf(lists)).flat();
  }

  /** Reads each object by its name, and leaves out the missing ones. */
  async existing(objects: Pick<Desired, 'type' | 'metadata'>[]): Promise<Live[]> {
    const reads = objects.map(async ({ type, metadata }) => {
      const object = await this.get(type, metadata);
      return object ? [{ type, object }] : [];
    });
    return (await allOf(reads)).flat();
  }

  /** The objects in `home`, labelled or not, because Pawl adopts what an earlier operator made. */
  async atHome(type: ResourceType): Promise<Live[]> {
    return asLive(type, await this.list(type, { namespace: this.home }));
  }

  /** An unlabelled account is adopted, and keeps the pull secrets that it lists. */
  async rbac(): Promise<Live[]> {
    const roles = RBAC_TYPES.filter((type) => type !== ServiceAccounts);
    return (await allOf([this.atHome(ServiceAccounts), this.labelled(roles)])).flat();
  }

  /** Names the stored objects that the agents cannot decode. A kind that Pawl may not list is skipped. */
  async unreadable(): Promise<string[]> {
    const found = kindsReadBy(this.klusterlet).map(async (type) => {
      const stored = await this.kube.list(type).catch(noneIfUnlistable);
      return stored.flatMap((object) => whyUnreadable(type, object) ?? []);
    });
    return (await allOf(found)).flat();
  }

  /** By default, the namespaces that have the owner label of any Klusterlet. */
  namespaces(labelSelector = CREATED_BY): Promise<KubeObject[]> {
    return this.list(Namespaces, { labelSelector });
  }

  /** The namespaces that have either of the two labels which name a Klusterlet. */
  async claimedNamespaces(): Promise<KubeObject[]> {
    const lists = await allOf([this.namespaces(), this.namespaces(AGENT_NAMESPACE_LABEL)]);
    return [...new Map(lists.flat().map((each) => [each.metadata.name, each])).values()];
  }

  async terminatingNamespaces(): Promise<string[]> {
    return (await this.namespaces()).filter(isDeleting).map(({ metadata }) => metadata.name);
  }

  once<T>(id: string, read: () => T): T {
    if (!this.#reads.has(id)) this.#reads.set(id, read());
    return this.#reads.get(id) as T;
  }

  get<T extends KubeObject>(type: ResourceType<T>, key: Key): Promise<T | undefined> {
    return this.once(objectName(type, key), () => this.kube.get(type, key));
  }

  list<T extends KubeObject>(type: ResourceType<T>, selection: Selection = {}): Promise<T[]> {
    return this.once(JSON.stringify([type.plural, selection]), () => this.kube.list(type, selection));
  }
}
