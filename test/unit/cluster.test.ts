import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { LuaFactory } from 'wasmoon';
import { parse } from 'yaml';
import { covers } from '../../controllers/cluster/domain/compare.ts';
import { whySkipped } from '../../controllers/cluster/domain/dry-run.ts';
import { failure, NEEDS, READY, TASK_NAMES, waitFor } from '../../controllers/cluster/domain/graph.ts';
import { chooseKey, mayBeUnseen } from '../../controllers/cluster/domain/keys.ts';
import { namesOf } from '../../controllers/cluster/domain/names.ts';
import { poolsOf, scalingChange } from '../../controllers/cluster/domain/pools.ts';
import { networkState } from '../../controllers/cluster/domain/references.ts';
import { isPermanentAwsCode } from '../../controllers/cluster/domain/refusal.ts';
import { Clusters } from '../../controllers/cluster/domain/resource.ts';
import { newlyReady, outcomeAfter, statusAfter } from '../../controllers/cluster/domain/status.ts';
import { isOurVolume, storageClassOf } from '../../controllers/cluster/domain/storage.ts';
import { commonStatus } from '../../domain/report.ts';
import { validated } from '../../domain/resource.ts';
import { blueprintOf, clusterOf } from '../support/cluster-objects.ts';

const holds = (...args) => fc.assert(fc.property(...args), { seed: 4, numRuns: 150 });
const names = namesOf(clusterOf());

test.each([
  ['a version from before the oldest that is allowed', { version: 'v6.1.7' }],
  ['a provider from a newer CRD', { kubernetes: { provider: 'aks', name: 'data' } }],
  ['no ConfigRevision', { configRevisionRef: {} }],
])('a stored Cluster with %s reaches the controller whole', (_, spec) => {
  const cluster = clusterOf({ spec });
  expect(validated(Clusters, cluster)).toMatchObject(cluster);
});

test('a StorageClass with other parameters is replaced only if it is the Cluster’s own', () => {
  const { metadata, mustRecreate } = storageClassOf(blueprintOf('eks'));
  const parameters = { type: 'io2' };
  expect(mustRecreate({ metadata, parameters })).toBe(true);
  expect(mustRecreate({ metadata: { name: metadata.name }, parameters })).toBe(false);
});

test('names come from the uid, or from an id that is already fixed', () => {
  expect(names).toMatchObject({
    id: '666ff6cc',
    base: 'pawl-666ff6cc',
    namespace: 'tidb-shop-666ff6cc',
    owner: 'team/shop',
  });
  const annotations = { 'cloud.pawl.dev/id': 'aaaaaaaa' };
  expect(
    [undefined, { id: 'bbbbbbbb' }].map((status) => namesOf(clusterOf({ annotations, status })).id),
  ).toEqual(['aaaaaaaa', 'bbbbbbbb']);
});

test('a task needs only earlier ones, so the reverse order destroys nothing that is in use', () => {
  expect(
    TASK_NAMES.filter((name, index) => NEEDS[name].some((need) => TASK_NAMES.indexOf(need) >= index)),
  ).toEqual([]);
});

describe('pools', () => {
  test('are one for each zone, sized for the larger of the wanted and the running count', () => {
    const pools = (replicas, running) =>
      poolsOf(
        blueprintOf('eks', {
          spec: { tikv: { replicas, machineType: 'm' } },
          status: { db: { replicas: { tikv: running } } },
        }),
      );
    expect(pools(4).map(({ name, nodes }) => [name, nodes])).toEqual(
      [0, 1, 2].map((zone) => [`pawl-666ff6cc-tikv-${zone}`, 2]),
    );
    expect([pools(3, 7)[0].nodes, pools(7, 3)[0].nodes]).toEqual([3, 3]);
  });

  test('never lose a node to a resize, and need only one', () => {
    const size = fc.integer({ min: 0, max: 6 });
    holds(
      fc.integer({ min: 1, max: 6 }),
      fc.record({ minSize: size, maxSize: size, desiredSize: size }),
      (nodes, live) => {
        const after = { ...live, ...scalingChange(nodes, live) };
        const desiredSize = Math.max(nodes, live.desiredSize);
        expect(after).toEqual({ minSize: nodes, maxSize: Math.max(nodes + 1, desiredSize), desiredSize });
        expect(scalingChange(nodes, after)).toBeUndefined();
      },
    );
  });
});

describe('keys', () => {
  const key = fc.record({
    state: fc.constantFrom('Enabled', 'Disabled', 'PendingDeletion'),
    createdAt: fc.nat(3),
    tags: fc.constantFrom(
      names.tags,
      names.tags,
      { ...names.tags, 'cloud.pawl.dev/owner': 'other/shop' },
      {},
    ),
  });

  test('that lose are ours, living and unused, and the order of a search decides nothing', () => {
    holds(fc.array(key, { maxLength: 4 }), fc.nat(5), fc.nat(5), (found, recordedAt, aliasedAt) => {
      const tagged = found.map((each, index) => ({ ...each, arn: `arn-${index}` }));
      const search = { tagged, recorded: tagged[recordedAt], aliased: tagged[aliasedAt] };
      const { winner, losers } = chooseKey(names, search);
      for (const loser of losers) {
        expect([loser.tags, loser.state === 'PendingDeletion']).toEqual([names.tags, false]);
        expect([winner, search.recorded, search.aliased]).not.toContain(loser);
      }
      if (search.aliased?.tags !== names.tags) expect(losers).toEqual([]);
      if (search.recorded) expect(winner).toBe(search.recorded);
      expect(chooseKey(names, { ...search, tagged: tagged.toReversed() })).toEqual({ winner, losers });
    });
  });

  test('with no alias yield to the oldest, and a requested one is awaited for five minutes', () => {
    const tagged = [2, 1].map((createdAt) => ({
      arn: `arn-${createdAt}`,
      state: 'Enabled',
      createdAt,
      tags: names.tags,
    }));
    expect(chooseKey(names, { tagged }).winner.arn).toBe('arn-1');
    const requestedAt = new Date(0).toISOString();
    expect([
      mayBeUnseen(requestedAt, 299_999),
      mayBeUnseen(requestedAt, 300_000),
      mayBeUnseen(undefined, 0),
    ]).toEqual([true, false, false]);
  });
});

test('a volume is ours by its claim’s namespace, unless another Cluster has retained it', () => {
  const volume = (namespace, owner) => ({
    metadata: { annotations: { 'cloud.pawl.dev/owner': owner } },
    spec: { claimRef: { namespace } },
  });
  const volumes = [
    volume(names.namespace),
    volume(names.namespace, 'team/shop'),
    volume(names.namespace, 'other/shop'),
    volume('x'),
  ];
  expect(volumes.map((each) => isOurVolume(names, each))).toEqual([true, true, false, false]);
});

test.each([
  [{ cpu: '1', memory: '1Ti', extra: 1 }, { cpu: '1000m', memory: '1024Gi' }, true],
  [{ storage: '1G' }, { storage: '1Gi' }, false],
  [{}, { list: [], text: '', flag: false }, true],
  [{}, { count: 0 }, false],
  [{ flag: true }, { flag: false }, false],
  [{ config: '[a]\n  b = 1\n  c = 2\n' }, { config: 'a.b = 1' }, true],
  [{ config: 'a = 1' }, { config: 'a = 2' }, false],
  [{ config: '[' }, { config: '' }, false],
  [[{ name: 'x' }, { name: 'a', resources: {} }], [{ name: 'a' }], true],
  [['10.0.0.0/8', '0.0.0.0/0'], ['10.0.0.0/8'], false],
])('%j covers %j: %s', (live, wanted, expected) => expect(covers(live, wanted)).toBe(expected));

test('AWS errors are permanent by code, and an unknown one is not', () => {
  const permanent = [
    'AccessDenied',
    'UnauthorizedOperation',
    'InvalidParameterValue',
    'ResourceLimitExceededException',
    'LimitExceededException',
  ];
  const passing = [
    'RequestLimitExceeded',
    'ThrottlingException',
    'ExpiredToken',
    'InvalidGroup.NotFound',
    'ServerException',
    'Novel',
  ];
  expect([...permanent, ...passing].filter(isPermanentAwsCode)).toEqual(permanent);
});

test('a Network is usable, asleep or awaited by its phase', () => {
  const states = [undefined, '', 'Normal', 'PendingDelete', 'Hibernated', 'Creating', 'Hibernating', 'WakeUp']
    .map((phase) => networkState({ metadata: { name: 'n' }, status: { phase } }))
    .map((state) => state.cause ?? state);
  expect(states).toEqual([...Array(4).fill('usable'), 'asleep', ...Array(3).fill('NetworkNotReady')]);
});

describe('the end of a pass', () => {
  const pacing = { tidbResync: 600, tidbPoll: 30, tidbDeadline: 3600 };
  const results = (verdicts = {}) =>
    Object.fromEntries(
      TASK_NAMES.map((name) => [name, { verdict: verdicts[name] ?? { ...READY, health: { faults: [] } } }]),
    );
  const [waits, refused, fails] = [
    waitFor('Slow', 'slow'),
    failure('NotOwned', 'no', true),
    failure('TaskFailed', 'oops', false),
  ];

  test.each([
    ['Creating', 1, {}, 'Running'],
    ['Creating', 1, { service: refused }, 'Creating'],
    ['Running', 1, { access: fails }, 'Running'],
    ['Running', 2, { database: waits }, 'Modifying'],
    ['Modifying', 2, {}, 'Running'],
  ])('in phase %s at generation %d: %#', (phase, generation, verdicts, next) => {
    const cluster = clusterOf({ generation, status: { phase, syncedGeneration: 1 } });
    const status = statusAfter(cluster, results(verdicts), new Date());
    expect([status.phase, 'db' in status]).toEqual([next, !verdicts.database]);
  });

  test.each([
    [{}, { state: 'Settled', recheckMs: 600 }],
    [{ service: waits }, { state: 'Waiting', cause: 'Slow', reason: 'service: slow', recheckMs: 30 }],
    [{ service: refused }, { state: 'Stuck', cause: 'NotOwned', recheckMs: 600 }],
    [
      { namespace: waits, service: refused },
      { state: 'Stuck', cause: 'NotOwned', recheckMs: 30 },
    ],
    [
      { namespace: fails, service: refused },
      { state: 'Stuck', cause: 'NotOwned', backOff: true },
    ],
  ])('names the gravest cause, and comes back as soon as any task wants: %#', (verdicts, outcome) => {
    expect(outcomeAfter(clusterOf(), results(verdicts), pacing)).toMatchObject(outcome);
  });

  test('changes nothing when repeated, and counts a task as passed once', () => {
    holds(
      fc.dictionary(fc.constantFrom(...TASK_NAMES), fc.constantFrom(waits, refused, fails)),
      (verdicts) => {
        const status = statusAfter(
          clusterOf({ status: { phase: 'Creating' } }),
          results(verdicts),
          new Date(0),
        );
        expect(statusAfter(clusterOf({ status }), results(verdicts), new Date(9000))).toEqual(status);
        expect(newlyReady(clusterOf({ status }), results()).sort()).toEqual(Object.keys(verdicts).sort());
      },
    );
  });
});

test('a dry run takes only Clusters that are fully in sync', () => {
  const status = {
    phase: 'Running',
    observedGeneration: 1,
    conditions: [{ type: 'Synced', status: 'True' }],
  };
  const changes = [
    {},
    { spec: { paused: true } },
    { deletionTimestamp: 'now' },
    { generation: 2 },
    { status: { ...status, phase: 'Modifying' } },
  ];
  expect(changes.map((change) => whySkipped(clusterOf({ status, ...change })) === undefined)).toEqual([
    true,
    false,
    false,
    false,
    false,
  ]);
});

test.each([
  ['Settled', false, 'Healthy'],
  ['Waiting', false, 'Progressing'],
  ['Stuck', false, 'Degraded'],
  ['Settled', true, 'Suspended'],
])(
  'a Cluster that serves and is %s (paused: %s) stays Ready, and is %s to Argo CD',
  async (state, paused, health) => {
    const serving = { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] };
    const status = commonStatus(
      { state, cause: 'Cause', reason: 'why' },
      1,
      serving,
      new Date(),
      Clusters.settledCondition,
    );
    expect(status.conditions[0]).toEqual(serving.conditions[0]);

    const lua = await new LuaFactory().createEngine({ enableProxy: false });
    // With Ready last, where it would have the last word.
    lua.global.set('obj', {
      kind: 'Cluster',
      ...clusterOf({ spec: { paused }, status: { ...status, conditions: status.conditions.toReversed() } }),
    });
    const { data } = parse(readFileSync('deploy/argocd-cm.yaml', 'utf8'));
    expect((await lua.doString(data['resource.customizations.health.cloud.pawl.dev_Cluster'])).status).toBe(
      health,
    );
  },
);
