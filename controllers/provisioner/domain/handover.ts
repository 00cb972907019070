/** What is left of earlier commands. Our taint tells, so none of this depends on the workflow's memory. */
import { claimLookup, whyDoomed } from './cluster.ts';
import type { ClaimFacts, NodeFacts } from './facts.ts';

/** Tainted nodes that are not on their way out. One that is keeps the taint, or pods could land on it. */
export function strandedNodes(nodes: NodeFacts[], claims: ClaimFacts[]): string[] {
  const claimsOf = claimLookup(claims);
  return nodes.filter((node) => node.held && !whyDoomed(node, claimsOf(node))).map(({ name }) => name);
}

export interface Handovers {
  /** These hold up the next command. */
  pending: ClaimFacts[];
  stuck: ClaimFacts[];
  /** When the first that is pending will count as stuck. */
  stuckAt: number;
}

/** The claims that Pawl has deleted and Karpenter has not let go. `remembered` finds those whose Node has gone. */
export function handovers(
  nodes: NodeFacts[],
  claims: ClaimFacts[],
  remembered: string[],
  deadlineMs: number,
  now: number,
): Handovers {
  const held = new Set(nodes.flatMap(({ held, providerId }) => (held && providerId) || []));
  const known = new Set(remembered);
  const ours = claims.filter(
    ({ uid, deletedAt, providerId = '' }) => known.has(uid) || (deletedAt && held.has(providerId)),
  );
  // A watch may not have delivered the deletion yet.
  const stuckAt = ({ deletedAt = now }: ClaimFacts): number => deletedAt + deadlineMs;
  const pending = ours.filter((claim) => stuckAt(claim) > now);
  return {
    pending,
    stuck: ours.filter((claim) => stuckAt(claim) <= now),
    stuckAt: Math.min(...pending.map(stuckAt)),
  };
}
