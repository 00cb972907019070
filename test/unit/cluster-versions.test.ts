// Which version and counts the operator is given, and whether it has acted on them.
import fc from 'fast-check';
import { waitFor } from '../../controllers/cluster/domain/graph.ts';
import { decideSize } from '../../controllers/cluster/domain/holds.ts';
import { operatorV1 } from '../../controllers/cluster/domain/operator-v1.ts';
import { operatorV2 } from '../../controllers/cluster/domain/operator-v2.ts';
import { notRestarted, templateAfter, templateHash } from '../../controllers/cluster/domain/restarts.ts';
import { compareVersions, historyOf, versionIn } from '../../controllers/cluster/domain/versions.ts';
import { blueprintOf } from '../support/cluster-objects.ts';

const [GOOD, TYPO] = ['v8.5.2', 'v8.5.33'];
const silent = { unreachable: 'timeout' };
const size = (version, change = {}) => ({ version, replicas: { pd: 3, tikv: 3, tidb: 2, ...change } });
const liveAt = (version, readyPds = 3) => ({
  pd: { version, replicas: 3, readyReplicas: readyPds },
  tikv: { version, replicas: 3, readyReplicas: 3 },
  tidb: { version, replicas: 2, readyReplicas: 2 },
});
const report = (last = GOOD, healthy = false) => ({
  members: [GOOD, GOOD, last].map((version, index) => ({
    name: `pd-${index}`,
    version,
    healthy: index < 2 || healthy,
  })),
  leader: 'pd-0',
  maxReplicas: 3,
  stores: [0, 1, 2].map((index) => ({ address: `tikv-${index}`, state: 'Up', version: '8.5.2' })),
});
const pod = (version, state, lastState = {}, name = 'pd') => ({
  spec: { containers: [{ name, image: `registry:5000/pingcap/${name}:${version}` }] },
  status: { containerStatuses: [{ name, state, lastState }] },
});
const pulling = { waiting: { reason: 'ImagePullBackOff' } };

function decide(wanted, live, witnesses) {
  const all = { recorded: { version: GOOD }, served: [], pods: [], pd: report(), ...witnesses };
  const history = historyOf(live.pd?.version, all);
  const { version, holds } = decideSize(size(wanted), live, all.pd, { history });
  return holds[0] ? `${version} ${holds[0].cause}` : version;
}

test.each([
  ['pingcap/pd:v8.5.2', GOOD],
  ['8.5.2', GOOD],
  ['v8.5.2-20260101-abc', GOOD],
  ['10.0.0.1:5000/pd:v8.5.2@sha256:ab', GOOD],
  ['None', undefined],
])('%s is version %s', (text, version) => expect(versionIn(text)).toBe(version));

describe('with one PD down on a mistyped version', () => {
  const live = liveAt(TYPO, 2);
  const refused = `${TYPO} DowngradeRefused`;

  test.each([
    ['going back', GOOD, {}, GOOD],
    ['the version that was meant', 'v8.5.3', {}, 'v8.5.3'],
    ['a higher one', 'v8.6.0', {}, 'v8.6.0'],
    ['one below what ran', 'v8.5.1', {}, refused],
    ['that, with the status lost', 'v8.5.1', { recorded: undefined }, refused],
    ['going back once PD has seen it start', GOOD, { pd: report(TYPO) }, refused],
    ['going back once a pod runs it', GOOD, { pods: [pod(TYPO, { running: {} })] }, refused],
    [
      'going back once a pod has crashed in it',
      GOOD,
      { pods: [pod(TYPO, { waiting: {} }, { terminated: {} })] },
      refused,
    ],
    ['going back once it is recorded', GOOD, { recorded: { version: GOOD, startedVersion: TYPO } }, refused],
    ['going back once the operator shows it ready', GOOD, { served: [TYPO] }, refused],
    [
      'going back when the pod belies the operator',
      GOOD,
      { served: [TYPO], pods: [pod(TYPO, pulling)] },
      GOOD,
    ],
    [
      'going back when only a sidecar has that tag',
      GOOD,
      { pods: [pod(TYPO, { running: {} }, {}, 'audit-log')] },
      GOOD,
    ],
    ['going back while nobody can tell', GOOD, { pd: silent }, `${TYPO} UpgradeBlocked`],
    ['going back while only the pod can tell', GOOD, { pd: silent, pods: [pod(TYPO, pulling)] }, GOOD],
  ])('%s', (_, wanted, witnesses, expected) => expect(decide(wanted, live, witnesses)).toBe(expected));
});

test('any supported version corrects one that a new Cluster never started in', () => {
  const never = { recorded: undefined, pd: silent };
  expect(['v7.5.0', 'v9.0.0', 'v6.5.0'].map((each) => decide(each, liveAt(TYPO, 0), never))).toEqual([
    'v7.5.0',
    'v9.0.0',
    `${TYPO} Invalid`,
  ]);
});

test('an upgrade that lacks one component’s image can go on to a higher version, which otherwise waits for health', () => {
  const witnesses = { pd: report('v8.5.3') };
  const stalled = { ...witnesses, pods: [pod('v8.5.3', pulling, {}, 'tikv')] };
  expect([witnesses, stalled].map((each) => decide('v8.5.4', liveAt('v8.5.3'), each))).toEqual([
    'v8.5.3 UpgradeBlocked',
    'v8.5.4',
  ]);
});

test('deleting the operator’s objects lets no downgrade through', () =>
  expect(decide('v8.5.1', {}, { pd: silent })).toBe(`${GOOD} DowngradeRefused`));

test('a version that leaves root with no password is reported, and can be left', () => {
  const old = { recorded: { version: 'v6.1.7' }, pd: report(GOOD, true) };
  expect(['v6.1.7', 'v6.5.1'].map((each) => decide(each, liveAt('v6.1.7'), old))).toEqual([
    'v6.1.7 Invalid',
    'v6.5.1',
  ]);
});

test('the operator is never given a version below one that any witness saw start', () => {
  const version = fc.integer({ min: 8, max: 12 }).map((patch) => `v8.5.${patch}`);
  const witness = fc.constantFrom(
    (ran) => ({ recorded: { startedVersion: ran } }),
    (ran) => ({ pd: report(ran) }),
    (ran) => ({ pods: [pod(ran, { running: {} })] }),
    (ran) => ({ served: [ran] }),
  );
  const property = fc.property(version, version, version, witness, (one, other, wanted, saw) => {
    const [ran, asked] = [one, other].sort(compareVersions);
    const [given] = decide(wanted, liveAt(asked), saw(ran)).split(' ');
    expect(compareVersions(given, ran)).toBeGreaterThanOrEqual(0);
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test.each([
  [2, 1, undefined],
  [3, 1, TYPO],
  [0, 3, undefined],
  [1, 3, TYPO],
])(
  'with %d of 3 ready and %d updated, both operators show %s to have served',
  (readyReplicas, updatedReplicas, served) => {
    const counts = { replicas: 3, readyReplicas, updatedReplicas };
    const v1 = {
      spec: { version: TYPO, pd: { replicas: 3 }, tikv: {}, tidb: {} },
      status: { pd: { phase: 'Upgrade', image: `pingcap/pd:${TYPO}`, statefulSet: counts } },
    };
    const v2 = {
      metadata: { generation: 2 },
      spec: { replicas: 3, template: { spec: { version: TYPO } } },
      status: { ...counts, observedGeneration: 2, version: TYPO },
    };
    expect([operatorV1.read([v1]), operatorV2.read([{}, v2])].map(({ pd }) => pd.servedVersion)).toEqual([
      served,
      served,
    ]);
  },
);

test('operator v1 is forced only while PD has never answered it', () => {
  const forced = (status) => operatorV1.forcing([{ spec: { pd: { replicas: 3 } }, status }]) !== undefined;
  expect([undefined, { clusterID: '7' }, { pd: { statefulSet: { readyReplicas: 2 } } }].map(forced)).toEqual([
    true,
    false,
    false,
  ]);
});

test('missing nodes hold back only the replicas that need them', () => {
  const lacking = { tidb: waitFor('NodePoolsNotReady', 'a group is DEGRADED') };
  const decided = (wanted) => decideSize(wanted, liveAt(GOOD), report(GOOD, true), { lacking });
  const holds = [{ cause: 'NodePoolsNotReady', message: 'tidb stays at 2, not 4: a group is DEGRADED' }];
  expect(decided(size(GOOD, { tidb: 4, tikv: 6 }))).toMatchObject({ ...size(GOOD, { tikv: 6 }), holds });
  expect(decided(size('v8.5.3', { tidb: 4 }))).toMatchObject({ ...size('v8.5.3'), holds });
  expect(decided(size(GOOD, { tidb: 1 }))).toEqual({ ...size(GOOD, { tidb: 1 }), holds: [] });
});

test('operator v2 may undo a scale-in that cannot finish', () => {
  const pd = report(GOOD, true);
  pd.stores.push({ address: 'tikv-3', state: 'Offline' });
  const group = { metadata: {}, spec: { replicas: 3, template: { spec: { version: GOOD } } } };
  const { tikv } = operatorV2.read([{}, undefined, group]);
  expect(decideSize(size(GOOD, { tikv: 4 }), { ...liveAt(GOOD), tikv }, pd).replicas.tikv).toBe(4);
});

describe('a change under operator v1', () => {
  const hash = (cpu, tikv) =>
    templateHash(blueprintOf('eks', { spec: { tikv: { cpu } }, revision: { config: { tikv } } }), 'tikv');
  const pods = (...revisions) =>
    revisions.map((revision, index) => ({
      metadata: { name: `p${index}`, labels: { 'controller-revision-hash': revision } },
    }));

  test('is one only if its meaning differs', () => {
    const before = hash(2, 'a = 1\nb.c = 2');
    const after = [hash('2000m', '# why\na = 1\n[b]\nc = 2'), hash(4, 'a = 1\nb.c = 2'), hash(2, 'a = 1')];
    expect(after.map((each) => each === before)).toEqual([true, false, false]);
  });

  test('is none if the operator gives TiDB the same file', () => {
    const ofTidb = (tidb, status) =>
      templateHash(blueprintOf('eks', { status, revision: { config: { tidb } } }), 'tidb');
    const texts = [
      'log.file.max-backups = 3',
      '[log]',
      'initialize-sql-file = "a"',
      'log.file.max-backups = 4',
    ];
    expect(texts.map((text) => ofTidb(text) === ofTidb(''))).toEqual([true, true, true, false]);

    // TiKV's hash is of its whole configuration, as TiDB's is in a status that release 0.1.0 wrote.
    const revision = { images: { tikv: 'pingcap/tidb' }, config: { tikv: texts[0] } };
    const whole = templateHash(blueprintOf('eks', { revision }), 'tikv');
    expect(ofTidb(texts[0], { db: { templates: { tidb: { hash: whole } } } })).toBe(whole);
  });

  test('is done only once no pod is as it was, unless it is taken back', () => {
    const recorded = templateAfter(undefined, 'old', pods('r1', 'r1'));
    expect(templateAfter(recorded, 'new', pods('r1', 'r1'))).toEqual({ hash: 'old', revision: 'r1' });
    expect(notRestarted(recorded, 'new', pods('r1', 'r2'))).toEqual(['p0']);
    expect(notRestarted(recorded, 'old', pods('r1', 'r1'))).toEqual([]);
    expect(templateAfter(recorded, 'new', pods('r2', 'r2'))).toEqual({ hash: 'new', revision: 'r2' });
  });
});
