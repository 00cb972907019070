/** After a watch ends on time, the next watch may begin unchecked for this long. A restore takes longer than this. */
const RENEWAL_MS = 3_000;

/**
 * Where a follower is in its store's history. A store that was restored from a backup reuses version numbers for other
 * changes. So before a watch resumes, the store's content at that version is compared with what the follower has.
 */
export class Position {
  version = '';
  /** For each object, text that changes with every write to it. */
  readonly #stamps = new Map<string, string>();
  #trustedUntil = 0;

  /** Records an object's stamp. No stamp means that the object was deleted. */
  note(id: string, stamp: string | undefined): void {
    if (stamp === undefined) this.#stamps.delete(id);
    else this.#stamps.set(id, stamp);
  }

  has(id: string, stamp: string): boolean {
    return this.#stamps.get(id) === stamp;
  }

  /** Whether the store's content at `version` is what the follower was given. */
  async matches(content: AsyncIterable<[id: string, stamp: string]>): Promise<boolean> {
    let count = 0;
    for await (const [id, stamp] of content) {
      if (!this.has(id, stamp)) return false;
      count++;
    }
    return count === this.#stamps.size;
  }

  /** False if there was time for a restore since the store last answered, as in an outage or a frozen process. */
  get trusted(): boolean {
    return Date.now() <= this.#trustedUntil;
  }

  /** Records that the store has not been replaced up to this time. */
  trust(at = Date.now()): void {
    this.#trustedUntil = at + RENEWAL_MS;
  }

  doubt(): void {
    this.#trustedUntil = 0;
  }
}
