/** One look at the cluster: its candidates, what holds the other nodes, and what the budgets allow. */
import { nextTime } from 'pawl';
import { budgetChanges, leastAllowance, type Allowance, type PoolSize } from './budgets.ts';
import { isEvictable, judge, type Candidate, type Hold } from './candidates.ts';
import { byName, joinCluster, type Cluster, type Work } from './cluster.ts';
import type { Snapshot } from './facts.ts';
import { memo } from './pod-index.ts';
import type { Pool, Rules } from './pool.ts';
import type { Reason } from './resource.ts';
import { Simulation } from './simulation.ts';

export interface Assessment {
  cluster: Cluster;
  simulation: Simulation;
  /** Cheapest first. */
  candidates: Candidate[];
  /** For every other managed node, by name. */
  holds: Map<string, Hold>;
  /** The least over the next `aheadMs`, which by default is as long as the pool's drains may take. */
  allowance(pool: Pool, reason: Reason, aheadMs?: number): Allowance;
  /** When time alone will next change any of this. */
  changesAt: number;
}

/** How long its pods may take to stop. Critical ones begin once the others have. */
function drainMs({ node, pool }: Candidate): number {
  const pods = pool.reportOnly ? [] : node.movable.filter(isEvictable);
  const longest = (critical: boolean): number =>
    Math.max(0, ...pods.filter((pod) => pod.critical === critical).map(({ graceMs }) => graceMs));
  return longest(false) + longest(true);
}

/** `ours` are the nodes of the command being checked, on which our own taint is disregarded. */
export function* assess(snapshot: Snapshot, rules: Rules, ours: string[] = []): Work<Assessment> {
  const { now, pools } = snapshot;
  const cluster = yield* joinCluster(snapshot, ours);
  const simulation = yield* Simulation.of(cluster, rules);

  const candidates: Candidate[] = [];
  const holds = new Map<string, Hold>();
  const sizes = new Map<Pool, PoolSize>(
    pools.map((pool) => [pool, { total: 0, disrupted: 0, expiries: [] }]),
  );
  const changes = pools.flatMap(({ budgets }) => budgetChanges(budgets, now));
  for (const node of cluster.nodes) {
    if (!node.generation) continue;
    const verdict = judge(cluster, node, simulation.nominees.get(node.name), rules);
    if ('rule' in verdict) holds.set(node.name, verdict);
    else candidates.push(verdict);
    // A node that stays for good still opens up as a destination when its quiet time ends.
    changes.push(node.quietAt, holds.get(node.name)?.until ?? 0);

    const size = node.pool && sizes.get(node.pool);
    if (size && node.initialized && !node.claims.some(({ instanceTerminating }) => instanceTerminating)) {
      size.total++;
      if (node.deleting ?? !node.ready) size.disrupted++;
      else size.expiries.push(node.expiresAt);
    }
    yield;
  }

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
        leastAllowance(
          pool.budgets,
          reason,
          sizes.get(pool) ?? { total: 0, disrupted: 0, expiries: [] },
          now,
          aheadMs,
        ),
      ),
    changesAt: nextTime(changes, now) ?? Infinity,
  };
}

/** Keeps, in order, the candidates that their pools' budgets can afford together. */
export function affordable(assessment: Assessment, candidates: Candidate[], reason: Reason): Candidate[] {
  const spent = new Map<Pool, number>();
  return candidates.filter(({ pool }) => {
    const nodes = (spent.get(pool) ?? 0) + 1;
    spent.set(pool, nodes);
    return nodes <= assessment.allowance(pool, reason).nodes;
  });
}

export function budgetHold(assessment: Assessment, pool: Pool, reason: Reason): Hold {
  return { rule: 'Budget', reason: `in ${pool.title}, ${assessment.allowance(pool, reason).why}` };
}
