/**
 * Chooses which acknowledged signals or tasks to look for in history, to notice a Temporal restored from a backup. A
 * restore loses every event after some moment, so checking a few events is enough.
 */

/** Temporal's acknowledgement of a signal or a workflow task. Times are on this process's monotonic clock. */
export interface Receipt {
  workflowId: string;
  runId: string;
  /** A signal's `SignalHint.receipt`, or when a task started. */
  id: string;
  sentAt: number;
  acknowledgedAt: number;
}

/** Whether a receipt's event is in history. It cannot be known while a workflow task is running. */
export type Verdict = 'found' | 'lost' | 'unknown';

/** No database is restored faster than this. */
const SECOND_MS = 1_000;
/** Bounds the memory and the work while Temporal's history cannot be read. */
const MAX_RECEIPTS = 1_000;

/** Whether `later` was certainly written after `earlier`. Two signals in flight at once may be in either order. */
export function follows(later: Receipt, earlier: Receipt): boolean {
  return later.sentAt > earlier.acknowledgedAt;
}

/**
 * Keeps the last signals before each pause, since a restore may have happened in the pause. It also keeps the first of
 * each second, for a failover to a lagging copy, which needs no pause.
 */
export function withReceipt(kept: Receipt[], next: Receipt): Receipt[] {
  const secondOf = (receipt?: Receipt): number => Math.floor((receipt?.acknowledgedAt ?? NaN) / SECOND_MS);
  const needed = kept.filter(
    (each, index) =>
      secondOf(each) !== secondOf(kept[index - 1]) ||
      !follows(next, each) ||
      next.acknowledgedAt - each.acknowledgedAt >= SECOND_MS,
  );
  return [...needed, next].slice(-MAX_RECEIPTS);
}
