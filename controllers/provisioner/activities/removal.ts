/** The steps that carry out a command. Each reads live what justifies it, and none deletes a Pod or a Node. */
import { setTimeout as sleep } from 'node:timers/promises';
import { eachOf, hasCode, keyText, Nodes, some, type Conclusion } from 'pawl';
import { claimLookup } from '../domain/cluster.ts';
import { commandText, type Command, type Memory, type Underway } from '../domain/command.ts';
import { nextDrainStep, type Abort, type Draining, type DrainStep } from '../domain/drain.ts';
import { claimTitle, KINDS, nodeFacts, type NodeFacts } from '../domain/facts.ts';
import { terminating } from '../domain/outcome.ts';
import type { PodFacts } from '../domain/pod.ts';
import type { Context, Step } from './context.ts';
import { checkLive, checkUnderway } from './live-check.ts';
import { release } from './planning.ts';
import { readPodsOn } from './read.ts';
import { setTaint } from './taint.ts';

const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 10_000;
/** A long drain is a series of steps, so that each says which pods it is waiting for. */
const DRAIN_STEP_MS = 20_000;
/** How long one read of the pods justifies evicting them. */
const ROUND_MS = 5_000;

type Progress =
  | { next: 'drain'; underway: Underway; waitingFor?: string }
  | { next: 'handOver'; underway: Underway }
  | ({ next: 'abort' } & Abort)
  | ({ next: 'rest'; claims: string[] } & Conclusion);

async function readNodes({ kube }: Step, names: string[]): Promise<NodeFacts[]> {
  const nodes = await eachOf(names, (name) => kube.get(KINDS.nodes.type, { name }));
  return nodes.flatMap((node) => (node ? nodeFacts(node) : []));
}

async function announce(
  step: Step,
  nodes: NodeFacts[],
  type: 'Normal' | 'Warning',
  reason: string,
  message: string,
): Promise<void> {
  step.log.info(message);
  await eachOf(nodes, ({ name, uid }) =>
    step.event(type, reason, message, { type: Nodes, metadata: { name, uid } }),
  );
}

export async function taint(context: Context, step: Step, command: Command): Promise<Underway> {
  const [pools, found] = await Promise.all([context.pools(step), readNodes(step, command.nodes)]);
  const acting = pools.flatMap(({ title, policy, reportOnly }) =>
    reportOnly || typeof policy === 'string' ? [] : title,
  );
  // One that is left out here fails the recheck, which says why.
  const nodes = found.filter(({ poolTitle = '' }) => acting.includes(poolTitle));
  await eachOf(nodes, ({ name }) => setTaint(step.kube, name, true));
  await announce(step, nodes, 'Normal', 'ConsolidationStarted', `Removing ${commandText(command)}`);
  return { command, checkedAt: Date.now() };
}

/** Only now is the set of pods final, so this is the check that eviction rests on. */
export async function recheck(
  context: Context,
  step: Step,
  underway: Underway,
  memory: Memory,
): Promise<Progress> {
  const { command, tracked, failure = '' } = await checkLive(context, step, underway.command, memory);
  if (failure) context.metrics.failedValidation(underway.command);
  if (!command) return { next: 'abort', why: failure };

  const dropped = underway.command.nodes.filter((name) => !command.nodes.includes(name));
  await eachOf(dropped, (name) => setTaint(step.kube, name, false));
  const next = command.method === 'empty' ? 'handOver' : 'drain';
  return { next, underway: { ...underway, ...tracked, command, checkedAt: Date.now() } };
}

async function decide(
  context: Context,
  step: Step,
  underway: Underway,
): Promise<{ nodes: NodeFacts[]; due: DrainStep }> {
  const { ahead, listed } = await checkUnderway(context, step, underway);
  // In a large cluster that takes seconds, so what concerns the command's own nodes is read after it.
  const [pools, nodes] = await Promise.all([context.pools(step), readNodes(step, underway.command.nodes)]);
  const claimsOf = claimLookup([...listed.nodeClaims, ...listed.machines]);
  // Pods are read last: a protected one that lands late is what must not be missed.
  const draining = await eachOf(nodes, async (node): Promise<Draining> => ({
    node,
    claims: claimsOf(node),
    pdbs: listed.pdbs,
    pool: pools.find(({ title }) => title === node.poolTitle),
    pods: await readPodsOn(step.kube, node.name),
  }));
  return { nodes, due: nextDrainStep(draining, underway, ahead, context.rules, Date.now()) };
}

async function evict({ kube }: Step, pods: PodFacts[], checkedAt: number): Promise<void> {
  await eachOf(pods, async (pod) => {
    if (Date.now() - checkedAt > ROUND_MS) return;
    await kube.evict(pod).catch((error: unknown) => {
      if (!hasCode(error, 429)) throw error;
    });
  });
}

export async function drain(context: Context, step: Step, given: Underway): Promise<Progress> {
  const endAt = Date.now() + DRAIN_STEP_MS;
  let [underway, pauseMs, before] = [given, FIRST_PAUSE_MS, 0];
  for (;;) {
    const { due } = await decide(context, step, underway);
    if (due.type === 'abort') return { next: 'abort', ...due };
    if (due.type === 'handOver')
      return { next: 'handOver', underway: { ...underway, checkedAt: Date.now() } };

    underway = due.underway;
    await evict(step, due.pods, underway.checkedAt);
    if (Date.now() > endAt) return { next: 'drain', underway, waitingFor: some(due.remaining.map(keyText)) };

    pauseMs = due.remaining.length === before ? Math.min(pauseMs * 2, MAX_PAUSE_MS) : FIRST_PAUSE_MS;
    before = due.remaining.length;
    const untilDeadlineMs = Math.max(FIRST_PAUSE_MS, due.underway.deadlineAt - Date.now());
    await sleep(Math.min(pauseMs, untilDeadlineMs), undefined, { signal: step.signal });
  }
}

/** Deleting a claim cannot be undone, and its grace period overrides PDBs and opt-outs, so all is checked once more. */
export async function handOver(context: Context, step: Step, underway: Underway): Promise<Progress> {
  const { nodes, due } = await decide(context, step, underway);
  if (due.type === 'abort') return { next: 'abort', ...due };
  if (due.type === 'evict') return { next: 'drain', underway: due.underway };

  await eachOf(due.claims, (claim) => step.kube.delete(claim.generation.claims, claim));
  const { command } = underway;
  context.metrics.decided(command);
  const message = `Handed ${commandText(command)} to Karpenter`;
  if (context.rules.mode === 'act') await announce(step, nodes, 'Normal', 'ConsolidationHandedOver', message);
  const going = [...due.deleted, ...due.claims];
  const outcome = { ...terminating(going.length > 0 ? going.map(claimTitle) : command.nodes), recheckMs: 1 };
  return { next: 'rest', claims: going.map(({ uid }) => uid), ...(await step.conclude(outcome)) };
}

export async function abort(
  context: Context,
  step: Step,
  command: Command,
  why: string,
): Promise<Conclusion> {
  await release(context, step, command.nodes);
  const reason = `Aborted the removal of ${commandText(command)}: ${why}`;
  if (context.rules.mode === 'act')
    await announce(step, await readNodes(step, command.nodes), 'Warning', 'ConsolidationAborted', reason);
  return step.conclude({ state: 'Settled', cause: 'Aborted', reason, recheckMs: 1 });
}
