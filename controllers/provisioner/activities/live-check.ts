/**
 * Checks a command against the API server once its nodes are tainted. Listing every pod is too slow, so only the pods
 * that decide the verdict are listed: pending pods, and the pods of each node that is removed or receives pods.
 */
import { eachOf, keyText, some, type Key } from 'pawl';
import type { Assessment } from '../domain/assessment.ts';
import type { Work } from '../domain/cluster.ts';
import type { Command, Memory, Underway } from '../domain/command.ts';
import { tracking } from '../domain/replacements.ts';
import { claimsIn, claimTitle, KINDS, type Kind, type Listed, type Snapshot } from '../domain/facts.ts';
import { handovers } from '../domain/handover.ts';
import { checkCommand, type Validation } from '../domain/methods.ts';
import { outlook, type Outlook } from '../domain/outlook.ts';
import type { PodFacts } from '../domain/pod.ts';
import type { Move } from '../domain/simulation.ts';
import { compute } from './compute.ts';
import { assessNow, type Context } from './context.ts';
import { readKind, readKinds, readPodsOn } from './read.ts';

/** Pods by node name. The key `undefined` holds the pods that have no node. */
type LivePods = Map<string | undefined, PodFacts[]>;

/** A drain reads these kinds from the cache. They seldom change, and a pod with an unknown volume fits nowhere. */
const CACHED_IN_DRAIN: Kind<Key>[] = [
  KINDS.daemonSets,
  KINDS.volumes,
  KINDS.csiNodes,
  KINDS.namespaces,
  KINDS.volumeClaims,
];

/** Replaces cached pods with live pods. If a pod was bound or recreated between two reads, the later read counts. */
function overlay(cached: PodFacts[], live: LivePods): PodFacts[] {
  const latest = new Map<string, PodFacts>();
  for (const pod of [...cached.filter(({ node }) => !live.has(node)), ...[...live.values()].flat()]) {
    const known = latest.get(keyText(pod));
    if (pod.node || known?.uid !== pod.uid) latest.set(keyText(pod), pod);
  }
  return [...latest.values()];
}

async function readLive(
  context: Context,
  cachedKinds: Kind<Key>[],
): Promise<Listed & Pick<Snapshot, 'pools'>> {
  const { step, cache } = context;
  // Cached pods come first: filling a new worker's cache is slow, and the live reads would grow old meanwhile.
  const pods = await cache.readKind(step, KINDS.pods);
  const [pools, listed] = await Promise.all([
    context.pools(),
    readKinds((kind) => {
      if (kind === KINDS.pods) return Promise.resolve(pods);
      return cachedKinds.includes(kind) ? cache.readKind(step, kind) : readKind(step.kube, kind);
    }),
  ]);
  return { ...listed, pools };
}

/** Repeats `check` until the pods of every node that its moves depend on have been read live. */
async function checkWithLivePods<T extends { moves: Move[] }>(
  context: Context,
  found: Omit<Snapshot, 'now'>,
  { nodes }: Command,
  check: (assessment: Assessment) => Work<T>,
): Promise<[T, Assessment]> {
  const live: LivePods = new Map();
  for (let unread = [undefined, ...nodes]; ;) {
    await eachOf(unread, async (node) => live.set(node, await readPodsOn(context.step.kube, node)));
    const assessment = await assessNow(context, { ...found, pods: overlay(found.pods, live) }, nodes);
    const verdict = await compute(check(assessment), context.step.signal);
    const involved = [
      ...verdict.moves.map(({ to }) => to),
      ...assessment.cluster.nodes.filter(({ deleting }) => deleting),
    ];
    unread = [...new Set(involved.map(({ name }) => name))].filter((name) => !live.has(name));
    if (verdict.moves.length === 0 || unread.length === 0) return [verdict, assessment];
  }
}

/** Repeats the whole validation, before the first eviction. */
export async function checkLive(
  context: Context,
  command: Command,
  memory: Memory,
): Promise<Validation & { tracked?: Partial<Underway> }> {
  const listed = await readLive(context, []);
  const { deadlineMs } = context.rules;
  const { pending } = handovers(listed.nodes, claimsIn(listed), memory.handedOver, deadlineMs, Date.now());
  if (pending.length > 0)
    return { moves: [], failure: `Karpenter is still removing ${some(pending.map(claimTitle))}` };

  // Keep the earlier start of watching: the worker that validated the command watched until this worker took over.
  const seen = { ...context.cache.observations(memory.seen), since: memory.seen.since };
  const check = (assessment: Assessment): Work<Validation> => checkCommand(assessment, command);
  const [validation, { cluster }] = await checkWithLivePods(context, { ...listed, seen }, command, check);
  const pods = cluster.nodes.flatMap(({ name, pods }) => (command.nodes.includes(name) ? pods : []));
  return { ...validation, tracked: tracking(pods, cluster.snapshot.pods) };
}

/** Checks room and budget, before each round of evictions and before the handover. */
export async function checkUnderway(
  context: Context,
  underway: Underway,
): Promise<{ ahead: Outlook; listed: Listed }> {
  const listed = await readLive(context, CACHED_IN_DRAIN);
  const found = { ...listed, seen: context.cache.observations() };
  const [ahead] = await checkWithLivePods(context, found, underway.command, (assessment) =>
    outlook(assessment, underway),
  );
  return { ahead, listed };
}
