import { labelOf } from 'pawl';
import type { PodFacts } from './pod.ts';
import { meetsAll, type Requirement } from './selectors.ts';

export function append<K, V>(groups: Map<K, V[]>, key: K, value: V): void {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

/** Adds `amount` to a count, and returns the total. A count of zero has no entry. */
export function addCount<K>(counts: Map<K, number>, key: K, amount = 1): number {
  const total = (counts.get(key) ?? 0) + amount;
  if (total === 0) counts.delete(key);
  else counts.set(key, total);
  return total;
}

export function memo<K, V>(known: Map<K, V>, key: K, compute: () => V): V {
  let value = known.get(key);
  if (value === undefined) known.set(key, (value = compute()));
  return value;
}

/** Finds the pods that a selector matches, without trying every pod for every selector. */
export class PodIndex {
  readonly #byNamespace = new Map<string, PodFacts[]>();
  readonly #byLabel = new Map<string, Map<string | undefined, PodFacts[]>>();

  add(pod: PodFacts): void {
    append(this.#byNamespace, pod.namespace, pod);
  }

  /** Call this only after every pod has been added. */
  select(namespace: string, requirements: Requirement[]): PodFacts[] {
    const all = this.#byNamespace.get(namespace) ?? [];
    let fewest = [all];
    const size = (groups: PodFacts[][]): number => groups.reduce((sum, { length }) => sum + length, 0);
    for (const { key, operator, values = [] } of requirements) {
      if (operator !== 'In') continue;
      const byValue = memo(this.#byLabel, `${namespace} ${key}`, () => {
        const groups = new Map<string | undefined, PodFacts[]>();
        for (const pod of all) append(groups, labelOf(pod.labels, key), pod);
        return groups;
      });
      const groups = [...new Set(values)].map((value) => byValue.get(value) ?? []);
      if (size(groups) < size(fewest)) fewest = groups;
    }
    const selected: PodFacts[] = [];
    for (const pods of fewest)
      for (const pod of pods) if (meetsAll(pod.labels, requirements)) selected.push(pod);
    return selected;
  }
}
