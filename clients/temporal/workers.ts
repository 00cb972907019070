/** Whether anyone is there to run a workflow. */
import { status } from '@grpc/grpc-js';
import { QueryNotRegisteredError } from '@temporalio/client';
import type { Status } from '../../domain/lifecycle.ts';
import { grpcCode, type Temporal } from './connection.ts';
import { millis } from './history.ts';

/** A live worker renews its poll at least once a minute; Temporal remembers a dead one for five. */
const POLL_FRESH_MS = 90_000;
/** Long enough for a query to give up on a dead worker's cache and reach a live worker. */
const QUERY_TIMEOUT_MS = 5_000;

/** Workers that have polled lately. One that was killed stays on this list for a while. */
export async function recentPollers(temporal: Temporal, taskQueue: string): Promise<string[]> {
  const request = { namespace: temporal.config.namespace, taskQueue: { name: taskQueue } };
  const { pollers } = await temporal.call(({ workflowService }) =>
    workflowService.describeTaskQueue(request),
  );
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - millis(lastAccessTime) < POLL_FRESH_MS)
    .map(({ identity }) => identity ?? '');
}

/** `failed` means that a worker is there but cannot replay the workflow, as just after an upgrade. */
export async function queryStatus(
  temporal: Temporal,
  workflowId: string,
): Promise<Status | 'unanswered' | 'failed'> {
  try {
    // The query travels from here to Temporal, and on to a worker that may be as far away.
    const askedAt = performance.now();
    await temporal.ping();
    const timeoutMs = QUERY_TIMEOUT_MS + 2 * Math.round(performance.now() - askedAt);
    return await temporal.call(
      ({ workflow }) => workflow.getHandle(workflowId).query<Status>('status'),
      timeoutMs,
    );
  } catch (error) {
    const refused =
      (error as Error).cause instanceof QueryNotRegisteredError ||
      grpcCode(error) === status.INVALID_ARGUMENT;
    return refused ? 'failed' : 'unanswered';
  }
}
