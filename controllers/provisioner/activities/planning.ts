/** The steps that find and validate a command. Their only write is to remove a leftover taint. */
import { isDeepStrictEqual } from 'node:util';
import { hasCode, type Conclusion } from 'pawl';
import { commandText, type Command, type Memory } from '../domain/command.ts';
import { claimsIn } from '../domain/facts.ts';
import { handovers, strandedNodes } from '../domain/handover.ts';
import { checkCommand, plan, type Validation } from '../domain/methods.ts';
import { MAX_LINES, restingOutcome, worthRemembering, type Standing } from '../domain/outcome.ts';
import { report } from '../domain/report.ts';
import { compute } from './compute.ts';
import { assessNow, type Context } from './context.ts';
import { readBuffers } from './read.ts';
import { releaseNodes } from './taint.ts';

type Look = Standing & { memory: Memory };

/** Either the pass is over, or `command` goes on to its next stage. */
type Finding = { memory: Memory } & (Conclusion | { command: Command });

export interface Waits {
  intervalMs: number;
  validationMs: number;
  taintMs: number;
}

/**
 * In act mode, removes every leftover taint. In report mode a taint may be another installation's, so only the nodes in
 * `held` are freed: those of a command that this workflow began before the mode changed.
 */
export async function release({ rules, step }: Context, held: string[] = []): Promise<void> {
  const acting = rules.mode === 'act';
  if (!acting && held.length === 0) return;
  try {
    const nodes = await releaseNodes(step.kube, ({ name }) => acting || held.includes(name));
    if (nodes.length > 0) step.log.info({ nodes }, 'removed the taint');
  } catch (error) {
    // Report mode usually lacks the permission. The next evaluation names the nodes that are still tainted.
    if (acting || !hasCode(error, 403)) throw error;
  }
}

async function look(context: Context, before: Memory | undefined): Promise<Look> {
  const { step, cache, rules } = context;
  const pools = await context.pools();
  if (pools.length === 0) {
    await release(context);
    return step.gone();
  }
  const buffers = await readBuffers(step.kube);
  const listed = await cache.read(step);
  // An attempt that timed out can still land its taint, after its command has been cleaned up.
  const tainted = strandedNodes(listed.nodes, claimsIn(listed));
  if (tainted.length > 0) await release(context);
  const [freed, held] = rules.mode === 'act' ? [tainted, []] : [[], tainted];

  const seen = cache.observations(before?.seen);
  const assessment = await assessNow(context, { ...listed, pools, buffers, seen }, freed);
  context.metrics.assessed(assessment);
  const { deadlineMs } = rules;
  const left = handovers(listed.nodes, claimsIn(listed), before?.handedOver ?? [], deadlineMs, Date.now());
  const memory = {
    ...before,
    rules: rules,
    seen: worthRemembering(assessment),
    handedOver: [...left.pending, ...left.stuck].map(({ uid }) => uid),
  };
  return { assessment, handovers: left, deadlineMs, held, memory };
}

async function rest({ step }: Context, standing: Look, validation: Validation): Promise<Finding> {
  const { command } = validation;
  const summary = await compute(report(standing.assessment, validation, MAX_LINES), step.signal);
  const conclusion = await step.conclude(restingOutcome(standing, summary, command, Date.now()));
  return { ...conclusion, memory: { ...standing.memory, command } };
}

export async function evaluate(context: Context, before?: Memory): Promise<Finding & { waits: Waits }> {
  const { step, settings, metrics } = context;
  const waits = {
    intervalMs: settings.consolidationInterval,
    validationMs: settings.consolidationValidation,
    taintMs: settings.consolidationTaintWait,
  };
  const standing = await look(context, before);
  const { assessment, memory } = standing;
  if (standing.handovers.pending.length > 0)
    return { ...(await rest(context, standing, { moves: [] })), waits };

  const { command, timedOut } = await compute(
    plan(assessment, () => performance.now(), memory.undrained),
    step.signal,
  );
  for (const method of timedOut) metrics.timeouts.labels(method).inc();
  const announced = command?.reportOnly && isDeepStrictEqual(command, before?.command);
  if (command && !announced) return { memory, command, waits };
  const validation = command ? await compute(checkCommand(assessment, command), step.signal) : { moves: [] };
  return { ...(await rest(context, standing, validation)), waits };
}

export async function validate(context: Context, proposed: Command, before: Memory): Promise<Finding> {
  const { step, metrics } = context;
  const standing = await look(context, before);
  const { memory } = standing;
  const validation = await compute(checkCommand(standing.assessment, proposed), step.signal);
  const { command, failure } = validation;
  if (failure) metrics.failedValidations.labels(proposed.method).inc();

  if (!command) {
    const reason = `Gave up on ${commandText(proposed)}: ${failure ?? ''}`;
    step.log.info(reason);
    const outcome = { state: 'Settled', cause: 'Abandoned', reason, recheckMs: 1 } as const;
    return { ...(await step.conclude(outcome)), memory };
  }
  if (!command.reportOnly) return { memory: { ...memory, command }, command };
  if (!isDeepStrictEqual(command, before.command)) {
    metrics.decided(command);
    step.log.info({ reportOnly: command.reportOnly }, `would remove ${commandText(command)}`);
  }
  return rest(context, standing, validation);
}
