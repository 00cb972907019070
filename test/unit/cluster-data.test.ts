import fc from 'fast-check';
import { CLUSTER_ID, DEFER_DELETING, replicaOf, STORE_ID } from '../../controllers/cluster/domain/claims.ts';
import {
  holdingsOf,
  isAccepted,
  lossRefusal,
  lostComponents,
  remainsOf,
} from '../../controllers/cluster/domain/data-loss.ts';
import { isInherited } from '../../controllers/cluster/domain/keys.ts';
import { ID } from '../../controllers/cluster/domain/names.ts';
import { fateOf } from '../../controllers/cluster/domain/unused-volumes.ts';
import { clusterOf } from '../support/cluster-objects.ts';

const claim = (name, volumeName, metadata = {}, status = {}) => ({
  metadata: { name, uid: `uid-${volumeName}`, ...metadata },
  spec: { volumeName },
  status,
});

test('a claim’s name tells its pod, and its name in PD', () => {
  const names = [
    'tikv-db-tikv-12',
    'pd-db-pd-0',
    'data-tikv-tikv-x7k2p9',
    'data-pd-pd-x7k2p9',
    'tikv-backup',
  ];
  expect(names.map(replicaOf)).toEqual([
    { component: 'tikv', pod: 'db-tikv-12', nameInPd: 'db-tikv-12', ordinal: 12 },
    { component: 'pd', pod: 'db-pd-0', nameInPd: 'db-pd-0', ordinal: 0 },
    { component: 'tikv', pod: 'tikv-tikv-x7k2p9', nameInPd: 'tikv-tikv-x7k2p9' },
    { component: 'pd', pod: 'pd-pd-x7k2p9', nameInPd: 'pd-x7k2p9' },
    undefined,
  ]);
});

describe('a loss of data', () => {
  const recorded = (tikv) => clusterOf({ status: { data: { planeUid: 'here', pd: ['p'], tikv } } });
  const cluster = recorded(['a', 'b']);
  const pd = claim('pd-db-pd-0', 'p');

  test.each([
    ['one store on a new volume', [pd, claim('tikv-db-tikv-0', 'a'), claim('tikv-db-tikv-1', 'new')], []],
    ['every store on a new volume', [pd, claim('tikv-db-tikv-0', 'new')], ['tikv']],
    ['no claim of PD', [claim('data-tikv-tikv-x', 'a')], ['pd']],
    [
      'a claim that is being deleted',
      [pd, claim('tikv-db-tikv-0', 'a', { deletionTimestamp: 'now' })],
      ['tikv'],
    ],
    ['a claim that lost its volume', [pd, claim('tikv-db-tikv-0', 'a', {}, { phase: 'Lost' })], ['tikv']],
    [
      'only a removed store',
      [pd, claim('tikv-db-tikv-3', 'a', { annotations: { [DEFER_DELETING]: 't' } })],
      ['tikv'],
    ],
  ])('with %s', (_, claims, lost) => {
    expect(lostComponents(cluster, holdingsOf(claims), true)).toEqual(lost);
  });

  test('is seen with nothing on record, if neither the database nor its claims exist', () => {
    const lost = (claims, exists) => lostComponents(clusterOf(), holdingsOf(claims), exists);
    expect([lost([], false), lost([pd], false), lost([], true)]).toEqual([['pd', 'tikv'], ['tikv'], []]);
  });

  test('leaves as remains every volume but those of living claims, bound or about to be', () => {
    const volume = (name, claimName) => ({
      metadata: { name },
      spec: { claimRef: { name: claimName, uid: `uid-${name}` } },
    });
    const volumes = [
      volume('p', 'pd-db-pd-0'),
      volume('old', 'tikv-db-tikv-0'),
      volume('new', 'tikv-db-tikv-0'),
      volume('going', 'tikv-db-tikv-1'),
    ];
    const claims = [
      pd,
      claim('tikv-db-tikv-0', undefined, { uid: 'uid-new' }),
      claim('tikv-db-tikv-1', 'going', { deletionTimestamp: 'now' }),
    ];
    expect(remainsOf(volumes, claims).map(({ metadata }) => metadata.name)).toEqual(['old', 'going']);
  });

  test('is accepted by its own code, or by leaving its data plane', () => {
    const [, name, code] = /(\S+)=(\S+)/.exec(lossRefusal(cluster, 'why').message);
    const annotated = (each) => ({ ...each, metadata: { ...each.metadata, annotations: { [name]: code } } });
    expect(
      [cluster, annotated(cluster), annotated(recorded(['c']))].map((each) => isAccepted(each, 'here')),
    ).toEqual([false, true, false]);
    expect(isAccepted(cluster, 'elsewhere')).toBe(true);
  });
});

test('a key is an earlier Cluster’s if it is older than a restored one that found no namespace', () => {
  const at = (hour) => ({ creationTimestamp: new Date(hour * 3_600_000).toISOString() });
  const key = (hour) => ({ state: 'Enabled', createdAt: hour * 3_600_000 });
  const restored = clusterOf({ ...at(2), annotations: { [ID]: '0123abcd' } });
  expect([
    isInherited(key(1), restored, { metadata: at(3) }),
    isInherited(key(1), restored, undefined),
    isInherited(key(1), restored, { metadata: at(1) }),
    isInherited(key(3), restored, { metadata: at(3) }),
    isInherited(key(1), clusterOf(at(2)), { metadata: at(3) }),
  ]).toEqual([true, true, false, false, false]);
});

describe('a volume', () => {
  const volume = (name, labels = {}, status = {}) => ({
    metadata: { name: 'v', labels },
    spec: { persistentVolumeReclaimPolicy: 'Retain', claimRef: { name, uid: 'uid-v' } },
    status,
  });
  const store = (pod, state = 'Up', id = '9') => ({ id, address: `${pod}.peer.ns.svc:20160`, state });
  function action(subject, { stores = [], members = [], ...rest } = {}) {
    const pd = { leader: 'db-pd-0', members, stores: [store('db-tikv-0', 'Up', '1'), ...stores] };
    const inventory = {
      claims: [],
      pods: [],
      replicas: { pd: 1, tikv: 3 },
      retention: 'Delete',
      pd,
      ...rest,
    };
    return fateOf(subject, inventory).action;
  }
  const [V1, V2] = ['tikv-db-tikv-3', 'data-tikv-tikv-abc'];
  const [claims, successor] = [[claim(V1, 'v')], [claim(V1, 'new')]];

  const released = (day) => ({ phase: 'Released', lastPhaseTransitionTime: `2026-01-0${day}T00:00:00Z` });
  const madeOn = (day) =>
    claim(`data-tikv-tikv-day${day}`, `v${day}`, { creationTimestamp: `2026-01-0${day}T00:00:00Z` });
  const perishable = { ...volume(V2), spec: { ...volume(V2).spec, persistentVolumeReclaimPolicy: 'Delete' } };

  test.each([
    [
      'that was released before any claim was made stays',
      volume(V2, {}, released(1)),
      { claims: [madeOn(2)] },
      'list',
    ],
    [
      'that was released since is deleted',
      volume(V2, {}, released(3)),
      { claims: [madeOn(2), madeOn(4)] },
      'reclaim',
    ],
    [
      'of a PD member that operator v2 started again on a new claim stays',
      volume('data-pd-pd-abc'),
      { claims: [claim('data-pd-pd-abc', 'new')], members: [{ name: 'pd-abc', healthy: true }] },
      'list',
    ],
    [
      'that would go with its claim is protected under Retain',
      perishable,
      { claims: [claim(V2, 'v')], retention: 'Retain' },
      'protect',
    ],
    ['that would go with its claim is left so under Delete', perishable, { claims: [claim(V2, 'v')] }, 'use'],
    ['of a tombstone loses its claim first', volume(V1), { claims }, 'release'],
    ['of a tombstone with no claim is deleted', volume(V2), {}, 'reclaim'],
    ['of a tombstone is listed under Retain', volume(V1), { claims, retention: 'Retain' }, 'list'],
    ['whose pod is still there waits', volume(V1), { claims, pods: ['db-tikv-3'] }, 'wait'],
    ['of an Offline store waits', volume(V1), { claims, stores: [store('db-tikv-3', 'Offline')] }, 'wait'],
    ['waits while PD is silent', volume(V2), { pd: undefined }, 'wait'],
    [
      'of a Down store whose claim was deleted stays',
      volume(V2),
      { stores: [store('tikv-tikv-abc', 'Down')] },
      'list',
    ],
    ['of a store that has yet to join is in use', volume(V1), { claims, replicas: { tikv: 4 } }, 'use'],
    [
      'that its claim does not name yet is in use',
      volume(V2),
      { claims: [claim(V2, undefined, { uid: 'uid-v' })] },
      'use',
    ],
    [
      'whose successor has another id is deleted',
      volume(V1, { [STORE_ID]: '4' }),
      { claims: successor, stores: [store('db-tikv-3')] },
      'reclaim',
    ],
    [
      'whose id PD still lists stays',
      volume(V1, { [STORE_ID]: '9' }),
      { claims: successor, stores: [store('db-tikv-3')] },
      'list',
    ],
    [
      'with a successor and no id stays',
      volume(V1),
      { claims: successor, stores: [store('db-tikv-3')] },
      'list',
    ],
    [
      'of another database stays',
      volume(V1, { [CLUSTER_ID]: '7' }),
      { claims: [claim('pd-db-pd-0', 'p', { labels: { [CLUSTER_ID]: '8' } })] },
      'list',
    ],
    ['that a person has reserved stays', volume(V2, {}, { phase: 'Available' }), {}, 'list'],
    ['of somebody’s own claim stays', volume('backup'), {}, 'list'],
    ['of a removed PD member is deleted', volume('data-pd-pd-abc'), {}, 'reclaim'],
    [
      'of a sick PD member stays',
      volume('data-pd-pd-abc'),
      { members: [{ name: 'pd-abc', healthy: false }] },
      'list',
    ],
  ])('%s', (_, subject, inventory, expected) => {
    expect(action(subject, inventory)).toBe(expected);
  });

  test('is never deleted under Retain, once retained, or while PD lists its store', () => {
    const situation = fc.record({
      name: fc.constantFrom(V1, V2),
      boundTo: fc.constantFrom('v', 'new', undefined),
      retention: fc.constantFrom('Retain', 'Delete'),
      retained: fc.boolean(),
      id: fc.constantFrom('9', undefined),
      state: fc.constantFrom('Up', 'Disconnected', 'Down', 'Offline', undefined),
    });
    const property = fc.property(situation, ({ name, boundTo, retention, retained, id, state }) => {
      const found = action(volume(name, { [STORE_ID]: id, [ID]: retained ? 'x' : undefined }), {
        retention,
        claims: boundTo ? [claim(name, boundTo)] : [],
        stores: state ? [store(replicaOf(name).pod, state)] : [],
      });
      const free = retention === 'Delete' && !retained && !state && !(name === V2 && boundTo === 'v');
      expect(['release', 'reclaim'].includes(found)).toBe(free);
    });
    fc.assert(property, { seed: 4, numRuns: 500 });
  });
});
