/** Tells when a pass repeats its steps without progress. Workflows import this, so it uses nothing of Node's. */

/**
 * A pass stops once a step has returned the same result for the same arguments this often, with no new result between.
 */
export const MAX_SAME_ANSWERS = 6;
/** How often a step may get the same arguments, for answers that always differ, as by a timestamp. */
export const MAX_SAME_CALLS = 50;
/** Keeps a history far below Temporal's limit, whatever a pass does. */
export const MAX_STEPS = 1_000;

function count(counts: Map<string, number>, key: string): number {
  const times = (counts.get(key) ?? 0) + 1;
  counts.set(key, times);
  return times;
}

/** The steps of one pass so far. */
export class Repetition {
  #steps = 0;
  readonly #calls = new Map<string, number>();
  readonly #answers = new Set<string>();
  readonly #sinceNews = new Map<string, number>();

  /** Takes note of a step that has ended. Returns why the pass must stop, if it must. */
  stepEnded(name: string, args: unknown[], result: unknown): string | undefined {
    const call = JSON.stringify([name, args]);
    const answer = JSON.stringify([call, result]);
    if (!this.#answers.has(answer)) this.#sinceNews.clear();
    this.#answers.add(answer);

    if (count(this.#sinceNews, answer) >= MAX_SAME_ANSWERS)
      return `nothing has changed after ${MAX_SAME_ANSWERS} tries; is something else undoing it?`;
    if (count(this.#calls, call) > MAX_SAME_CALLS)
      return `the pass has not ended after ${MAX_SAME_CALLS} rounds; is something else undoing it?`;
    return ++this.#steps > MAX_STEPS ? `the pass has not ended after ${MAX_STEPS} steps` : undefined;
  }

  /** A pass that sleeps between rounds is polling on purpose, so only the limit on all its steps applies. */
  slept(): void {
    this.#calls.clear();
    this.#answers.clear();
  }
}
