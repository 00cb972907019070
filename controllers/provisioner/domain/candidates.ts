/** Which nodes may be removed at all, and in what order they are tried. */
import { iso, keyText, spanText, toSecond } from 'pawl';
import type { Cluster, NodeState } from './cluster.ts';
import type { NodeFacts, PdbFacts } from './facts.ts';
import type { Mover } from './mover.ts';
import { DEFAULT_GRACE_MS, isActive, staysWithNode, waitingKind, type PodFacts } from './pod.ts';
import type { Policy, Pool, Rules } from './pool.ts';
import { DO_NOT_CONSOLIDATE, KARPENTER_TAINT, OUR_TAINT, type Reason } from './resource.ts';
import { tolerates } from './selectors.ts';

/**
 * A node is kept for this long after it is initialized. Karpenter may have promised it to pending pods, in memory only.
 */
const NEW_NODE_MS = 20_000;

/** No command begins on a node while a terminating pod has more than this left of its grace period. */
const LONG_GRACE_MS = 60_000;

/** Why a node stays. */
export interface Hold {
  rule:
    | 'Deleting'
    | 'Pool'
    | 'Claim'
    | 'Starting'
    | 'Unreadable'
    | 'OptOut'
    | 'BarePod'
    | 'PDB'
    | 'GracePeriod'
    | 'Nominated'
    | 'QuietTime'
    | 'Budget'
    | 'NoFit'
    | 'Receiving'
    | 'Next';
  reason: string;
  /** When the hold ends by itself. */
  until?: number;
}

export interface Candidate {
  node: NodeState;
  pool: Pool;
  reason: Reason;
  cost: number;
}

const untilText = (time: number): string => toSecond(iso(Math.ceil(time / 1000) * 1000));

/** Whether Pawl evicts the pod. A pod that tolerates the taint is not evicted, since it could come straight back. */
export function isEvictable(pod: PodFacts): boolean {
  return isActive(pod) && !staysWithNode(pod) && !tolerates(pod.needs.tolerations, OUR_TAINT);
}

/** Finds an opt-out, or a pod that no controller would recreate. Both are checked until the handover. */
export function protection(
  node: NodeFacts,
  pods: PodFacts[],
  policy: Policy,
  rules: Rules,
  now: number,
): Hold | undefined {
  const key = node.optOuts.find((each) => each !== DO_NOT_CONSOLIDATE || !policy.emptyTtl);
  if (key) return { rule: 'OptOut', reason: `the node has ${key}` };

  const active = pods.filter(isActive);
  const [longest] = active
    .filter(({ optOut }) => optOut)
    .flatMap((pod) => (pod.optOut && pod.optOut.until > now ? { pod, ...pod.optOut } : []))
    .sort((a, b) => b.until - a.until || 0);
  if (longest) {
    const reason = `pod ${keyText(longest.pod)} has ${longest.key}`;
    if (longest.until === Infinity) return { rule: 'OptOut', reason };
    return { rule: 'OptOut', reason: `${reason} until ${untilText(longest.until)}`, until: longest.until };
  }
  const bare = rules.evictBarePods ? undefined : active.find(({ owner }) => !owner);
  return bare && { rule: 'BarePod', reason: `pod ${keyText(bare)} has no controller to recreate it` };
}

/**
 * Finds a pod with a PDB that tolerates the taint. Pawl does not evict such a pod, so it would end with its node
 * despite the PDB. It can also arrive after the taint.
 */
export function undrainable(pods: PodFacts[], pdbsOf: (pod: PodFacts) => PdbFacts[]): Hold | undefined {
  for (const pod of pods.filter((each) => isActive(each) && !staysWithNode(each) && !isEvictable(each))) {
    const [pdb] = pdbsOf(pod);
    if (!pdb) continue;
    const selects = `PDB ${keyText(pdb)} selects pod ${keyText(pod)}`;
    return { rule: 'PDB', reason: `${selects}, which tolerates Pawl’s taint, so it cannot be drained` };
  }
  return undefined;
}

function pdbHold({ pdbs }: Cluster, node: NodeState, pool: Pool): Hold | undefined {
  for (const pod of node.pods) {
    const selecting = pdbs.get(pod);
    if (!selecting || (selecting.length === 1 && !selecting[0]?.exhausted)) continue;
    const [pdb, second] = selecting;
    if (!pdb || !isActive(pod) || pod.owner?.kind === 'Node') continue;
    // Karpenter lets a pod that tolerates its taint end with the node. Where Pawl acts, its PDB still counts.
    if (tolerates(pod.needs.tolerations, KARPENTER_TAINT) && (pool.reportOnly ?? staysWithNode(pod)))
      continue;
    if (second) {
      const both = `PDBs ${keyText(pdb)} and ${keyText(second)} both select pod ${keyText(pod)}`;
      return { rule: 'PDB', reason: `${both}, so it cannot be evicted` };
    }
    if (pdb.exhausted && !(pdb.freesUnready && pod.unready))
      return { rule: 'PDB', reason: `PDB ${keyText(pdb)} allows no disruption of pod ${keyText(pod)}` };
  }
  return pool.reportOnly ? undefined : undrainable(node.pods, (pod) => pdbs.get(pod) ?? []);
}

/** Finds a pod that would make a drain fail, so that the node's other pods are not evicted for nothing. */
function futileHold({ snapshot }: Cluster, { pods }: NodeState, { deadlineMs }: Rules): Hold | undefined {
  const slow = pods.find((pod) => isEvictable(pod) && pod.graceMs > Math.max(deadlineMs, DEFAULT_GRACE_MS));
  if (slow) {
    const reason = `pod ${keyText(slow)} may take ${spanText(slow.graceMs)} to stop, which is longer than consolidationDeadline (${spanText(deadlineMs)})`;
    return { rule: 'GracePeriod', reason };
  }
  const { unmovable } = snapshot.seen;
  const pod = unmovable && pods.find((each) => isActive(each) && unmovable.includes(each.uid));
  return (
    pod && { rule: 'NoFit', reason: `an earlier drain could not move pod ${keyText(pod)} to another node` }
  );
}

function passingHold(node: NodeState, nominee: Mover | undefined, now: number): Hold | undefined {
  if (nominee) {
    const { pod, unjudgeable } = nominee;
    const reason = `${waitingKind(pod)} pod ${keyText(pod)} may be about to use it`;
    return {
      rule: 'Nominated',
      reason: unjudgeable ? `${reason}, and cannot be simulated: ${unjudgeable}` : reason,
    };
  }
  const matureAt = (node.claims[0]?.initializedAt ?? node.createdAt) + NEW_NODE_MS;
  if (node.quietAt > Math.max(now, matureAt))
    return {
      rule: 'QuietTime',
      reason: `its quiet time runs until ${untilText(node.quietAt)}`,
      until: node.quietAt,
    };
  if (matureAt > now)
    return { rule: 'Starting', reason: 'it was initialized under 20s ago', until: matureAt };
  return undefined;
}

/** Finds a pod that terminates slowly. A drain would have to wait for it, and would block all other commands. */
function graceHold({ pods }: NodeState, pool: Pool, now: number): Hold | undefined {
  if (pool.reportOnly) return undefined;
  const pod = pods.find((each) => !staysWithNode(each) && (each.deletionAt ?? 0) > now + LONG_GRACE_MS);
  if (!pod?.deletionAt) return undefined;
  const reason = `pod ${keyText(pod)} is terminating, and may take until ${untilText(pod.deletionAt)}`;
  return { rule: 'QuietTime', reason, until: pod.deletionAt - LONG_GRACE_MS };
}

/** A node that will expire soon anyway is cheaper to lose. */
function costOf({ movable, claims, createdAt }: NodeState, pool: Pool, now: number): number {
  const [claim] = claims;
  const lifetimeMs = pool.lifetimeMs ?? claim?.lifetimeMs;
  const age = now - (pool.lifetimeMs ? createdAt : (claim?.createdAt ?? createdAt));
  const left = lifetimeMs === undefined ? 1 : Math.min(1, Math.max(0, 1 - age / lifetimeMs || 0));
  return movable.reduce((sum, { cost }) => sum + cost, 0) * left;
}

/** Judges one managed node. If several holds apply, a permanent hold is returned before a temporary hold. */
export function judge(
  cluster: Cluster,
  node: NodeState,
  nominee: Mover | undefined,
  rules: Rules,
): Candidate | Hold {
  const { pool, claims, movable } = node;
  const { now } = cluster.snapshot;
  if (node.deleting) return { rule: 'Deleting', reason: node.deleting };
  if (!pool)
    return { rule: 'Pool', reason: `${node.poolTitle ?? ''} does not exist, or is outside --selector` };
  const { policy, title, generation } = pool;
  if (typeof policy === 'string') return { rule: 'Pool', reason: `${title} ${policy}` };
  if (claims.length !== 1)
    return {
      rule: 'Claim',
      reason: `it has ${claims.length} ${generation.claims.kind}s, and needs exactly one`,
    };
  if (!node.initialized) return { rule: 'Starting', reason: 'it is not initialized' };
  if (node.unreadable) return { rule: 'Unreadable', reason: node.unreadable };

  const [resident] = movable;
  if (resident && !policy.underutilized) {
    const only = `${title} removes only empty nodes${policy.note ? ` (${policy.note})` : ''}`;
    return { rule: 'Pool', reason: `${only}, and pod ${keyText(resident)} runs here` };
  }
  const hold =
    protection(node, node.pods, policy, rules, now) ??
    pdbHold(cluster, node, pool) ??
    futileHold(cluster, node, rules) ??
    passingHold(node, nominee, now) ??
    graceHold(node, pool, now);
  return hold ?? { node, pool, reason: resident ? 'Underutilized' : 'Empty', cost: costOf(node, pool, now) };
}
