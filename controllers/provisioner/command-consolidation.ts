/**
 * `pawl consolidation`. The workflow stores only the node names of its command, so that its payloads do not grow with
 * the cluster. This file works out verdicts and placements from a fresh read, with the worker's own functions.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, oneLine, printAs, remark, spanText, UsageError } from 'pawl';
import type { Invocation, Kube, Values } from 'pawl';
import { compute } from './activities/compute.ts';
import { readBuffers, readCluster, readPools } from './activities/read.ts';
import { assess, type Assessment } from './domain/assessment.ts';
import { commandText, type Memory } from './domain/command.ts';
import { checkCommand, place, plan, type Validation } from './domain/methods.ts';
import { Consolidations } from './domain/resource.ts';
import { report } from './domain/report.ts';
import { rulesOf, type commandSettings } from './domain/settings.ts';
import { reportLines, type Shown } from './command-table.ts';

type ConsolidationOptions = Values<typeof commandSettings>;

const HINT = 'to evaluate without one, add --standalone';
/** After this long the command says what it is doing, so that it does not seem to hang. */
const SLOW_MS = 3_000;

async function look(
  kube: Kube,
  { rules, seen }: Pick<Memory, 'rules' | 'seen'>,
  selector?: string,
  ours?: string[],
): Promise<Assessment> {
  const slow = setTimeout(() => remark('Listing every pod of the cluster…'), SLOW_MS);
  const [pools, buffers, listed] = await Promise.all([
    readPools(kube, rules, selector),
    readBuffers(kube),
    readCluster(kube),
  ]).finally(() => clearTimeout(slow));
  return compute(assess({ ...listed, pools, buffers, seen, now: Date.now() }, rules, ours));
}

function localMemory(options: ConsolidationOptions): Pick<Memory, 'rules' | 'seen'> {
  return {
    rules: rulesOf({ ...options, consolidationMode: 'report', consolidationExclusive: false }),
    seen: { since: Date.now(), stirred: [] },
  };
}

async function standalone(kube: Kube, options: ConsolidationOptions): Promise<Shown> {
  const memory = localMemory(options);
  const first = await look(kube, memory);
  const { command } = await compute(plan(first, () => performance.now()));
  if (!command) return compute(report(first, { moves: [] }));

  remark(`Found ${commandText(command)}; validating in ${spanText(options.consolidationValidation)}`);
  await sleep(options.consolidationValidation);
  const second = await look(kube, memory);
  const validation = await compute(checkCommand(second, command));
  return { ...(await compute(report(second, validation))), withdrawn: validation.failure };
}

async function fromWorkflow(kube: Kube, invocation: Invocation<ConsolidationOptions>): Promise<Shown> {
  const { scope, status } = await invocation.workflow(Consolidations).catch((error: unknown) => {
    if (error instanceof UsageError) throw error;
    throw new Error(`cannot find the consolidation workflow (${HINT}): ${messageOf(error)}`);
  });
  if (!status) throw new Error(`no worker answers for the consolidation workflow; ${HINT}`);

  const memory = status.memory as Memory | undefined;
  const { command, holding, last } = memory ?? {};
  const local = localMemory(invocation.settings);
  const assessment = await look(
    kube,
    { rules: { ...local.rules, ...memory?.rules }, seen: memory?.seen ?? local.seen },
    scope.selector,
    holding ? command?.nodes : [],
  );
  let validation: Validation = { moves: [] };
  // A drain itself uses up PDBs and restarts quiet times, so only its placements are checked.
  if (command && holding) validation = { command, moves: (await compute(place(assessment, command))).moves };
  else if (command) validation = await compute(checkCommand(assessment, command));
  const workflow = {
    state: status.state,
    reason: oneLine(status.reason),
    step: status.currentPass?.step,
    last,
  };
  return { ...(await compute(report(assessment, validation))), withdrawn: validation.failure, workflow };
}

export async function showConsolidation(invocation: Invocation<ConsolidationOptions>): Promise<void> {
  const { settings, flags, output } = invocation;
  const kube = await invocation.kube();
  // With no pool there is no workflow to ask, and every node stays.
  const alone =
    flags.standalone ?? (await readPools(kube, localMemory(settings).rules, undefined)).length === 0;
  const shown = await (alone ? standalone(kube, settings) : fromWorkflow(kube, invocation));
  printAs(output, shown, () => reportLines(shown, output === 'wide'));
}
