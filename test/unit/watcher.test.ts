import { jest } from '@jest/globals';
import fc from 'fast-check';
import { Registry } from 'prom-client';
import { KubeError } from '../../clients/kubernetes/transport.ts';
import { Cache } from '../../starters/watcher/cache.ts';
import { Source } from '../../starters/watcher/source.ts';
import { Tracker } from '../../starters/watcher/tracker.ts';

test('a cache’s index agrees with its content after any changes and relists', () => {
  const value = fc.record({ name: fc.constantFrom(...'abcd'), group: fc.constantFrom('x', 'y', undefined) });
  const change = fc.oneof(
    fc.tuple(value, fc.boolean()),
    fc.record({ list: fc.uniqueArray(value, { selector: ({ name }) => name }) }),
  );
  fc.assert(
    fc.property(fc.array(change), (changes) => {
      const cache = new Cache();
      const lookup = cache.index(({ group }) => group);
      for (const each of changes) {
        if (each.list) cache.replace(each.list);
        else cache.put(each[0], each[1] ? each[0] : undefined);
        if (each.list) expect(new Set(cache.values())).toEqual(new Set(each.list));
        expect(new Set(lookup('x'))).toEqual(new Set(cache.values().filter(({ group }) => group === 'x')));
      }
    }),
    { seed: 20_261_225 },
  );
});

describe('the tracker', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  const object = (name, colour, metadata = {}) => ({
    metadata: { name, uid: name, generation: 1, ...metadata },
    colour,
  });

  const track = (...objects) => trackAs(undefined, objects);

  function trackAs(version, objects) {
    const quiet = new Proxy({}, { get: () => () => undefined });
    const installation = { scope: {}, log: quiet, readiness: quiet, metrics: new Registry() };
    const source = new Source({ name: 'things', selector: '' }, async () => undefined, installation);
    const reconciler = {
      resource: {},
      version,
      watch(watches) {
        const things = watches.watch(
          {},
          { keep: ({ metadata, colour }) => ({ name: metadata.name, colour }), affects: (thing) => [thing] },
        );
        return {
          digest: (key) => things.get(key).colour.toUpperCase(),
          forecast: (key) => things.get(key).colour.match(/^\w/)[0],
          restingReason: (key) => (things.get(key).colour === 'grey' ? 'It is grey' : undefined),
        };
      },
    };
    const wakes = [];
    const settled = [];
    const wake = ({ name }, { signal, urgent, forecast, resting }) => (
      forecast?.(),
      settled.push(resting?.()),
      wakes.push(`${signal} ${name}${urgent ? '!' : ''}`)
    );
    const tracker = new Tracker(reconciler, installation, {
      watch: () => source,
      wake,
      compare: () => undefined,
      anyInstalled: () => false,
    });
    tracker.start();
    const compare = (memos) => (
      tracker.backlog.compare(({ name }) => memos[name], 'v1'),
      jest.runAllTimers()
    );
    function list(...listed) {
      const listing = source.relist();
      listed.forEach(listing.add);
      listing.commit();
      jest.runAllTimers();
    }
    list(...objects);
    return { tracker, source, list, compare, settled, taken: () => wakes.splice(0) };
  }

  test('signals every change of digest, one that reverts too, and nothing else', () => {
    const { source, taken } = track(object('a', 'red'));
    expect(taken()).toEqual(['reconcile a']);
    for (const colour of ['RED', 'blue', 'red']) source.change(object('a', colour), false);
    expect(taken()).toEqual(['reconcile a!', 'reconcile a!']);
  });

  test.each([
    { uid: 'other' },
    { generation: 2 },
    { deletionTimestamp: 'now' },
    { annotations: { 'pawl.dev/suspended': 'true' } },
  ])('sends one retry for %j', (metadata) => {
    const { source, taken } = track(object('a', 'red'));
    taken();
    source.change(object('a', 'blue', metadata), false);
    expect(taken()).toEqual(['retry a!']);
  });

  test('finds what was deleted or recreated during a gap, and queues the rest behind', () => {
    const { list, taken } = track(object('a', 'red'), object('b', 'red'), object('c', 'red'));
    taken();
    list(object('b', 'red', { uid: 'again' }), object('c', 'red'));
    expect([...new Set(taken())]).toEqual(['retry a!', 'retry b!', 'reconcile b', 'reconcile c']);
  });

  test('signals a resting resource only once its workflow shows something else, and only once', () => {
    const { compare, taken } = track(object('a', 'grey'), object('b', 'grey'), object('c', 'red'));
    expect(taken()).toEqual(['reconcile c']);
    compare({ a: { release: 'v1', state: 'Settled', reason: 'It is grey' } });
    expect(taken()).toEqual(['reconcile b']);
    compare({});
    expect(taken()).toEqual(['reconcile a']);
  });

  test('lets a workflow start as Settled whether a list or the sweep asks for it, but not for a live change', () => {
    const { tracker, source, compare, settled } = track(object('a', 'grey'));
    compare({});
    tracker.revisit({ name: 'a' }, 'the sweep');
    source.change(object('b', 'grey'), false);
    expect(settled).toEqual(['It is grey', 'It is grey', undefined]);
  });

  test('with a version, skips what its workflow stored, and puts what has changed first', () => {
    const before = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) => object(name, name === 'a' ? 'grey' : 'red'));
    const { tracker } = trackAs('1', before);
    const stored = (name) => ({ release: 'v1', restingDigest: tracker.restingDigest({ name }) });
    const [a, b, c, , , f] = before;
    const written = object('e', 'red', { resourceVersion: '2' });
    const { compare, taken } = trackAs('1', [a, b, c, object('d', 'blue'), written, f, object('g', 'red')]);
    expect(taken()).toEqual([]);
    compare({
      b: { release: 'v1' },
      c: stored('c'),
      d: stored('d'),
      e: stored('e'),
      f: { ...stored('f'), release: 'v0' },
    });
    expect(taken()).toEqual([...'degbfa'].map((name) => `reconcile ${name}`));
  });

  test('has no digest to store without a version, or while its caches may be behind', () => {
    const key = { name: 'a' };
    expect(track(object('a', 'red')).tracker.restingDigest(key)).toBeUndefined();
    const { tracker, source } = trackAs('1', [object('a', 'red')]);
    const digest = tracker.restingDigest(key);
    source.failure(new Error('connection reset'));
    expect(tracker.restingDigest(key)).toBeUndefined();
    source.contact();
    expect([tracker.restingDigest(key), typeof digest]).toEqual([digest, 'string']);
    source.relist();
    expect(tracker.restingDigest(key)).toBeUndefined();
  });

  test('takes a kind that is not installed as up to date, between its retries too', () => {
    const { source } = track();
    for (const retry of [1, 2]) {
      source.relist();
      source.failure(new KubeError(404, `not found ${retry}`));
      expect(source.behind).toBe(false);
    }
  });

  test('lets nothing rest if it started with an object that it cannot read', () => {
    const unreadable = Object.defineProperty(object('bad'), 'colour', { get: () => JSON.parse('') });
    expect(trackAs('1', [object('a', 'red'), unreadable]).taken()).toContain('reconcile a');
  });

  test.each([
    { status: { observedGeneration: -1 } },
    { status: { observedGeneration: 1, conditions: [{ type: 'Stalled' }] } },
    object('a', 'grey', { deletionTimestamp: 'now' }),
    object('a', 'grey', { annotations: { 'pawl.dev/suspended': 'true' } }),
  ])('does not take %j as resting', (fields) =>
    expect(track({ ...object('a', 'grey'), ...fields }).taken()).toEqual(['reconcile a']),
  );

  test('finds that resources have gone when their whole kind goes with no event', () => {
    const { source, taken } = track(object('a', 'red'));
    taken();
    source.failure(new KubeError(404, 'not found'));
    expect(taken()).toEqual(['retry a!']);
  });

  test('signals a resource whose forecast throws', () =>
    expect(track(object('a', '?')).taken()).toEqual(['reconcile a']));

  test('carries on past a resource whose digest throws', () => {
    const { source, taken } = track(object('bad', undefined), object('good', 'red'));
    expect(taken()).toEqual(['reconcile bad', 'reconcile good']);
    source.change(object('bad', 'red'), false);
    expect(taken()).toEqual(['reconcile bad!']);
  });
});

describe('the tracker of a virtual kind', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  /** Things are keyed by name and count as ripe once `ripeAt` has passed. */
  function track(digester = {}) {
    const quiet = new Proxy({}, { get: () => () => undefined });
    const installation = { scope: {}, log: quiet, readiness: quiet, metrics: new Registry() };
    const opened = [];
    const source = (name) =>
      new Source({ name, selector: '' }, async () => void opened.push(name), installation);
    const sources = { things: source('things'), extras: source('extras') };
    function watch(watches) {
      const interest = {
        keep: ({ metadata, ...rest }) => ({ ...metadata, ...rest }),
        affects: (each) => [each],
      };
      const things = watches.follow('things', undefined, interest);
      watches.watch({}, { ...interest, optional: true });
      function digest(key) {
        const { colour, ripeAt = 0 } = things.get(key);
        if (ripeAt > Date.now()) watches.recheck(key, ripeAt - Date.now());
        return [colour, ripeAt <= Date.now()];
      }
      return { keys: () => things.values(), exists: (key) => !!things.get(key), digest, ...digester };
    }
    const wakes = [];
    const wake = ({ name }, { signal }) => wakes.push(`${signal} ${name}`);
    const ports = { follow: () => sources.things, watch: () => sources.extras, wake };
    new Tracker({ resource: { virtual: 'named' }, watch }, installation, ports).start();
    const put = (fields, deleted = false) =>
      sources.things.change({ metadata: { name: 'a' }, ...fields }, deleted);
    function sync() {
      sources.things.relist().commit();
      sources.extras.failure(new KubeError(404, 'not found'));
    }
    return { opened, sync, put, taken: () => wakes.splice(0) };
  }

  test('opens its other watches after the first has listed, and does without an optional kind', () => {
    const { opened, sync, put, taken } = track();
    expect(opened).toEqual(['things']);
    sync();
    expect(opened).toEqual(['things', 'extras']);
    put({});
    put({}, true);
    expect(taken()).toEqual(['reconcile a', 'reconcile a']);
  });

  test('signals a digest that changes with time alone', () => {
    const { sync, put, taken } = track();
    sync();
    put({ ripeAt: Date.now() + 30_000 });
    taken();
    jest.advanceTimersByTime(29_999);
    expect(taken()).toEqual([]);
    jest.advanceTimersByTime(1);
    expect(taken()).toEqual(['reconcile a']);
  });

  test('holds changes back for the minimum interval, and then signals them as one', () => {
    const { sync, put, taken } = track({ minIntervalMs: 10_000 });
    sync();
    put({ colour: 'red' });
    taken();
    for (const colour of ['green', 'blue', 'green']) put({ colour });
    expect(taken()).toEqual(['reconcile a']);
    jest.advanceTimersByTime(10_000);
    expect(taken()).toEqual(['reconcile a']);
    jest.advanceTimersByTime(60_000);
    expect(taken()).toEqual([]);
  });
});
