/** Whether a command that is under way still has its budget, and room for its pods. */
import { keyText } from 'pawl';
import type { Assessment } from './assessment.ts';
import type { NodeState, Work } from './cluster.ts';
import { reasonOf, type Underway } from './command.ts';
import { isTracked } from './replacements.ts';
import type { PodFacts } from './pod.ts';
import type { Move } from './simulation.ts';
import { turnsOf } from './waves.ts';

export interface Outlook {
  moves: Move[];
  /** Why the command must be aborted. */
  failure?: string;
  /** An evicted pod's replacement that has room in the simulation, and that the scheduler has found no node for. */
  refused?: PodFacts;
  /** Groups of pods in the order in which to evict them. Absent if the order does not matter. */
  turns?: PodFacts[][];
}

function budgetFailure(assessment: Assessment, nodes: NodeState[], underway: Underway): string | undefined {
  for (const pool of new Set(nodes.flatMap(({ pool }) => pool ?? []))) {
    const { nodes: allowed, why } = assessment.allowance(pool, reasonOf(underway.command), 0);
    if (nodes.filter((node) => node.pool === pool).length > allowed) return `in ${pool.title}, ${why}`;
  }
  return undefined;
}

/**
 * The pods whose workload has begun to move. Their preferences are ignored, since the scheduler may have placed their
 * peers differently from the plan.
 */
function scatteredPods(all: PodFacts[], residents: PodFacts[], { newestAt = 0 }: Underway): PodFacts[] {
  const here = new Set(residents);
  const moved = all.filter((pod) => (here.has(pod) ? pod.deletionAt : pod.createdAt > newestAt));
  const owners = new Set(moved.map(({ owner }) => owner?.uid));
  return residents.filter(({ owner }) => owners.has(owner?.uid));
}

/** Quiet times and PDB counts are left out: the drain itself changes them. */
export function* outlook(assessment: Assessment, underway: Underway): Work<Outlook> {
  const { cluster, simulation } = assessment;
  const { command } = underway;
  const nodes = cluster.nodes.filter(({ name, deleting }) => command.nodes.includes(name) && !deleting);
  const overBudget = budgetFailure(assessment, nodes, underway);
  if (overBudget) return { moves: [], failure: overBudget };

  // Any simulated pod would be drawn to a drained node's free room. So in a drain, only a pod that the scheduler has
  // promised the node counts.
  const [wanted] =
    command.method === 'empty'
      ? nodes.flatMap((to) => {
          const nominee = simulation.nominees.get(to.name);
          return nominee ? { pod: nominee.pod, to } : [];
        })
      : simulation.promised.filter(({ to }) => nodes.includes(to));
  if (wanted)
    return { moves: [], failure: `${wanted.to.name}: pod ${keyText(wanted.pod)} may be about to use it` };
  if (command.method === 'empty') return { moves: [] };

  const promised = new Set(simulation.promised.map(({ pod }) => pod));
  const replacements = cluster.pending.filter((pod) => isTracked(underway, pod) && !promised.has(pod));
  const residents = nodes.flatMap(({ pods }) => pods);
  const { moves, misfit } = yield* simulation.without(nodes, {
    anyTime: true,
    underway: {
      replacements: new Set(replacements),
      scattered: new Set(scatteredPods(cluster.snapshot.pods, residents, underway)),
    },
  });
  if (misfit) return { moves: [], failure: misfit };
  const ours = new Set([...residents, ...replacements]);
  const planned = moves.filter(({ pod }) => ours.has(pod));
  return {
    moves: planned,
    turns: turnsOf(planned),
    refused: replacements.find(({ unschedulable }) => unschedulable),
  };
}
