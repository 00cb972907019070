import { jest } from '@jest/globals';
import fc from 'fast-check';
import { Registry } from 'prom-client';
import { listRunning } from '../../clients/temporal/workflows.ts';
import { virtualKind } from '../../domain/kubernetes.ts';
import { BEAT_MS, fromIdentity, GONE_MS, standing, toIdentity, updatePeers } from '../../domain/presence.ts';
import { withReceipt } from '../../domain/receipts.ts';
import { planSweep } from '../../domain/sweep.ts';
import { Source } from '../../starters/watcher/source.ts';
import { Tracker } from '../../starters/watcher/tracker.ts';

const SEED = { seed: 20_261_230 };

describe('a sweep', () => {
  function verdict({ scope = {}, ...run }, input = {}) {
    const plan = planSweep({
      clusterUid: 'ours',
      scope: {},
      searchAttributes: true,
      resources: new Map([['a', { name: 'a' }]]),
      running: [
        {
          workflowId: 'a',
          hasSearchAttributes: true,
          memo: { target: { clusterUid: 'ours', scope } },
          ...run,
        },
      ],
      ...input,
    });
    return Object.keys(plan).filter((action) => plan[action].length > 0);
  }
  const elsewhere = { selector: 'team=b' };

  test.each([
    ['adds search attributes without ending the run', { hasSearchAttributes: false }, {}, ['index']],
    ['replaces a run of another scope', { scope: elsewhere }, {}, ['replace']],
    ['leaves it while its own watcher runs', { scope: elsewhere, wedged: true }, { contested: true }, []],
    ['still replaces its own wedged run then', { wedged: true }, { contested: true }, ['replace']],
    ['waits for a cache to expire', { wedged: true, unknownAttribute: true }, { attributesAreNew: true }, []],
    ['does not wait for ever', { wedged: true, unknownAttribute: true }, {}, ['replace']],
  ])('%s', (_, run, input, expected) => expect(verdict(run, input)).toEqual(expected));
});

test('workflows are listed 1,000 to a page, since Temporal throttles list calls', async () => {
  const list = jest.fn(async function* () {});
  await listRunning({ client: { workflow: { list } }, call: (work) => work() }, 'queue');
  expect(list).toHaveBeenCalledWith(expect.objectContaining({ pageSize: 1000 }));
});

describe('the receipts that are kept', () => {
  const signal = fc.record({ afterMs: fc.nat(400), takesMs: fc.nat(600), writtenAfter: fc.nat(100) });
  function receiptsOf(signals, sentAt) {
    return signals
      .map(({ afterMs, takesMs, writtenAfter }) => {
        sentAt += afterMs;
        return {
          sentAt,
          writtenAt: sentAt + (takesMs * writtenAfter) / 100,
          acknowledgedAt: sentAt + takesMs,
        };
      })
      .sort((a, b) => a.acknowledgedAt - b.acknowledgedAt);
  }

  test('include the last signal written before a restore, whatever is sent after it', () => {
    fc.assert(
      fc.property(fc.array(signal, { minLength: 1 }), fc.array(signal), (earlier, later) => {
        const before = receiptsOf(earlier, 0);
        const after = receiptsOf(later, before.at(-1).acknowledgedAt + 1_000);
        const kept = [...before, ...after].reduce(withReceipt, []);
        expect(kept.map(({ writtenAt }) => writtenAt)).toContain(
          Math.max(...before.map(({ writtenAt }) => writtenAt)),
        );
      }),
      SEED,
    );
  });

  test('are one a second in a steady stream', () => {
    const stream = receiptsOf(Array(999).fill({ afterMs: 10, takesMs: 5, writtenAfter: 0 }), 0);
    expect(stream.reduce(withReceipt, [])).toHaveLength(11);
  });
});

describe('a watcher', () => {
  const watcher = (cluster, since, rest = {}) => ({
    id: cluster,
    name: 'host',
    cluster,
    scope: 's',
    controllers: ['x'],
    since,
    behind: false,
    ...rest,
  });

  test('reads another’s announcement, and ignores a poller that is no watcher', () => {
    const announced = watcher('a', 5, { controllers: ['x', 'y'], behind: true });
    expect(fromIdentity(toIdentity({ ...announced, name: 'my host' }))).toEqual({
      ...announced,
      name: 'my-host',
    });
    expect(fromIdentity('12@laptop')).toBeUndefined();
  });

  test('of exactly one of two clusters runs', () => {
    const since = fc.integer({ min: 1, max: 3 });
    fc.assert(
      fc.property(since, since, (first, second) => {
        const [a, b] = [watcher('a', first, { confirmed: true }), watcher('b', second, { confirmed: true })];
        const [winner, loser] = first <= second ? [a, b] : [b, a];
        expect([standing(winner, [loser]), standing(loser, [winner])]).toEqual(['run', { yieldTo: winner }]);
      }),
      SEED,
    );
  });

  test.each([
    ['waits for a rival that may be dead', watcher('b', 1), 'wait'],
    ['waits for a rival that has no place in the order yet', watcher('b', 0, { confirmed: true }), 'wait'],
    ['runs beside its own cluster’s', watcher('a', 1, { confirmed: true }), 'run'],
    [
      'runs beside one with other controllers',
      watcher('b', 1, { confirmed: true, controllers: ['y'] }),
      'run',
    ],
  ])('%s', (_, peer, expected) => expect(standing(watcher('a', 5), [peer])).toBe(expected));

  test('forgets a silent peer, but not over an outage of Temporal', () => {
    const other = { ...watcher('b', 1), at: 0 };
    let now = 3_600_000;
    let peers = updatePeers(updatePeers([], [other], 0, 0), [], 0, now);
    expect(peers).toHaveLength(1);
    for (const end = now + GONE_MS; now < end; now += BEAT_MS)
      peers = updatePeers(peers, [other], now, now + BEAT_MS);
    expect(peers).toEqual([]);
  });
});

test.each([
  ['a name keeps a workflow for that resource', false, { name: 'n1' }, ['retry n1 true', 'retry n1 false']],
  ['no name covers a singleton', true, {}, ['retry  true', 'retry  false']],
  ['a name gives a singleton no second workflow', true, { name: 'n1' }, []],
])('a Suspension with %s', (_, singleton, spec, expected) => {
  const quiet = new Proxy({}, { get: () => () => undefined });
  const installation = { scope: {}, log: quiet, readiness: quiet, metrics: new Registry() };
  const source = new Source({ name: 'suspensions', selector: '' }, async () => undefined, installation);
  const digester = { digest: () => 0, keys: () => [{ name: '' }], exists: ({ name }) => name === '' };
  const reconciler = { resource: virtualKind('Thing', { singleton }), watch: () => digester };
  const wakes = [];
  const wake = ({ name }, { signal, suspended }) => wakes.push(`${signal} ${name} ${suspended()}`);
  new Tracker(reconciler, installation, { watch: () => source, wake }).start();
  source.relist().commit();

  for (const deleted of [false, true])
    source.change({ metadata: { name: 'stop' }, spec: { kind: 'thing', ...spec } }, deleted);
  expect(wakes).toEqual(expected);
});
