import type { Key } from '../../domain/kubernetes.ts';
import { covers, coversOnly, endOf, type Suspension } from '../../domain/suspension-kind.ts';
import type { Digester } from '../watches.ts';
import type { Cache } from './cache.ts';
import type { Essentials, Kept } from './essentials.ts';

export interface RosterParts {
  kind: string;
  /** Absent for a virtual kind. */
  objects?: Cache<Kept>;
  suspensions: Cache<Key & Pick<Suspension, 'spec'>>;
  digester: Digester;
  /** Asks for another look at a resource whose suspension will end by itself. */
  recheck(key: Key, afterMs: number): void;
}

/** Which resources of one kind exist, and which of them are suspended. */
export class Roster {
  constructor(private readonly parts: RosterParts) {}

  keys(): Key[] {
    const { objects, suspensions, digester } = this.parts;
    if (objects) return objects.values();
    const suspended = suspensions.values().flatMap((each) => this.#namedBy(each) ?? []);
    const names = (digester.keys?.() ?? []).map(({ name }) => name);
    return [...new Set([...names, ...suspended])].map((name) => ({ name }));
  }

  get(key: Key): Essentials | undefined {
    const { kind, objects, suspensions, digester } = this.parts;
    const object = objects?.get(key);
    const { labels, ...own }: Kept = {
      name: key.name,
      ...object,
      unsettled: undefined,
      resourceVersion: undefined,
    };
    const covering = suspensions.values().filter((each) => covers(each, { ...own, labels, kind }));
    // A suspended workflow runs no step that could find its resource gone, so it lasts as long as the Suspension.
    const exists = objects ? object : digester.exists?.(key) || covering.some((each) => this.#namedBy(each));
    if (!exists) return undefined;
    const end = Math.min(...covering.map(endOf));
    if (end < Infinity) this.parts.recheck(key, end - Date.now());
    return {
      ...own,
      suspended: own.suspended || covering.length > 0,
      coveredBy: covering.length > 0 ? new Set(covering) : undefined,
    };
  }

  /** The virtual resource that a Suspension is for, if it is for just one. */
  #namedBy(suspension: Pick<Suspension, 'spec'>): string | undefined {
    const { name } = suspension.spec;
    return name && coversOnly(suspension, { kind: this.parts.kind, name }) ? name : undefined;
  }
}
