/**
 * Checks a tainted command against the API server. Listing every pod would take as long as a worker's start, so only
 * those that the verdict rests on are: the pending ones, and those of each node that goes or is to take pods.
 */
import { eachOf } from '../../clients/async.ts';
import type { Command, Memory } from '../../domain/provisioner/command.ts';
import { claimTitle, KINDS } from '../../domain/provisioner/facts.ts';
import { handovers } from '../../domain/provisioner/handover.ts';
import { checkCommand, type Validation } from '../../domain/provisioner/methods.ts';
import type { PodFacts } from '../../domain/provisioner/pod.ts';
import { some } from '../../domain/text.ts';
import { compute } from './compute.ts';
import type { Context, Step } from './context.ts';
import { readKind, readKinds, readPodsOn } from './read.ts';

/** By node name, or by none for the pods that are on no node. */
type LivePods = Map<string | undefined, PodFacts[]>;

function overlay(cached: PodFacts[], live: LivePods): PodFacts[] {
  const pods = [...cached.filter(({ node }) => !live.has(node)), ...[...live.values()].flat()];
  // One that was bound between two reads is in both.
  const bound = new Set(pods.flatMap(({ node, uid }) => (node ? uid : [])));
  return pods.filter(({ node, uid }) => node ?? !bound.has(uid));
}

export async function checkLive(
  context: Context,
  step: Step,
  command: Command,
  memory: Memory,
): Promise<Validation> {
  const { kube, signal } = step;
  const { mirror, settings } = context;
  // First, because in a worker that has no cache yet it is slow, and the rest would grow old meanwhile.
  const cached = await mirror.readKind(step, KINDS.pods);
  const [pools, listed] = await Promise.all([
    context.pools(step),
    readKinds((kind) => (kind === KINDS.pods ? Promise.resolve([]) : readKind(kube, kind))),
  ]);
  const claims = [...listed.nodeClaims, ...listed.machines];
  const { pending } = handovers(
    listed.nodes,
    claims,
    memory.handedOver,
    settings.consolidationDeadline,
    Date.now(),
  );
  if (pending.length > 0)
    return { moves: [], failure: `Karpenter is still removing ${some(pending.map(claimTitle))}` };

  // The worker that validated the command vouches for the time before this one began to watch.
  const seen = { ...mirror.seen(memory.seen), since: memory.seen.since };
  const live: LivePods = new Map();
  for (let unread = [undefined, ...command.nodes]; ;) {
    await eachOf(unread, async (node) => live.set(node, await readPodsOn(kube, node)));
    const found = { ...listed, pods: overlay(cached, live), pools, seen };
    const assessment = await context.assess(step, found, command.nodes);
    const validation = await compute(checkCommand(assessment, command), signal);
    const involved = [
      ...validation.moves.map(({ to }) => to),
      ...assessment.cluster.nodes.filter(({ deleting }) => deleting),
    ];
    unread = [...new Set(involved.map(({ name }) => name))].filter((name) => !live.has(name));
    if (validation.moves.length === 0 || unread.length === 0) return validation;
  }
}
