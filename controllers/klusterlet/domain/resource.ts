import { resourceType, type Condition, type Deployment, type KubeObject } from 'pawl';

export interface FeatureGate {
  feature: string;
  mode?: 'Enable' | 'Disable';
}

export interface Rate {
  kubeAPIQPS?: number;
  kubeAPIBurst?: number;
}

export interface Spec {
  namespace?: string;
  clusterName?: string;
  registrationImagePullSpec?: string;
  workImagePullSpec?: string;
  imagePullSpec?: string;
  externalServerURLs?: { url: string }[];
  deployOption?: { mode?: string };
  nodePlacement?: { nodeSelector?: Record<string, string>; tolerations?: object[] };
  priorityClassName?: string;
  hubApiServerHostAlias?: { ip: string; hostname: string };
  resourceRequirement?: { type?: string; resourceRequirements?: object };
  registrationConfiguration?: Rate & {
    featureGates?: FeatureGate[];
    clientCertExpirationSeconds?: number;
    clusterAnnotations?: Record<string, string>;
    clusterClaimConfiguration?: { maxCustomClusterClaims?: number; reservedClusterClaimSuffixes?: string[] };
    registrationDriver?: { authType?: string };
    addOnKubeClientRegistrationDriver?: { authType?: string; token?: { expirationSeconds?: number } };
  };
  workConfiguration?: Rate & {
    featureGates?: FeatureGate[];
    hubKubeAPIQPS?: number;
    hubKubeAPIBurst?: number;
    statusSyncInterval?: string;
    appliedManifestWorkEvictionGracePeriod?: string;
  };
}

export interface Related {
  group: string;
  version: string;
  resource: string;
  namespace: string;
  name: string;
}

export interface Status {
  observedGeneration?: number;
  conditions?: Condition[];
  generations?: (Related & { lastGeneration: number })[];
  relatedResources?: Related[];
}

export interface Klusterlet extends KubeObject {
  spec?: Spec;
  status?: Status;
}

export type AgentKind = 'registration' | 'work' | 'singleton';

export type Agent = Deployment & {
  spec: { template: { spec: { serviceAccountName?: string; containers: { image: string }[] } } };
};

export const Klusterlets = resourceType<Klusterlet>(
  'operator.open-cluster-management.io/v1',
  'Klusterlet',
  'klusterlets',
  'Cluster',
);
export const AppliedWorks = resourceType<KubeObject & { spec?: { agentID?: string } }>(
  'work.open-cluster-management.io/v1',
  'AppliedManifestWork',
  'appliedmanifestworks',
  'Cluster',
);
export const ClusterClaims = resourceType(
  'cluster.open-cluster-management.io/v1alpha1',
  'ClusterClaim',
  'clusterclaims',
  'Cluster',
);

// These names are shared with upstream's operator and agents, which is what makes a takeover possible.
export const FINALIZER = 'operator.open-cluster-management.io/klusterlet-cleanup';
export const HOSTED_FINALIZER = 'operator.open-cluster-management.io/klusterlet-hosted-cleanup';
export const WORK_FINALIZER = 'cluster.open-cluster-management.io/applied-manifest-work-cleanup';
export const CREATED_BY = 'open-cluster-management.io/created-by-klusterlet';
export const AGENT_NAMESPACE_LABEL = 'operator.open-cluster-management.io/klusterlet';
export const ADDON_NAMESPACE = 'open-cluster-management-agent-addon';
/** With the value `true`, on a namespace where an add-on runs. */
export const ADDON_NAMESPACE_LABEL = 'addon.open-cluster-management.io/namespace';
export const PULL_SECRET = 'open-cluster-management-image-pull-credentials';
export const HUB_SECRET = 'hub-kubeconfig-secret';
export const BOOTSTRAP_SECRET = 'bootstrap-hub-kubeconfig';

/** The annotation that holds the tag of the default images. */
export const RELEASE = 'pawl.dev/agent-release';

export function agentNamespace({ spec }: Klusterlet): string {
  return spec?.namespace || 'open-cluster-management-agent';
}

export function isSingleton({ spec }: Klusterlet): boolean {
  return spec?.deployOption?.mode === 'Singleton';
}

export function agentKinds(klusterlet: Klusterlet): AgentKind[] {
  return isSingleton(klusterlet) ? ['singleton'] : ['registration', 'work'];
}
