/** Starts, signals, lists and ends lifecycle workflows. */
import type {
  Client,
  Workflow,
  WorkflowExecutionDescription,
  WorkflowExecutionInfo,
  WorkflowStartOptions,
} from '@temporalio/client';
import { InternalWorkflowStartOptionsSymbol } from '@temporalio/client/internal';
import { fit, titleOf, workflowId } from '../../domain/identity.ts';
import type { Memo, Signal, SignalHint, Target, WorkflowInput } from '../../domain/lifecycle.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../../domain/pressure.ts';
import type { Receipt, Verdict } from '../../domain/receipts.ts';
import { REST_SIGNAL, type RestHint } from '../../domain/rest.ts';
import { searchAttributesOf } from '../../domain/search-attributes.ts';
import type { Running } from '../../domain/sweep.ts';
import { unlessNotFound, type Temporal } from './connection.ts';
import { eventsOf, millis, type HistoryEvent } from './history.ts';

const REPORTED_PROBLEMS = { name: 'TemporalReportedProblems', type: 'KEYWORD_LIST' } as const;

export interface Start {
  clusterName: string;
  taskQueue: string;
  target: Target;
  searchAttributes: boolean;
  release?: string;
  /** The reason, if the watcher's caches show the resource Settled. Starting with that saves the first pass two upserts. */
  settled?: string;
}

function startOptions(start: Start, replaces?: string): WorkflowStartOptions {
  const { clusterName, taskQueue, target, release, settled } = start;
  const input: WorkflowInput = { target, replaces };
  const memo: Memo = {
    target,
    state: settled === undefined ? 'Progressing' : 'Settled',
    reason: settled ?? 'Waiting for a worker to run the first pass',
    ...(release && { release }),
    since: new Date().toISOString(),
  };
  return {
    workflowId: workflowId(clusterName, target.kind, target),
    taskQueue,
    args: [input],
    memo: { ...memo },
    typedSearchAttributes: start.searchAttributes ? searchAttributesOf(clusterName, target, memo.state) : [],
    staticSummary: fit(titleOf(target.kind, target), 200),
    // A run that new code cannot replay fails, and this policy starts the run that takes over.
    retry: { initialInterval: '1s', maximumInterval: '10s' },
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
  };
}

/** Returns the id of the run that got the signal. */
export async function signalWithStart(
  temporal: Temporal,
  start: Start,
  signal: Signal,
  hint?: SignalHint,
): Promise<string> {
  const options = { ...startOptions(start), signal, signalArgs: hint ? [hint] : [] };
  const { signaledRunId } = await temporal.call(({ workflow }) =>
    workflow.signalWithStart<Workflow, unknown[]>(start.target.kind, options),
  );
  return signaledRunId;
}

/**
 * Ends a run and starts its successor in one transaction, so every signal reaches one of the two. The successor reads
 * the ended run's history for a suspension that is not stored yet.
 */
export async function replaceRun(temporal: Temporal, start: Start, runId: string): Promise<void> {
  const options = {
    ...startOptions(start, runId),
    workflowIdConflictPolicy: 'TERMINATE_EXISTING' as const,
    // With the same request id, Temporal treats a second watcher's request as a duplicate, and keeps the successor.
    [InternalWorkflowStartOptionsSymbol]: { requestId: runId },
  };
  await temporal.call(({ workflow }) => workflow.start<Workflow>(start.target.kind, options));
}

export function toRunning(info: WorkflowExecutionInfo | WorkflowExecutionDescription): Running[] {
  const { workflowId, runId, taskQueue, memo, typedSearchAttributes } = info;
  const attributes = typedSearchAttributes.getAll().map(({ key }) => key.name);
  // Someone may have started a workflow of their own on Pawl's task queue.
  if (!memo?.target) return [];
  const problems = typedSearchAttributes.get(REPORTED_PROBLEMS) ?? [];
  return [
    {
      workflowId,
      runId,
      taskQueue,
      startedAt: info.startTime.getTime(),
      memo: Object(memo) as Memo,
      wedged: attributes.includes(REPORTED_PROBLEMS.name),
      unknownAttribute: problems.some((problem) => problem.endsWith('BadSearchAttributes')),
      hasSearchAttributes: attributes.includes('PawlState'),
    },
  ];
}

export const IS_RUNNING = 'ExecutionStatus = "Running"';

/** Lists by task queue, which works without Pawl's search attributes. */
export function listRunning(temporal: Temporal, taskQueue: string, limit?: number): Promise<Running[]> {
  return listRuns(temporal, `TaskQueue = ${JSON.stringify(taskQueue)} AND ${IS_RUNNING}`, limit);
}

/** Pawl's runs that match a query of Temporal's visibility store, newest first. */
export async function listRuns(temporal: Temporal, query: string, limit = Infinity): Promise<Running[]> {
  const pageSize = Math.min(limit, 1000);
  const list = temporal.client.workflow.list({ query, pageSize })[Symbol.asyncIterator]();
  const running: Running[] = [];
  // Each call reads one page, so that the deadline need not grow with the number of workflows.
  async function readPage(): Promise<boolean> {
    for (let read = 0; read < pageSize; read++) {
      const next = await list.next();
      if (next.done) return false;
      running.push(...toRunning(next.value));
    }
    return running.length < limit;
  }
  while (await temporal.call(readPage));
  return running;
}

function describe(
  temporal: Temporal,
  id: string,
  runId?: string,
): Promise<WorkflowExecutionDescription | undefined> {
  return temporal.call(({ workflow }) => workflow.getHandle(id, runId).describe().catch(unlessNotFound));
}

/** The workflow's current run, if it is running. Unlike a list, this never lags. */
export async function describeRunning(temporal: Temporal, id: string): Promise<Running[]> {
  const description = await describe(temporal, id);
  return description?.status.name === 'RUNNING' ? toRunning(description) : [];
}

async function findInHistory(
  temporal: Temporal,
  receipt: Receipt,
  isIn: (events: HistoryEvent[], client: Client) => boolean | Promise<boolean>,
): Promise<Verdict> {
  const look = (): Promise<boolean> =>
    temporal.call(async (client) => isIn(await eventsOf(client, receipt), client));
  if (await look()) return 'found';
  const description = await describe(temporal, receipt.workflowId, receipt.runId);
  // An event that arrives during a workflow task is written to history only when that task ends.
  if (description?.raw.pendingWorkflowTask?.startedTime) return 'unknown';
  return (await look()) ? 'found' : 'lost';
}

/** Whether a signal that this client sent is still in its run's history. */
export function findSignal(temporal: Temporal, receipt: Receipt): Promise<Verdict> {
  return findInHistory(temporal, receipt, async (events, { options }) => {
    const sent = events.flatMap(({ workflowExecutionSignaledEventAttributes: signal }) =>
      signal?.identity === options.identity ? (signal.input?.payloads ?? []) : [],
    );
    const hints = (await options.loadedDataConverter.payloadCodecs[0]?.decode(sent)) ?? sent;
    return hints.some(({ data }) => Buffer.from(data ?? []).includes(receipt.id));
  });
}

/** Whether a workflow task that this worker handled is still in its run's history. */
export function findTask(temporal: Temporal, receipt: Receipt): Promise<Verdict> {
  const startedAt = Number(receipt.id);
  const failed = (event: HistoryEvent): boolean =>
    !!(event.workflowTaskFailedEventAttributes ?? event.workflowTaskTimedOutEventAttributes);
  return findInHistory(temporal, receipt, (events) => {
    const tasks = events.filter((event) => !!event.workflowTaskStartedEventAttributes || failed(event));
    if (tasks.some(({ eventTime }) => Math.abs(millis(eventTime) - startedAt) <= 1)) return true;
    // After a failure, Temporal writes only the attempt that succeeds.
    const last = tasks.findLast(({ eventTime }) => millis(eventTime) < startedAt);
    return !!last && failed(last);
  });
}

/** Whether a task of the workflow is queued or running. A step that has failed does not count, as its retry may be far off. */
export async function isAtWork(temporal: Temporal, id: string, timeoutMs: number): Promise<boolean> {
  const request = { namespace: temporal.config.namespace, execution: { workflowId: id } };
  const { pendingWorkflowTask, pendingActivities } = await temporal.call(
    ({ workflowService }) => workflowService.describeWorkflowExecution(request),
    timeoutMs,
  );
  return !!pendingWorkflowTask || pendingActivities.some(({ attempt }) => attempt === 1);
}

/** Ends this run and no later run. Returns false if the run had already ended. */
export async function terminate(temporal: Temporal, run: Running, reason: string): Promise<boolean> {
  const workflowExecution = { workflowId: run.workflowId, runId: run.runId };
  const request = { namespace: temporal.config.namespace, workflowExecution, reason };
  const reply = await temporal
    .call(({ workflowService }) => workflowService.terminateWorkflowExecution(request))
    .catch(unlessNotFound);
  return reply !== undefined;
}

async function signalIfRunning(
  temporal: Temporal,
  id: string,
  signal: string,
  ...args: unknown[]
): Promise<void> {
  await temporal.call(({ workflow }) =>
    workflow
      .getHandle(id)
      .signal(signal, ...args)
      .catch(unlessNotFound),
  );
}

/** Sends `reconcile`. A workflow that is not running needs no signal, because it will begin with a pass. */
export function wakeIfRunning(temporal: Temporal, id: string): Promise<void> {
  return signalIfRunning(temporal, id, 'reconcile');
}

/** Asks a running workflow to store the hash of its resource's digest. */
export function signalRest(temporal: Temporal, id: string, hint: RestHint): Promise<void> {
  return signalIfRunning(temporal, id, REST_SIGNAL, hint);
}
