import { setTimeout as sleep } from 'node:timers/promises';

/** The longest wait between waves, so that neither a long step nor a missing worker can stop the backlog. */
const MAX_WAIT_MS = 1_000;
const POLL_MS = 50;
/** Waves stay small this long after a live change. More tend to follow, and each would wait behind a full wave. */
const LIVE_RUN_MS = 5_000;

export type IsAtWork = (workflowId: string, timeoutMs: number) => Promise<boolean>;

/**
 * Lets one task queue's backlog of signals out as fast as its passes end. Temporal accepts signals far faster than
 * workers run passes, and hands tasks out in order, so a live change would otherwise wait behind all that had been sent.
 */
export class Waves {
  /** The last half wave of workflows that were signalled, oldest first. */
  #recent: string[] = [];
  #liveAt = -Infinity;
  readonly #waiting: (() => Promise<void>)[] = [];
  #draining = false;
  #unanswered = 0;

  constructor(
    private readonly size: number,
    private readonly isAtWork: IsAtWork,
    private readonly signal: AbortSignal,
  ) {}

  /** Runs `send` in its wave. */
  add(send: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiting.push(() => send().then(resolve, reject));
      if (!this.#draining) void this.#drain();
    });
  }

  /** Takes note of any signal that Temporal has acknowledged. */
  sent(workflowId: string, live: boolean): void {
    this.#recent = [...this.#recent, workflowId].slice(-Math.ceil(this.size / 2));
    if (live) this.#liveAt = performance.now();
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    while (this.#waiting.length > 0) {
      const calm = await this.#calm();
      if (this.signal.aborted) return;
      // A wave is small unless the workers have caught up, or signals would pile up in front of slow workers.
      const full = calm && !this.#isLive();
      for (const send of this.#waiting.splice(0, full ? this.size : Math.ceil(this.size / 4))) {
        this.#unanswered++;
        void send().finally(() => this.#unanswered--);
      }
    }
    this.#draining = false;
  }

  #isLive(): boolean {
    return performance.now() - this.#liveAt <= LIVE_RUN_MS;
  }

  /** Whether the workers caught up before the wait ran out. */
  async #calm(): Promise<boolean> {
    const deadline = performance.now() + MAX_WAIT_MS;
    const left = (): number => Math.max(0, Math.ceil(deadline - performance.now()));
    try {
      while (!this.signal.aborted && left() > 0) {
        // Waiting for only half a wave keeps workers busy. Waiting for all of it leaves room for a live change.
        const awaited = this.#recent.at(this.#isLive() ? -1 : 0);
        if (this.#unanswered === 0 && !(awaited && (await this.isAtWork(awaited, left())))) return true;
        await sleep(POLL_MS);
      }
    } catch {
      // A Temporal that cannot say may be overloaded, so it gets the slowest pace. A signal that fails is logged.
      await sleep(left());
    }
    return false;
  }
}
