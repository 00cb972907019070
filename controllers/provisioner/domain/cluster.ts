/** Joins a snapshot's objects into one state for each node. */
import { keyText } from 'pawl';
import {
  claimsIn,
  claimTitle,
  type ClaimFacts,
  type NodeFacts,
  type PdbFacts,
  type Snapshot,
} from './facts.ts';
import { append, PodIndex } from './pod-index.ts';
import { isActive, isMovable, needsRoom, type PodFacts } from './pod.ts';
import type { Pool } from './pool.ts';
import { KARPENTER_TAINT, V1 } from './resource.ts';
import { requirementsOf } from './selectors.ts';
import { add, type Resources } from './units.ts';

/** A long computation. It yields often, so that its caller can let other work run. */
export type Work<T> = Generator<void, T, void>;

const PODS_A_TURN = 1_000;

export interface NodeState extends NodeFacts {
  pool?: Pool;
  claims: ClaimFacts[];
  /** The pods that hold resources: bound and unfinished. */
  pods: PodFacts[];
  movable: PodFacts[];
  requested: Resources;
  /** Why the node counts as already being removed. */
  deleting?: string;
  /** When the node's quiet time ends, or ended. */
  quietAt: number;
  /** When Karpenter will begin to remove the node for its age. Infinity if never. */
  expiresAt: number;
}

export interface Cluster {
  snapshot: Snapshot;
  /** By name. */
  nodes: NodeState[];
  /**
   * Pods that wait for a node, tried by a scheduler or not, and placeholders. DaemonSet pods are left out, since `Room`
   * reserves for them.
   */
  pending: PodFacts[];
  index: PodIndex;
  pdbs: Map<PodFacts, PdbFacts[]>;
  /** Everything that could not be read. */
  problems: string[];
}

export function byName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}

/** Claims by provider id, which is what joins them to Nodes. */
export function claimLookup(claims: ClaimFacts[]): (node: NodeFacts) => ClaimFacts[] {
  const groups = new Map<string | undefined, ClaimFacts[]>();
  for (const claim of claims) if (claim.providerId) append(groups, claim.providerId, claim);
  return ({ providerId }) => groups.get(providerId) ?? [];
}

/** Says which of a node and its claims is being deleted, if any. */
export function whyDoomed(node: NodeFacts, claims: ClaimFacts[]): string | undefined {
  const claim = claims.find(({ deletedAt, instanceTerminating }) => deletedAt ?? instanceTerminating);
  if (claim) return `${claimTitle(claim)} is being deleted`;
  return node.deleted ? 'the Node is being deleted' : undefined;
}

export function isDisruptedByKarpenter({ taints }: NodeFacts): boolean {
  return taints.some(({ key }) => key === KARPENTER_TAINT.key);
}

function whyDeleting(node: NodeFacts, claims: ClaimFacts[], held: boolean): string | undefined {
  return (
    whyDoomed(node, claims) ??
    (isDisruptedByKarpenter(node) ? 'Karpenter is disrupting it' : held ? 'Pawl is draining it' : undefined)
  );
}

/** When a node's quiet time began: the later of Karpenter's record and the pods' own timestamps. */
function quietSince(
  node: NodeFacts,
  claim: ClaimFacts | undefined,
  bound: PodFacts[],
  since: number,
): number {
  // A Machine records no time until Karpenter finds it empty. Until then, count from when Pawl began to watch.
  const recorded =
    claim?.podEventAt ?? (node.generation === V1 ? (claim?.initializedAt ?? node.createdAt) : since);
  return bound.reduce(
    (at, pod) => (pod.owner?.kind === 'DaemonSet' ? at : Math.max(at, pod.podEventAt)),
    recorded,
  );
}

/** `ours` are the nodes of the command being checked. Pawl's taint is ignored on those nodes. */
export function* joinCluster(snapshot: Snapshot, ours: string[] = []): Work<Cluster> {
  const claims = claimsIn(snapshot);
  const problems = [
    ...snapshot.pools.flatMap(({ title, problems }) => problems.map((problem) => `${title}: ${problem}`)),
    ...(snapshot.buffers?.problems ?? []),
    ...claims.flatMap((claim) => (claim.problem ? `${claimTitle(claim)}: ${claim.problem}` : [])),
    ...snapshot.nodes.flatMap(({ name, unreadable, problems }) =>
      [unreadable ?? [], problems].flat().map((problem) => `Node ${name}: ${problem}`),
    ),
    ...snapshot.daemonSets.flatMap((set) =>
      set.needs.unreadable ? `DaemonSet ${keyText(set)}: ${set.needs.unreadable}` : [],
    ),
  ];
  const cluster: Cluster = {
    snapshot,
    nodes: [],
    pending: [],
    index: new PodIndex(),
    pdbs: new Map(),
    problems,
  };

  const podsByNode = new Map<string, PodFacts[]>();
  function note(pod: PodFacts): void {
    if (pod.node) append(podsByNode, pod.node, pod);
    if (pod.finished) return;
    cluster.index.add(pod);
    if (pod.pending && isActive(pod) && needsRoom(pod)) cluster.pending.push(pod);
    if (pod.needs.unreadable) problems.push(`Pod ${keyText(pod)}: ${pod.needs.unreadable}`);
    for (const problem of pod.problems ?? []) problems.push(`Pod ${keyText(pod)}: ${problem}`);
  }
  for (let first = 0; first < snapshot.pods.length; first += PODS_A_TURN) {
    snapshot.pods.slice(first, first + PODS_A_TURN).forEach(note);
    yield;
  }
  snapshot.buffers?.placeholders.forEach(note);
  for (const pdb of snapshot.pdbs) {
    const selected = pdb.selector ? cluster.index.select(pdb.namespace, requirementsOf(pdb.selector)) : [];
    for (const pod of selected) append(cluster.pdbs, pod, pdb);
    yield;
  }

  const claimsOf = claimLookup(claims);
  const pools = new Map(snapshot.pools.map((pool) => [pool.title, pool]));
  const podEvents = new Map(snapshot.seen.stirred.toSorted(([, a], [, b]) => a - b));
  const disregarded = new Set(ours);
  for (const node of snapshot.nodes.toSorted(byName)) {
    const own = claimsOf(node);
    const bound = podsByNode.get(node.name) ?? [];
    const pool = pools.get(node.poolTitle ?? '');
    const pods = bound.filter(({ finished }) => !finished);
    const unreadable = pods.find(({ needs }) => needs.unreadable);
    const quietMs = typeof pool?.policy === 'object' ? pool.policy.quietMs : 0;
    const since = Math.max(
      quietSince(node, own[0], bound, snapshot.seen.since),
      podEvents.get(node.name) ?? 0,
    );
    cluster.nodes.push({
      pool,
      // The spread must not come first: V8 would give each copy its own hidden class, which slows the simulation.
      ...node,
      unreadable:
        node.unreadable ?? (unreadable && `pod ${keyText(unreadable)}: ${unreadable.needs.unreadable ?? ''}`),
      claims: own,
      pods,
      movable: pods.filter((pod) => isMovable(pod, node.generation)),
      requested: pods.reduce<Resources>((total, { needs }) => add(total, needs.requests), new Map()),
      deleting: whyDeleting(node, own, node.held && !disregarded.has(node.name)),
      // With no quiet time, a timestamp from a clock that runs ahead must not delay the node.
      quietAt: quietMs > 0 ? since + quietMs : 0,
      expiresAt: pool?.lifetimeMs
        ? node.createdAt + pool.lifetimeMs
        : (own[0]?.createdAt ?? 0) + (own[0]?.lifetimeMs ?? Infinity),
    });
    yield;
  }
  return cluster;
}
