/** Lets an attempt at a step write only while Temporal is known to be waiting for it, and has not started another. */
import { setMaxListeners } from 'node:events';
import { behindDoor, type Door } from '../clients/door.ts';
import { messageOf } from '../domain/errors.ts';
import { firstLease, renewedLease } from '../domain/lease.ts';
import { OverdueError } from './failure.ts';

const TICK_MS = 200;
/** After the process has been paused this long, it must ask Temporal again before it writes. */
const PAUSE_MS = 1_000;
/** After a pause this long, what the step read is too old as well, and the step starts again. */
const FREEZE_MS = 5_000;
/** A process that used more than this share of a core during a gap was busy or short of CPU, and not paused. */
const IDLE_SHARE = 0.05;
/** A wait for Temporal that is long enough to outdate a quick step's reads. */
const LONG_WAIT_MS = 2_000;

/** In milliseconds. Only the wall clock runs while a machine is suspended, but it can also be set back. */
interface Reading {
  monotonic: number;
  wall: number;
  cpu: number;
}

interface Terms {
  /** When Temporal scheduled the attempt, by its own clock. */
  scheduledAt: number;
  /** How long the step may run. */
  timeoutMs: number;
  heartbeatTimeoutMs: number;
  signal: AbortSignal;
  /** Resolves once Temporal has acknowledged a heartbeat and still wants the attempt. */
  confirm(): Promise<void>;
}

function readClock(): Reading {
  const { user, system } = process.cpuUsage();
  return { monotonic: performance.now(), wall: Date.now(), cpu: (user + system) / 1000 };
}

const seconds = (ms: number): string => `${Math.round(ms / 1000)} s`;

export class Fence {
  readonly #startedAt: number;
  #last: Reading;
  #leaseEnd: number;
  #renewal?: Promise<void>;
  #pauses = 0;
  #frozenMs = 0;
  #wrote = false;

  constructor(
    private readonly terms: Terms,
    private readonly clock = readClock,
  ) {
    this.#last = clock();
    this.#startedAt = this.#last.monotonic;
    this.#leaseEnd = firstLease(this.#startedAt, this.#last.wall - terms.scheduledAt);
  }

  /**
   * Runs `work`, and checks each of its writes. The first refusal aborts its signal, refuses all later writes and fails
   * it, even if it catches the error. If its first write waited long for Temporal, `work` starts again, to read afresh.
   */
  async run<R>(work: (door: Door, signal: AbortSignal) => Promise<R>, mayRepeat = true): Promise<R> {
    const { signal } = this.terms;
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const state: { refusal?: Error; ended?: boolean; repeat?: boolean } = {};

    const permit = async (description: string): Promise<void> => {
      if (state.ended) throw new Error(`did not ${description}: the step that began this write has ended`);
      if (state.refusal) throw state.refusal;
      try {
        const askedAt = this.#now();
        while (!this.#holdsLease()) await (this.#renewal ??= this.#renew());
        const waitedMs = this.#last.monotonic - askedAt;
        const outdated = waitedMs > Math.max(LONG_WAIT_MS, askedAt - this.#startedAt);
        state.repeat ||= mayRepeat && outdated && !this.#wrote;
        if (state.repeat) throw new Error('the step will read again first');
      } catch (error) {
        state.refusal ??= new Error(`did not ${description}: ${messageOf(error)}`, { cause: error });
        stop.abort(state.refusal);
      }
      // Either may have happened during the wait.
      if (state.refusal ?? state.ended) return permit(description);
      this.#wrote = true;
    };

    const door = { permit };
    const follow = (): void => stop.abort(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener('abort', follow);
    const ticks = setInterval(() => this.#now(), TICK_MS);
    const [result] = await Promise.allSettled([behindDoor(door, async () => work(door, stop.signal))]);
    state.ended = true;
    clearInterval(ticks);
    signal.removeEventListener('abort', follow);

    if (state.repeat) return this.run(work, false);
    if (state.refusal) throw state.refusal;
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  }

  /** Throws if the attempt may never write again. It reads the clock, since timers can run late after a pause. */
  #holdsLease(): boolean {
    const { signal, timeoutMs } = this.terms;
    const now = this.#now();
    signal.throwIfAborted();
    if (this.#frozenMs > 0)
      throw new OverdueError(
        `the worker stood still for ${seconds(this.#frozenMs)}, so what it read is too old`,
      );
    if (now - this.#startedAt >= timeoutMs) throw new Error('the step has run out of time');
    return now < this.#leaseEnd;
  }

  async #renew(): Promise<void> {
    try {
      const pauses = this.#pauses;
      const leaseEnd = await this.#ask();
      // If the process was paused meanwhile, the answer may be old, so ask again.
      this.#leaseEnd = this.#pauses > pauses ? await this.#ask() : leaseEnd;
    } finally {
      this.#renewal = undefined;
    }
  }

  async #ask(): Promise<number> {
    const askedAt = this.#now();
    await this.terms.confirm().catch((error: unknown) => {
      this.terms.signal.throwIfAborted();
      throw new OverdueError(messageOf(error));
    });
    const answeredAt = this.#now();
    const leaseEnd = renewedLease(askedAt, answeredAt, this.terms.heartbeatTimeoutMs);
    if (leaseEnd > answeredAt) return leaseEnd;
    throw new OverdueError(
      `Temporal took ${seconds(answeredAt - askedAt)} to answer, and may have given up since`,
    );
  }

  /** The monotonic time. It also notes whether the process has been paused since the last call. */
  #now(): number {
    const [before, now] = [this.#last, this.clock()];
    this.#last = now;
    const gapMs = Math.max(now.monotonic - before.monotonic, now.wall - before.wall);
    if (gapMs >= PAUSE_MS && now.cpu - before.cpu < gapMs * IDLE_SHARE) {
      this.#pauses++;
      this.#leaseEnd = -Infinity;
      if (gapMs >= FREEZE_MS) this.#frozenMs = gapMs;
    }
    return now.monotonic;
  }
}
