/** One node pool for each component and zone. */
import type { NodegroupScalingConfig as Scaling } from '@aws-sdk/client-eks';
import type { Desired } from 'pawl';
import type { Blueprint, Placement, Slot } from './blueprint.ts';
import { owned } from './compare.ts';
import { sizeOf } from './holds.ts';
import { NodePools, type NodePool, type Toleration } from './kinds.ts';
import { POOL, type Names } from './names.ts';
import type { GcpAccount } from './references.ts';
import { COMPONENTS, type CloudPlaneSpec, type Component } from './schema.ts';

/** What cannot change in a pool. */
export interface Shape {
  machineType?: string;
  rootDiskGiB?: number;
}

export interface Pool extends Shape {
  slot: Slot;
  name: string;
  component: Component;
  zone: CloudPlaneSpec['zones'][number];
  machineType: string;
  /** The values of its nodes' label and taint. */
  label: string;
  taint: string;
  nodes: number;
  /** The database has yet to reach a size that needs this many nodes. */
  growing: boolean;
}

export function poolLabel(names: Names, component: Component): string {
  return `${names.id}-${component}`;
}

const ARM_TAINT = { key: 'kubernetes.io/arch', operator: 'Equal', value: 'arm64', effect: 'NoSchedule' };
const suffixOf = (slot: Slot): string => (slot === 'a' ? '' : `-${slot}`);

/**
 * The taint chooses the slot, and the label is the same in both. A spread over zones counts only the pods on nodes with
 * the label. If it missed those that have yet to move, it could refuse a pod the zone that its volume is in.
 */
export function tolerationsOf(label: string, { slot, arm }: Placement): Toleration[] {
  const own = { key: POOL, operator: 'Equal', value: label + suffixOf(slot), effect: 'NoSchedule' };
  return arm ? [own, ARM_TAINT] : [own];
}

export function placementOf(tolerations: Toleration[] = []): Placement | undefined {
  const own = tolerations.find(({ key }) => key === POOL);
  const arm = tolerations.some(({ key }) => key === ARM_TAINT.key);
  return own && { slot: own.value?.endsWith(suffixOf('b')) ? 'b' : 'a', arm };
}

/** GKE taints its Arm nodes. Their families end in `a`, as `t2a` and `c4a` do. */
export function needsArmToleration({ cluster, planeSpec }: Blueprint, component: Component): boolean {
  return planeSpec.provider === 'gke' && /^[a-z]\d+a-/.test(cluster.spec[component].machineType ?? '');
}

export function poolsOf(
  { cluster: { spec, status }, names, planeSpec }: Blueprint,
  slot: Slot = 'a',
): Pool[] {
  if (planeSpec.provider === 'kubernetes') return [];
  return COMPONENTS.flatMap((component) => {
    const { machineType, rootDiskGiB } = spec[component];
    const replicas = sizeOf(spec, status).replicas[component];
    if (!machineType) return [];
    // A pool shrinks only once the database has, since a store needs its node while its data moves away.
    const reached = status?.db?.replicas?.[component] ?? 0;
    const nodes = Math.ceil(Math.max(replicas, reached) / planeSpec.zones.length);
    const growing = nodes > Math.ceil(reached / planeSpec.zones.length);
    const label = poolLabel(names, component);
    const shared = {
      component,
      machineType,
      rootDiskGiB,
      slot,
      label,
      taint: label + suffixOf(slot),
      nodes,
      growing,
    };
    return planeSpec.zones.map((zone, index) => ({
      ...shared,
      zone,
      name: `${names.base}-${component}-${index}${suffixOf(slot)}`,
    }));
  });
}

/**
 * The new scaling limits, if they differ. The desired size is only ever raised: lowering it would remove nodes
 * regardless of disruption budgets. The autoscaler removes empty nodes instead.
 */
export function scalingChange(nodes: number, live: Scaling = {}): Scaling | undefined {
  const desired = live.desiredSize ?? 0;
  const limits = { minSize: nodes, maxSize: Math.max(nodes + 1, desired) };
  if (desired < nodes) return { ...limits, desiredSize: nodes };
  return live.minSize === limits.minSize && live.maxSize === limits.maxSize ? undefined : limits;
}

/** EKS's default image is for x86. A Graviton family has a `g` after its generation, as in `r7gd`, or is `a1`. */
export function imageTypeOf(machineType: string): 'AL2023_ARM_64_STANDARD' | undefined {
  return /^([a-z]+\d+g|a1\.)/.test(machineType) ? 'AL2023_ARM_64_STANDARD' : undefined;
}

export function gkePath({ projectId }: GcpAccount, { region, name }: CloudPlaneSpec): string {
  return `projects/${projectId}/locations/${region}/clusters/${name}`;
}

export function nodePoolOf(
  pool: Pool,
  { names, planeSpec, account }: { names: Names; planeSpec: CloudPlaneSpec; account: GcpAccount },
  live: NodePool | undefined,
): Desired {
  const forProvider = {
    cluster: gkePath(account, planeSpec),
    locations: [pool.zone.name],
    // Keep the live values of the other fields: Crossplane can change only the autoscaling, and would retry for ever.
    initialNodeCount: live?.spec.forProvider.initialNodeCount ?? pool.nodes,
    autoscaling: { enabled: true, minNodeCount: pool.nodes, maxNodeCount: pool.nodes + 1 },
    config: {
      machineType: pool.machineType,
      diskSizeGb: pool.rootDiskGiB,
      labels: { [POOL]: pool.label },
      taints: [{ key: POOL, value: pool.taint, effect: 'NO_SCHEDULE' }],
      serviceAccount:
        account.nodeServiceAccount &&
        (live?.spec.forProvider.config?.serviceAccount ?? account.nodeServiceAccount),
      oauthScopes: ['https://www.googleapis.com/auth/cloud-platform'],
    },
  };
  const providerConfigRef = { name: account.providerConfigName ?? 'default' };
  return owned(names, NodePools, { name: pool.name }, { spec: { forProvider, providerConfigRef } });
}
