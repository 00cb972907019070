/** The four kinds of `cloud.pawl.dev`. */
import { resourceType, type Condition, type KubeObject, type ResourceType } from 'pawl';
import type { TaskName } from './graph.ts';

export const COMPONENTS = ['pd', 'tikv', 'tidb'] as const;
export type Component = (typeof COMPONENTS)[number];
export type PerComponent<T> = Record<Component, T>;

export function perComponent<T>(of: (component: Component) => T): PerComponent<T> {
  return { pd: of('pd'), tikv: of('tikv'), tidb: of('tidb') };
}

export interface CloudTarget {
  provider: 'eks' | 'gke';
  name: string;
  region: string;
  accountRef: { name: string };
  zones: { name: string; subnetId?: string }[];
}

/** A data plane: the Kubernetes cluster that runs TiDB. */
export type Target =
  CloudTarget | { provider: 'kubernetes'; kubeconfigSecretRef?: { name: string; key: string } };

export type Provider = Target['provider'];
export const PROVIDERS: Provider[] = ['eks', 'gke', 'kubernetes'];

interface Storage {
  size: string;
  className?: string;
  iops?: number;
  throughputMiB?: number;
}

interface ComponentSpec {
  replicas: number;
  cpu: string | number;
  memory: string;
  machineType?: string;
  storage?: Storage;
}

export type Retention = 'Retain' | 'Delete';

export interface Spec extends PerComponent<ComponentSpec> {
  paused?: boolean;
  deletionProtection?: boolean;
  configRevisionRef?: { name?: string };
  networkName?: string;
  kubernetes?: Target;
  version: string;
  encryption?: { keyId?: string };
  service: { type: 'ClusterIP' | 'Internal' | 'Public'; allowedCIDRs?: string[] };
  tokenAuth?: boolean;
  dataRetention: Retention;
}

export const PHASES = ['Pending', 'Creating', 'Running', 'Modifying', 'Deleting'] as const;
export type Phase = (typeof PHASES)[number];

export interface TaskStatus {
  name: TaskName;
  state: 'Ready' | 'Waiting' | 'Failed';
  message?: string;
  firstReadyAt?: string;
}

/** A hash of a component's image, size and configuration, and the StatefulSet revision that its pods had with them. */
export interface Template {
  hash: string;
  revision: string;
}

export interface Status {
  phase?: Phase;
  id?: string;
  observedGeneration?: number;
  /** The last generation for which every task was ready. */
  syncedGeneration?: number;
  conditions?: Condition[];
  frozenFeatures?: Record<string, boolean>;
  /** Set before the first write to a data plane or a cloud, and cleared once all of it is destroyed. */
  provisioned?: boolean;
  dataRetention?: Retention;
  endpoint?: string;
  securityGroupId?: string;
  kms?: { arn?: string; requestedAt?: string };
  db?: {
    version?: string;
    /** The newest version in which any process has started, though the upgrade to it may be unfinished. */
    startedVersion?: string;
    replicas?: PerComponent<number>;
    /** Each component's largest volume. */
    volumeSizes?: Partial<PerComponent<string>>;
    templates?: Partial<PerComponent<Template>>;
    appliedAt?: string;
  };
  /** The last revision whose settings PD had, and the settings to reset if a revision stops naming them. */
  pdSettings?: { revision?: string; names?: string[] };
  /** The volumes that hold the database, by which its loss is noticed. */
  data?: { planeUid?: string; pd?: string[]; tikv?: string[] };
  /** PersistentVolumes that still exist, and that no pod of the database uses. */
  unusedVolumes?: string[];
  tasks?: TaskStatus[];
  /** What the spec or a flag asks for in vain. Each was announced once, as an Event. */
  warnings?: Warning[];
}

export interface Warning {
  reason: 'FeatureFrozen' | 'FeatureIgnored' | 'StoresUnlabelled';
  message: string;
}

export interface Cluster extends KubeObject {
  spec: Spec;
  status?: Status;
}

export const NETWORK_PHASES = [
  'Creating',
  'Normal',
  'Hibernating',
  'Hibernated',
  'WakeUp',
  'PendingDelete',
] as const;

export interface Network extends KubeObject {
  spec: Target;
  status?: { phase?: (typeof NETWORK_PHASES)[number] | '' };
}

interface AwsAccount {
  accountId: string;
  partition: string;
  roleName: string;
  readOnlyRoleName?: string;
  externalId?: string;
  nodeRoleArn?: string;
}

export interface GcpAccount {
  projectId: string;
  providerConfigName?: string;
  nodeServiceAccount?: string;
}

export interface Account extends KubeObject {
  spec: { aws?: AwsAccount; gcp?: GcpAccount; allowedNamespaces: string[] };
}

export interface Revision extends KubeObject {
  spec: {
    images?: Partial<PerComponent<string>>;
    config?: Partial<PerComponent<string>>;
    auditImage?: string;
    diskType?: string;
  };
}

export const GROUP = 'cloud.pawl.dev';
const VERSION = `${GROUP}/v1alpha1`;

export const Clusters: ResourceType<Cluster> = {
  ...resourceType<Cluster>(VERSION, 'Cluster', 'clusters'),
  // A database can serve while a change to it is still under way, so Ready is the controller's own.
  settledCondition: 'Synced',
  stuckEvent: 'ReconcileFail',
};
export const Networks = resourceType<Network>(VERSION, 'Network', 'networks');
export const Accounts = resourceType<Account>(VERSION, 'Account', 'accounts', 'Cluster');
export const Revisions = resourceType<Revision>(VERSION, 'ConfigRevision', 'configrevisions', 'Cluster');

export const FINALIZER = `${GROUP}/cluster`;
export const ID = `${GROUP}/id`;
export const OWNER = `${GROUP}/owner`;
export const CLOUD_CLUSTER = `${GROUP}/cloud-cluster`;
export const DATA_PLANE = `${GROUP}/data-plane`;
export const TENANT = `${GROUP}/tenant`;
export const PROJECT = `${GROUP}/project`;
export const POOL = `${GROUP}/pool`;
export const AUDIT_TAG = `${GROUP}/audit-sidecar-tag`;
export const IMAGE_TAG = /^\w[\w.-]{0,127}$/;
export const AWAKE_TIME = `${GROUP}/awake-time`;
export const TRACEPARENT = `${GROUP}/traceparent`;
export const TOKEN_AUTH_LABELS = {
  [`${GROUP}/used-for`]: 'token-auth',
  [`${GROUP}/service-type`]: 'dedicated',
};

export function phaseOf({ status }: Cluster): Phase {
  return status?.phase ?? 'Pending';
}
