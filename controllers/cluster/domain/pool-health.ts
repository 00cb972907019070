/** What the state of an EKS node group or a GKE node pool means for the database. */
import { isDeleting, isTrue, some } from 'pawl';
import type { NodePool } from './kinds.ts';
import type { Pool, Scaling } from './pools.ts';

/** The fields of an EKS node group that Pawl reads. */
export interface GroupState {
  status?: string;
  scalingConfig?: Scaling;
  health?: { issues?: { code?: string; message?: string }[] };
}

/** EKS accepts no change to such a group but its deletion. */
export function hasFailed(group: GroupState | undefined): boolean {
  return group?.status === 'CREATE_FAILED' || group?.status === 'DELETE_FAILED';
}

/** A group stays DEGRADED until a scale-out succeeds, so it must be resized in that state too. */
export function canResize({ status }: GroupState): boolean {
  return status === 'ACTIVE' || status === 'DEGRADED';
}

export function describeGroup({ name }: Pool, group: GroupState | undefined): string {
  const issues = (group?.health?.issues ?? []).map(({ code = '', message = '' }) => `${code}: ${message}`);
  return `node group ${name} is ${group?.status ?? 'missing'}${issues.length > 0 ? `: ${some(issues)}` : ''}`;
}

/**
 * A degraded pool holds no replica back if the database has had this many nodes of it before. Only a pending pod
 * would make the autoscaler try the scale-out that clears the state.
 */
export function whyGroupLacksNodes(pool: Pool, group: GroupState | undefined): string | undefined {
  const usable = group?.status === 'ACTIVE' || (group?.status === 'DEGRADED' && !pool.growing);
  if (!usable) return describeGroup(pool, group);
  const size = group.scalingConfig?.desiredSize ?? 0;
  return size < pool.nodes ? `node group ${pool.name} has ${size} of ${pool.nodes} nodes` : undefined;
}

/** GKE's own word, as Crossplane reports it. */
export function gkeStatus(live: NodePool | undefined): { status?: string; statusMessage?: string } {
  return (live?.status as { atProvider?: object } | undefined)?.atProvider ?? {};
}

export function whyNodePoolUnready(name: string, live: NodePool | undefined): string | undefined {
  const conditions = live?.status?.conditions;
  const unmet = ['Synced', 'Ready'].find((type) => !isTrue(conditions, type));
  const why = conditions?.find(({ type }) => type === unmet)?.message ?? gkeStatus(live).statusMessage;
  return unmet && `${name} is not ${unmet}${why ? ` (${why})` : ''}`;
}

export function whyNodePoolLacksNodes(
  pool: Pool,
  live: NodePool | undefined,
  outdated: boolean,
): string | undefined {
  if (!live || isDeleting(live)) return `NodePool ${pool.name} is missing`;
  if (outdated) return `NodePool ${pool.name} is not resized yet`;
  if (gkeStatus(live).status === 'RUNNING_WITH_ERROR' && !pool.growing) return undefined;
  return whyNodePoolUnready(`NodePool ${pool.name}`, live);
}
