/** Karpenter's kinds in both API generations, and the names that Karpenter and Pawl put on objects. */
import { resourceType, virtualKind, type Condition, type KubeObject, type ResourceType } from 'pawl';
import type { Taint } from './selectors.ts';

/** Its spec is read through a schema, since a cluster's CRD may not have checked it. */
export interface PoolObject extends KubeObject {
  spec?: unknown;
}

export interface ClaimObject extends KubeObject {
  spec?: { expireAfter?: unknown; terminationGracePeriod?: unknown };
  status?: { providerID?: string; lastPodEventTime?: string; conditions?: Condition[] };
}

export interface Generation {
  version: 'v1alpha5' | 'v1';
  pools: ResourceType<PoolObject>;
  claims: ResourceType<ClaimObject>;
  /** The label by which a Node names its pool. */
  poolLabel: string;
}

export const V1ALPHA5: Generation = {
  version: 'v1alpha5',
  pools: resourceType('karpenter.sh/v1alpha5', 'Provisioner', 'provisioners', 'Cluster'),
  claims: resourceType('karpenter.sh/v1alpha5', 'Machine', 'machines', 'Cluster'),
  poolLabel: 'karpenter.sh/provisioner-name',
};

export const V1: Generation = {
  version: 'v1',
  pools: resourceType('karpenter.sh/v1', 'NodePool', 'nodepools', 'Cluster'),
  claims: resourceType('karpenter.sh/v1', 'NodeClaim', 'nodeclaims', 'Cluster'),
  poolLabel: 'karpenter.sh/nodepool',
};

export const GENERATIONS = [V1, V1ALPHA5];

export const Consolidations = virtualKind('Consolidation', { singleton: true });

export const INITIALIZED_LABEL = 'karpenter.sh/initialized';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
export const DO_NOT_EVICT = 'karpenter.sh/do-not-evict';
export const DO_NOT_CONSOLIDATE = 'karpenter.sh/do-not-consolidate';
export const KARPENTER_TAINT: Taint = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };
/** How the scheduler sees a cordon, which is what Karpenter fences a Machine with. */
export const CORDON_TAINT: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

/** Not Karpenter's own, which it strips from every node that it is not itself disrupting. */
export const TAINT_KEY = 'pawl.dev/consolidating';
export const OUR_TAINT: Taint = { key: TAINT_KEY, effect: 'NoSchedule' };

export const ACT_ANNOTATION = 'pawl.dev/act';
export const POLICY_ANNOTATION = 'pawl.dev/policy';
export const QUIET_ANNOTATION = 'pawl.dev/consolidate-after';

export const REASONS = ['Empty', 'Underutilized'] as const;
export type Reason = (typeof REASONS)[number];

/** "NodePool default": how a pool is named to people, and told from the other generation's. */
export function poolTitle({ pools }: Generation, name: string): string {
  return `${pools.kind} ${name}`;
}
