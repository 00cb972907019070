import { aborted } from '../../clients/async.ts';
import type { Feed, Following } from '../../clients/kubernetes/follow.ts';
import type { Logger } from '../../clients/log.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Key } from '../../domain/kubernetes.ts';
import { Cache } from './cache.ts';
import { Source, type Keyed } from './source.ts';

type CacheState =
  | { state: 'current' }
  /** The kind is not installed, so the cache is empty. */
  | { state: 'absent' }
  /** The watch lost its place, and the cache has its old content until a new list ends. */
  | { state: 'listing' }
  | { state: 'failing'; problem: string };

/**
 * A cache that a worker keeps for its steps, fed in the same way as the watcher's. It can lag, so a step plans from
 * it and reads live before it writes. `keep` must return the object's own namespace and name.
 */
export class WorkerCache<T extends Keyed, V extends Key> extends Cache<V> {
  readonly #source: Source;
  readonly #answered = new AbortController();
  #problem?: string;

  constructor(
    kind: string,
    feed: Feed<T>,
    keep: (object: T) => V | undefined,
    { log, ...following }: Following & { log: Pick<Logger, 'warn' | 'error'> },
  ) {
    super();
    const answer = (_: string, problem?: string): void => {
      this.#problem = problem;
      this.#answered.abort();
    };
    const readiness = { starting: () => undefined, ok: answer, failing: answer, degraded: answer };
    const { signal, watchTimeoutMs } = following;
    const run = (source: Source): Promise<void> => feed(source, { signal, watchTimeoutMs });
    this.#source = new Source({ kind, name: kind, selector: '' }, run, { log, readiness });
    this.#source.crashed.catch((error: unknown) => answer(kind, messageOf(error)));
    this.#source.subscribers.push({
      cache: this,
      keep,
      optional: true,
      synced: false,
      dispensable: () => true,
      changed: () => undefined,
      listed: () => undefined,
    });
  }

  /** Opens the watch on the first call, and waits until the first list has succeeded or failed. */
  async check(signal: AbortSignal): Promise<CacheState> {
    this.#source.open();
    if (!this.#answered.signal.aborted) await Promise.race([aborted(this.#answered.signal), aborted(signal)]);
    signal.throwIfAborted();
    const { unreadable, served, listing } = this.#source;
    const problem = this.#problem ?? (unreadable && `${unreadable} cannot be read`);
    if (problem) return { state: 'failing', problem };
    return { state: listing ? 'listing' : served ? 'current' : 'absent' };
  }
}
