import { setTimeout as sleep } from 'node:timers/promises';

/** So that neither a long step nor a missing worker can stop the backlog. */
const MAX_WAIT_MS = 1_000;
const POLL_MS = 50;

/**
 * Lets a backlog of signals out as fast as its passes end. Temporal accepts signals far faster than workers run
 * passes, and hands tasks out in order, so a live change would otherwise wait behind all that had been sent.
 */
export class Waves {
  readonly #waiting: (() => Promise<void>)[] = [];
  #draining = false;
  #unanswered = 0;

  /** `isBusy` says whether the workflow that was signalled last is still at work. It never rejects. */
  constructor(
    private readonly size: number,
    private readonly isBusy: (timeoutMs: number) => Promise<boolean>,
    private readonly signal: AbortSignal,
  ) {}

  /** Runs `send` in its wave. */
  add(send: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiting.push(() => send().then(resolve, reject));
      if (!this.#draining) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    while (this.#waiting.length > 0 && !this.signal.aborted) {
      await this.#calm();
      for (const send of this.#waiting.splice(0, this.size)) {
        this.#unanswered++;
        void send().finally(() => this.#unanswered--);
      }
    }
    this.#draining = false;
  }

  async #calm(): Promise<void> {
    const deadline = performance.now() + MAX_WAIT_MS;
    while (!this.signal.aborted && performance.now() < deadline) {
      if (this.#unanswered === 0 && !(await this.isBusy(MAX_WAIT_MS))) return;
      await sleep(POLL_MS);
    }
  }
}
