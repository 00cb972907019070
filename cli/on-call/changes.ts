/** `pawl changes`: what Pawl wrote, from the histories of running and ended workflows. */
import { eachOf } from '../../clients/async.ts';
import { millis, readPasses } from '../../clients/temporal/history.ts';
import { IS_RUNNING, listRuns } from '../../clients/temporal/workflows.ts';
import { changesSince } from '../../domain/changes.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { queueOwner, resourceText, workflowId } from '../../domain/identity.ts';
import type { Running } from '../../domain/sweep.ts';
import { count, iso, oneLine, spanText, toSecond } from '../../domain/text.ts';
import { printAs, remark, showingProgress, table } from './output.ts';
import type { Call, Session } from './session.ts';

type ChangesCall = Call<{ allNamespaces?: boolean; since: number }>;

interface Row {
  at: string;
  kind: string;
  namespace: string;
  name: string;
  verb: string;
  object: string;
  why: string;
}

/** For each workflow, oldest first, its runs that were open at any time after `since`. */
async function runsSince({ session, args, allNamespaces }: ChangesCall, since: number): Promise<Running[][]> {
  const { kind, name } = await session.parse(args);
  if (name && allNamespaces) throw new UsageError('a name needs one namespace: use -n in place of -A');
  const namespace = allNamespaces ? undefined : await session.namespace();
  const one = kind && name && workflowId(session.clusterName, kind.type.kind, await session.resource(args));
  const which = one
    ? `WorkflowId = ${JSON.stringify(one)}`
    : `TaskQueue STARTS_WITH "${session.taskQueue(kind?.controller ?? { name: '' })}"`;
  const runs = await listRuns(
    session.temporal,
    `${which} AND (${IS_RUNNING} OR CloseTime >= "${iso(since)}")`,
  );

  const byWorkflow = new Map<string, Running[]>();
  for (const run of runs.sort((a, b) => a.startedAt - b.startedAt)) {
    const { target } = run.memo;
    const elsewhere =
      queueOwner(run.taskQueue)?.clusterName !== session.clusterName ||
      (namespace && (target.namespace ?? namespace) !== namespace);
    if (elsewhere || (kind && kind.type.kind !== target.kind)) continue;
    byWorkflow.set(run.workflowId, [...(byWorkflow.get(run.workflowId) ?? []), run]);
  }
  return [...byWorkflow.values()];
}

async function remarkOnRetention({ temporal }: Session, spanMs: number): Promise<void> {
  const { namespace } = temporal.config;
  const { config } = await temporal.call(({ workflowService }) =>
    workflowService.describeNamespace({ namespace }),
  );
  const keptMs = millis(config?.workflowExecutionRetentionTtl);
  if (keptMs > 0 && keptMs < spanMs)
    remark(`Temporal keeps ended runs for ${spanText(keptMs)}, so older changes may be missing.`);
}

export async function changes(call: ChangesCall): Promise<void> {
  const { session, output } = call;
  const since = Date.now() - call.since;
  const workflows = await runsSince(call, since);
  const tally = { read: 0, cutShort: 0, failures: [] as string[] };

  async function rowsOf(runs: Running[], show: (line: string) => void): Promise<Row[]> {
    const { target } = (runs[0] as Running).memo;
    try {
      const passes = await session.temporal.call((client) => readPasses(client, runs), 10_000 * runs.length);
      const { writes, cutShort } = changesSince(passes, since);
      tally.cutShort += cutShort;
      const [kind = '', namespace = '', name = ''] = [target.kind, target.namespace ?? '', target.name].map(
        oneLine,
      );
      return writes.map(({ at, ...rest }) => ({ at: iso(at), kind, namespace, name, ...rest }));
    } catch (error) {
      tally.failures.push(`${oneLine(resourceText(target))}: ${messageOf(error)}`);
      return [];
    } finally {
      show(`Read ${++tally.read} of ${count(workflows.length, 'resource')}`);
    }
  }
  const read = await showingProgress((show) => eachOf(workflows, (runs) => rowsOf(runs, show)));
  const rows = read.flat().sort((a, b) => a.at.localeCompare(b.at));

  const cells = rows.map((row) => [
    toSecond(row.at),
    `${row.kind} ${[row.namespace, row.name].filter(Boolean).join('/')}`,
    `${row.verb} ${row.object}`,
    row.why,
  ]);
  printAs(output, rows, () =>
    rows.length > 0 ? table([['TIME', 'RESOURCE', 'CHANGE', 'WHY'], ...cells]) : [],
  );
  if (rows.length === 0) {
    const wider = call.allNamespaces ? '' : ' Add -A for every namespace.';
    remark(
      `No change in the last ${spanText(call.since)}, among ${count(workflows.length, 'resource')}.${wider}`,
    );
  }
  if (tally.cutShort > 0)
    remark(
      `${count(tally.cutShort, 'step')} ended without a report, so some writes may be only in the workers’ logs.`,
    );
  await remarkOnRetention(session, call.since);
  if (tally.failures.length > 0)
    throw new Error(
      `the list lacks ${count(tally.failures.length, 'resource')} that could not be read, such as ${tally.failures[0] ?? ''}`,
    );
}
