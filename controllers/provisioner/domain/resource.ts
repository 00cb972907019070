/** Karpenter's kinds in both API generations, and the names that Karpenter and Pawl put on objects. */
import { resourceType, virtualKind, type Condition, type KubeObject, type ResourceType } from 'pawl';
import type { Taint } from './selectors.ts';

/** `readPool` validates the spec, since the installed CRD may not. */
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
/** The taint of a cordoned node. Karpenter cordons a Machine's node before it drains the node. */
export const CORDON_TAINT: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

/** Pawl cannot use Karpenter's taint: Karpenter removes that from every node that it is not disrupting. */
export const TAINT_KEY = 'pawl.dev/consolidating';
export const OUR_TAINT: Taint = { key: TAINT_KEY, effect: 'NoSchedule' };

export const ACT_ANNOTATION = 'pawl.dev/act';
export const POLICY_ANNOTATION = 'pawl.dev/policy';
export const QUIET_ANNOTATION = 'pawl.dev/consolidate-after';

export const REASONS = ['Empty', 'Underutilized'] as const;
export type Reason = (typeof REASONS)[number];

/** Such as "NodePool default". The kind tells apart two pools of the same name in different generations. */
export function poolTitle({ pools }: Generation, name: string): string {
  return `${pools.kind} ${name}`;
}
