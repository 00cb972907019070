/** The steps that carry out a command. Each justifies its writes by a live read. None deletes a Pod or a Node. */
import { setTimeout as sleep } from 'node:timers/promises';
import { eachOf, hasCode, keyText, Nodes, some, type Conclusion } from 'pawl';
import { claimLookup } from '../domain/cluster.ts';
import { commandText, type Command, type Memory, type Underway } from '../domain/command.ts';
import { nextDrainStep, type Abort, type Draining, type DrainStep } from '../domain/drain.ts';
import { claimsIn, claimTitle, KINDS, nodeFacts, type NodeFacts } from '../domain/facts.ts';
import { terminating } from '../domain/outcome.ts';
import type { PodFacts } from '../domain/pod.ts';
import type { Context } from './context.ts';
import { checkLive, checkUnderway } from './live-check.ts';
import { release } from './planning.ts';
import { readPodsOn } from './read.ts';
import { setTaint } from './taint.ts';

const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 10_000;
/** A long drain is a series of steps, so that each says which pods it is waiting for. */
const DRAIN_STEP_MS = 20_000;
/** No eviction starts when the last read of the pods is older than this. */
const ROUND_MS = 5_000;

type Progress =
  | { next: 'drain'; underway: Underway; waitingFor?: string }
  | { next: 'handOver'; underway: Underway }
  | ({ next: 'abort' } & Abort)
  | ({ next: 'rest'; claims: string[] } & Conclusion);

async function readNodes({ step }: Context, names: string[]): Promise<NodeFacts[]> {
  const nodes = await eachOf(names, (name) => step.kube.get(KINDS.nodes.type, { name }));
  return nodes.flatMap((node) => (node ? nodeFacts(node) : []));
}

async function announce(
  { step }: Context,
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

export async function taint(context: Context, command: Command): Promise<Underway> {
  const [pools, found] = await Promise.all([context.pools(), readNodes(context, command.nodes)]);
  const acting = pools.flatMap(({ title, policy, reportOnly }) =>
    reportOnly || typeof policy === 'string' ? [] : title,
  );
  // A node that is left out here fails the recheck, which gives the reason.
  const nodes = found.filter(({ poolTitle = '' }) => acting.includes(poolTitle));
  await eachOf(nodes, ({ name }) => setTaint(context.step.kube, name, true));
  await announce(context, nodes, 'Normal', 'ConsolidationStarted', `Removing ${commandText(command)}`);
  return { command, checkedAt: Date.now() };
}

/** The taint has stopped new pods from arriving, so this is the check that justifies eviction. */
export async function recheck(context: Context, underway: Underway, memory: Memory): Promise<Progress> {
  const { command, tracked, failure = '' } = await checkLive(context, underway.command, memory);
  if (failure) context.metrics.failedValidations.labels(underway.command.method).inc();
  if (!command) return { next: 'abort', why: failure };

  const dropped = underway.command.nodes.filter((name) => !command.nodes.includes(name));
  await eachOf(dropped, (name) => setTaint(context.step.kube, name, false));
  const next = command.method === 'empty' ? 'handOver' : 'drain';
  return { next, underway: { ...underway, ...tracked, command, checkedAt: Date.now() } };
}

async function decide(context: Context, underway: Underway): Promise<{ nodes: NodeFacts[]; due: DrainStep }> {
  const { ahead, listed } = await checkUnderway(context, underway);
  // That check takes seconds in a large cluster, so the command's own pools and nodes are read after it.
  const [pools, nodes] = await Promise.all([context.pools(), readNodes(context, underway.command.nodes)]);
  const claimsOf = claimLookup(claimsIn(listed));
  // Pods are read last, so that a protected pod that arrives late is not missed.
  const draining = await eachOf(nodes, async (node): Promise<Draining> => ({
    node,
    claims: claimsOf(node),
    pdbs: listed.pdbs,
    pool: pools.find(({ title }) => title === node.poolTitle),
    pods: await readPodsOn(context.step.kube, node.name),
  }));
  return { nodes, due: nextDrainStep(draining, underway, ahead, context.rules, Date.now()) };
}

async function evict({ step }: Context, pods: PodFacts[], checkedAt: number): Promise<void> {
  await eachOf(pods, async (pod) => {
    if (Date.now() - checkedAt > ROUND_MS) return;
    await step.kube.evict(pod).catch((error: unknown) => {
      if (!hasCode(error, 429)) throw error;
    });
  });
}

export async function drain(context: Context, given: Underway): Promise<Progress> {
  const endAt = Date.now() + DRAIN_STEP_MS;
  let [underway, pauseMs, before] = [given, FIRST_PAUSE_MS, 0];
  for (;;) {
    const { due } = await decide(context, underway);
    if (due.type === 'abort') return { next: 'abort', ...due };
    if (due.type === 'handOver')
      return { next: 'handOver', underway: { ...underway, checkedAt: Date.now() } };

    underway = due.underway;
    await evict(context, due.pods, underway.checkedAt);
    if (Date.now() > endAt) return { next: 'drain', underway, waitingFor: some(due.remaining.map(keyText)) };

    pauseMs = due.remaining.length === before ? Math.min(pauseMs * 2, MAX_PAUSE_MS) : FIRST_PAUSE_MS;
    before = due.remaining.length;
    const untilDeadlineMs = Math.max(FIRST_PAUSE_MS, due.underway.deadlineAt - Date.now());
    const waitMs = Math.min(pauseMs, untilDeadlineMs);
    context.step.log.debug({ pods: before, waitMs }, 'waiting for pods to leave');
    await sleep(waitMs, undefined, { signal: context.step.signal });
  }
}

/** Checks everything again first: a claim's deletion is final, and its grace period overrides PDBs and opt-outs. */
export async function handOver(context: Context, underway: Underway): Promise<Progress> {
  const { nodes, due } = await decide(context, underway);
  if (due.type === 'abort') return { next: 'abort', ...due };
  if (due.type === 'evict') return { next: 'drain', underway: due.underway };

  await eachOf(due.claims, (claim) => context.step.kube.delete(claim.generation.claims, claim));
  const { command } = underway;
  context.metrics.decided(command);
  const message = `Handed ${commandText(command)} to Karpenter`;
  if (context.rules.mode === 'act')
    await announce(context, nodes, 'Normal', 'ConsolidationHandedOver', message);
  const going = [...due.deleted, ...due.claims];
  const outcome = { ...terminating(going.length > 0 ? going.map(claimTitle) : command.nodes), recheckMs: 1 };
  return { next: 'rest', claims: going.map(({ uid }) => uid), ...(await context.step.conclude(outcome)) };
}

export async function abort(context: Context, command: Command, why: string): Promise<Conclusion> {
  await release(context, command.nodes);
  const reason = `Aborted the removal of ${commandText(command)}: ${why}`;
  if (context.rules.mode === 'act') {
    const nodes = await readNodes(context, command.nodes);
    await announce(context, nodes, 'Warning', 'ConsolidationAborted', reason);
  }
  return context.step.conclude({ state: 'Settled', cause: 'Aborted', reason, recheckMs: 1 });
}
