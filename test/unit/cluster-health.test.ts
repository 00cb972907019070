// Ready and Degraded.
import fc from 'fast-check';
import { failure, READY, TASK_NAMES, waitFor } from '../../controllers/cluster/domain/graph.ts';
import { healthOf } from '../../controllers/cluster/domain/health.ts';
import { unlabelledStores } from '../../controllers/cluster/domain/pd.ts';
import { hasShrunk, statusAfter } from '../../controllers/cluster/domain/status.ts';
import { clusterOf } from '../support/cluster-objects.ts';

/** Each store is its zone's letter, in capitals if it is down, or `-` and `X` with no zone. */
function report(stores = 'abc', members = [true, true, true], maxReplicas = 3) {
  return {
    members: members.map((healthy, index) => ({ name: `pd-${index}`, healthy })),
    leader: 'pd-0',
    maxReplicas,
    replication: { 'location-labels': 'zone,host' },
    stores: [...stores].map((letter, index) => ({
      address: `tikv-${index}.peer:20160`,
      state: /[A-Z]/.test(letter) ? 'Down' : 'Up',
      labels: { host: `n${index}`, zone: /[-X]/.test(letter) ? undefined : letter.toLowerCase() },
      regions: 10,
    })),
  };
}
const counts = ({ pd = 3, tikv = 3, tidb = 2 } = {}) => ({
  pd: { replicas: 3, ready: pd },
  tikv: { replicas: 3, ready: tikv },
  tidb: { replicas: 2, ready: tidb },
});
const resultsOf = (verdicts) =>
  Object.fromEntries(TASK_NAMES.map((name) => [name, { verdict: verdicts[name] ?? READY }]));

function conditions(verdict, phase = 'Running') {
  const cluster = clusterOf({ status: { phase, endpoint: 'db:4000' } });
  const status = statusAfter(cluster, resultsOf({ 'pd-health': verdict }), new Date());
  return status.conditions.map((each) => `${each.status}/${each.reason}`);
}

test.each([
  ['all well', {}, report(), 'True/Available', 'False/Healthy'],
  ['no TiDB', { tidb: 0 }, report(), 'False/TiDBUnavailable', 'True/TiDBDegraded'],
  ['one TiDB of two', { tidb: 1 }, report(), 'True/Available', 'True/TiDBDegraded'],
  ['one sick PD', {}, report('abc', [true, false, true]), 'True/Available', 'True/PDDegraded'],
  ['two sick PDs', {}, report('abc', [true, false, false]), 'False/PDUnhealthy', 'True/PDDegraded'],
  ['no leader', {}, { ...report(), leader: undefined }, 'False/PDUnhealthy', 'True/PDUnhealthy'],
  ['one store down', {}, report('Abc'), 'True/Available', 'True/TiKVDegraded'],
  ['a zone down', {}, report('AAbbcc'), 'True/Available', 'True/TiKVDegraded'],
  ['stores down in two zones', {}, report('AaBbcc'), 'False/TiKVUnavailable', 'True/TiKVDegraded'],
  ['one of two zones down', {}, report('AAbb'), 'False/TiKVUnavailable', 'True/TiKVDegraded'],
  ['two stores down in no known zone', {}, report('XX----'), 'False/TiKVUnavailable', 'True/TiKVDegraded'],
  [
    'two stores down of five copies',
    {},
    report('ABcde', undefined, 5),
    'True/Available',
    'True/TiKVDegraded',
  ],
  ['no TiKV pod, before PD notices', { tikv: 0 }, report(), 'False/TiKVUnavailable', 'True/TiKVDegraded'],
  [
    'a broken way to PD',
    {},
    { unreachable: 'bad certificate' },
    'Unknown/PDUnreachable',
    'Unknown/PDUnreachable',
  ],
  [
    'a silent PD with one pod',
    { pd: 1 },
    { unreachable: 'timeout' },
    'False/PDUnreachable',
    'True/PDDegraded',
  ],
  [
    'a PD that says it is down',
    {},
    { unreachable: 'no leader', down: true },
    'False/PDUnreachable',
    'True/PDUnreachable',
  ],
])('with %s', (_, ready, pd, ...expected) => {
  expect(conditions({ ...READY, health: healthOf(counts(ready), pd) })).toEqual(expected);
});

test('a failed store that PD has emptied is not missed', () => {
  const pd = report('ABabc');
  for (const store of pd.stores.slice(0, 2)) store.regions = 0;
  expect(healthOf(counts(), pd)).toEqual({ outage: undefined, faults: [] });
});

test('a read that fails is no outage, and a database that is starting is not degraded', () => {
  expect(conditions(failure('TaskFailed', 'oops', false))).toEqual(Array(2).fill('Unknown/NotChecked'));
  const health = healthOf(counts({ tidb: 0 }), report());
  expect(conditions({ ...READY, health }, 'Creating')).toEqual(['False/TiDBUnavailable', 'False/Creating']);
});

test('it serves exactly when every placement of three copies in three zones keeps a majority', () => {
  const layouts = fc.array(fc.constantFrom(...'abcdABCD'), { maxLength: 5 });
  const first = fc.tuple(...['aA', 'bB', 'cC'].map((zone) => fc.constantFrom(...zone)));
  const property = fc.property(first, layouts, (zones, more) => {
    const stores = [...zones, ...more].join('');
    const zonesHit = new Set(stores.match(/[A-Z]/g));
    expect(healthOf(counts(), report(stores)).outage === undefined).toBe(zonesHit.size < 2);
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test('a store that has no zone is pointed out', () => {
  expect([unlabelledStores(report('abc')), unlabelledStores(report('ab-'))]).toMatchObject([
    [],
    [{ reason: 'StoresUnlabelled', message: expect.stringContaining('no zone label') }],
  ]);
});

test('the size that the database has reached is recorded while a node group stays degraded', () => {
  const cluster = clusterOf({
    status: { phase: 'Modifying', db: { replicas: { pd: 3, tikv: 5, tidb: 3 } } },
  });
  const degraded = { 'node-pools': failure('NodePoolFailed', 'DEGRADED', false) };
  expect(statusAfter(cluster, resultsOf(degraded), new Date()).db.replicas.tikv).toBe(3);
  expect(hasShrunk(cluster, resultsOf({ ...degraded, database: waitFor('DatabaseNotReady', 'slow') }))).toBe(
    false,
  );
});

test.each([
  [5_000, undefined],
  [60_000, 'TiKVUnavailable'],
])('an Offline store that was last heard %d ms before the others gives the outage %s', (silentMs, reason) => {
  const answer = report('aaBc');
  answer.stores = answer.stores.map((store, index) =>
    index === 0
      ? { ...store, state: 'Offline', heardAt: 100_000 - silentMs }
      : { ...store, heardAt: 100_000 },
  );
  expect(healthOf(counts(), answer).outage?.reason).toBe(reason);
});
