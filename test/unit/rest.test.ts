import { jest } from '@jest/globals';
import fc from 'fast-check';
import { isDeepStrictEqual } from 'node:util';
import { digestToStore } from '../../domain/rest.ts';
import { restingDigestOf } from '../../starters/watcher/essentials.ts';
import { releaseOf, trustedVersion } from '../../starters/release.ts';
import { Rests } from '../../starters/watcher/rests.ts';

const seeded = { seed: 20_270_101 };

test('a workflow never stores a digest that the watcher saw before its last pass had long ended', () => {
  const time = fc.integer({ min: 0, max: 10_000 });
  fc.assert(
    fc.property(time, time, time, (seenAt, passEndedAt, now) => {
      const stored = digestToStore({ restingDigest: 'd', seenAt }, passEndedAt, now);
      expect(stored).toBe(seenAt - passEndedAt >= 3_000 && now - passEndedAt >= 3_000 ? 'd' : undefined);
    }),
    seeded,
  );
  expect(digestToStore({ restingDigest: 'd', seenAt: 9_000 }, NaN, 9_000)).toBeUndefined();
  for (const hint of [undefined, null, 'd', { restingDigest: 1, seenAt: 9_000 }, { restingDigest: 'd' }])
    expect(digestToStore(hint, 0, 9_000)).toBeUndefined();
});

test('two digests have one hash only if they are equal, in whatever order their keys and sets are', () => {
  const hashOf = (digest) => restingDigestOf({ name: 'a' }, undefined, digest);
  const values = [undefined, null, NaN, Infinity, 1, '1', 1n, [], {}, new Set(), new Map()];
  const digest = fc.anything({
    maxDepth: 2,
    maxKeys: 2,
    key: fc.constantFrom('a', 'b'),
    values: [fc.constantFrom(...values)],
    withSet: true,
  });
  fc.assert(
    fc.property(digest, digest, (one, other) => {
      expect(hashOf(one) === hashOf(other)).toBe(isDeepStrictEqual(one, other));
    }),
    { ...seeded, numRuns: 500 },
  );
  expect(hashOf({ a: new Set([{ b: 1 }, { b: 2 }]), c: 1 })).toBe(
    hashOf({ c: 1, a: new Set([{ b: 2 }, { b: 1 }]) }),
  );
  const long = (last) => [[[[[...Array(200).fill(0), `${'x'.repeat(20_000)}${last}`]]]]];
  expect(hashOf(Buffer.from('x'.repeat(99) + 1))).not.toBe(hashOf(Buffer.from('x'.repeat(99) + 2)));
  expect(hashOf(long(1))).not.toBe(hashOf(long(2)));
});

test('a new version is a new release, and a secret setting that is set hides the version', async () => {
  const controller = (version) => ({ settings: { url: { secret: true } }, reconcilers: [{ version }] });
  expect(await releaseOf(controller('1'), {})).not.toBe(await releaseOf(controller('2'), {}));
  expect(trustedVersion(controller('1'), { version: '1' }, {})).toBe('1');
  expect(trustedVersion(controller('1'), { version: '1' }, { url: 'postgres://db' })).toBeUndefined();
});

describe('the sweep asks a workflow to store its digest', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  /** Each call sweeps after another 20 s, and returns the ids that were signalled. */
  function sweeper() {
    const rests = new Rests('v1', 30_000);
    return async (memos, digest = 'd') => {
      jest.advanceTimersByTime(20_000);
      const signalled = [];
      const running = Object.entries(memos).map(([workflowId, memo]) => ({
        workflowId,
        memo: { state: 'Settled', release: 'v1', ...memo },
      }));
      await rests.store(running, {
        digestOf: () => digest,
        signal: async (run) => void signalled.push(run.workflowId),
      });
      return signalled;
    };
  }

  test('once that has stayed the same for the wait, and again only after another wait', async () => {
    const sweep = sweeper();
    const counts = [];
    for (const digest of 'aabbbbbb') counts.push((await sweep({ one: {} }, digest)).length);
    expect(counts).toEqual([0, 0, 0, 0, 1, 0, 0, 1]);
  });

  test('unless it has that digest, is at work or Stuck, or has had no pass under this release', async () => {
    const sweep = sweeper();
    const memos = {
      ...Object.fromEntries(
        ['Settled', 'Waiting', 'Suspended', 'Progressing', 'Stuck'].map((state) => [state, { state }]),
      ),
      stored: { restingDigest: 'd' },
      outdated: { restingDigest: 'c' },
      earlier: { release: 'v0' },
    };
    await sweep(memos);
    await sweep(memos);
    expect(await sweep(memos)).toEqual(['Settled', 'Waiting', 'Suspended', 'outdated']);
  });
});

describe('a workflow that keeps showing another release', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  /** Sweeps every 20 s, and returns the ids that each sweep would give a pass. */
  async function renewed(sweeps) {
    const rests = new Rests('v1', 30_000);
    const ids = [];
    for (const { releases, current = true } of sweeps) {
      jest.advanceTimersByTime(20_000);
      const running = releases.map((release, id) => ({ workflowId: `${id}`, memo: { release } }));
      const due = await rests.toRenew(running, async () => current);
      ids.push(due.map(({ workflowId }) => workflowId).join(''));
    }
    return ids;
  }
  const times = (count, sweep) => Array(count).fill(sweep);

  test('gets another pass, and then more at ever longer intervals', async () => {
    const ids = await renewed(times(12, { releases: ['v0', 'v1', undefined] }));
    expect(ids.join(',')).toBe(',,02,,,02,,,,,,02');
  });

  test('gets it only when the old workers are gone, however long that takes', async () => {
    const ids = await renewed([
      ...times(51, { releases: ['v0'], current: false }),
      ...times(4, { releases: ['v0'] }),
    ]);
    expect(ids).toEqual([...times(52, ''), '0', '', '']);
  });

  test('gets no more once a new worker has run it', async () => {
    const ids = await renewed([...times(3, { releases: ['v0'] }), ...times(9, { releases: ['v1'] })]);
    expect(ids.join('')).toBe('0');
  });
});
