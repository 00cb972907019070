/** The kinds that a Cluster is made of, with the fields that Pawl reads. */
import {
  resourceType,
  standInCrd,
  type Condition,
  type KubeObject,
  type LabelSelector,
  type ResourceType,
  type Service,
} from 'pawl';
import type { Component, PerComponent } from './schema.ts';

export interface Toleration {
  key?: string;
  value?: string;
}

export interface TidbCluster extends KubeObject {
  spec: { version: string } & PerComponent<{
    replicas: number;
    volumeAttributesClassName?: string;
    tolerations?: Toleration[];
  }>;
  status?: { conditions?: Condition[] | null; clusterID?: string } & Partial<
    PerComponent<{
      phase?: string;
      image?: string;
      statefulSet?: { replicas?: number; readyReplicas?: number; updatedReplicas?: number };
    }>
  >;
}

export interface Budget extends KubeObject {
  spec: { selector?: LabelSelector };
}

export interface Group extends KubeObject {
  spec: {
    replicas: number;
    bootstrapped?: boolean;
    template: {
      spec: {
        version: string;
        volumes?: { volumeAttributesClassName?: string }[];
        overlay?: { pod?: { spec?: { tolerations?: Toleration[] } } };
      };
    };
  };
  status?: {
    observedGeneration?: number;
    conditions?: Condition[];
    version?: string;
    replicas?: number;
    readyReplicas?: number;
    updatedReplicas?: number;
  };
}

export interface NodePool extends KubeObject {
  spec: {
    forProvider: {
      initialNodeCount?: number;
      config?: { serviceAccount?: string; machineType?: string; diskSizeGb?: number };
    };
  };
  /** `atProvider` is GKE's own report, as Crossplane copies it. */
  status?: { conditions?: Condition[]; atProvider?: { status?: string; statusMessage?: string } };
}

interface BrFolder {
  bucket?: string;
  prefix?: string;
}

/** A Backup or a Restore. */
export interface BrObject extends KubeObject {
  spec: {
    s3?: BrFolder;
    gcs?: BrFolder;
    toolImage?: string;
    backupMode?: string;
    cleanPolicy?: string;
    logTruncateUntil?: string;
  };
  status?: {
    phase?: string;
    conditions?: Condition[] | null;
    commitTs?: string;
    logCheckpointTs?: string;
    timeCompleted?: string | null;
    progresses?: { step?: string; progress?: number }[] | null;
  };
}

export const Budgets = resourceType<Budget>('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets');
export const StorageClasses = resourceType('storage.k8s.io/v1', 'StorageClass', 'storageclasses', 'Cluster');
export const PriorityClasses = resourceType(
  'scheduling.k8s.io/v1',
  'PriorityClass',
  'priorityclasses',
  'Cluster',
);

export function attributesClasses(version: 'v1' | 'v1beta1'): ResourceType {
  const apiVersion = `storage.k8s.io/${version}`;
  return resourceType(apiVersion, 'VolumeAttributesClass', 'volumeattributesclasses', 'Cluster');
}

export const TidbClusters = resourceType<TidbCluster>('pingcap.com/v1alpha1', 'TidbCluster', 'tidbclusters');

const V2 = 'core.pingcap.com/v1alpha1';
export const CoreClusters = resourceType(V2, 'Cluster', 'clusters');
export const GROUPS: Record<Component, ResourceType<Group>> = {
  pd: resourceType(V2, 'PDGroup', 'pdgroups'),
  tikv: resourceType(V2, 'TiKVGroup', 'tikvgroups'),
  tidb: resourceType(V2, 'TiDBGroup', 'tidbgroups'),
};

export const INSTANCES = { pd: resourceType(V2, 'PD', 'pds'), tikv: resourceType(V2, 'TiKV', 'tikvs') };

function brKinds(group: string): Record<'backups' | 'restores', ResourceType<BrObject>> {
  return {
    backups: resourceType(`${group}/v1alpha1`, 'Backup', 'backups'),
    restores: resourceType(`${group}/v1alpha1`, 'Restore', 'restores'),
  };
}
export const BR_V1 = brKinds('pingcap.com');
export const BR_V2 = brKinds('br.pingcap.com');

const CROSSPLANE = 'container.gcp.crossplane.io/v1beta1';
export const NodePools = resourceType<NodePool>(CROSSPLANE, 'NodePool', 'nodepools', 'Cluster');

export const borrowedCrds = [
  ...[TidbClusters, ...Object.values(BR_V1)].map((type) => standInCrd(type)),
  ...[
    CoreClusters,
    ...Object.values(GROUPS),
    ...Object.values(INSTANCES),
    ...Object.values(BR_V2),
    NodePools,
  ].map((type) => standInCrd(type, { status: true })),
];

export function loadBalancerAddress(service: Service | undefined): string | undefined {
  const [ingress] = service?.status?.loadBalancer?.ingress ?? [];
  return ingress?.hostname ?? ingress?.ip;
}
