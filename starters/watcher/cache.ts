import { isDeepStrictEqual } from 'node:util';
import { keyText, type Key } from '../../domain/kubernetes.ts';

interface Index<V> {
  of: (value: V) => string | string[] | undefined;
  groups: Map<string, Set<V>>;
}

/** What a controller keeps of one kind. */
export class Cache<V extends Key> {
  readonly #values = new Map<string, V>();
  readonly #indexes: Index<V>[] = [];
  /** Set by the watcher. A value whose index function throws is then in no group. Otherwise `put` throws. */
  onIndexError?: (value: V, error: unknown) => void;
  /** Set by the watcher, and called when an object changes that the cache lacks because `keep` threw. */
  onUnseenChange?: () => void;

  /** Called for each value that is added, changed or removed. */
  onChange?(before: V | undefined, after: V | undefined): void;

  get(key: Key): V | undefined {
    return this.#values.get(keyText(key));
  }

  values(): V[] {
    return [...this.#values.values()];
  }

  /** Returns a lookup by `of`, which may put a value in several groups. Add indexes before the first event. */
  index(of: Index<V>['of']): (group: string) => V[] {
    const groups = new Map<string, Set<V>>();
    this.#indexes.push({ of, groups });
    return (group) => [...(groups.get(group) ?? [])];
  }

  /** Stores or removes a value. Returns the old and the new one, or neither if nothing changed. */
  put(key: Key, value: V | undefined): V[] {
    const before = this.get(key);
    if (isDeepStrictEqual(before, value)) return [];
    // First, so that a throw leaves the cache as it was.
    const moves = this.#indexes.map((index) => ({
      groups: index.groups,
      from: before ? (this.#groupsOf(index, before) ?? [...index.groups.keys()]) : [],
      to: value ? (this.#groupsOf(index, value) ?? []) : [],
    }));
    if (value) this.#values.set(keyText(key), value);
    else this.#values.delete(keyText(key));

    for (const { groups, from, to } of moves) {
      if (before) {
        for (const group of from) {
          groups.get(group)?.delete(before);
          if (groups.get(group)?.size === 0) groups.delete(group);
        }
      }
      if (value) for (const group of to) groups.set(group, (groups.get(group) ?? new Set<V>()).add(value));
    }
    this.onChange?.(before, value);
    return [before, value].filter((each) => each !== undefined);
  }

  /** Makes `values` the whole content. Returns every old and new value that differs. */
  replace(values: V[]): V[] {
    const kept = new Set(values.map(keyText));
    const removed = this.values().filter((value) => !kept.has(keyText(value)));
    return [
      ...removed.flatMap((value) => this.put(value, undefined)),
      ...values.flatMap((value) => this.put(value, value)),
    ];
  }

  #groupsOf({ of }: Index<V>, value: V): string[] | undefined {
    try {
      return [of(value) ?? []].flat();
    } catch (error) {
      if (!this.onIndexError) throw error;
      this.onIndexError(value, error);
      return undefined;
    }
  }
}
