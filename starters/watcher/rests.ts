import { canRest, type RestHint } from '../../domain/rest.ts';
import type { Running } from '../../domain/sweep.ts';

/** Each `rest` signal can delay a live change. So a sweep signals at most 100 workflows, or 2% if that is more. */
const PER_SWEEP = { least: 100, share: 0.02 };

export interface RestPorts {
  /** The hash of the resource's digest now, unless it needs none or may not have one yet. */
  digestOf(run: Running): string | undefined;
  signal(run: Running, hint: RestHint): Promise<void>;
}

/** Brings the workflows' memos up to date with the release and the digests, so that the next start can skip them. */
export class Rests {
  /** By workflow id, each digest that is not stored yet, and when a sweep first found it. */
  #unstored = new Map<string, { digest: string; since: number }>();
  /** By workflow id, when a sweep first found another release in the memo. Infinity once it has had a pass for that. */
  #outdated = new Map<string, number>();

  constructor(
    /** See `Memo.release`. */
    readonly release: string,
    private readonly afterMs: number,
  ) {}

  /**
   * The workflows that are due for one more pass because their memos keep showing another release, as when an old
   * worker ran the last pass. While the workers cannot give that pass, the wait starts again.
   */
  async toRenew(running: Running[], workersAreCurrent: () => Promise<boolean>): Promise<Running[]> {
    const [before, now] = [this.#outdated, performance.now()];
    this.#outdated = new Map([...before].filter(([, since]) => since === Infinity));
    const waiting: Running[] = [];
    for (const run of running)
      if (run.memo.release === this.release) this.#outdated.delete(run.workflowId);
      else if (!this.#outdated.has(run.workflowId)) waiting.push(run);

    const sinceOf = ({ workflowId }: Running): number => before.get(workflowId) ?? now;
    const due = waiting.filter((run) => now - sinceOf(run) >= this.afterMs);
    const mustWait = due.length > 0 && !(await workersAreCurrent());
    for (const run of waiting) this.#outdated.set(run.workflowId, mustWait ? now : sinceOf(run));
    if (mustWait) return [];
    for (const { workflowId } of due) this.#outdated.set(workflowId, Infinity);
    return due;
  }

  async store(running: Running[], ports: RestPorts): Promise<void> {
    const [before, now] = [this.#unstored, performance.now()];
    this.#unstored = new Map();
    const due = running.filter((run) => {
      const { state, release, restingDigest } = run.memo;
      const digest = release === this.release && canRest(state) && ports.digestOf(run);
      if (!digest || digest === restingDigest) return false;
      const known = before.get(run.workflowId);
      const since = known?.digest === digest ? known.since : now;
      this.#unstored.set(run.workflowId, { digest, since });
      return now - since >= this.afterMs;
    });
    for (const run of due.slice(0, Math.max(PER_SWEEP.least, running.length * PER_SWEEP.share))) {
      const restingDigest = this.#unstored.get(run.workflowId)?.digest;
      // If the workflow declines, it is asked again after another wait.
      this.#unstored.delete(run.workflowId);
      if (restingDigest && restingDigest === ports.digestOf(run))
        await ports.signal(run, { restingDigest, seenAt: Date.now() });
    }
  }
}
