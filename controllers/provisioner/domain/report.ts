/** The report: a command with its placements, and for each other managed node what keeps it. */
import { count, keyText, spanText } from 'pawl';
import { budgetHold, type Assessment } from './assessment.ts';
import type { Candidate, Hold } from './candidates.ts';
import type { NodeState, Work } from './cluster.ts';
import { reasonOf } from './command.ts';
import type { Validation } from './methods.ts';
import { addCount } from './pod-index.ts';
import type { Pool } from './pool.ts';
import { V1, type Reason } from './resource.ts';

interface Placement {
  pod: string;
  from: string;
  to: string;
}

export interface NodeReport {
  node: string;
  pool: string;
  /** Requests as a share of what is allocatable. */
  cpu: number;
  memory: number;
  /** How many pods would have to move. */
  pods: number;
  verdict: Hold['rule'] | 'Remove';
  reason: string;
  /** The node's pods fit nowhere else, but would fit on an instance of half the size. */
  replaceable: boolean;
}

export interface Report {
  command: { nodes: string[]; reason: Reason; placements: Placement[]; reportOnly?: string } | null;
  blocked: { node: string; reason: string }[];
  nodes: NodeReport[];
  pools: { pool: string; summary: string }[];
  problems: string[];
}

type Verdict = Hold & { replaceable?: true };

function share({ requested, allocatable }: NodeState, resource: string): number {
  const capacity = allocatable.get(resource);
  return capacity ? Number(((requested.get(resource) ?? 0n) * 1000n) / capacity) / 1000 : 0;
}

function poolSummary(assessment: Assessment, pool: Pool): string {
  const { policy, reportOnly, generation } = pool;
  if (typeof policy === 'string') return `left alone: it ${policy}`;
  const whyOf = (reason: Reason): string => assessment.allowance(pool, reason).why;
  const [empty, used] = [whyOf('Empty'), whyOf('Underutilized')];
  return [
    reportOnly ? `report only (${reportOnly})` : 'Pawl acts',
    `${policy.underutilized ? 'empty and underutilized' : 'empty'} nodes after ${spanText(policy.quietMs)}`,
    policy.note,
    generation === V1 &&
      (empty === used || !policy.underutilized ? empty : `if empty, ${empty}; if underutilized, ${used}`),
    pool.replacement,
  ]
    .filter(Boolean)
    .join('; ');
}

/** Describes at most `maxNodes` nodes, since each may need a trial of the simulation. */
export function* report(
  assessment: Assessment,
  { command, moves }: Validation,
  maxNodes = Infinity,
): Work<Report> {
  const { cluster, holds, simulation } = assessment;
  const going = new Set(command?.nodes);
  const candidates = new Map(assessment.candidates.map((each) => [each.node, each]));
  const spent = new Map<Pool | undefined, number>();
  for (const { name, pool } of cluster.nodes) if (going.has(name)) addCount(spent, pool);
  const arrivals = new Map<NodeState, number>();
  for (const { to } of moves) addCount(arrivals, to);

  function* isReplaceable(node: NodeState): Work<boolean> {
    if (share(node, 'cpu') > 0.5 || share(node, 'memory') > 0.5) return false;
    const { stuck } = yield* simulation.without([node], { anyTime: true });
    return stuck?.pod.node === node.name && !stuck.unjudgeable;
  }

  function* holdOf({ node, pool, reason }: Candidate): Work<Verdict> {
    const { nodes: allowed } = assessment.allowance(pool, reason);
    const budget = budgetHold(assessment, pool, reason);
    if (allowed === 0) return budget;
    const misfit = reason === 'Empty' ? undefined : (yield* simulation.without([node])).misfit;
    if (misfit && (yield* isReplaceable(node)))
      return {
        rule: 'NoFit',
        reason: `${misfit}; only a replacement by a smaller instance would help`,
        replaceable: true,
      };
    if (misfit) return { rule: 'NoFit', reason: misfit };
    if (allowed <= (spent.get(pool) ?? 0))
      return { ...budget, reason: `${budget.reason}, which this command uses` };
    const arriving = arrivals.get(node);
    if (arriving)
      return { rule: 'Receiving', reason: `it takes ${count(arriving, 'pod')} from the nodes that go` };
    return {
      rule: 'Next',
      reason: `it could go, but ${command ? 'commands run one at a time' : 'is in no validated command yet'}`,
    };
  }

  const nodes: NodeReport[] = [];
  for (const node of cluster.nodes.filter(({ generation }) => generation).slice(0, maxNodes)) {
    const candidate = candidates.get(node);
    const hold: Verdict | undefined = going.has(node.name)
      ? undefined
      : candidate
        ? yield* holdOf(candidate)
        : holds.get(node.name);
    const pods = node.movable.length;
    nodes.push({
      node: node.name,
      pool: node.labels[node.generation?.poolLabel ?? ''] ?? '',
      cpu: share(node, 'cpu'),
      memory: share(node, 'memory'),
      pods,
      verdict: hold?.rule ?? 'Remove',
      reason:
        hold?.reason ??
        (pods === 0 ? 'it is empty' : `the other nodes have room for its ${count(pods, 'pod')}`),
      replaceable: hold?.replaceable ?? false,
    });
    yield;
  }

  const placements = moves.map(({ pod, to }) => ({ pod: keyText(pod), from: pod.node ?? '', to: to.name }));
  return {
    command: command
      ? { nodes: command.nodes, reason: reasonOf(command), placements, reportOnly: command.reportOnly }
      : null,
    blocked: nodes.filter(({ node }) => !going.has(node)).map(({ node, reason }) => ({ node, reason })),
    nodes,
    pools: cluster.snapshot.pools.map((pool) => ({
      pool: pool.title,
      summary: poolSummary(assessment, pool),
    })),
    problems: cluster.problems,
  };
}
