/** `pawl reconcile` and `pawl retry`. */
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { readTimeline } from '../../clients/temporal/history.ts';
import { queryStatus } from '../../clients/temporal/workers.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { count } from '../../domain/text.ts';
import type { PassRecord } from '../../domain/timeline.ts';
import { assertMaySignal } from './cluster-check.ts';
import { noneFound } from './get.ts';
import { stepText, took } from './history.ts';
import { duration, paint, print, remark } from './output.ts';
import { parseArguments, title } from './resources.ts';
import { inNamespace, type Entry, type Session } from './session.ts';

const POLL_MS = 250;
const PATIENCE_MS = 3_000;
/** Passes to look back over for the one that our signal caused. */
const LOOKBACK = 10;

export interface SignalOptions {
  wait?: boolean;
  timeout: number;
  allStuck?: boolean;
  allNamespaces?: boolean;
  rate?: number;
}

/** Follows history, not the status query, so it also works across upgrades and worker restarts. */
async function awaitPass(
  session: Session,
  sent: Entry,
  deadline: number,
  progress: (line: string) => void,
): Promise<PassRecord> {
  const firstRunOf = async (): Promise<{ entry: Entry; first: unknown }> => {
    const { entry, description } = await session.describe(sent);
    return { entry, first: description.raw.workflowExecutionInfo?.firstRunId };
  };
  const chain = (await firstRunOf()).first;
  const told = new Set<string>();
  let notBefore: number | undefined;
  let doing = 'the pass has not begun';
  let askWorkerAt = Date.now() + PATIENCE_MS;

  do {
    const { entry, first } = await firstRunOf();
    const { passes } = await session.temporal.call((client) => readTimeline(client, entry, LOOKBACK));
    // A workflow that was replaced meanwhile never saw our signal, but all of its passes are later.
    const caused = passes.find(
      ({ triggers }) => first !== chain || triggers.some(({ from }) => from === session.identity),
    );
    notBefore ??= caused?.startedAt;

    for (const pass of passes.filter(({ startedAt }) => startedAt >= (notBefore ?? Infinity))) {
      for (const [index, step] of pass.steps.entries()) {
        const [key, running] = [`${pass.startedAt}/${index}/${step.outcome}`, step.outcome === 'Running'];
        doing = `the pass is at "${step.summary}"`;
        // A step that is over in a moment gets one line, not two.
        if (told.has(key) || (running && Date.now() - step.startedAt < 1000)) continue;
        told.add(key);
        progress(`  ${paint(step.outcome)}: ${stepText(step)}${running ? '' : `, ${took(step)}`}`);
      }
      if (pass.outcome !== 'Running' && pass.outcome !== 'Interrupted') return pass;
    }
    // Temporal goes on listing a worker that has just died, and only silence gives it away.
    if (notBefore === undefined && Date.now() > askWorkerAt) {
      askWorkerAt = Infinity;
      if ((await queryStatus(session.temporal, sent.workflowId)) === 'unanswered') {
        throw new Error(`no worker is answering for ${sent.controller.name}; the signal waits for one`);
      }
    }
    await sleep(POLL_MS);
  } while (Date.now() < deadline);
  throw new Error(`timed out: ${doing}; the signal still stands, see "${session.suggest('describe', sent)}"`);
}

/** Prints how the pass ended, and fails the command if the resource did not get anywhere. */
function conclude(entry: Entry, pass: PassRecord): void {
  print(`${title(entry)} is ${paint(pass.outcome)}${pass.reason ? `: ${pass.reason}` : ''}`);
  if (pass.outcome === 'Stuck' || pass.outcome === 'Suspended') process.exitCode = 1;
}

export async function signalOne(
  session: Session,
  signal: 'reconcile' | 'retry',
  args: string[],
  options: SignalOptions,
): Promise<void> {
  if (options.allNamespaces)
    throw new UsageError('-A goes with --all-stuck; name one resource’s namespace with -n');
  const entry = await session.running(await session.resource(args));
  await assertMaySignal(session, signal, [entry]);
  const deadline = Date.now() + options.timeout;

  // Sent to a suspended resource too: its annotation may just have been removed.
  await session.signal(entry, signal);
  print(`Sent ${signal} to ${title(entry)}`);
  const resume = `it is suspended, so nothing changes until "${session.suggest('resume', entry)}"`;
  if (!(await session.hasWorker(entry.controller))) {
    const problem = `no worker is running for ${entry.controller.name}; the signal waits for one`;
    if (options.wait) throw new Error(problem);
    remark(`Warning: ${problem}`);
  } else if (options.wait) {
    const pass = await awaitPass(session, entry, deadline, print);
    conclude(entry, pass);
    if (pass.outcome === 'Suspended') throw new Error(resume);
  } else if (entry.state === 'Suspended') {
    remark(`Warning: ${resume}`);
  }
}

export async function retryAllStuck(session: Session, args: string[], options: SignalOptions): Promise<void> {
  const { kind, name } = parseArguments(session.kinds, args);
  if (name) throw new UsageError('--all-stuck takes a kind at most, not a name');
  const namespace = options.allNamespaces ? undefined : await session.namespace();
  const all = await session.list(kind);
  const everywhere = all.filter(({ state }) => state === 'Stuck');
  const stuck = inNamespace(everywhere, namespace);
  if (stuck.length === 0) {
    remark(noneFound('stuck resources', namespace, everywhere.length, all.length));
    return;
  }

  await assertMaySignal(session, 'retry', stuck);
  for (const each of new Set(stuck.map((entry) => entry.controller))) {
    if (!(await session.hasWorker(each)))
      throw new Error(`no worker is running for ${each.name}, so a retry cannot help`);
  }

  const interval = 1000 / (options.rate ?? 1);
  print(
    `Retrying ${count(stuck.length, 'stuck resource')} over about ${duration(Math.round((stuck.length - 1) * interval))}`,
  );
  // The concurrency bounds the polling that --wait adds.
  const queue = new PQueue({ intervalCap: 1, interval, concurrency: 20 });
  await queue.addAll(
    stuck.map((entry) => async () => {
      try {
        await session.signal(entry, 'retry');
        if (!options.wait) print(`Sent retry to ${title(entry)}`);
        else conclude(entry, await awaitPass(session, entry, Date.now() + options.timeout, () => undefined));
      } catch (error) {
        remark(`pawl: ${title(entry)}: ${messageOf(error)}`);
        process.exitCode = 1;
      }
    }),
  );
}
