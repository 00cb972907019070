/**
 * The workflow knows only the names in its validated command. Verdicts and placements would make its payloads grow
 * with the cluster, so they are worked out here, from a fresh read and by the same functions.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { compute } from '../../activities/provisioner/compute.ts';
import { readCluster, readPools } from '../../activities/provisioner/read.ts';
import { Kube } from '../../clients/kubernetes/client.ts';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { queryStatus } from '../../clients/temporal/workers.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Memo } from '../../domain/lifecycle.ts';
import { assess, type Assessment } from '../../domain/provisioner/assessment.ts';
import { commandText, type Memory } from '../../domain/provisioner/command.ts';
import { checkCommand, place, plan, type Validation } from '../../domain/provisioner/methods.ts';
import { report } from '../../domain/provisioner/report.ts';
import { rulesOf, type ConsolidationSettings } from '../../domain/provisioner/settings.ts';
import { oneLine, spanText } from '../../domain/text.ts';
import { assertSameCluster } from '../on-call/cluster-check.ts';
import { printAs, remark, type Format } from '../on-call/output.ts';
import { Session } from '../on-call/session.ts';
import type { OnCallSettings } from '../on-call/settings.ts';
import { reportLines, type Shown } from './table.ts';

export interface ConsolidationOptions
  extends
    Omit<OnCallSettings, 'namespace' | 'temporalUi'>,
    Pick<
      ConsolidationSettings,
      | 'consolidationBarePods'
      | 'consolidationPreferences'
      | 'consolidationValidation'
      | 'consolidationDeadline'
    > {
  output: Format;
  standalone?: boolean;
}

const HINT = 'to evaluate without one, add --standalone';
/** A silence longer than this looks like a hang. */
const SLOW_MS = 3_000;

async function look(
  kube: Kube,
  { rules, seen }: Pick<Memory, 'rules' | 'seen'>,
  selector?: string,
  ours?: string[],
): Promise<Assessment> {
  const slow = setTimeout(() => remark('Listing every pod of the cluster…'), SLOW_MS);
  const [pools, listed] = await Promise.all([readPools(kube, rules, selector), readCluster(kube)]).finally(
    () => clearTimeout(slow),
  );
  return compute(assess({ ...listed, pools, seen, now: Date.now() }, rules, ours));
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

async function fromWorkflow(kube: Kube, options: ConsolidationOptions): Promise<Shown> {
  const session = new Session({ ...options, namespace: undefined, temporalUi: undefined });
  const { entry, description } = await session
    .describe(await session.resource(['consolidation']))
    .catch((error: unknown) => {
      throw new Error(`cannot find the consolidation workflow (${HINT}): ${messageOf(error)}`);
    });
  assertSameCluster(await readClusterUid(kube), [entry]);
  const status =
    description.status.name === 'RUNNING'
      ? await queryStatus(session.temporal, entry.workflowId)
      : 'unanswered';
  if (typeof status === 'string')
    throw new Error(`no worker answers for the consolidation workflow; ${HINT}`);

  const memory = status.memory as Memory | undefined;
  const { command, holding, last } = memory ?? {};
  const { selector } = (description.memo as unknown as Memo).target.scope;
  const local = localMemory(options);
  const assessment = await look(
    kube,
    { rules: { ...local.rules, ...memory?.rules }, seen: memory?.seen ?? local.seen },
    selector,
    holding ? command?.nodes : [],
  );
  let validation: Validation = { moves: [] };
  // A drain under way uses up PDBs and restarts quiet times itself, and is not called off by that.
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

export async function consolidation(options: ConsolidationOptions): Promise<void> {
  const kube = new Kube(new Transport(await loadKubeconfig(options), 'pawl-cli'));
  // With no pool there is no workflow, and no need of one to say that every node stays.
  const alone =
    options.standalone ?? (await readPools(kube, localMemory(options).rules, undefined)).length === 0;
  const shown = await (alone ? standalone : fromWorkflow)(kube, options);
  printAs(options.output, shown, () => reportLines(shown, options.output === 'wide'));
}
