import { jest } from '@jest/globals';
import { Registry } from 'prom-client';
import { addMetrics } from '../../starters/watcher/metrics.ts';

const NOW = Date.parse('2030-01-01T12:00:00Z');
beforeEach(() => jest.useFakeTimers({ now: NOW }));
afterEach(() => jest.useRealTimers());

function run(name, state, agoS = 0) {
  const since = new Date(NOW - agoS * 1000).toISOString();
  return { memo: { target: { kind: 'Lamp', namespace: 'hall', name }, state, since } };
}

/** Returns a scrape of the series whose lines match a pattern. */
function scraper(sources, fleets) {
  const metrics = new Registry();
  addMetrics({ metrics }, { depth: 0 }, sources, fleets);
  return async (pattern) => (await metrics.metrics()).split('\n').filter((line) => pattern.test(line));
}

test('the gauges show the last sweep, and forget a resource that is no longer Stuck', async () => {
  const running = [run('a', 'Stuck'), run('b', 'Suspended', 60), run('c', 'Suspended', 90)];
  const fleet = { controller: { name: 'lamp' }, running };
  const scrape = scraper([], [fleet]);
  const shown = /^pawl_(resource_stuck|longest|resources.*(Stuck|Suspended))/;
  expect(await scrape(shown)).toEqual([
    'pawl_resources{controller="lamp",state="Stuck"} 1',
    'pawl_resources{controller="lamp",state="Suspended"} 2',
    'pawl_longest_suspension_seconds{controller="lamp"} 90',
    'pawl_resource_stuck{controller="lamp",resource="hall/a"} 1',
  ]);

  fleet.running = [run('a', 'Settled')];
  expect(await scrape(shown)).toEqual([
    'pawl_resources{controller="lamp",state="Stuck"} 0',
    'pawl_resources{controller="lamp",state="Suspended"} 0',
    'pawl_longest_suspension_seconds{controller="lamp"} 0',
  ]);
});

test('only a watch that Pawl depends on shows how long it has been silent', async () => {
  const source = (kind, awaited) => ({ kind, awaited, selector: 'app=web', lastContact: NOW - 7_000 });
  const scrape = scraper([source('Pod', true), source('Lamp', false)], []);
  expect(await scrape(/^pawl_watch/)).toEqual([
    'pawl_watch_staleness_seconds{kind="Pod",selector="app=web"} 7',
  ]);
});
