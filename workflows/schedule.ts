/** Runs one activity, with the timeouts and retries that every step gets. */
import { ActivityCancellationType, scheduleActivity } from '@temporalio/workflow';
import { STEP_ATTEMPTS } from '../domain/lifecycle.ts';
import { label } from './display.ts';
import type { StepOptions } from './pass.ts';

export interface Scheduling extends StepOptions {
  summary: string;
}

export function schedule(
  name: string,
  args: unknown[],
  { summary, attempts = STEP_ATTEMPTS, timeoutMs }: Scheduling,
): Promise<unknown> {
  return scheduleActivity(name, args, {
    summary: label(summary),
    startToCloseTimeout: timeoutMs ?? '2m',
    heartbeatTimeout: '5s',
    retry: { initialInterval: '500ms', maximumAttempts: attempts },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
}
