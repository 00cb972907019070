import { Gauge } from 'prom-client';
import { resourceText } from '../../domain/identity.ts';
import { STATES } from '../../domain/lifecycle.ts';
import type { Installation } from '../installation.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Fleet } from './fleet.ts';
import { addGauge, type Sample } from './gauge.ts';
import type { Source } from './source.ts';

/** These come from the watcher, so that they are right with any number of workers, including none. */
export function addMetrics(
  { metrics }: Installation,
  dispatcher: Dispatcher,
  sources: Source[],
  fleets: Fleet[],
): void {
  new Gauge({
    name: 'pawl_signal_queue_depth',
    help: 'Signals that Temporal has not acknowledged yet.',
    registers: [metrics],
    collect(): void {
      this.set(dispatcher.depth);
    },
  });
  addGauge(
    metrics,
    {
      name: 'pawl_watch_staleness_seconds',
      help: 'Time since the API server last sent anything on a watch.',
      labelNames: ['kind', 'selector'],
    },
    () =>
      sources
        .filter(({ awaited }) => awaited)
        .map(({ kind, selector, lastContact }) => [[kind, selector], (Date.now() - lastContact) / 1000]),
  );
  addGauge(
    metrics,
    {
      name: 'pawl_resources',
      help: 'Resources in each state, as of the last sweep.',
      labelNames: ['controller', 'state'],
    },
    () =>
      fleets.flatMap(({ controller, running }) =>
        STATES.map((state): Sample => [
          [controller.name, state],
          running.filter(({ memo }) => memo.state === state).length,
        ]),
      ),
  );
  addGauge(
    metrics,
    {
      name: 'pawl_longest_suspension_seconds',
      help: 'How long the resource that was suspended or frozen first has been so, or 0 if none is.',
      labelNames: ['controller'],
    },
    () =>
      fleets.map(({ controller, running }) => {
        const first = running.reduce(
          (earliest, { memo }) =>
            memo.state === 'Suspended' ? Math.min(earliest, Date.parse(memo.since)) : earliest,
          Infinity,
        );
        return [[controller.name], Math.max(0, Date.now() - first) / 1000];
      }),
  );
  addGauge(
    metrics,
    {
      name: 'pawl_resource_stuck',
      help: '1 for each resource that was Stuck at the last sweep.',
      labelNames: ['controller', 'resource'],
    },
    () =>
      fleets.flatMap(({ controller, running }) =>
        running
          .filter(({ memo }) => memo.state === 'Stuck')
          .map(({ memo }): Sample => [[controller.name, resourceText(memo.target)], 1]),
      ),
  );
}
