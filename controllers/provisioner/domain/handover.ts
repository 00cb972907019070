/** Finds what earlier commands left behind. Pawl's taint shows it, so this works without the workflow's memory. */
import { claimLookup, whyDoomed } from './cluster.ts';
import type { ClaimFacts, NodeFacts } from './facts.ts';

/** The tainted nodes that are not being deleted. A node that is being deleted keeps the taint, to keep pods away. */
export function strandedNodes(nodes: NodeFacts[], claims: ClaimFacts[]): string[] {
  const claimsOf = claimLookup(claims);
  return nodes.filter((node) => node.held && !whyDoomed(node, claimsOf(node))).map(({ name }) => name);
}

export interface Handovers {
  /** Claims within their deadline. The next command waits for them. */
  pending: ClaimFacts[];
  stuck: ClaimFacts[];
  /** When the first pending claim will count as stuck. */
  stuckAt: number;
}

/**
 * The claims that Pawl deleted and Karpenter has not yet removed. `remembered` has the uids of such claims, to find a
 * claim whose Node has gone.
 */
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
