/** The worker's index of Calico's data. */
import { allOf, WorkerCache, type Cache, type Feed, type Key, type Tools } from 'pawl';
import type { Datastore } from '../clients/datastore.ts';
import { readBlock, type Block } from '../domain/block.ts';
import { isStray, isUnclaimedWithWork } from '../domain/datastore-plan.ts';
import { readEndpoint, type Endpoint } from '../domain/endpoints.ts';
import { readHandle, type Handle } from '../domain/handle.ts';
import { readAffinity, readDependant, readPool, type Pool } from '../domain/records.ts';
import type { Kind, Stored } from '../domain/resource.ts';
import type { BlockLookup } from '../domain/state.ts';

/**
 * Calico's data cannot be searched by node, so each worker watches the data and indexes it. The index can lag, so it
 * only says which objects to read. A step reads live whatever justifies a write.
 */
export interface Directory extends BlockLookup {
  blocks: Cache<Block>;
  handles: Cache<Handle>;
  pools: Cache<Pool>;
  unclaimedBlocks(): Block[];
  strayEndpoints(): Endpoint[];
  affinitiesOf(node: string): (Key & { cidr: string })[];
  endpointsOf(node: string): Key[];
  /** Only etcd has WorkloadEndpoints and BGPPeers to index. */
  workloadsOf?(node: string): Key[];
  peersOf?(node: string): Key[];
  /** Opens the watches on its first call. Resolves once every list is complete, and rejects while a watch is down. */
  ready(signal: AbortSignal): Promise<unknown>;
}

/** Returns a lookup of the cache's values that pass `test`. */
export function subset<V extends Key>(cache: Cache<V>, test: (value: V) => boolean): () => V[] {
  const lookup = cache.index((value) => (test(value) ? '' : undefined));
  return () => lookup('');
}

export function directoryOf(store: Datastore, tools: Tools): Directory {
  const checks: ((signal: AbortSignal) => Promise<void>)[] = [];
  function cacheOf<V extends Key>(kind: Kind, keep: (object: Stored) => V | undefined): Cache<V> {
    const feed: Feed<Stored> = async (follower, following) => {
      await store.follow(kind, follower, following);
      // A step may be waiting for the first list of an index that has been replaced.
      if (following.signal.aborted) follower.failure?.(following.signal.reason);
    };
    const cache = new WorkerCache(kind, feed, keep, tools);
    checks.push(async (signal) => {
      const found = await cache.check(signal);
      if (found.state === 'failing') throw new Error(`cannot follow Calico’s ${kind} data: ${found.problem}`);
    });
    return cache;
  }
  const nodeOf = ({ node }: { node?: string }): string | undefined => node;
  const blocks = cacheOf('block', readBlock);
  const endpoints = cacheOf('endpoint', readEndpoint);
  return {
    blocks,
    handles: cacheOf('handle', readHandle),
    pools: cacheOf('pool', readPool),
    blocksOf: blocks.index(({ nodes }) => nodes),
    blocksWith: blocks.index(({ handles }) => handles),
    unclaimedBlocks: subset(blocks, isUnclaimedWithWork),
    strayEndpoints: subset(endpoints, isStray),
    affinitiesOf: cacheOf('affinity', (object) => readAffinity(object, store.type)).index(nodeOf),
    endpointsOf: endpoints.index(nodeOf),
    workloadsOf: store.type === 'etcdv3' ? cacheOf('workload', readDependant).index(nodeOf) : undefined,
    peersOf: store.type === 'etcdv3' ? cacheOf('peer', readDependant).index(nodeOf) : undefined,
    ready: (signal) => allOf(checks.map((check) => check(signal))),
  };
}
