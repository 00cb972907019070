import type { WorkflowExecutionDescription } from '@temporalio/client';
import { millis, readTimeline } from '../../clients/temporal/history.ts';
import { STEP_ATTEMPTS, type Status } from '../../domain/lifecycle.ts';
import { FROZEN } from '../../domain/suspension.ts';
import { iso, oneLine } from '../../domain/text.ts';
import type { Timeline } from '../../domain/timeline.ts';
import { colors } from '../../clients/colors.ts';
import { toRecord } from './get.ts';
import { passSummary, toPassRecord } from './history.ts';
import { paint, printAs, shellLine, table, when } from './output.ts';
import { title } from './resources.ts';
import type { Call, Entry, Session } from './session.ts';

/** The step to show: the step that is running, or the step that failed the last pass. */
interface Trouble {
  step?: string;
  running?: boolean;
  error?: string;
  attempt?: number;
  nextRetryAt?: string;
}

function findTrouble({ passes, nextPassAt }: Timeline, { raw }: WorkflowExecutionDescription): Trouble {
  const steps = passes.at(-1)?.steps ?? [];
  const nextRetryAt = nextPassAt === undefined ? undefined : iso(nextPassAt);
  // A step that lost its worker is scheduled again, and only its last attempt counts.
  const failed = steps.find(
    ({ outcome, summary }, index) =>
      outcome === 'Failed' && !steps.slice(index + 1).some((later) => later.summary === summary),
  );
  if (failed) return { step: failed.summary, error: failed.error, attempt: failed.attempts, nextRetryAt };

  // Temporal writes only a step's last attempt to history, so earlier attempts come from the pending activities.
  const running = steps.find(({ outcome }) => outcome === 'Running');
  const pending = raw.pendingActivities?.find(({ activityType }) => activityType?.name === running?.name);
  if (!running) return { nextRetryAt };
  return {
    step: running.summary,
    running: true,
    error: oneLine(pending?.lastFailure?.message ?? '') || undefined,
    attempt: pending?.attempt ?? 1,
    nextRetryAt: pending?.nextAttemptScheduleTime ? iso(millis(pending.nextAttemptScheduleTime)) : undefined,
  };
}

/** The workflow's status, or a warning that says why no worker gave it. The rest of `describe` needs no worker. */
async function askWorker(session: Session, entry: Entry, run: string): Promise<Partial<Status> | string> {
  if (entry.state === 'Gone') return {};
  if (run !== 'RUNNING')
    return `This workflow is ${run.toLowerCase()}. If the resource exists, a watcher starts another after its next sweep.`;
  const status = (await session.hasWorker(entry.controller)) ? await session.query(entry) : 'unanswered';
  if (status === 'unanswered')
    return `No worker is answering on ${session.taskQueue(entry.controller)}, so nothing will move. This is what Temporal last recorded.`;
  if (status === 'failed')
    return 'The worker cannot replay this workflow, as after an upgrade. The next signal starts a fresh run.';
  return status;
}

/** The command that would help, with when to use it. */
function nextCommand(session: Session, entry: Entry, gate?: string): string | undefined {
  if (entry.state === 'Stuck') return `Once the cause is fixed: ${session.suggest('retry', entry)}`;
  if (entry.state === 'Waiting' && gate)
    return `To go on: ${session.suggest('approve', entry)} ${shellLine(['--gate', oneLine(gate)])}`;
  if (entry.state === 'Waiting' || entry.state === 'Progressing')
    return entry.progress && `To follow it: ${session.suggest('reconcile', entry)} --until-settled`;
  if (entry.state !== 'Suspended') return undefined;
  return `To carry on: ${entry.reason.startsWith(FROZEN) ? 'pawl unfreeze' : session.suggest('resume', entry)}`;
}

export async function describe({ session, args, output }: Call): Promise<void> {
  const resource = await session.resource(args);
  const { entry, description } = await session.describe(resource);
  const [timeline, answer] = await Promise.all([
    session.temporal.call((client) => readTimeline(client, entry, 2)),
    askWorker(session, entry, description.status.name),
  ]);
  const warning = typeof answer === 'string' ? answer : undefined;
  const failures = typeof answer === 'string' ? undefined : answer.failures;
  const trouble = description.status.name === 'RUNNING' ? findTrouble(timeline, description) : {};
  const lastPass = timeline.passes.findLast(({ endedAt }) => endedAt !== undefined);
  const { details } = lastPass ?? {};
  const url = session.link(entry);
  const record = {
    ...toRecord(entry),
    ...trouble,
    failures,
    details,
    lastPass: lastPass && toPassRecord(lastPass),
    url,
    warning,
  };

  const { step, running, error, attempt, nextRetryAt } = trouble;
  const stuck = entry.state === 'Stuck';
  const noTimer =
    stuck && timeline.passes.at(-1)?.endedAt !== undefined ? 'after a change or a signal' : undefined;
  const hopeless = nextRetryAt ? '' : ', and trying again cannot help';
  const next = nextCommand(session, entry, lastPass?.gate);
  const fields: [string, string | false | undefined][] = [
    ['State', `${paint(entry.state)} since ${when(entry.since)}`],
    ['Reason', entry.reason],
    ['Progress', entry.progress?.text],
    ['Step', step && `${step}${running ? ' (running)' : ''}`],
    ['Error', error],
    [
      'Attempt',
      step &&
        `${attempt ?? 1}${running || attempt === STEP_ATTEMPTS ? ` of ${STEP_ATTEMPTS}` : hopeless}${failures ? `; failed passes in a row: ${failures}` : ''}`,
    ],
    [stuck || error ? 'Next retry' : 'Next look', nextRetryAt ? when(nextRetryAt) : noTimer],
    ['Last pass', lastPass && `${when(iso(lastPass.startedAt))}, ${passSummary(lastPass)}`],
    ['Workflow', entry.workflowId],
    ['Temporal UI', url],
  ];
  printAs(output, record, () => [
    colors.bold(title(resource)),
    ...table(fields.flatMap(([label, value]) => (value ? [[`${label}:`, value]] : []))),
    ...(details ? ['', 'Details:', ...details.map((line) => `  ${oneLine(line)}`)] : []),
    ...(warning ? ['', colors.yellow(warning)] : []),
    ...(next ? ['', next] : []),
  ]);
}
