import { setTimeout as sleep } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import PQueue from 'p-queue';
import { persist } from '../../clients/async.ts';
import { grpcCode } from '../../clients/temporal/connection.ts';
import { Waves } from './waves.ts';

const CONCURRENCY = 16;
const THROTTLED_PAUSE_MS = 1_000;

export interface Wake {
  signal: 'reconcile' | 'retry';
  /** A live change, which goes ahead of start-up, relists and the sweep. */
  urgent: boolean;
  /** Asked as the signal is sent, so that it is no older than the signal. */
  forecast?: () => unknown;
}

/** `eventAt` is when the oldest live change behind the signal was seen. */
type Send = (signal: Wake['signal'], eventAt?: number) => Promise<void>;

interface Pending {
  signal: Wake['signal'];
  eventAt?: number;
  send: Send;
}

/** Coalesces signals by workflow, paces them, and keeps each one until Temporal has acknowledged it. */
export class Dispatcher {
  readonly #pending = new Map<string, Pending>();
  readonly #queue: PQueue;
  readonly #sending = new Map<string, Promise<unknown>>();
  readonly #waves: Waves;
  #lastSent?: string;

  constructor(
    perSecond: number,
    isBusy: (id: string, timeoutMs: number) => Promise<boolean>,
    private readonly signal: AbortSignal,
  ) {
    // Short windows, so that a live change never waits long for a backlog's window to end.
    const intervalCap = Math.ceil(perSecond / 10);
    this.#queue = new PQueue({
      concurrency: CONCURRENCY,
      intervalCap,
      interval: (1000 * intervalCap) / perSecond,
    });
    const lastIsBusy = async (timeoutMs: number): Promise<boolean> =>
      this.#lastSent !== undefined && isBusy(this.#lastSent, timeoutMs).catch(() => false);
    this.#waves = new Waves(Math.ceil(perSecond / 5), lastIsBusy, signal);
    signal.addEventListener('abort', () => this.#queue.clear());
  }

  /** Signals that Temporal has not acknowledged. */
  get depth(): number {
    return this.#pending.size + this.#sending.size;
  }

  /** The workflows that those are for. */
  get awaited(): string[] {
    return [...this.#pending.keys(), ...this.#sending.keys()];
  }

  wake(id: string, wake: Wake, send: Send): void {
    const queued = this.#pending.get(id);
    this.#merge(id, { signal: wake.signal, eventAt: wake.urgent ? Date.now() : undefined, send });
    // To overtake, a key gets a second turn in the queue. Whichever comes later finds nothing to send.
    if (queued && (queued.eventAt !== undefined || !wake.urgent)) return;
    const turn = (): Promise<void> =>
      this.#queue.add(() => this.#send(id), { priority: Number(wake.urgent) });
    persist(wake.urgent ? turn : (): Promise<void> => this.#waves.add(turn), this.signal).catch(
      () => undefined,
    );
  }

  #merge(id: string, { signal, eventAt, send }: Pending): void {
    const queued = this.#pending.get(id);
    this.#pending.set(id, {
      signal: queued?.signal === 'retry' ? 'retry' : signal,
      eventAt: queued?.eventAt ?? eventAt,
      send,
    });
  }

  async #send(id: string): Promise<void> {
    // One at a time for a key, so that signals arrive in order and a burst merges into one more.
    while (this.#sending.has(id)) await this.#sending.get(id);
    const wake = this.#pending.get(id);
    if (!wake) return;
    // Taken out before sending, so that a change during the call is signalled again.
    this.#pending.delete(id);
    const sent = wake.send(wake.signal, wake.eventAt);
    this.#sending.set(id, Promise.allSettled([sent]));
    try {
      await sent;
      this.#lastSent = id;
    } catch (error) {
      const requeued = this.#pending.has(id);
      this.#merge(id, wake);
      if (grpcCode(error) === status.RESOURCE_EXHAUSTED) void this.#pause();
      if (!requeued) throw error;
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
