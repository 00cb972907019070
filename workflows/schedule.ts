/** Runs one step, with the timeouts and retries that every step gets. */
import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  scheduleActivity,
  TimeoutFailure,
  type ActivityOptions,
} from '@temporalio/workflow';
import { PERMANENT_FAILURE, STEP_ATTEMPTS, type Carried } from '../domain/lifecycle.ts';
import {
  HEARTBEAT_TIMEOUT_MS,
  heartbeatTimeoutAfterLoss,
  heartbeatTimeoutAfterSuccess,
  MAX_LOSSES,
  OVERDUE_FAILURE,
} from '../domain/pressure.ts';
import { label } from './display.ts';
import type { StepOptions } from './pass.ts';

const STEP_TIMEOUT_MS = 120_000;
/** The longest that a Node timer can wait, about 25 days. A longer one fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
/** Temporal's default is 3, and a larger key waits longer. A server without priorities ignores it. */
const BACKGROUND_PRIORITY = 4;

export interface Scheduling extends StepOptions {
  summary: string;
  /** A timer asked for this work and no signal did, so it goes behind live work. */
  background?: boolean;
  /** Where a workflow keeps the heartbeat timeout that its next step starts with. */
  carried: Pick<Carried, 'heartbeatTimeoutMs'>;
}

/**
 * Temporal repeats a step that fails. One that loses its worker is scheduled anew from here, since Temporal would
 * repeat it with the same heartbeat timeout, which a slow worker would miss again.
 */
export async function schedule(name: string, args: unknown[], scheduling: Scheduling): Promise<unknown> {
  const { carried } = scheduling;
  let { heartbeatTimeoutMs = HEARTBEAT_TIMEOUT_MS } = carried;
  for (let losses = 1; ; losses++) {
    const scheduledAt = Date.now();
    try {
      const result = await scheduleActivity(name, args, optionsOf(scheduling, heartbeatTimeoutMs));
      carried.heartbeatTimeoutMs = heartbeatTimeoutAfterSuccess(heartbeatTimeoutMs, Date.now() - scheduledAt);
      return result;
    } catch (error) {
      if (!lostItsWorker(error)) throw error;
      if (losses === MAX_LOSSES) throw givenUp(error, heartbeatTimeoutMs);
      heartbeatTimeoutMs = heartbeatTimeoutAfterLoss(heartbeatTimeoutMs);
    }
  }
}

function optionsOf(
  { summary, attempts = STEP_ATTEMPTS, timeoutMs = STEP_TIMEOUT_MS, background }: Scheduling,
  heartbeatTimeoutMs: number,
): ActivityOptions {
  return {
    summary: label(summary),
    // The attempt ends itself after `timeoutMs`. The rest is for its answer to reach Temporal.
    startToCloseTimeout: checkedTimeoutMs(timeoutMs) + heartbeatTimeoutMs,
    heartbeatTimeout: heartbeatTimeoutMs,
    retry: {
      initialInterval: '500ms',
      maximumAttempts: attempts,
      nonRetryableErrorTypes: ['TemporalTimeout:Heartbeat'],
    },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    priority: background ? { priorityKey: BACKGROUND_PRIORITY } : undefined,
    // An eager activity skips the queue, and with it the priority.
    allowEagerDispatch: !background,
  };
}

function checkedTimeoutMs(timeoutMs: unknown): number {
  if (typeof timeoutMs === 'number' && timeoutMs > 0) return Math.min(Math.ceil(timeoutMs), MAX_TIMEOUT_MS);
  const given = typeof timeoutMs === 'string' ? JSON.stringify(timeoutMs) : String(timeoutMs);
  throw ApplicationFailure.nonRetryable(
    `timeoutMs must be a number of milliseconds above 0, such as 30000, not ${given}`,
    PERMANENT_FAILURE,
  );
}

function lostItsWorker(error: unknown): error is ActivityFailure {
  if (!(error instanceof ActivityFailure) || error.retryState !== 'NON_RETRYABLE_FAILURE') return false;
  const { cause } = error;
  return (
    cause instanceof TimeoutFailure || (cause instanceof ApplicationFailure && cause.type === OVERDUE_FAILURE)
  );
}

function givenUp(last: ActivityFailure, heartbeatTimeoutMs: number): ActivityFailure {
  const cause = ApplicationFailure.create({
    message:
      `its worker stopped answering ${MAX_LOSSES} times, the last time for up to ${heartbeatTimeoutMs / 1000} s: ` +
      'look for workers that restart or lack CPU',
  });
  return new ActivityFailure(
    last.message,
    last.activityType,
    last.activityId,
    last.retryState,
    last.identity,
    cause,
  );
}
