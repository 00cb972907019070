import { setTimeout as sleep } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import PQueue from 'p-queue';
import { persist } from '../../clients/async.ts';
import { grpcCode } from '../../clients/temporal/connection.ts';
import { Waves, type IsAtWork } from './waves.ts';

const CONCURRENCY = 16;
const THROTTLED_PAUSE_MS = 1_000;

export interface Wake {
  signal: 'reconcile' | 'retry';
  /** A live change, which goes ahead of start-up, relists and the sweep. */
  urgent: boolean;
  /** The cause in words, for history. */
  why: string;
  /** Asked as the signal is sent, so that it is no older than the signal. */
  forecast?: () => unknown;
  /** The reason with which a new workflow can start as Settled. Also asked as the signal is sent. */
  resting?: () => string | undefined;
  /** Whether a Suspension covers the resource. Also asked as the signal is sent. */
  suspended?: () => boolean;
}

/** `eventAt` is when the oldest live change behind the signal was seen. */
type Send = (signal: Wake['signal'], eventAt: number | undefined, why: string) => Promise<void>;

interface Pending {
  signal: Wake['signal'];
  eventAt?: number;
  why: string;
  send: Send;
}

/** Coalesces signals by workflow, paces them, and keeps each one until Temporal has acknowledged it. */
export class Dispatcher {
  readonly #pending = new Map<string, Pending>();
  readonly #queue: PQueue;
  readonly #sending = new Map<string, Promise<unknown>>();
  /** One for each task queue, so that a controller with slow workers holds up no other. */
  readonly #waves = new Map<string, Waves>();

  constructor(
    private readonly perSecond: number,
    private readonly isAtWork: IsAtWork,
    private readonly signal: AbortSignal,
  ) {
    // Short windows, so that a live change never waits long for a backlog's window to end.
    const intervalCap = Math.ceil(perSecond / 10);
    this.#queue = new PQueue({
      concurrency: CONCURRENCY,
      intervalCap,
      interval: (1000 * intervalCap) / perSecond,
    });
    signal.addEventListener('abort', () => this.#queue.clear());
  }

  /** Signals that Temporal has not acknowledged. */
  get depth(): number {
    return this.#pending.size + this.#sending.size;
  }

  /** The workflows that have such a signal. */
  get awaited(): string[] {
    return [...this.#pending.keys(), ...this.#sending.keys()];
  }

  has(id: string): boolean {
    return this.#pending.has(id) || this.#sending.has(id);
  }

  wake(taskQueue: string, id: string, wake: Wake, send: Send): void {
    const queued = this.#pending.get(id);
    this.#merge(id, {
      signal: wake.signal,
      eventAt: wake.urgent ? Date.now() : undefined,
      why: wake.why,
      send,
    });
    // A live change queues its key a second time, ahead of the backlog. The later of the two finds nothing to send.
    if (queued && (queued.eventAt !== undefined || !wake.urgent)) return;
    const waves = this.#wavesOf(taskQueue);
    const turn = (): Promise<void> =>
      this.#queue.add(() => this.#send(id, waves), { priority: Number(wake.urgent) });
    persist(wake.urgent ? turn : (): Promise<void> => waves.add(turn), this.signal).catch(() => undefined);
  }

  #wavesOf(taskQueue: string): Waves {
    const waves =
      this.#waves.get(taskQueue) ?? new Waves(Math.ceil(this.perSecond / 5), this.isAtWork, this.signal);
    this.#waves.set(taskQueue, waves);
    return waves;
  }

  #merge(id: string, { signal, eventAt, why, send }: Pending): void {
    const queued = this.#pending.get(id);
    this.#pending.set(id, {
      signal: queued?.signal === 'retry' ? 'retry' : signal,
      eventAt: queued?.eventAt ?? eventAt,
      why: queued?.eventAt === undefined ? why : queued.why,
      send,
    });
  }

  async #send(id: string, waves: Waves): Promise<void> {
    // One at a time for a key, so that signals arrive in order and a burst merges into one more.
    while (this.#sending.has(id)) await this.#sending.get(id);
    const wake = this.#pending.get(id);
    if (!wake) return;
    // Taken out before sending, so that a change during the call is signalled again.
    this.#pending.delete(id);
    const sent = wake.send(wake.signal, wake.eventAt, wake.why);
    this.#sending.set(id, Promise.allSettled([sent]));
    try {
      await sent;
      waves.sent(id, wake.eventAt !== undefined);
    } catch (error) {
      const next = this.#pending.get(id);
      this.#merge(id, wake);
      if (grpcCode(error) === status.RESOURCE_EXHAUSTED) void this.#pause();
      // If the key is queued again already, that is the retry, unless a live change would then wait behind the backlog.
      if (!next || (wake.eventAt !== undefined && next.eventAt === undefined)) throw error;
    } finally {
      this.#sending.delete(id);
    }
  }

  async #pause(): Promise<void> {
    if (this.#queue.isPaused) return;
    this.#queue.pause();
    await sleep(THROTTLED_PAUSE_MS);
    this.#queue.start();
  }
}
