/** What to do next with the nodes of a command that is being carried out. */
import { keyText, some } from 'pawl';
import { isEvictable, protection, undrainable } from './candidates.ts';
import { isDisruptedByKarpenter, whyDoomed } from './cluster.ts';
import type { Command, Underway } from './command.ts';
import { isTracked } from './replacements.ts';
import type { ClaimFacts, NodeFacts, PdbFacts } from './facts.ts';
import type { Outlook } from './outlook.ts';
import { isActive, staysWithNode, type PodFacts } from './pod.ts';
import type { Pool, Rules } from './pool.ts';
import { meetsAll, requirementsOf } from './selectors.ts';
import { nextWave } from './waves.ts';

/** How long to wait for a pod after its deletion timestamp. Its kubelet may be dead. */
const LINGER_MS = 60_000;
/** After a longer gap between two steps, as when no worker ran, the simulation is too old to act on. */
const MAX_GAP_MS = 60_000;
/** How long the scheduler may refuse a replacement. It tries again within 10 s of a change that could help. */
const REFUSAL_MS = 30_000;

/** The current state of one of the command's nodes. A node that has gone is left out. */
export interface Draining {
  node: NodeFacts;
  pods: PodFacts[];
  claims: ClaimFacts[];
  /** Every PDB in the cluster. */
  pdbs: PdbFacts[];
  pool?: Pool;
}

export interface Abort {
  why: string;
  overdue?: true;
  /** The uid of a pod that could not be moved. Its node is not tried again while the pod exists. */
  unmovable?: string;
}

type Timed = Underway & { deadlineAt: number };

export type DrainStep =
  | ({ type: 'abort' } & Abort)
  /** `underway` is for the next round. */
  | { type: 'evict'; pods: PodFacts[]; remaining: PodFacts[]; underway: Timed }
  /** `claims` must be deleted now. `deleted` are the claims that were deleted already. */
  | { type: 'handOver'; claims: ClaimFacts[]; deleted: ClaimFacts[] };

function selects({ namespace, selector }: PdbFacts, pod: PodFacts): boolean {
  return namespace === pod.namespace && !!selector && meetsAll(pod.labels, requirementsOf(selector));
}

function whyAbort(
  { node, pods, claims, pdbs, pool }: Draining,
  command: Command,
  rules: Rules,
  now: number,
): string | undefined {
  if (!node.held) return 'someone removed the taint';
  // Karpenter may be waiting for a replacement node, and evicts the pods itself once that is ready.
  if (isDisruptedByKarpenter(node)) return 'Karpenter is disrupting it';
  if (!pool) return `${node.poolTitle ?? 'its pool'} is gone`;
  if (typeof pool.policy === 'string') return `${pool.title} ${pool.policy}`;
  if (pool.reportOnly) return pool.reportOnly;
  if (claims.length !== 1) return `it has ${claims.length} claims`;
  const pdbsOf = (pod: PodFacts): PdbFacts[] => pdbs.filter((pdb) => selects(pdb, pod));
  const hold = protection(node, pods, pool.policy, rules, now) ?? undrainable(pods, pdbsOf);
  if (hold) return hold.reason;
  for (const pod of pods.filter(isEvictable)) {
    const [first, second] = pdbsOf(pod);
    if (first && second)
      return `PDBs ${keyText(first)} and ${keyText(second)} both select pod ${keyText(pod)}`;
  }

  if (command.method !== 'empty')
    return pool.policy.underutilized ? undefined : `${pool.title} now removes only empty nodes`;
  const arrival = pods.find((pod) => isActive(pod) && !staysWithNode(pod));
  return arrival && `pod ${keyText(arrival)} has arrived`;
}

/** Restarts the deadline while pods are leaving, since aborting such a drain would waste its evictions. */
function advance(
  underway: Underway,
  remaining: PodFacts[],
  refused: boolean,
  deadlineAt: number,
  now: number,
): Timed {
  const { newestAt = Infinity } = underway;
  // Only the pods that were there at the start count, so that the deadline cannot be put off for ever.
  const original = remaining.filter(({ createdAt }) => createdAt <= newestAt);
  const stopping = original.some((pod) => !isActive(pod));
  const moving = stopping || original.length < (underway.remaining ?? 0);
  return {
    ...underway,
    checkedAt: now,
    deadlineAt: moving ? deadlineAt : (underway.deadlineAt ?? deadlineAt),
    remaining: original.length,
    // A pod that is stopping can still keep its replacement away, by anti-affinity or a volume.
    refusedSince: refused && !stopping ? (underway.refusedSince ?? now) : undefined,
  };
}

/** Quiet times and PDB counts are no reason to abort: our own evictions change them, and eviction honours PDBs. */
export function nextDrainStep(
  nodes: Draining[],
  given: Underway,
  { failure, refused, turns }: Omit<Outlook, 'moves'>,
  rules: Rules,
  now: number,
): DrainStep {
  // Skip the nodes that an earlier attempt handed over, or that someone else deleted.
  const ours = nodes.filter(({ node, claims }) => !whyDoomed(node, claims));
  const deleted = nodes.flatMap(({ claims }) => claims.filter(({ deletedAt }) => deletedAt));
  if (ours.length === 0) return { type: 'handOver', claims: [], deleted };
  if (now - given.checkedAt > MAX_GAP_MS)
    return { type: 'abort', why: 'it was interrupted for over a minute' };
  for (const each of ours) {
    const why = whyAbort(each, given.command, rules, now);
    if (why) return { type: 'abort', why: `${each.node.name}: ${why}` };
  }
  if (failure) return { type: 'abort', why: failure };

  const isLeaving = (pod: PodFacts): boolean =>
    !pod.finished && !staysWithNode(pod) && now < (pod.deletionAt ?? -Infinity) + LINGER_MS;
  const byNode = ours.map(({ pods }) => pods.filter((pod) => isEvictable(pod) || isLeaving(pod)));
  const remaining = byNode.flat();
  if (remaining.length === 0 && !refused)
    return { type: 'handOver', claims: ours.flatMap(({ claims }) => claims), deleted };

  // A replacement can land on a tainted node if its template names the node.
  const returned = remaining.find(
    (pod) => isActive(pod) && pod.createdAt > (given.newestAt ?? Infinity) && isTracked(given, pod),
  );
  if (returned)
    return {
      type: 'abort',
      why: `pod ${keyText(returned)} came back past the taint`,
      unmovable: returned.uid,
    };

  const underway = advance(given, remaining, !!refused, now + rules.deadlineMs, now);
  if (refused) {
    if (now - (underway.refusedSince ?? now) < REFUSAL_MS)
      return { type: 'evict', pods: [], remaining: [refused, ...remaining], underway };
    const why = `the scheduler finds no node for pod ${keyText(refused)}`;
    return { type: 'abort', why, overdue: true, unmovable: refused.uid };
  }
  if (now >= underway.deadlineAt)
    return {
      type: 'abort',
      why: `the deadline passed before ${some(remaining.map(keyText))} had left`,
      overdue: true,
    };

  // The other pods of a node may need its critical ones in order to stop.
  const due = byNode.flatMap((pods) =>
    pods.every(({ critical }) => critical) ? pods : pods.filter(({ critical }) => !critical),
  );
  const stopping = remaining.filter((pod) => !isActive(pod));
  return { type: 'evict', pods: nextWave(due.filter(isActive), stopping, turns), remaining, underway };
}
