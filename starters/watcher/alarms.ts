import { keyText, type Key } from '../../domain/kubernetes.ts';

/** Node's timers overflow at twice this. A longer alarm rings early, and its owner sets it again. */
const MAX_DELAY_MS = 2 ** 30;

/** At most one timer for each key: the earliest that was asked for. */
export class Alarms {
  readonly #set = new Map<string, { at: number; timer: NodeJS.Timeout }>();

  constructor(private readonly ring: (key: Key) => void) {}

  has(key: Key): boolean {
    return this.#set.has(keyText(key));
  }

  set({ namespace, name }: Key, afterMs: number): void {
    const id = keyText({ namespace, name });
    const at = Date.now() + afterMs;
    const before = this.#set.get(id);
    if (before && before.at <= at) return;
    clearTimeout(before?.timer);
    const ring = (): void => {
      this.#set.delete(id);
      this.ring({ namespace, name });
    };
    this.#set.set(id, { at, timer: setTimeout(ring, Math.min(afterMs, MAX_DELAY_MS)).unref() });
  }
}
