import { defineResource, hasFinalizer, z, type Deployment, type ObjectOf } from 'pawl';
import { specSchema } from './spec.ts';

const text = z.string().optional();
const reference = z.object({ group: text, version: text, resource: text, namespace: text, name: text });

export const Klusterlets = defineResource({
  apiVersion: 'operator.open-cluster-management.io/v1',
  kind: 'Klusterlet',
  scope: 'Cluster',
  description: 'Installs the agents that connect this cluster to an Open Cluster Management hub.',
  spec: specSchema.optional(),
  status: z.object({
    generations: z.array(reference.extend({ lastGeneration: z.int().meta({ format: 'int64' }).optional() })),
    relatedResources: z.array(reference),
  }),
  columns: ['Applied', 'Available'].map((name) => ({
    name,
    type: 'string',
    jsonPath: `.status.conditions[?(@.type=="${name}")].status`,
  })),
});

/** `options` are the settings that change what every Klusterlet asks for. `withOptions` adds them. */
export type Klusterlet = ObjectOf<typeof Klusterlets> & {
  options?: { syncLabels: boolean; addonNamespace: boolean };
};
export type Status = NonNullable<Klusterlet['status']>;
export type Reference = z.output<typeof reference>;

export type AgentKind = 'registration' | 'work' | 'singleton';
export type Agent = Deployment & {
  spec: { template: { spec: { serviceAccountName?: string; containers: { image: string }[] } } };
};

// Upstream's operator and agents use the same names, so Pawl can take over an installation in place.
export const FINALIZER = 'operator.open-cluster-management.io/klusterlet-cleanup';
/** Added before the first write to a managed cluster, and removed once that cluster is clean. */
export const HOSTED_FINALIZER = 'operator.open-cluster-management.io/klusterlet-hosted-cleanup';
export const WORK_FINALIZER = 'cluster.open-cluster-management.io/applied-manifest-work-cleanup';
export const CREATED_BY = 'open-cluster-management.io/created-by-klusterlet';
export const AGENT_NAMESPACE_LABEL = 'operator.open-cluster-management.io/klusterlet';
export const ADDON_NAMESPACE = 'open-cluster-management-agent-addon';
/** Set to `true` on each namespace where an add-on runs. */
export const ADDON_NAMESPACE_LABEL = 'addon.open-cluster-management.io/namespace';
export const PULL_SECRET = 'open-cluster-management-image-pull-credentials';
/** The ConfigMap from which add-ons read the TLS versions and ciphers to allow. */
export const TLS_PROFILE = 'ocm-tls-profile';
export const HUB_SECRET = 'hub-kubeconfig-secret';
export const BOOTSTRAP_SECRET = 'bootstrap-hub-kubeconfig';
/** The user's Secret with which Pawl reaches a hosted Klusterlet's managed cluster. */
export const MANAGED_KUBECONFIG = 'external-managed-kubeconfig';
/** The Secrets with which hosted agents reach that cluster. */
export const AGENT_KUBECONFIGS: Record<AgentKind, string> = {
  registration: `${MANAGED_KUBECONFIG}-registration`,
  work: `${MANAGED_KUBECONFIG}-work`,
  singleton: `${MANAGED_KUBECONFIG}-agent`,
};

/** The annotation that holds the tag of the default images. */
export const RELEASE = 'pawl.dev/agent-release';

/** The namespaces where the agents were last applied. After an edit, they differ from the spec for a while. */
export function installedIn({ status }: Klusterlet): string[] {
  return [...new Set(status?.generations?.flatMap(({ namespace }) => namespace ?? []))];
}

export function asksForHosting({ spec }: Klusterlet): boolean {
  return ['Hosted', 'SingletonHosted'].includes(spec?.deployOption?.mode ?? '');
}

/** Whether the agents manage another cluster. Once they are installed, an edit of the mode does not change this. */
export function isHosted(klusterlet: Klusterlet): boolean {
  const ranUnhosted = installedIn(klusterlet).some((namespace) => namespace !== klusterlet.metadata.name);
  return hasFinalizer(klusterlet, HOSTED_FINALIZER) || (asksForHosting(klusterlet) && !ranUnhosted);
}

/** The Klusterlet's namespace in the cluster that its agents manage. */
export function managedNamespace({ spec }: Klusterlet): string {
  return spec?.namespace || 'open-cluster-management-agent';
}

/** Where the agents run, in this cluster. */
export function agentNamespace(klusterlet: Klusterlet): string {
  return isHosted(klusterlet) ? klusterlet.metadata.name : managedNamespace(klusterlet);
}

export function wantsAddonNamespace({ options }: Klusterlet): boolean {
  return options?.addonNamespace ?? true;
}

export function isSingleton({ spec }: Klusterlet): boolean {
  return ['Singleton', 'SingletonHosted'].includes(spec?.deployOption?.mode ?? '');
}

export function agentKinds(klusterlet: Klusterlet): AgentKind[] {
  return isSingleton(klusterlet) ? ['singleton'] : ['registration', 'work'];
}
