import {
  allOf,
  Crds,
  Deployments,
  hasCode,
  Namespaces,
  Nodes,
  Secrets,
  secretText,
  ServiceAccounts,
  type Deployment,
  type Kube,
  type KubeObject,
  type Live,
  type ResourceType,
  type Secret,
} from 'pawl';
import { AGENT_CRDS, kindsReadBy, whyUnreadable } from '../domain/agent-crds.ts';
import { replicasFor, type AgentFacts } from '../domain/agents.ts';
import { firstRelease, lacksRelease } from '../domain/images.ts';
import { ownedBy } from '../domain/ownership.ts';
import {
  ADDON_NAMESPACE_LABEL,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  CREATED_BY,
  HUB_SECRET,
  Klusterlets,
  PULL_SECRET,
  RELEASE,
  type Agent,
  type Klusterlet,
} from '../domain/resource.ts';
import { controlPlaneSelectors, type KlusterletSettings } from '../domain/settings.ts';
import { abandonedNamespaces, tenantOf, type Tenant } from '../domain/shared.ts';

/** One step's live reads. Each is made when first needed and then shared, so a step pays only for what it uses. */
export class Survey {
  readonly #reads = new Map<string, Promise<unknown>>();

  constructor(
    private readonly kube: Kube,
    readonly klusterlet: Klusterlet,
    readonly settings: KlusterletSettings,
    readonly signal: AbortSignal,
  ) {}

  /** Objects in any namespace that bear this Klusterlet's label. */
  async labelled(types: ResourceType[]): Promise<Live[]> {
    const labelSelector = `${CREATED_BY}=${this.klusterlet.metadata.name}`;
    const lists = types.map(async (type) =>
      (await this.#list(type, { labelSelector })).map((object) => ({ type, object })),
    );
    return (await allOf(lists)).flat();
  }

  async crds(): Promise<Live[]> {
    const read = AGENT_CRDS.map(({ metadata }) =>
      this.once(metadata.name, () => this.kube.get(Crds, metadata)),
    );
    return (await allOf(read)).flatMap((object) => (object ? { type: Crds, object } : []));
  }

  /** The stored objects that the agents cannot decode. A kind that Pawl may not list is passed over. */
  async unreadable(): Promise<string[]> {
    const found = kindsReadBy(this.klusterlet).map(async (type) => {
      const stored = await this.kube.list(type).catch((error: unknown) => {
        if (hasCode(error, 403, 404)) return [];
        throw error;
      });
      return stored.flatMap((object) => whyUnreadable(type, object) ?? []);
    });
    return (await allOf(found)).flat();
  }

  /** Namespaces that any Klusterlet has labelled with `label`. */
  namespaces(label = CREATED_BY): Promise<KubeObject[]> {
    return this.#list(Namespaces, { labelSelector: label });
  }

  async terminatingNamespaces(): Promise<string[]> {
    return (await this.namespaces()).flatMap(({ metadata }) =>
      metadata.deletionTimestamp ? metadata.name : [],
    );
  }

  async addonNamespaces(): Promise<string[]> {
    const labelled = await this.#list(Namespaces, { labelSelector: `${ADDON_NAMESPACE_LABEL}=true` });
    return labelled.flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));
  }

  async abandonedNamespaces(): Promise<Live[]> {
    const [everyone, ...lists] = await Promise.all([
      this.klusterlets(),
      this.namespaces(),
      this.namespaces(AGENT_NAMESPACE_LABEL),
    ]);
    const labelled = [...new Map(lists.flat().map((each) => [each.metadata.name, each])).values()];
    return abandonedNamespaces(
      this.klusterlet,
      labelled,
      everyone,
      this.settings.klusterletOperatorNamespace,
    );
  }

  klusterlets(): Promise<Klusterlet[]> {
    return this.#list(Klusterlets, {});
  }

  async tenants(): Promise<Tenant[]> {
    return (await this.klusterlets()).flatMap((each) => tenantOf(each) ?? []);
  }

  /** The source and every copy, in one request. */
  pullSecrets(): Promise<Secret[]> {
    return this.#list(Secrets, { fieldSelector: `metadata.name=${PULL_SECRET}` });
  }

  secret(name: string, namespace = agentNamespace(this.klusterlet)): Promise<Secret | undefined> {
    return this.once(`${namespace}/${name}`, () => this.kube.get(Secrets, { namespace, name }));
  }

  /** In any namespace, and of either mode. */
  async ownAgents(): Promise<Agent[]> {
    return ownedBy(this.klusterlet, await this.labelled([Deployments])).map(({ object }) => object as Agent);
  }

  async release(): Promise<string | undefined> {
    const { klusterlet } = this;
    if (!lacksRelease(klusterlet)) return klusterlet.metadata.annotations?.[RELEASE];
    const [here, labelled] = await Promise.all([this.deployments(), this.ownAgents()]);
    const adoptable = ownedBy(
      klusterlet,
      here.map((object) => ({ type: Deployments, object })),
    );
    return firstRelease(klusterlet, [...adoptable.map(({ object }) => object as Agent), ...labelled]);
  }

  /** Labelled or not, since an earlier operator's may be there to adopt. */
  deployments(): Promise<Deployment[]> {
    return this.#list(Deployments, { namespace: agentNamespace(this.klusterlet) });
  }

  /** Labelled or not, since adopting one must keep the pull secrets that it lists. */
  async accounts(): Promise<Live[]> {
    const accounts = await this.#list(ServiceAccounts, { namespace: agentNamespace(this.klusterlet) });
    return accounts.map((object) => ({ type: ServiceAccounts, object }));
  }

  async agentFacts(): Promise<AgentFacts> {
    const lists = controlPlaneSelectors(this.settings).map((labelSelector) =>
      this.#list(Nodes, { labelSelector }),
    );
    const [nodes, secret, release] = await Promise.all([
      allOf(lists),
      this.secret(HUB_SECRET),
      this.release(),
    ]);
    const replicas =
      this.settings.klusterletReplicas ??
      replicasFor(new Set(nodes.flat().map(({ metadata }) => metadata.name)).size);
    return {
      replicas,
      release,
      hubSecret: secret && { clusterName: secretText(secret, 'cluster-name')?.trim() },
    };
  }

  #list<T extends KubeObject>(type: ResourceType<T>, selection: object): Promise<T[]> {
    return this.once(JSON.stringify([type.plural, selection]), () => this.kube.list(type, selection));
  }

  once<T>(id: string, read: () => Promise<T>): Promise<T> {
    if (!this.#reads.has(id)) this.#reads.set(id, read());
    return this.#reads.get(id) as Promise<T>;
  }
}
