/** What lasts as long as a worker does: the connection, the index and the counter of released addresses. */
import type { KubeObject, Step, Tools } from 'pawl';
import { Counter } from 'prom-client';
import { keeperOf } from '../domain/block.ts';
import { poolOf } from '../domain/records.ts';
import type { CalicoSettings } from '../domain/settings.ts';
import { NO_POOL } from '../domain/usage.ts';
import type { Context } from './context.ts';
import type { Directory } from './directory.ts';
import { sitesOf } from './site.ts';

type Contexts = (step: Step<KubeObject>) => Promise<Context>;

/** Returns a step's `reclaimed`, given its index. The latest index says which series are out of date. */
function countReclamations({ metrics }: Tools): (directory: Directory) => Context['reclaimed'] {
  let latest: Directory | undefined;
  const series = new Map<string, { ippool: string; node: string }>();
  const counter = new Counter({
    name: 'ipam_allocations_gc_reclamations',
    help: 'Leaked addresses that this worker has released.',
    labelNames: ['ippool', 'node'],
    registers: [metrics],
    collect(): void {
      if (!latest) return;
      const pools = [NO_POOL, ...latest.pools.values().map(({ name }) => name)];
      for (const [key, labels] of series) {
        if (pools.includes(labels.ippool) && latest.blocksOf(labels.node).length > 0) continue;
        counter.remove(labels);
        series.delete(key);
      }
    },
  });
  return (directory) => {
    latest = directory;
    return (allocation) => {
      const ippool = poolOf(directory.pools.values(), allocation.cidr)?.name ?? NO_POOL;
      const labels = { ippool, node: keeperOf(allocation) ?? '' };
      series.set(JSON.stringify(labels), labels);
      counter.inc(labels);
    };
  };
}

const workers = new WeakMap<Tools, Contexts>();

/** A worker's two kinds of workflow share one connection and one index. The first step opens both. */
export function contextsOf(given: CalicoSettings, tools: Tools): Contexts {
  const known = workers.get(tools);
  if (known) return known;
  const settings = { ...given, selector: tools.scope.selector };
  const siteFor = sitesOf(settings, tools);
  const counterFor = countReclamations(tools);
  const contexts: Contexts = async (step) => {
    const { kube, log, signal } = step;
    const { store, directory, place } = await siteFor(kube);
    await directory.ready(signal);
    return {
      step,
      settings,
      kube,
      log,
      directory,
      place,
      reclaimed: counterFor(directory),
      store: store.withSignal(signal),
      now: Date.now,
    };
  };
  workers.set(tools, contexts);
  return contexts;
}
