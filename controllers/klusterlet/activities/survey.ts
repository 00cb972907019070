import {
  allOf,
  ConfigMaps,
  Deployments,
  hasCode,
  isDeleting,
  Namespaces,
  Nodes,
  objectName,
  Secrets,
  secretText,
  type Condition,
  type Desired,
  type Key,
  type Kube,
  type KubeObject,
  type Live,
  type ResourceType,
  type Secret,
  type Selection,
  type Step,
} from 'pawl';
import { kindsReadBy, whyUnreadable } from '../domain/agent-crds.ts';
import { replicasFor, type AgentFacts } from '../domain/agents.ts';
import { firstRelease, lacksRelease } from '../domain/images.ts';
import { agentsAmong, asLive } from '../domain/ownership.ts';
import {
  ADDON_NAMESPACE_LABEL,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  CREATED_BY,
  HUB_SECRET,
  Klusterlets,
  PULL_SECRET,
  RELEASE,
  TLS_PROFILE,
  type Agent,
  type Klusterlet,
} from '../domain/resource.ts';
import { controlPlaneSelectors, type KlusterletSettings } from '../domain/settings.ts';
import { abandonedNamespaces, tenantOf, type Tenant } from '../domain/shared.ts';
import { agentHealth } from '../domain/status.ts';

function noneIfUnlistable(error: unknown): never[] {
  if (hasCode(error, 403, 404)) return [];
  throw error;
}

/** The context of one step. Each live read is made when it is first needed, and is then shared within the step. */
export class Survey {
  /** The Klusterlet as it was when the step began. */
  readonly klusterlet: Klusterlet;
  /** The namespace that the spec gives the agents. */
  readonly home: string;
  readonly kube: Kube;
  readonly #reads = new Map<string, unknown>();

  constructor(
    readonly step: Step<Klusterlet>,
    readonly settings: KlusterletSettings,
  ) {
    this.klusterlet = step.resource;
    this.home = agentNamespace(step.resource);
    this.kube = step.kube;
  }

  /** The objects, in any namespace, that have this Klusterlet's owner label. */
  async labelled(types: ResourceType[]): Promise<Live[]> {
    const labelSelector = `${CREATED_BY}=${this.klusterlet.metadata.name}`;
    const lists = types.map(async (type) => asLive(type, await this.#list(type, { labelSelector })));
    return (await allOf(lists)).flat();
  }

  /** Reads each object by its name, and leaves out the missing ones. */
  async existing(objects: Pick<Desired, 'type' | 'metadata'>[]): Promise<Live[]> {
    const reads = objects.map(async ({ type, metadata }) => {
      const object = await this.#get(type, metadata);
      return object ? [{ type, object }] : [];
    });
    return (await allOf(reads)).flat();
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
    return this.#list(Namespaces, { labelSelector });
  }

  async terminatingNamespaces(): Promise<string[]> {
    return (await this.namespaces()).filter(isDeleting).map(({ metadata }) => metadata.name);
  }

  async addonNamespaces(): Promise<string[]> {
    const labelled = await this.namespaces(`${ADDON_NAMESPACE_LABEL}=true`);
    return labelled.filter((each) => !isDeleting(each)).map(({ metadata }) => metadata.name);
  }

  async abandonedNamespaces(): Promise<Live[]> {
    const [everyone, ...lists] = await Promise.all([
      this.#list(Klusterlets),
      this.namespaces(),
      this.namespaces(AGENT_NAMESPACE_LABEL),
    ]);
    const labelled = [...new Map(lists.flat().map((each) => [each.metadata.name, each])).values()];
    const { klusterletOperatorNamespace } = this.settings;
    return abandonedNamespaces(this.klusterlet, labelled, everyone, klusterletOperatorNamespace);
  }

  async tenants(): Promise<Tenant[]> {
    return (await this.#list(Klusterlets)).flatMap((each) => tenantOf(each) ?? []);
  }

  /** The source of the pull secret and every copy, in one request. */
  pullSecrets(): Promise<Secret[]> {
    return this.#list(Secrets, { fieldSelector: `metadata.name=${PULL_SECRET}` });
  }

  /** The source of the TLS profile and every copy. A worker that may not list ConfigMaps leaves them alone. */
  tlsProfiles(): Promise<KubeObject[]> {
    return this.#list(ConfigMaps, { fieldSelector: `metadata.name=${TLS_PROFILE}` }).catch(noneIfUnlistable);
  }

  secret(name: string, namespace = this.home): Promise<Secret | undefined> {
    return this.#get(Secrets, { namespace, name });
  }

  /** This Klusterlet's agents in any namespace, and of either mode. */
  async ownAgents(): Promise<Agent[]> {
    return agentsAmong(this.klusterlet, await this.labelled([Deployments]));
  }

  async release(): Promise<string | undefined> {
    const { klusterlet } = this;
    if (!lacksRelease(klusterlet)) return klusterlet.metadata.annotations?.[RELEASE];
    const [atHome, labelled] = await Promise.all([this.atHome(Deployments), this.ownAgents()]);
    return firstRelease(klusterlet, [...agentsAmong(klusterlet, atHome), ...labelled]);
  }

  /** The objects in the agents' namespace, labelled or not, because Pawl adopts what an earlier operator made. */
  async atHome(type: ResourceType): Promise<Live[]> {
    return asLive(type, await this.#list(type, { namespace: this.home }));
  }

  /** The conditions that say whether the agents have their pods. */
  async health(): Promise<Condition[]> {
    return agentHealth(this.klusterlet, await this.#list(Deployments, { namespace: this.home }));
  }

  async agentFacts(): Promise<AgentFacts> {
    const [nodes, secret, release] = await Promise.all([
      allOf(
        controlPlaneSelectors(this.settings).map((labelSelector) => this.#list(Nodes, { labelSelector })),
      ),
      this.secret(HUB_SECRET),
      this.release(),
    ]);
    return {
      replicas: this.settings.klusterletReplicas ?? replicasFor(nodes.flat().map(({ metadata }) => metadata)),
      release,
      hubSecret: secret && { clusterName: secretText(secret, 'cluster-name')?.trim() },
    };
  }

  once<T>(id: string, read: () => T): T {
    if (!this.#reads.has(id)) this.#reads.set(id, read());
    return this.#reads.get(id) as T;
  }

  #get<T extends KubeObject>(type: ResourceType<T>, key: Key): Promise<T | undefined> {
    return this.once(objectName(type, key), () => this.kube.get(type, key));
  }

  #list<T extends KubeObject>(type: ResourceType<T>, selection: Selection = {}): Promise<T[]> {
    return this.once(JSON.stringify([type.plural, selection]), () => this.kube.list(type, selection));
  }
}
