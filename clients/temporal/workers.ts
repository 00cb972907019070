/** Finds out whether a worker is there to run a workflow. */
import { status } from '@grpc/grpc-js';
import { QueryNotRegisteredError } from '@temporalio/client';
import type { Status } from '../../domain/lifecycle.ts';
import { grpcCode, type Temporal } from './connection.ts';
import { millis } from './history.ts';

/** A live worker renews its poll at least once a minute. Temporal lists a dead worker for five minutes. */
const POLL_FRESH_MS = 90_000;
/** Long enough for a query to give up on a dead worker's cache and reach a live worker. */
const QUERY_TIMEOUT_MS = 5_000;

/** Each identity that has polled a task queue in the last five minutes, and the time of its last poll. */
export async function pollersOf(
  temporal: Temporal,
  taskQueue: { name: string },
): Promise<{ identity: string; at: number }[]> {
  const request = { namespace: temporal.config.namespace, taskQueue };
  const { pollers } = await temporal.call((client) => client.workflowService.describeTaskQueue(request));
  return pollers.map((each) => ({ identity: each.identity ?? '', at: millis(each.lastAccessTime) }));
}

/** The workers that have polled lately. A worker that was killed stays on this list for a while. */
export async function recentPollers(temporal: Temporal, name: string): Promise<string[]> {
  const pollers = await pollersOf(temporal, { name });
  return pollers.filter(({ at }) => Date.now() - at < POLL_FRESH_MS).map(({ identity }) => identity);
}

/** `failed` means that a worker is there but cannot replay the workflow, as just after an upgrade. */
export async function queryStatus(
  temporal: Temporal,
  workflowId: string,
): Promise<Status | 'unanswered' | 'failed'> {
  try {
    // The timeout allows two more round trips: from here to Temporal, and from Temporal to a worker as far away.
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
