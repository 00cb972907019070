/** `pawl reconcile` and `pawl retry`. */
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { readTimeline } from '../../clients/temporal/history.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { count } from '../../domain/text.ts';
import type { PassRecord } from '../../domain/timeline.ts';
import { assertMaySignal } from './cluster-check.ts';
import { untilSettled } from './follow.ts';
import { oneForEachQueue, select } from './get.ts';
import { stepText, took } from './history.ts';
import { duration, paint, print, remark } from './output.ts';
import { title } from './resources.ts';
import type { Call, Entry, Session } from './session.ts';

const POLL_MS = 250;
const PATIENCE_MS = 3_000;
/** How many recent passes are searched for the pass that the signal caused. */
const LOOKBACK = 10;

const PASS_TIMEOUT_MS = 120_000;
const SETTLE_TIMEOUT_MS = 3_600_000;

export interface WaitFlags {
  wait?: boolean;
  untilSettled?: boolean;
  timeout?: number;
}

type SignalCall = Call<WaitFlags & { allNamespaces?: boolean }>;

/** Waits for the pass that this command's signal caused. It reads history, so it outlasts upgrades and restarts. */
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
    // A workflow that was replaced meanwhile never got the signal, but all of its passes began after the signal.
    const caused = passes.find(
      ({ triggers }) => first !== chain || triggers.some(({ from }) => from === session.identity),
    );
    notBefore ??= caused?.startedAt;

    for (const pass of passes.filter(({ startedAt }) => startedAt >= (notBefore ?? Infinity))) {
      for (const [index, step] of pass.steps.entries()) {
        const [key, running] = [`${pass.startedAt}/${index}/${step.outcome}`, step.outcome === 'Running'];
        doing = `the pass is at "${step.summary}"`;
        // A step that ends within a second gets no "Running" line.
        if (told.has(key) || (running && Date.now() - step.startedAt < 1000)) continue;
        told.add(key);
        progress(`  ${paint(step.outcome)}: ${stepText(step)}${running ? '' : `, ${took(step)}`}`);
      }
      if (pass.outcome !== 'Running' && pass.outcome !== 'Interrupted') return pass;
    }
    // Temporal still lists a worker that has just died, so send a query to see whether any worker answers.
    if (notBefore === undefined && Date.now() > askWorkerAt) {
      askWorkerAt = Infinity;
      if ((await session.query(sent)) === 'unanswered')
        throw new Error(`no worker is answering for ${sent.controller.name}; the signal waits for one`);
    }
    await sleep(POLL_MS);
  } while (Date.now() < deadline);
  throw new Error(`timed out: ${doing}; the signal still stands, see "${session.suggest('describe', sent)}"`);
}

/** Waits as the flags ask, prints the state, and sets exit code 1 if that is Stuck or Suspended. */
export async function waitFor(
  session: Session,
  entry: Entry,
  { untilSettled: settles, timeout = settles ? SETTLE_TIMEOUT_MS : PASS_TIMEOUT_MS }: WaitFlags,
  progress: (line: string) => void = print,
): Promise<string> {
  const deadline = Date.now() + timeout;
  const pass = await awaitPass(session, entry, deadline, progress);
  const { state, reason } =
    settles && pass.outcome === 'Waiting'
      ? await untilSettled(session, entry, deadline, pass)
      : { ...pass, state: pass.outcome };
  print(`${title(entry)} is ${paint(state)}${reason ? `: ${reason}` : ''}`);
  if (state === 'Stuck' || state === 'Suspended') process.exitCode = 1;
  return state;
}

export async function signalOne(signal: 'reconcile' | 'retry', call: SignalCall): Promise<void> {
  const { session, args } = call;
  if (call.allNamespaces)
    throw new UsageError('-A goes with --all-stuck; name one resource’s namespace with -n');
  const entry = await session.running(await session.resource(args));
  await assertMaySignal(session, signal, [entry]);
  const waits = call.wait ?? call.untilSettled;

  // A suspended resource gets the signal too: its annotation may just have been removed.
  await session.signal(entry, signal);
  print(`Sent ${signal} to ${title(entry)}`);
  const resume = `it is suspended, so nothing changes until "${session.suggest('resume', entry)}"`;
  if (!(await session.hasWorker(entry.controller))) {
    const problem = `no worker is running for ${entry.controller.name}; the signal waits for one`;
    if (waits) throw new Error(problem);
    remark(`Warning: ${problem}`);
  } else if (waits) {
    if ((await waitFor(session, entry, call)) === 'Suspended') throw new Error(resume);
  } else if (entry.state === 'Suspended') {
    remark(`Warning: ${resume}`);
  }
}

export async function retry(call: SignalCall & { allStuck?: boolean; rate: number }): Promise<void> {
  if (!call.allStuck) return signalOne('retry', call);
  const { session, args } = call;
  const { kind, name } = await session.parse(args);
  if (call.untilSettled)
    throw new UsageError('--until-settled follows one resource: use --wait with --all-stuck');
  if (name) throw new UsageError('--all-stuck takes a kind at most, not a name');
  const namespace = call.allNamespaces ? undefined : await session.namespace();
  const stuck = select(await session.list(kind), namespace, true);
  if (stuck.length === 0) return;

  await assertMaySignal(session, 'retry', stuck);
  for (const { controller } of oneForEachQueue(stuck)) {
    if (!(await session.hasWorker(controller)))
      throw new Error(`no worker is running for ${controller.name}, so a retry cannot help`);
  }

  const interval = 1000 / call.rate;
  print(
    `Retrying ${count(stuck.length, 'stuck resource')} over about ${duration(Math.round((stuck.length - 1) * interval))}`,
  );
  // The concurrency bounds the polling that --wait adds.
  const queue = new PQueue({ intervalCap: 1, interval, concurrency: 20 });
  await queue.addAll(
    stuck.map((entry) => async () => {
      try {
        await session.signal(entry, 'retry');
        if (!call.wait) print(`Sent retry to ${title(entry)}`);
        else await waitFor(session, entry, call, () => undefined);
      } catch (error) {
        remark(`pawl: ${title(entry)}: ${messageOf(error)}`);
        process.exitCode = 1;
      }
    }),
  );
}
