/** Decides when to retry a read. A write is never retried, because its reason may no longer hold after the wait. */
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, isBrokenConnection } from './transport.ts';

/** How long to wait before retry number `retry`, counted from 1, or `undefined` to give up. */
type Policy = (error: unknown, retry: number) => number | undefined;

/** Retries after a short Retry-After, or a step with many reads would never finish. A longer wait fails the step. */
export const whenThrottled: Policy = (error, retry) => {
  const waitMs = hasCode(error, 429) ? error.retryAfterMs : undefined;
  return retry <= 3 && waitMs !== undefined && waitMs <= 3_000 ? waitMs : undefined;
};

/** For a list's later pages. Giving up would discard the earlier pages, and ask a busy server for them again. */
export const toKeepPlace: Policy = (error, retry) => {
  if (retry > 10) return undefined;
  const backoffMs = Math.min(100 * 2 ** retry, 3_000);
  if (hasCode(error, 429, 500, 502, 503, 504)) return error.retryAfterMs ?? backoffMs;
  return isBrokenConnection(error) ? backoffMs : undefined;
};

/** If `signal` aborts during a wait, it rejects with the last failure, which says more than the abort. */
export async function retrying<T>(
  policy: Policy,
  signal: AbortSignal | undefined,
  attempt: () => Promise<T>,
  onRetry?: (error: unknown, retry: number) => void,
): Promise<T> {
  for (let retry = 1; ; retry++) {
    try {
      return await attempt();
    } catch (error) {
      const waitMs = policy(error, retry);
      if (waitMs === undefined) throw error;
      onRetry?.(error, retry);
      await sleep(waitMs, undefined, { signal }).catch(() => undefined);
      if (signal?.aborted) throw error;
    }
  }
}
