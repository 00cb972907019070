/** What the state of an EKS node group or a GKE node pool means for the database. */
import type { Nodegroup } from '@aws-sdk/client-eks';
import { isDeleting, isTrue, some } from 'pawl';
import type { NodePool } from './kinds.ts';
import type { Pool } from './pools.ts';

/** EKS accepts no change to such a group but its deletion. */
export function hasFailed(group: Nodegroup | undefined): boolean {
  return group?.status === 'CREATE_FAILED' || group?.status === 'DELETE_FAILED';
}

/** A group stays DEGRADED until a scale-out succeeds, so it must be resized in that state too. */
export function canResize({ status }: Nodegroup): boolean {
  return status === 'ACTIVE' || status === 'DEGRADED';
}

export function describeGroup({ name }: Pool, group: Nodegroup | undefined): string {
  const issues = (group?.health?.issues ?? []).map(({ code = '', message = '' }) => `${code}: ${message}`);
  return `node group ${name} is ${group?.status ?? 'missing'}${issues.length > 0 ? `: ${some(issues)}` : ''}`;
}

/**
 * A degraded group holds no replica back if the database has used this many of its nodes before. Only a pending pod
 * makes the autoscaler try the scale-out that ends the degraded state.
 */
export function whyGroupLacksNodes(pool: Pool, group: Nodegroup | undefined): string | undefined {
  const usable = group?.status === 'ACTIVE' || (group?.status === 'DEGRADED' && !pool.growing);
  if (!usable) return describeGroup(pool, group);
  const size = group.scalingConfig?.desiredSize ?? 0;
  return size < pool.nodes ? `node group ${pool.name} has ${size} of ${pool.nodes} nodes` : undefined;
}

export function whyNodePoolUnready(name: string, live: NodePool | undefined): string | undefined {
  const conditions = live?.status?.conditions;
  const unmet = ['Synced', 'Ready'].find((type) => !isTrue(conditions, type));
  const why =
    conditions?.find(({ type }) => type === unmet)?.message ?? live?.status?.atProvider?.statusMessage;
  return unmet && `${name} is not ${unmet}${why ? ` (${why})` : ''}`;
}

export function whyNodePoolLacksNodes(
  pool: Pool,
  live: NodePool | undefined,
  outdated: boolean,
): string | undefined {
  if (!live || isDeleting(live)) return `NodePool ${pool.name} is missing`;
  if (outdated) return `NodePool ${pool.name} is not resized yet`;
  if (live.status?.atProvider?.status === 'RUNNING_WITH_ERROR' && !pool.growing) return undefined;
  return whyNodePoolUnready(`NodePool ${pool.name}`, live);
}
