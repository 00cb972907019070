import { jest } from '@jest/globals';
import { Registry } from 'prom-client';
import { Cache } from '../../starters/watcher/cache.ts';
import { Source } from '../../starters/watcher/source.ts';
import { Tracker } from '../../starters/watcher/tracker.ts';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

function fail(): never {
  throw new Error('a bug');
}
const object = (name, colour) => ({ metadata: { name }, colour });

/**
 * Two controllers of virtual resources share a watch of things `a` and `b`. The first is given `faults` in place of
 * its callbacks, each of which gets the sound callback as its first argument.
 */
function scene(faults) {
  const [errors, wakes] = [[], { faulty: [], sound: [] }];
  const quiet = new Proxy({}, { get: () => () => undefined });
  const log = { error: (fields) => errors.push(fields.error), warn() {} };
  const installation = { scope: {}, log, readiness: quiet, metrics: new Registry() };
  const source = () => new Source({ name: 'things', selector: '' }, async () => undefined, installation);
  const [shared, suspensions] = [source(), source()];

  for (const [kind, given] of Object.entries({ faulty: faults, sound: {} })) {
    const callback = (name, sound) => (given[name] ? given[name].bind(undefined, sound) : sound);
    function watch(watches) {
      const things = watches.follow('things', undefined, {
        keep: callback('keep', ({ metadata: { name }, colour }) => ({ name, colour })),
        affects: callback('affects', (thing) => [thing]),
      });
      const named = things.index(callback('index', ({ name }) => name));
      watches.gauge(
        kind,
        'help',
        ['name'],
        callback('samples', ({ name }) => [[[name], 1]]),
      );
      return {
        digest: ({ name }) => named(name)[0]?.colour,
        keys: callback('keys', () => things.values()),
        exists: callback('exists', (key) => !!things.get(key)),
        isExpected: callback('isExpected', () => false),
        isEnding: callback('isEnding', () => false),
      };
    }
    const ports = {
      follow: () => shared,
      watch: () => suspensions,
      wake: ({ name }) => wakes[kind].push(name),
    };
    new Tracker({ resource: { kind, virtual: 'named' }, watch }, installation, ports).start();
  }

  /** The resources that each controller signalled because of `act`. */
  function signalled(act) {
    act();
    jest.advanceTimersByTime(60_000);
    const taken = (kind) => [...new Set(wakes[kind].splice(0))].sort().join('');
    return { faulty: taken('faulty'), sound: taken('sound') };
  }
  const list = (...objects) =>
    signalled(() => {
      const listing = shared.relist();
      objects.forEach(listing.add);
      listing.commit();
    });
  const change = (name, colour) => signalled(() => shared.change(object(name, colour), !colour));
  suspensions.relist().commit();
  const first = list(object('a', 'red'), object('b', 'red'));
  return { errors, first, list, change, shared, signalled, metrics: installation.metrics };
}

describe.each(['keep', 'affects', 'index', 'keys', 'exists', 'isExpected', 'isEnding'])(
  'when one controller’s %s always throws',
  (name) => {
    test('that is logged, and the other controller hears of every change', () => {
      const { errors, first, list, change } = scene({ [name]: fail });
      const rounds = [first, change('a', 'blue'), change('c', 'red'), change('c'), list(object('a', 'red'))];
      expect(rounds.map(({ sound }) => sound)).toEqual(['ab', 'a', 'c', 'c', 'ab']);
      expect(errors).toContain('a bug');
    });

    // With a `keep` that always throws, a controller of virtual resources has none.
    if (name === 'keep') return;
    test('its own resources are still signalled when they are listed, change, come and go', () => {
      const { first, change } = scene({ [name]: fail });
      const rounds = [first, change('a', 'blue'), change('c', 'red'), change('c')];
      expect(rounds.map(({ faulty }) => faulty)).toEqual(
        ['ab', 'a', 'c', 'c'].map((names) => expect.stringContaining(names)),
      );
    });
  },
);

test.each([
  ['throws', fail],
  ['returns nothing', () => undefined],
  ['returns a key that is missing', () => [undefined]],
])('when affects %s, only the resources whose digests changed are signalled', (_, affects) => {
  const { shared, signalled } = scene({ affects });
  const burst = () => ['a', 'c'].forEach((name) => shared.change(object(name, 'blue'), false));
  expect(signalled(burst)).toEqual({ faulty: 'ac', sound: 'ac' });
});

test('every resource looks again when an object that keep cannot read comes or goes', () => {
  const { change } = scene({ keep: (sound, each) => (each.colour === 'odd' ? fail() : sound(each)) });
  const rounds = [change('c', 'odd'), change('c'), change('a', 'blue')];
  expect(rounds.map(({ faulty }) => faulty)).toEqual(['ab', 'ab', 'a']);
});

test.each([
  ['throws', fail],
  ['has too many labels', () => [[['a', 'b'], 1]]],
  ['has no number', () => [[['a'], undefined]]],
])('a sample that %s costs no other sample', async (_, bad) => {
  const { metrics, errors } = scene({ samples: (sound, key) => (key.name === 'a' ? bad() : sound(key)) });
  const lines = (await metrics.metrics()).split('\n').filter((line) => /^\w/.test(line));
  expect(lines).toEqual(['faulty{name="b"} 1', 'sound{name="a"} 1', 'sound{name="b"} 1']);
  expect(errors).toHaveLength(1);
});

test('a worker’s own cache is unchanged by a value that an index function throws on', () => {
  const cache = new Cache();
  const lookup = cache.index(({ colour }) => colour ?? fail());
  const red = { name: 'a', colour: 'red' };
  cache.put(red, red);
  expect(() => cache.put(red, { name: 'a' })).toThrow('a bug');
  expect([cache.values(), lookup('red')]).toEqual([[red], [red]]);
});
