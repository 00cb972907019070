/** One node pool for each component and zone. */
import type { Desired } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { owned } from './compare.ts';
import { NodePools, type NodePool } from './kinds.ts';
import type { Names } from './names.ts';
import { COMPONENTS, POOL, type CloudTarget, type Component, type GcpAccount } from './resource.ts';

export interface Pool {
  name: string;
  component: Component;
  zone: CloudTarget['zones'][number];
  machineType: string;
  /** The value of its nodes' label and taint. */
  label: string;
  nodes: number;
  /** The database has yet to reach a size that needs this many nodes. */
  growing: boolean;
}

export function poolLabel(names: Names, component: Component): string {
  return `${names.id}-${component}`;
}

export function poolsOf({ cluster: { spec, status }, names, target }: Blueprint): Pool[] {
  if (target.provider === 'kubernetes') return [];
  return COMPONENTS.flatMap((component) => {
    const { machineType, replicas } = spec[component];
    if (!machineType) return [];
    // A pool shrinks only once the database has, since a store needs its node while its data moves away.
    const reached = status?.db?.replicas?.[component] ?? 0;
    const nodes = Math.ceil(Math.max(replicas, reached) / target.zones.length);
    const growing = nodes > Math.ceil(reached / target.zones.length);
    const label = poolLabel(names, component);
    return target.zones.map((zone, index) => {
      return {
        name: `${names.base}-${component}-${index}`,
        component,
        zone,
        machineType,
        label,
        nodes,
        growing,
      };
    });
  });
}

export interface Scaling {
  minSize?: number;
  maxSize?: number;
  desiredSize?: number;
}

/**
 * What to tell EKS, if anything. Lowering the desired size would remove nodes regardless of disruption budgets,
 * so it is sent only to raise it, and the autoscaler removes the nodes that are empty.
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

export function gkePath({ projectId }: GcpAccount, { region, name }: CloudTarget): string {
  return `projects/${projectId}/locations/${region}/clusters/${name}`;
}

export function nodePoolOf(
  pool: Pool,
  { names, target, account }: { names: Names; target: CloudTarget; account: GcpAccount },
  live: NodePool | undefined,
): Desired {
  const forProvider = {
    cluster: gkePath(account, target),
    locations: [pool.zone.name],
    // Crossplane can change only the autoscaling, and would try the rest for ever.
    initialNodeCount: live?.spec.forProvider.initialNodeCount ?? pool.nodes,
    autoscaling: { enabled: true, minNodeCount: pool.nodes, maxNodeCount: pool.nodes + 1 },
    config: {
      machineType: pool.machineType,
      labels: { [POOL]: pool.label },
      taints: [{ key: POOL, value: pool.label, effect: 'NO_SCHEDULE' }],
      serviceAccount:
        account.nodeServiceAccount &&
        (live?.spec.forProvider.config?.serviceAccount ?? account.nodeServiceAccount),
      oauthScopes: ['https://www.googleapis.com/auth/cloud-platform'],
    },
  };
  const providerConfigRef = { name: account.providerConfigName ?? 'default' };
  return owned(names, NodePools, { name: pool.name }, { spec: { forProvider, providerConfigRef } });
}
