import fc from 'fast-check';
import { concernsPd, decideSize, mostReached } from '../../controllers/cluster/domain/holds.ts';
import { operatorV1 } from '../../controllers/cluster/domain/operator-v1.ts';
import { operatorV2 } from '../../controllers/cluster/domain/operator-v2.ts';
import { whyUnhealthy } from '../../controllers/cluster/domain/pd.ts';

const holds = (...args) => fc.assert(fc.property(...args), { seed: 4, numRuns: 400 });

describe('a change to the database', () => {
  const size = (version, tikv, pd = 3) => ({ version, replicas: { pd, tikv, tidb: 2 } });
  const running = ({ version, replicas }) =>
    Object.fromEntries(
      Object.entries(replicas).map(([name, count]) => [
        name,
        { version, replicas: count, readyReplicas: count },
      ]),
    );
  const report = (...states) => ({
    members: ['a', 'b', 'c'].map((name) => ({ name, healthy: true })),
    leader: 'a',
    stores: states.map((state, index) => ({ address: `tikv-${index}.peer:20160`, state })),
    maxReplicas: 3,
  });
  const up = (count) => report(...Array(count).fill('Up'));
  const silent = { unreachable: 'timeout' };

  test.each([
    [3, 2, up(3), 3, /max-replicas/],
    [4, 3, up(4), 3, undefined],
    [4, 3, silent, 4, /PD does not answer/],
    [4, 3, report('Up', 'Up', 'Up', 'Disconnected'), 4, /tikv-3 is not Up/],
    [5, 4, up(3), 5, /only 3 stores are Up/],
    [3, 4, report('Up', 'Up', 'Up', 'Offline'), 3, /tikv-3 is still handing over/],
    [3, 4, report('Up', 'Up', 'Down'), 4, undefined],
    [3, 4, silent, 4, undefined],
  ])('from %d to %d TiKV: %#', (from, to, pd, applied, why) => {
    const decided = decideSize(size('v8.5.2', to), running(size('v8.5.2', from)), pd);
    expect(decided.replicas.tikv).toBe(applied);
    expect(decided.holds).toMatchObject(
      why ? [{ cause: 'ScaleBlocked', message: expect.stringMatching(why) }] : [],
    );
  });

  test.each([
    ['has not begun', up(4), 3],
    ['has left a pod whose store is a tombstone', up(3), 3],
    ['cannot be seen', silent, 3],
    ['cannot begin, for lack of stores', report('Up', 'Down', 'Up', 'Up'), 5],
  ])(
    'takes operator v1 past a scale-in that %s only if no pod can be left without a store',
    (_, pd, applied) => {
      const part = (replicas) => ({ replicas });
      const spec = { version: 'v8.5.2', pd: part(3), tikv: part(3), tidb: part(2) };
      const decided = (pods) =>
        decideSize(
          size('v8.5.2', 5),
          operatorV1.read([{ spec, status: { tikv: { statefulSet: part(pods) } } }]),
          pd,
        );
      expect([decided(4).replicas.tikv, decided(3).replicas.tikv]).toEqual([applied, 5]);
    },
  );

  test('compares versions as numbers, scales before it upgrades, and finishes an upgrade applied in part', () => {
    const live = running(size('v8.9.0', 3));
    expect(decideSize(size('v8.10.0', 3), live, up(3))).toMatchObject({ version: 'v8.10.0', holds: [] });
    expect(decideSize(size('v8.10.0', 4), live, up(4))).toMatchObject({
      ...size('v8.9.0', 4),
      holds: [{ cause: 'UpgradeBlocked' }],
    });
    const begun = { ...live, pd: { ...live.pd, version: 'v8.10.0' } };
    expect(decideSize(size('v8.10.0', 3), begun, silent)).toMatchObject({ version: 'v8.10.0', holds: [] });
    expect(decideSize(size('v8.9.0', 3), begun, up(3)).holds).toMatchObject([
      { cause: 'DowngradeRefused', permanent: true },
    ]);
  });

  test('counts the replicas that a scale-out reached, though it never completes, and no spare pod', () => {
    const live = { tikv: { replicas: 9, readyReplicas: 8 }, tidb: { replicas: 2, readyReplicas: 3 } };
    expect(mostReached({ pd: 3, tikv: 3, tidb: 2 }, live)).toEqual({ pd: 3, tikv: 8, tidb: 2 });
  });

  test('keeps PD’s count until operator v2 has bootstrapped it', () => {
    const live = running(size('v8.5.2', 3));
    live.pd.replicasFixed = true;
    expect(decideSize(size('v8.5.2', 3, 5), live, silent)).toMatchObject({
      replicas: { pd: 3 },
      holds: [{ state: 'Waiting' }],
    });
  });

  test('never lowers the version, and shrinks or upgrades only on PD’s word', () => {
    const minor = fc.integer({ min: 8, max: 11 });
    const count = fc.integer({ min: 1, max: 6 });
    const states = fc.array(fc.constantFrom('Up', 'Up', 'Up', 'Up', 'Down', 'Offline'), { maxLength: 6 });
    const answer = fc.oneof(
      fc.constant(silent),
      count.map(up),
      states.map((each) => report(...each)),
    );
    holds(minor, minor, count, count, answer, (oldMinor, newMinor, from, to, pd) => {
      const [wanted, live] = [size(`v8.${newMinor}.0`, to), running(size(`v8.${oldMinor}.0`, from))];
      const { holds: held, ...decided } = decideSize(wanted, live, pd);
      const minorNow = Number(decided.version.split('.')[1]);
      expect(minorNow).toBeGreaterThanOrEqual(oldMinor);
      if (minorNow > oldMinor) expect([from, whyUnhealthy(pd, wanted.replicas)]).toEqual([to, undefined]);
      if (decided.replicas.tikv < from)
        expect([to >= 3, pd.stores.every(({ state }) => state === 'Up')]).toEqual([true, true]);
      expect(held.length === 0).toBe(minorNow === newMinor && decided.replicas.tikv === to);
      if (!concernsPd(wanted, live)) expect(decideSize(wanted, live, silent)).toMatchObject(decided);
    });
  });

  test.each([
    [{ members: [{ name: 'a', healthy: true }] }, 'PD has 1 of 3 members'],
    [{ members: ['a', 'b', 'c'].map((name) => ({ name, healthy: name !== 'b' })) }, 'PD reports b unhealthy'],
    [{ leader: undefined }, 'PD has no leader'],
    [{ stores: undefined }, 'TiKV has not bootstrapped'],
    [report('Up', 'Up', 'Down'), '2 of 3 TiKV stores are Up'],
    [report('Up', 'Up', 'Up', 'Offline'), undefined],
  ])('finds PD healthy or says why not: %#', (change, why) => {
    expect(whyUnhealthy({ ...up(3), ...change }, { pd: 3, tikv: 3 })).toBe(why);
  });

  test('is done under operator v1 only once each part shows it, and the operator has had time', () => {
    const part = (readyReplicas) => ({
      phase: 'Normal',
      image: 'pingcap/x:v8.5.2',
      statefulSet: { readyReplicas },
    });
    const status = {
      conditions: [{ type: 'Ready', status: 'True' }],
      pd: part(3),
      tikv: part(3),
      tidb: part(2),
    };
    const why = (change, settled = true, annotations = {}) =>
      operatorV1.whyUnready(
        [{ metadata: { annotations }, status: { ...status, ...change } }],
        size('v8.5.2', 3),
        settled,
      );
    expect(why({})).toBeUndefined();
    expect(why({}, false)).toMatch(/may not have seen/);
    expect(why({}, true, { 'tidb.pingcap.com/smooth-upgrade-ddl-paused': 'true' })).toMatch(/schema changes/);
    expect(why({ conditions: null })).toMatch(/not Ready/);
    expect(why({ tikv: part(4) })).toMatch(/4 of 3/);
    expect(why({ tikv: { ...part(3), phase: 'Upgrade' } })).toMatch(/Upgrade/);
    expect(why({ tidb: { ...part(2), image: 'pingcap/x:v8.5.1' } })).toMatch(/does not run v8.5.2/);
  });

  test.each([
    [{}, undefined],
    [{ observedGeneration: 1 }, /not seen the last change/],
    [{ readyReplicas: 2 }, /2 of 3 ready/],
    [{ updatedReplicas: 2 }, /2 of 3 updated/],
    [{ version: 'v8.5.1' }, /does not run/],
    [{ conditions: [{ type: 'Ready', status: 'True' }] }, /not Synced/],
  ])('is done under operator v2 only once each group shows it: %j', (change, why) => {
    const conditions = ['Ready', 'Synced'].map((type) => ({ type, status: 'True' }));
    const group = (count, own) => ({
      metadata: { generation: 2 },
      status: {
        observedGeneration: 2,
        version: 'v8.5.2',
        readyReplicas: count,
        updatedReplicas: count,
        conditions,
        ...own,
      },
    });
    expect(operatorV2.whyUnready([{}, group(3), group(3, change), group(2)], size('v8.5.2', 3))).toEqual(
      why && expect.stringMatching(why),
    );
  });
});
