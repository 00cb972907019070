/**
 * Catches errors in a controller's watch callbacks, so that they reach no other controller or resource. Each is logged,
 * and the workflows that might have missed a change get a pass. The tracker does the same for `digest` and `forecast`.
 */
import { messageOf } from '../../domain/errors.ts';
import { keyText, type Key } from '../../domain/kubernetes.ts';
import type { Digester, Interest, Watches } from '../watches.ts';
import type { Installation } from '../installation.ts';
import type { Cache } from './cache.ts';

/** One broken object can throw at every event, so work for all resources is done no more often than this. */
const RECHECK_MS = 1_000;
const REVISIT_MS = 10_000;

export interface GuardPorts {
  kind: string;
  log: Installation['log'];
  /** Computes every resource's digest again, and signals those that changed. */
  recheckAll(): void;
  /** Asks every resource for a pass, for a change that no digest can show. */
  revisitAll(): void;
}

/** Runs `work` at once, and once more after `pauseMs` if it was asked for again meanwhile. */
function throttled(pauseMs: number, work: () => void): () => void {
  let [paused, asked] = [false, false];
  return function ask(): void {
    asked = paused;
    if (paused) return;
    paused = true;
    setTimeout(() => {
      paused = false;
      if (asked) ask();
    }, pauseMs).unref();
    work();
  };
}

/** Throws here, where it is caught, for a result that would make the watcher throw later. */
function checkedKeys(keys: Key[]): Key[] {
  if (!Array.isArray(keys) || !keys.every((key: Partial<Key> | undefined) => typeof key?.name === 'string'))
    throw new Error('it must return an array of keys, each with a name');
  return keys;
}

export class Guard {
  readonly #recheckAll = throttled(RECHECK_MS, () => this.ports.recheckAll());
  readonly #revisitAll = throttled(REVISIT_MS, () => this.ports.revisitAll());
  /** For each watch, the resources that its objects affect. */
  readonly #affected: (() => Key[])[] = [];

  constructor(private readonly ports: GuardPorts) {}

  /** What the controller's `watch` is given in place of `watches`. */
  watches(watches: Watches): Watches {
    return {
      scope: watches.scope,
      recheck: (key, afterMs) => watches.recheck(key, afterMs),
      watch: (type, watch) => this.#subscribe(watch, (safe) => watches.watch(type, { ...watch, ...safe })),
      follow: (name, feed, interest) =>
        this.#subscribe(interest, (safe) => watches.follow(name, feed, { ...interest, ...safe })),
      gauge: (name, help, labels, samples) => {
        const checked = (key: Key): ReturnType<typeof samples> => {
          const all = samples(key);
          if (all.every(([values, value]) => values.length === labels.length && typeof value === 'number'))
            return all;
          throw new Error('each sample must have a value for each label, and a number');
        };
        watches.gauge(
          name,
          help,
          labels,
          (key) => this.#try(`the gauge ${name}`, key, () => checked(key)) ?? [],
        );
      },
    };
  }

  digester(given: Digester): Digester {
    /** The keys for which `exists` last threw. Each is taken to exist, with no digest, so that every event signals it. */
    const unknown = new Set<string>();
    const exists = (key: Key): boolean => {
      const answer = this.#try('exists', key, () => !!given.exists?.(key));
      unknown[answer === undefined ? 'add' : 'delete'](keyText(key));
      return answer ?? true;
    };
    let lastKeys: Key[] = [];
    const guessKeys = (): Key[] => {
      const likely = [...lastKeys, ...this.#affected.flatMap((each) => each())];
      return [...new Map(likely.map((key) => [keyText(key), key])).values()].filter(exists);
    };
    return {
      minIntervalMs: given.minIntervalMs,
      forecast: (key) => given.forecast?.(key),
      digest(key) {
        if (unknown.has(keyText(key))) throw new Error('it is not known whether the resource exists');
        return given.digest(key);
      },
      exists,
      keys: () =>
        (lastKeys = this.#try('keys', undefined, () => checkedKeys(given.keys?.() ?? [])) ?? guessKeys()),
      isExpected: (before, after) =>
        !!this.#try('isExpected', undefined, () => given.isExpected?.(before, after)),
      restingReason: (key) => this.#try('restingReason', key, () => given.restingReason?.(key)),
      isEnding: (last) => !!this.#try('isEnding', undefined, () => given.isEnding?.(last)),
    };
  }

  #subscribe<T, V extends Key>(given: Interest<T, V>, open: (safe: Interest<T, V>) => Cache<V>): Cache<V> {
    const affects = (value: V): Key[] | undefined =>
      this.#try('affects', value, () => checkedKeys(given.affects(value)));
    const cache = open({
      keep: (object) => given.keep(object),
      affects: (value) => {
        const keys = affects(value);
        if (!keys) this.#recheckAll();
        return keys ?? [];
      },
    });
    cache.onIndexError = (value, error) => {
      this.#log('an index function', value, error);
      this.#revisitAll();
    };
    cache.onUnseenChange = this.#revisitAll;
    this.#affected.push(() => cache.values().flatMap((value) => affects(value) ?? []));
    return cache;
  }

  #try<R>(callback: string, about: Key | undefined, call: () => R): R | undefined {
    try {
      return call();
    } catch (error) {
      this.#log(callback, about, error);
      return undefined;
    }
  }

  #log(callback: string, about: Key | undefined, error: unknown): void {
    const fields = { kind: this.ports.kind, object: about && keyText(about), error: messageOf(error) };
    this.ports.log.error(fields, `${callback} failed in a controller`);
  }
}
