/** The steps that find a command and validate it. They write nothing, but that act mode removes a taint left behind. */
import { isDeepStrictEqual } from 'node:util';
import { hasCode, type Conclusion } from 'pawl';
import { commandText, type Command, type Memory } from '../domain/command.ts';
import { handovers, strandedNodes } from '../domain/handover.ts';
import { checkCommand, plan, type Validation } from '../domain/methods.ts';
import { MAX_LINES, restingOutcome, worthRemembering, type Standing } from '../domain/outcome.ts';
import { report } from '../domain/report.ts';
import { compute } from './compute.ts';
import type { Context, Step } from './context.ts';
import { releaseNodes } from './taint.ts';

/** Either the pass is over, or `command` goes on to its next stage. */
type Finding = { memory: Memory } & (Conclusion | { command: Command });

export interface Waits {
  intervalMs: number;
  validationMs: number;
  taintMs: number;
}

/**
 * Act mode owns the taint, and removes it wherever it is left. In report mode it may be another installation's, so
 * only `held` is freed: the nodes of a command that this workflow began before the mode was changed.
 */
export async function release({ rules }: Context, step: Step, held: string[] = []): Promise<void> {
  const acting = rules.mode === 'act';
  if (!acting && held.length === 0) return;
  try {
    const nodes = await releaseNodes(step.kube, ({ name }) => acting || held.includes(name));
    if (nodes.length > 0) step.log.info({ nodes }, 'removed the taint');
  } catch (error) {
    // The access has usually gone with the mode. The evaluation that follows names the nodes.
    if (acting || !hasCode(error, 403)) throw error;
  }
}

async function look(
  context: Context,
  step: Step,
  before: Memory | undefined,
): Promise<Standing & { memory: Memory }> {
  const pools = await context.pools(step);
  if (pools.length === 0) {
    await release(context, step);
    step.gone();
  }
  const listed = await context.mirror.read(step);
  const claims = [...listed.nodeClaims, ...listed.machines];
  // An attempt that timed out can still land its taint, after its command has been cleaned up.
  const tainted = strandedNodes(listed.nodes, claims);
  if (tainted.length > 0) await release(context, step);
  const [freed, held] = context.rules.mode === 'act' ? [tainted, []] : [[], tainted];

  const seen = context.mirror.seen(before?.seen);
  const assessment = await context.assess(step, { ...listed, pools, seen }, freed);
  context.metrics.assessed(assessment);
  const deadlineMs = context.settings.consolidationDeadline;
  const left = handovers(listed.nodes, claims, before?.handedOver ?? [], deadlineMs, Date.now());
  const memory = {
    ...before,
    rules: context.rules,
    seen: worthRemembering(assessment),
    handedOver: [...left.pending, ...left.stuck].map(({ uid }) => uid),
  };
  return { assessment, handovers: left, deadlineMs, held, memory };
}

async function rest(
  step: Step,
  standing: Standing & { memory: Memory },
  validation: Validation,
): Promise<Finding> {
  const { command } = validation;
  const summary = await compute(report(standing.assessment, validation, MAX_LINES), step.signal);
  const conclusion = await step.conclude(restingOutcome(standing, summary, command, Date.now()));
  return { ...conclusion, memory: { ...standing.memory, command } };
}

export async function evaluate(
  context: Context,
  step: Step,
  before?: Memory,
): Promise<Finding & { waits: Waits }> {
  const { settings, metrics } = context;
  const waits = {
    intervalMs: settings.consolidationInterval,
    validationMs: settings.consolidationValidation,
    taintMs: settings.consolidationTaintWait,
  };
  const standing = await look(context, step, before);
  const { assessment, memory } = standing;
  if (standing.handovers.pending.length > 0) return { ...(await rest(step, standing, { moves: [] })), waits };

  const { command, timedOut } = await compute(
    plan(assessment, () => performance.now(), memory.undrained),
    step.signal,
  );
  for (const method of timedOut) metrics.timedOut(method);
  const announced = command?.reportOnly && isDeepStrictEqual(command, before?.command);
  if (command && !announced) return { memory, command, waits };
  const validation = command ? await compute(checkCommand(assessment, command), step.signal) : { moves: [] };
  return { ...(await rest(step, standing, validation)), waits };
}

export async function validate(
  context: Context,
  step: Step,
  proposed: Command,
  before: Memory,
): Promise<Finding> {
  const standing = await look(context, step, before);
  const { memory } = standing;
  const validation = await compute(checkCommand(standing.assessment, proposed), step.signal);
  const { command, failure } = validation;
  if (failure) context.metrics.failedValidation(proposed);

  if (!command) {
    const reason = `Gave up on ${commandText(proposed)}: ${failure ?? ''}`;
    step.log.info(reason);
    const outcome = { state: 'Settled', cause: 'Abandoned', reason, recheckMs: 1 } as const;
    return { ...(await step.conclude(outcome)), memory };
  }
  if (!command.reportOnly) return { memory: { ...memory, command }, command };
  if (!isDeepStrictEqual(command, before.command)) {
    context.metrics.decided(command);
    step.log.info({ reportOnly: command.reportOnly }, `would remove ${commandText(command)}`);
  }
  return rest(step, standing, validation);
}
