import { keyText, type Key } from '../../domain/kubernetes.ts';
import { Alarms } from './alarms.ts';

/** The signals after a list are spread over this long, or a live change would wait behind all of their passes. */
const SPREAD_MS = 4_000;

/** The resources of one kind that a list has found, until each has been signalled. */
export class Backlog {
  readonly #due: Alarms;
  /** Those that need no pass, as long as their workflows show the same reason. */
  readonly #resting = new Map<string, { key: Key; reason: string }>();

  constructor(signal: (key: Key) => void) {
    this.#due = new Alarms(signal);
  }

  /** Returns whether any of the resources is at rest, and so waits for `compare`. */
  fill(keys: Key[], restingReason: (key: Key) => string | undefined): boolean {
    this.#resting.clear();
    for (const key of keys) {
      const reason = restingReason(key);
      if (reason !== undefined) this.#resting.set(keyText(key), { key, reason });
    }
    this.#spread(keys.filter((key) => !this.#resting.has(keyText(key))));
    return this.#resting.size > 0;
  }

  /** The others stay, and are compared again in each sweep, since Temporal's list can lag or go back in a restore. */
  compare(shows: (key: Key, reason: string) => boolean): void {
    const differing = [...this.#resting.values()].flatMap(({ key, reason }) =>
      shows(key, reason) ? [] : key,
    );
    for (const key of differing) this.signalled(key);
    this.#spread(differing);
  }

  signalled(key: Key): void {
    this.#resting.delete(keyText(key));
  }

  #spread(keys: Key[]): void {
    for (const [index, key] of keys.entries()) this.#due.set(key, (SPREAD_MS * index) / keys.length);
  }
}
