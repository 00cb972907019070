import { canRest, type RestHint } from '../../domain/rest.ts';
import type { Running } from '../../domain/sweep.ts';

/** Each signal is a task for a worker, ahead of the next live change. The next sweep goes on with the others. */
const MAX_PER_SWEEP = 100;

export interface RestPorts {
  /** The hash of the resource's digest now, unless it needs none or may not have one yet. */
  digestOf(run: Running): string | undefined;
  signal(run: Running, hint: RestHint): Promise<void>;
}

/** Has a workflow store its resource's digest once that has stopped changing, so that the next start can skip it. */
export class Rests {
  /** By workflow id, each digest that is not stored yet, and when a sweep first found it. */
  #unstored = new Map<string, { digest: string; since: number }>();

  constructor(
    private readonly release: string,
    private readonly afterMs: number,
  ) {}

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
    for (const run of due.slice(0, MAX_PER_SWEEP)) {
      const restingDigest = this.#unstored.get(run.workflowId)?.digest;
      // If the workflow declines, it is asked again after another wait.
      this.#unstored.delete(run.workflowId);
      if (restingDigest && restingDigest === ports.digestOf(run))
        await ports.signal(run, { restingDigest, seenAt: Date.now() });
    }
  }
}
