import { Gauge } from 'prom-client';
import { resourceText } from '../../domain/identity.ts';
import { STATES } from '../../domain/lifecycle.ts';
import type { Installation } from '../installation.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Fleet } from './fleet.ts';
import type { Source } from './source.ts';

/** These come from the watcher, so that they are right with any number of workers, including none. */
export function addMetrics(
  { metrics }: Installation,
  dispatcher: Dispatcher,
  sources: Source[],
  fleets: Fleet[],
): void {
  const registers = [metrics];
  new Gauge({
    name: 'pawl_signal_queue_depth',
    help: 'Signals that Temporal has not acknowledged yet.',
    registers,
    collect(): void {
      this.set(dispatcher.depth);
    },
  });
  new Gauge({
    name: 'pawl_watch_staleness_seconds',
    help: 'Time since the API server last sent anything on a watch.',
    labelNames: ['kind', 'selector'],
    registers,
    collect(): void {
      this.reset();
      for (const { kind, selector, lastContact } of sources.filter(({ awaited }) => awaited)) {
        this.set({ kind, selector }, (Date.now() - lastContact) / 1000);
      }
    },
  });
  new Gauge({
    name: 'pawl_resources',
    help: 'Resources in each state, as of the last sweep.',
    labelNames: ['controller', 'state'],
    registers,
    collect(): void {
      for (const { controller, running } of fleets) {
        for (const state of STATES) {
          this.set(
            { controller: controller.name, state },
            running.filter(({ memo }) => memo.state === state).length,
          );
        }
      }
    },
  });
  new Gauge({
    name: 'pawl_longest_suspension_seconds',
    help: 'How long the resource that was suspended or frozen first has been so, or 0 if none is.',
    labelNames: ['controller'],
    registers,
    collect(): void {
      for (const { controller, running } of fleets) {
        const first = running.reduce(
          (earliest, { memo }) =>
            memo.state === 'Suspended' ? Math.min(earliest, Date.parse(memo.since)) : earliest,
          Infinity,
        );
        this.set({ controller: controller.name }, Math.max(0, Date.now() - first) / 1000);
      }
    },
  });
  new Gauge({
    name: 'pawl_resource_stuck',
    help: '1 for each resource that was Stuck at the last sweep.',
    labelNames: ['controller', 'resource'],
    registers,
    collect(): void {
      this.reset();
      for (const { controller, running } of fleets) {
        for (const { memo } of running.filter((run) => run.memo.state === 'Stuck')) {
          this.set({ controller: controller.name, resource: resourceText(memo.target) }, 1);
        }
      }
    },
  });
}
