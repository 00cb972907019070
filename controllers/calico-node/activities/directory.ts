/** The worker's index of Calico's data. */
import { aborted, Cache, hasCode, messageOf, type Following, type Key } from 'pawl';
import type { Directory } from './world.ts';
import type { Datastore } from '../clients/datastore.ts';
import { readBlock } from '../domain/block.ts';
import { readEndpoint } from '../domain/endpoints.ts';
import { readHandle } from '../domain/handle.ts';
import { readAffinity, readDependant, readPool } from '../domain/records.ts';
import type { Kind, Stored } from '../domain/resource.ts';
import { isStray, needsMinding } from '../domain/shared-plan.ts';

/** A lookup of the values that pass a test. */
export function subset<V extends Key>(cache: Cache<V>, test: (value: V) => boolean): () => V[] {
  const lookup = cache.index((value) => (test(value) ? '' : undefined));
  return () => lookup('');
}

export interface FollowedDirectory extends Directory {
  /** Starts following on its first call. Resolves once every list is complete, and rejects while a watch is down. */
  ready(signal: AbortSignal): Promise<void>;
}

export function followDirectory(store: Datastore, following: Following): FollowedDirectory {
  const starts: (() => Promise<void>)[] = [];
  const failures = new Map<Kind, unknown>();
  let firstAnswers: Promise<unknown> | undefined;

  function table<V extends Key>(kind: Kind, keep: (object: Stored) => V | undefined): Cache<V> {
    const cache = new Cache<V>();
    const start = (answered: () => void): Promise<void> =>
      store.follow(
        kind,
        {
          relist() {
            const values: (V | undefined)[] = [];
            return {
              add: (object) => values.push(keep(object)),
              commit: () => cache.replace(values.filter((value) => value !== undefined)),
            };
          },
          change: (object, deleted) =>
            cache.put({ name: object.metadata.name }, deleted ? undefined : keep(object)),
          contact() {
            failures.delete(kind);
            answered();
          },
          failure(error) {
            // A kind whose CRD is not installed has no objects.
            if (hasCode(error, 404)) {
              cache.replace([]);
              failures.delete(kind);
            } else failures.set(kind, error);
            answered();
          },
        },
        following,
      );
    starts.push(() => new Promise((resolve) => void start(resolve)));
    return cache;
  }

  const blocks = table('block', readBlock);
  const endpoints = table('endpoint', readEndpoint);
  const [handles, pools] = [table('handle', readHandle), table('pool', readPool)];
  const dependants = (kind: Kind): ((node: string) => ReturnType<typeof readDependant>[]) =>
    store.type === 'etcdv3' ? table(kind, readDependant).index(({ node }) => node) : () => [];
  const lookups = { workload: dependants('workload'), peer: dependants('peer') };

  return {
    block: (name) => blocks.get({ name }),
    blocks: () => blocks.values(),
    blocksOf: blocks.index(({ nodes }) => nodes),
    blocksWith: blocks.index((block) => block.handles),
    blocksToMind: subset(blocks, needsMinding),
    affinitiesOf: table('affinity', (object) => readAffinity(object, store.type)).index(({ node }) => node),
    endpointsOf: endpoints.index(({ node }) => node),
    strayEndpoints: subset(endpoints, isStray),
    dependantsOf: (kind, node) => lookups[kind](node),
    handles: () => handles.values(),
    pools: () => pools.values(),
    async ready(signal) {
      await Promise.race([(firstAnswers ??= Promise.all(starts.map((start) => start()))), aborted(signal)]);
      signal.throwIfAborted();
      for (const [kind, error] of failures)
        throw new Error(`cannot follow Calico’s ${kind} data: ${messageOf(error)}`);
    },
  };
}
