/** How steps and retries give way when workers are starved, Temporal is far away, or many resources fail at once. */
import { backoffMs } from './lifecycle.ts';

/** A workflow task that a dead worker had taken is handed to another worker after this long. */
export const WORKFLOW_TASK_TIMEOUT_MS = 10_000;

/** The `type` of a failure in which a server turned a request down. The step is not repeated, but its pass is. */
export const REFUSED_FAILURE = 'Refused';
/** The `type` of a failure in which an attempt stopped itself, because Temporal may have given up on it. */
export const OVERDUE_FAILURE = 'Overdue';

/** How soon a dead worker's step is taken over, as long as workers keep up. */
export const HEARTBEAT_TIMEOUT_MS = 5_000;
const MAX_HEARTBEAT_TIMEOUT_MS = 80_000;
/** How often a step may lose its worker before the pass fails. The step itself may be what kills them. */
export const MAX_LOSSES = 5;

/** A slow worker cannot be told from a dead one, so each loss of a step doubles the time that its worker gets. */
export function heartbeatTimeoutAfterLoss(timeoutMs: number): number {
  return Math.min(2 * timeoutMs, MAX_HEARTBEAT_TIMEOUT_MS);
}

/** The next step's heartbeat timeout, after a step succeeded in `tookMs`. One quick step resets it. */
export function heartbeatTimeoutAfterSuccess(timeoutMs: number, tookMs: number): number {
  return tookMs < 2 * HEARTBEAT_TIMEOUT_MS ? HEARTBEAT_TIMEOUT_MS : timeoutMs;
}

const PAUSE_PER_DELAY = 30;
const MAX_PAUSE_MS = 60_000;

/**
 * The wait after a failed pass. `delayMs` is how long a small step took, which shows how busy the workers are. Temporal
 * cannot give a workflow task a low priority, so retries make room for live changes by waiting longer.
 */
export function retryPauseMs(failures: number, delayMs: number, jitter: number): number {
  const whenBusy = Math.min(PAUSE_PER_DELAY * delayMs, MAX_PAUSE_MS) * (1 - jitter / 2);
  return Math.max(backoffMs(failures, jitter), Math.round(whenBusy));
}
