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
  /** By workflow id, since when each memo that shows another release has waited, and how many passes it has had for that. */
  #outdated = new Map<string, { since: number; passes: number }>();

  constructor(
    /** See `Memo.release`. */
    readonly release: string,
    private readonly afterMs: number,
  ) {}

  /**
   * The workflows that are due for another pass because their memos keep showing another release, as when an old
   * worker ran the last one. Temporal may not list every worker, so this repeats, with twice the wait each time.
   */
  async toRenew(running: Running[], workersAreCurrent: () => Promise<boolean>): Promise<Running[]> {
    const now = performance.now();
    const outdated = running
      .filter(({ memo }) => memo.release !== this.release)
      .map((run) => ({ run, wait: this.#outdated.get(run.workflowId) ?? { since: now, passes: 0 } }));
    this.#outdated = new Map(outdated.map(({ run, wait }) => [run.workflowId, wait]));
    const due = outdated.filter(({ wait }) => now - wait.since >= this.afterMs * 2 ** wait.passes);
    if (due.length === 0) return [];
    if (!(await workersAreCurrent())) {
      for (const { wait } of outdated) Object.assign(wait, { since: now, passes: 0 });
      return [];
    }
    for (const { wait } of due) Object.assign(wait, { since: now, passes: wait.passes + 1 });
    return due.map(({ run }) => run);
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
