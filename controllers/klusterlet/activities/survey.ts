import {
  allOf,
  ConfigMaps,
  Deployments,
  inlineEntries,
  isDeleting,
  kubeconfigIn,
  Nodes,
  Secrets,
  secretText,
  type Condition,
  type Kube,
  type KubeObject,
  type Live,
  type Secret,
  type Step,
} from 'pawl';
import { replicasFor, type AgentFacts } from '../domain/agents.ts';
import { firstRelease, lacksRelease } from '../domain/images.ts';
import { agentsAmong } from '../domain/ownership.ts';
import { NetworkPolicies } from '../domain/policies.ts';
import {
  ADDON_NAMESPACE_LABEL,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  CREATED_BY,
  HUB_SECRET,
  isHosted,
  Klusterlets,
  PULL_SECRET,
  RELEASE,
  TLS_PROFILE,
  type Agent,
  type Klusterlet,
} from '../domain/resource.ts';
import { controlPlaneSelectors, withOptions, type KlusterletSettings } from '../domain/settings.ts';
import { abandonedNamespaces, mayHaveLeft, tenantOf, type Tenant } from '../domain/shared.ts';
import { agentHealth } from '../domain/status.ts';
import { tlsFlags } from '../domain/tls.ts';
import { noneIfUnlistable, Reader } from './reader.ts';

/** The context of one step, with its reads of the cluster where the agents run. */
export class Survey extends Reader {
  /** The client of the managed cluster, if this step has opened one. It is closed when the step ends. */
  connection?: Kube;

  constructor(
    readonly step: Step<Klusterlet>,
    readonly settings: KlusterletSettings,
  ) {
    super(step.kube, withOptions(step.resource, settings), agentNamespace(step.resource));
  }

  async addonNamespaces(): Promise<string[]> {
    const labelled = await this.namespaces(`${ADDON_NAMESPACE_LABEL}=true`);
    return labelled.filter((each) => !isDeleting(each)).map(({ metadata }) => metadata.name);
  }

  async abandonedNamespaces(): Promise<Live[]> {
    const { klusterlet, settings } = this;
    const claimed = await this.claimedNamespaces();
    if (!mayHaveLeft(klusterlet, claimed)) return [];
    return abandonedNamespaces(
      klusterlet,
      claimed,
      await this.#everyone(),
      settings.klusterletOperatorNamespace,
    );
  }

  /** The tenants that the owner labels of these objects name. Listing all would cost more with each Klusterlet. */
  async holdersOf(objects: KubeObject[]): Promise<Tenant[]> {
    const names = objects.flatMap(({ metadata: { labels = {} } }) =>
      [CREATED_BY, AGENT_NAMESPACE_LABEL].flatMap((label) => labels[label] || []),
    );
    const holders = [...new Set(names)].map(async (name) => {
      const holder =
        name === this.klusterlet.metadata.name ? this.step.resource : await this.get(Klusterlets, { name });
      return (holder && tenantOf(withOptions(holder, this.settings))) ?? [];
    });
    return (await allOf(holders)).flat();
  }

  async tenants(): Promise<Tenant[]> {
    return (await this.#everyone()).flatMap((each) => tenantOf(each) ?? []);
  }

  /** The source of the pull secret and every copy, in one request. */
  pullSecrets(): Promise<Secret[]> {
    return this.list(Secrets, { fieldSelector: `metadata.name=${PULL_SECRET}` });
  }

  /** The source of the TLS profile and every copy. A worker that may not list ConfigMaps leaves them alone. */
  tlsProfiles(): Promise<KubeObject[]> {
    return this.#profiles().catch(noneIfUnlistable);
  }

  /** A worker that may not list NetworkPolicies has made none. */
  ownPolicies(): Promise<Live[]> {
    return this.labelled([NetworkPolicies]).catch(noneIfUnlistable);
  }

  secret(name: string, namespace = this.home): Promise<Secret | undefined> {
    return this.get(Secrets, { namespace, name });
  }

  /** The checked entries of the kubeconfig in one of the Secrets in `home`. */
  entriesOf(secret: Secret): ReturnType<typeof inlineEntries> {
    const files = { certificate: secret.data?.['tls.crt'], key: secret.data?.['tls.key'] };
    return this.once(`kubeconfig in ${secret.metadata.name}`, () =>
      inlineEntries(kubeconfigIn(secret), files),
    );
  }

  /** This Klusterlet's agents in any namespace, and of any mode. */
  async ownAgents(): Promise<Agent[]> {
    return agentsAmong(this.klusterlet, await this.labelled([Deployments]));
  }

  async release(): Promise<string | undefined> {
    const { klusterlet } = this;
    if (!lacksRelease(klusterlet)) return klusterlet.metadata.annotations?.[RELEASE];
    const [atHome, labelled] = await Promise.all([this.atHome(Deployments), this.ownAgents()]);
    return firstRelease(klusterlet, [...agentsAmong(klusterlet, atHome), ...labelled]);
  }

  /** The conditions that say whether the agents have their pods. */
  async health(): Promise<Condition[]> {
    return agentHealth(this.klusterlet, await this.list(Deployments, { namespace: this.home }));
  }

  async agentFacts(): Promise<AgentFacts> {
    const { settings } = this;
    // One cluster may host hundreds of Klusterlets, so its nodes do not raise their replicas.
    const selectors = isHosted(this.klusterlet) ? [] : controlPlaneSelectors(settings);
    const [nodes, secret, release, profiles] = await Promise.all([
      allOf(selectors.map((labelSelector) => this.list(Nodes, { labelSelector }))),
      this.secret(HUB_SECRET),
      this.release(),
      settings.klusterletAgentTlsProfile ? this.#profiles() : [],
    ]);
    return {
      replicas: settings.klusterletReplicas ?? replicasFor(nodes.flat().map(({ metadata }) => metadata)),
      release,
      hubSecret: secret && { clusterName: secretText(secret, 'cluster-name')?.trim() },
      tls: tlsFlags(
        profiles.find(({ metadata }) => metadata.namespace === settings.klusterletOperatorNamespace),
      ),
    };
  }

  #profiles(): Promise<KubeObject[]> {
    return this.list(ConfigMaps, { fieldSelector: `metadata.name=${TLS_PROFILE}` });
  }

  async #everyone(): Promise<Klusterlet[]> {
    return (await this.list(Klusterlets)).map((each) => withOptions(each, this.settings));
  }
}
