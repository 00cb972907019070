import { once, setMaxListeners } from 'node:events';
import PQueue from 'p-queue';
import pRetry, { AbortError } from 'p-retry';
import { messageOf, UsageError } from '../domain/errors.ts';

/** Repeats `attempt` with jittered backoff until it succeeds, throws a UsageError, or `signal` aborts. */
export function persist<T>(attempt: () => Promise<T>, signal: AbortSignal): Promise<T> {
  const classified = (): Promise<T> =>
    attempt().catch((error: unknown) => {
      // Rewrapped, because p-retry gives up on a TypeError.
      throw error instanceof UsageError ? new AbortError(error) : new Error(messageOf(error));
    });
  const backoff = { minTimeout: 200, maxTimeout: 5_000, randomize: true };
  return pRetry(classified, { ...backoff, retries: Infinity, signal });
}

/** Repeats `round` until `signal` aborts. An error after the abort is ignored. */
export async function untilAborted(signal: AbortSignal, round: () => Promise<void>): Promise<void> {
  try {
    while (!signal.aborted) await round();
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/**
 * Runs `work` with a signal that aborts with `parent` or after `timeoutMs`. AbortSignal.any would be shorter,
 * but on Node 20 it leaks under a long-lived parent and can lose a timeout to the garbage collector.
 */
export async function withDeadline<T>(
  parent: AbortSignal | undefined,
  timeoutMs: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parent?.throwIfAborted();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const follow = (): void => controller.abort(parent?.reason);
  const expire = (): void => controller.abort(new Error(`no answer in ${timeoutMs / 1000} s`));
  const timer = setTimeout(expire, timeoutMs);
  parent?.addEventListener('abort', follow);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener('abort', follow);
  }
}

/** Like Promise.all, but rejects only once all have settled, so that no request outlives its step. */
export async function allOf<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Like `allOf`, but a few at a time, so that one large resource leaves connections for the others. */
export function eachOf<T, R>(
  items: Iterable<T>,
  work: (item: T) => Promise<R>,
  concurrency = 10,
): Promise<R[]> {
  const queue = new PQueue({ concurrency });
  return allOf([...items].map((item) => queue.add(() => work(item))));
}

/** Resolves once `signal` has aborted. */
export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}
