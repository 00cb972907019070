import { keyText, type Key } from '../../domain/kubernetes.ts';
import type { Memo } from '../../domain/lifecycle.ts';
import { isAtRest, placeOf, type Rest } from '../../domain/rest.ts';
import { Alarms } from './alarms.ts';

/** The signals after a list are spread over this long, or a live change would wait behind all of their passes. */
const SPREAD_MS = 4_000;

/** The resources of one kind that a list has found, until each has been signalled. */
export class Backlog {
  readonly #due: Alarms;
  /** The resources that need no pass, as long as each workflow's memo agrees with `rest`. */
  readonly #resting = new Map<string, { key: Key; rest: Rest }>();

  constructor(signal: (key: Key) => void) {
    this.#due = new Alarms(signal);
  }

  /** Returns whether any of the resources may be at rest, and so waits for `compare`. */
  fill(keys: Key[], restOf: (key: Key) => Rest | undefined): boolean {
    this.#resting.clear();
    for (const key of keys) {
      const rest = restOf(key);
      if (rest) this.#resting.set(keyText(key), { key, rest });
    }
    this.#spread(keys.filter((key) => !this.#resting.has(keyText(key))));
    return this.#resting.size > 0;
  }

  /** The others stay, and are compared again in each sweep, since Temporal's list can lag or go back in a restore. */
  compare(memoOf: (key: Key) => Memo | undefined, release: string): void {
    const differing = [...this.#resting.values()]
      .flatMap(({ key, rest }) => {
        const memo = memoOf(key);
        return isAtRest(memo, rest, release) ? [] : { key, place: placeOf(memo, rest) };
      })
      .sort((a, b) => a.place - b.place)
      .map(({ key }) => key);
    for (const key of differing) this.signalled(key);
    this.#spread(differing);
  }

  isDue(key: Key): boolean {
    return this.#due.has(key);
  }

  signalled(key: Key): void {
    this.#resting.delete(keyText(key));
  }

  #spread(keys: Key[]): void {
    for (const [index, key] of keys.entries()) this.#due.set(key, (SPREAD_MS * index) / keys.length);
  }
}
