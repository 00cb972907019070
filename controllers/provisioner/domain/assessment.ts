/** One look at the cluster: its candidates, what holds the other nodes, and what the budgets allow. */
import { nextTime } from 'pawl';
import { budgetChanges, leastAllowance, type Allowance, type PoolSize } from './budgets.ts';
import { isEvictable, judge, type Candidate, type Hold } from './candidates.ts';
import { byName, joinCluster, type Cluster, type NodeState, type Work } from './cluster.ts';
import { driftOf } from './drift.ts';
import type { Snapshot } from './facts.ts';
import { addCount, append, memo } from './pod-index.ts';
import type { Pool, Rules } from './pool.ts';
import type { Reason } from './resource.ts';
import { Simulation } from './simulation.ts';

export interface Assessment {
  cluster: Cluster;
  simulation: Simulation;
  /** Cheapest first. */
  candidates: Candidate[];
  /** Why each other managed node stays, by node name. */
  holds: Map<string, Hold>;
  /** The lowest allowance in the next `aheadMs`. The default is the time that the pool's longest drain may take. */
  allowance(pool: Pool, reason: Reason, aheadMs?: number): Allowance;
  /** When time alone will next change any of this. */
  changesAt: number;
}

/** How long a candidate's pods may take to stop. Critical pods are evicted after the others have stopped. */
function drainMs({ node, pool }: Candidate): number {
  const pods = pool.reportOnly ? [] : node.movable.filter(isEvictable);
  const longest = (critical: boolean): number =>
    Math.max(0, ...pods.filter((pod) => pod.critical === critical).map(({ graceMs }) => graceMs));
  return longest(false) + longest(true);
}

/** `ours` are the nodes of the command being checked. Pawl's taint is ignored on those nodes. */
export function* assess(snapshot: Snapshot, rules: Rules, ours: string[] = []): Work<Assessment> {
  const { now, pools } = snapshot;
  const cluster = yield* joinCluster(snapshot, ours);
  const simulation = yield* Simulation.of(cluster, rules);

  const candidates: Candidate[] = [];
  const holds = new Map<string, Hold>();
  const sizes = new Map<Pool, PoolSize>();
  const others = new Map<Pool | undefined, NodeState[]>();
  for (const node of cluster.nodes) if (!ours.includes(node.name)) append(others, node.pool, node);
  const sizeOf = (pool: Pool): PoolSize =>
    memo(sizes, pool, () => ({
      total: 0,
      disrupted: 0,
      expiries: [],
      drift: driftOf(cluster, others.get(pool) ?? []),
    }));
  const changes = pools.flatMap(({ budgets }) => budgetChanges(budgets, now));
  for (const node of cluster.nodes) {
    if (!node.generation) continue;
    const verdict = judge(cluster, node, simulation.nominees.get(node.name), rules);
    if ('rule' in verdict) holds.set(node.name, verdict);
    else candidates.push(verdict);
    // Even a node that cannot be removed becomes a destination when its quiet time ends.
    changes.push(node.quietAt, holds.get(node.name)?.until ?? 0);

    const size = node.pool && sizeOf(node.pool);
    if (size && node.initialized && !node.claims.some(({ instanceTerminating }) => instanceTerminating)) {
      size.total++;
      if (node.deleting ?? !node.ready) size.disrupted++;
      else size.expiries.push(node.expiresAt);
    }
    yield;
  }

  for (const { drift } of sizes.values()) if (drift.nodes > 0) changes.push(drift.stallsAt);

  const drains = new Map<Pool, number>();
  for (const candidate of candidates)
    drains.set(candidate.pool, Math.max(drains.get(candidate.pool) ?? 0, drainMs(candidate)));

  const allowances = new Map<string, Allowance>();
  return {
    cluster,
    simulation,
    candidates: candidates.sort((a, b) => a.cost - b.cost || byName(a.node, b.node)),
    holds,
    allowance: (pool, reason, aheadMs = reason === 'Empty' ? 0 : (drains.get(pool) ?? 0)) =>
      memo(allowances, `${reason} ${aheadMs} ${pool.title}`, () =>
        leastAllowance(pool.budgets, reason, sizeOf(pool), now, aheadMs),
      ),
    changesAt: nextTime(changes, now) ?? Infinity,
  };
}

/** Keeps, in order, the candidates that their pools' budgets can afford together. */
export function affordable(assessment: Assessment, candidates: Candidate[], reason: Reason): Candidate[] {
  const spent = new Map<Pool, number>();
  return candidates.filter(({ pool }) => addCount(spent, pool) <= assessment.allowance(pool, reason).nodes);
}

export function budgetHold(assessment: Assessment, pool: Pool, reason: Reason): Hold {
  return { rule: 'Budget', reason: `in ${pool.title}, ${assessment.allowance(pool, reason).why}` };
}
