/** Starts, signals, lists and ends lifecycle workflows. */
import { status } from '@grpc/grpc-js';
import type { Workflow, WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import { WorkflowNotFoundError } from '@temporalio/common';
import { fit, titleOf, workflowId } from '../../domain/identity.ts';
import type { Memo, Signal, SignalHint, Target, WorkflowInput } from '../../domain/lifecycle.ts';
import type { Running } from '../../domain/sweep.ts';
import { grpcCode, type Temporal } from './connection.ts';
import type { SEARCH_ATTRIBUTES } from './search-attributes.ts';

export interface Start {
  clusterName: string;
  taskQueue: string;
  target: Target;
  searchAttributes: boolean;
}

export async function signalWithStart(
  temporal: Temporal,
  start: Start,
  signal: Signal,
  hint?: SignalHint,
): Promise<void> {
  const { clusterName, taskQueue, target } = start;
  const input: WorkflowInput = { target };
  const memo: Memo = {
    target,
    state: 'Progressing',
    reason: 'Waiting for a worker to run the first pass',
    since: new Date().toISOString(),
  };
  const attributes: Record<(typeof SEARCH_ATTRIBUTES)[number], string | undefined> = {
    PawlCluster: clusterName,
    PawlKind: target.kind,
    PawlNamespace: target.namespace,
    PawlName: target.name,
    PawlState: memo.state,
  };
  const typedSearchAttributes = Object.entries(attributes).flatMap(([name, value]) =>
    start.searchAttributes && value ? [{ key: { name, type: 'KEYWORD' as const }, value }] : [],
  );
  await temporal.call(({ workflow }) =>
    workflow.signalWithStart<Workflow, unknown[]>(target.kind, {
      workflowId: workflowId(clusterName, target.kind, target),
      taskQueue,
      args: [input],
      signal,
      signalArgs: hint ? [hint] : [],
      memo: { ...memo },
      typedSearchAttributes,
      staticSummary: fit(titleOf(target.kind, target), 200),
      // A run that new code cannot replay fails, and this policy starts the run that takes over.
      retry: { initialInterval: '1s', maximumInterval: '10s' },
      // Also how long a task that a dead worker held is lost for.
      workflowTaskTimeout: '5s',
    }),
  );
}

export function toRunning(info: WorkflowExecutionInfo | WorkflowExecutionDescription): Running[] {
  const { workflowId, runId, memo, typedSearchAttributes } = info;
  const attributes = typedSearchAttributes.getAll().map(({ key }) => key.name);
  // Someone may have started a workflow of their own on our queue.
  if (!memo?.target) return [];
  const wedged = attributes.includes('TemporalReportedProblems');
  return [
    {
      workflowId,
      runId,
      memo: memo as unknown as Memo,
      wedged,
      hasSearchAttributes: attributes.includes('PawlState'),
    },
  ];
}

/** Goes by task queue, which needs none of Pawl's search attributes. */
export async function listRunning(
  temporal: Temporal,
  taskQueue: string,
  limit = Infinity,
): Promise<Running[]> {
  const query = `TaskQueue = ${JSON.stringify(taskQueue)} AND ExecutionStatus = "Running"`;
  const pageSize = Math.min(limit, 1000);
  const list = temporal.client.workflow.list({ query, pageSize })[Symbol.asyncIterator]();
  const running: Running[] = [];
  // A page to a call, so that the deadline need not grow with the number of workflows.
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

/** Whether a task of the workflow is queued or running. A step that has failed once may wait for long, and is left out. */
export async function isAtWork(temporal: Temporal, id: string, timeoutMs: number): Promise<boolean> {
  const request = { namespace: temporal.config.namespace, execution: { workflowId: id } };
  const { pendingWorkflowTask, pendingActivities } = await temporal.call(
    ({ workflowService }) => workflowService.describeWorkflowExecution(request),
    timeoutMs,
  );
  return !!pendingWorkflowTask || pendingActivities.some(({ attempt }) => attempt === 1);
}

/** Ends this run and no later one. Returns false if it had ended already. */
export async function terminate(temporal: Temporal, run: Running, reason: string): Promise<boolean> {
  const request = {
    namespace: temporal.config.namespace,
    workflowExecution: { workflowId: run.workflowId, runId: run.runId },
    reason,
  };
  try {
    await temporal.call(({ workflowService }) => workflowService.terminateWorkflowExecution(request));
    return true;
  } catch (error) {
    if (grpcCode(error) === status.NOT_FOUND) return false;
    throw error;
  }
}

/** Sends `reconcile`. A workflow that is not running will begin with a pass anyway. */
export async function wakeIfRunning(temporal: Temporal, id: string): Promise<void> {
  try {
    await temporal.call((client) => client.workflow.getHandle(id).signal('reconcile'));
  } catch (error) {
    if (!(error instanceof Error && error.cause instanceof WorkflowNotFoundError)) throw error;
  }
}
