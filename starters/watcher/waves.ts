import { setTimeout as sleep } from 'node:timers/promises';

/** So that neither a long step nor a missing worker can stop the backlog. */
const MAX_WAIT_MS = 1_000;
const POLL_MS = 50;

export type IsAtWork = (workflowId: string, timeoutMs: number) => Promise<boolean>;

/**
 * Lets one task queue's backlog of signals out as fast as its passes end. Temporal accepts signals far faster than
 * workers run passes, and hands tasks out in order, so a live change would otherwise wait behind all that had been sent.
 */
export class Waves {
  /** The workflow that was signalled last, in a wave or not. Once it rests, the task queue is about empty. */
  last?: string;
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

  async #drain(): Promise<void> {
    this.#draining = true;
    while (this.#waiting.length > 0) {
      await this.#calm();
      if (this.signal.aborted) return;
      for (const send of this.#waiting.splice(0, this.size)) {
        this.#unanswered++;
        void send().finally(() => this.#unanswered--);
      }
    }
    this.#draining = false;
  }

  async #calm(): Promise<void> {
    const deadline = performance.now() + MAX_WAIT_MS;
    const left = (): number => Math.max(0, Math.ceil(deadline - performance.now()));
    try {
      while (!this.signal.aborted && left() > 0) {
        if (this.#unanswered === 0 && !(this.last && (await this.isAtWork(this.last, left())))) return;
        await sleep(POLL_MS);
      }
    } catch {
      // A Temporal that cannot say may be overloaded, so it gets the slowest pace. A signal that fails is logged.
      await sleep(left());
    }
  }
}
