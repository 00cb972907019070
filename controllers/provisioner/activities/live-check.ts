/**
 * Checks a tainted command against the API server. Listing every pod would take as long as a worker's start, so only
 * those that the verdict rests on are: the pending ones, and those of each node that goes or is to take pods.
 */
import { eachOf, keyText, some } from 'pawl';
import type { Assessment } from '../domain/assessment.ts';
import type { Work } from '../domain/cluster.ts';
import { type Command, type Memory, type Underway } from '../domain/command.ts';
import { tracking } from '../domain/replacements.ts';
import { claimTitle, KINDS, type Kind, type Listed, type Snapshot } from '../domain/facts.ts';
import { handovers } from '../domain/handover.ts';
import { checkCommand, type Validation } from '../domain/methods.ts';
import { outlook, type Outlook } from '../domain/outlook.ts';
import type { PodFacts } from '../domain/pod.ts';
import type { Move } from '../domain/simulation.ts';
import { compute } from './compute.ts';
import type { Context, Step } from './context.ts';
import { readKind, readKinds, readPodsOn } from './read.ts';

/** By node name, or by none for the pods that are on no node. */
type LivePods = Map<string | undefined, PodFacts[]>;

/** What a drain does not list again for each round: these seldom change, and a volume that is unknown fits nowhere. */
const SETTLED: Kind<unknown>[] = [
  KINDS.daemonSets,
  KINDS.volumes,
  KINDS.csiNodes,
  KINDS.namespaces,
  KINDS.volumeClaims,
];

/** A pod that was bound or recreated between two reads is in both, and the later read counts. */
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
  step: Step,
  cachedKinds: Kind<unknown>[],
): Promise<Listed & Pick<Snapshot, 'pools'>> {
  const { mirror } = context;
  // First, because in a worker that has no cache yet it is slow, and the rest would grow old meanwhile.
  const pods = await mirror.readKind(step, KINDS.pods);
  const [pools, listed] = await Promise.all([
    context.pools(step),
    readKinds((kind) => {
      if (kind === KINDS.pods) return Promise.resolve(pods);
      return cachedKinds.includes(kind) ? mirror.readKind(step, kind) : readKind(step.kube, kind);
    }),
  ]);
  return { ...listed, pools };
}

/** Repeats `check` until every node that its moves rest on has had its pods read. */
async function settle<T extends { moves: Move[] }>(
  context: Context,
  step: Step,
  found: Omit<Snapshot, 'now'>,
  { nodes }: Command,
  check: (assessment: Assessment) => Work<T>,
): Promise<[T, Assessment]> {
  const live: LivePods = new Map();
  for (let unread = [undefined, ...nodes]; ;) {
    await eachOf(unread, async (node) => live.set(node, await readPodsOn(step.kube, node)));
    const assessment = await context.assess(step, { ...found, pods: overlay(found.pods, live) }, nodes);
    const verdict = await compute(check(assessment), step.signal);
    const involved = [
      ...verdict.moves.map(({ to }) => to),
      ...assessment.cluster.nodes.filter(({ deleting }) => deleting),
    ];
    unread = [...new Set(involved.map(({ name }) => name))].filter((name) => !live.has(name));
    if (verdict.moves.length === 0 || unread.length === 0) return [verdict, assessment];
  }
}

/** The whole validation, before the first eviction. */
export async function checkLive(
  context: Context,
  step: Step,
  command: Command,
  memory: Memory,
): Promise<Validation & { tracked?: ReturnType<typeof tracking> }> {
  const listed = await readLive(context, step, []);
  const claims = [...listed.nodeClaims, ...listed.machines];
  const { pending } = handovers(
    listed.nodes,
    claims,
    memory.handedOver,
    context.rules.deadlineMs,
    Date.now(),
  );
  if (pending.length > 0)
    return { moves: [], failure: `Karpenter is still removing ${some(pending.map(claimTitle))}` };

  // The worker that validated the command vouches for the time before this one began to watch.
  const seen = { ...context.mirror.seen(memory.seen), since: memory.seen.since };
  const [validation, { cluster }] = await settle(context, step, { ...listed, seen }, command, (assessment) =>
    checkCommand(assessment, command),
  );
  const pods = cluster.nodes.flatMap(({ name, pods }) => (command.nodes.includes(name) ? pods : []));
  return { ...validation, tracked: tracking(pods, cluster.snapshot.pods) };
}

/** Room and budget, before each round of evictions and before the handover. */
export async function checkUnderway(
  context: Context,
  step: Step,
  underway: Underway,
): Promise<{ ahead: Outlook; listed: Listed }> {
  const listed = await readLive(context, step, SETTLED);
  const found = { ...listed, seen: context.mirror.seen(undefined) };
  const [ahead] = await settle(context, step, found, underway.command, (assessment) =>
    outlook(assessment, underway),
  );
  return { ahead, listed };
}
