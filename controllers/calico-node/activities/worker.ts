import type { Tools } from 'pawl';
import { Counter } from 'prom-client';
import type { Enter } from './steps.ts';
import { openDatastore } from '../clients/connect.ts';
import { keeperOf, type Allocation } from '../domain/block.ts';
import { poolOf } from '../domain/records.ts';
import type { CalicoSettings } from '../domain/settings.ts';
import { NO_POOL } from '../domain/usage.ts';
import { followDirectory, type FollowedDirectory } from './directory.ts';

function countReclamations(
  directory: FollowedDirectory,
  { metrics }: Tools,
): (allocation: Allocation) => void {
  const series = new Map<string, { ippool: string; node: string }>();
  const counter = new Counter({
    name: 'ipam_allocations_gc_reclamations',
    help: 'Leaked addresses that this worker has released.',
    labelNames: ['ippool', 'node'],
    registers: [metrics],
    collect(): void {
      const pools = [NO_POOL, ...directory.pools().map(({ name }) => name)];
      for (const [key, labels] of series) {
        if (pools.includes(labels.ippool) && directory.blocksOf(labels.node).length > 0) continue;
        counter.remove(labels);
        series.delete(key);
      }
    },
  });
  return (allocation) => {
    const ippool = poolOf(directory.pools(), allocation.cidr)?.name ?? NO_POOL;
    const labels = { ippool, node: keeperOf(allocation) ?? '' };
    series.set(JSON.stringify(labels), labels);
    counter.inc(labels);
  };
}

const entrances = new WeakMap<Tools, Enter>();

/** A worker's two kinds of workflow share one connection and one directory, both opened by the first step. */
export function entranceOf(settings: CalicoSettings, tools: Tools): Enter {
  const known = entrances.get(tools);
  if (known) return known;
  const store = openDatastore(settings, tools.kube);
  const directory = followDirectory(store, { signal: tools.signal, watchTimeoutMs: tools.watchTimeoutMs });
  const reclaimed = countReclamations(directory, tools);
  const enter: Enter = async ({ kube, log, signal }) => {
    await directory.ready(signal);
    return { settings, kube, log, directory, reclaimed, store: store.withSignal(signal), now: Date.now };
  };
  entrances.set(tools, enter);
  return enter;
}
