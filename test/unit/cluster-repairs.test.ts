// Changing a machine type, replacing a store, reusing volumes and renewing a certificate.
import fc from 'fast-check';
import { issueAuthority, issueServer } from '../../controllers/cluster/activities/issue.ts';
import { sizeOf } from '../../controllers/cluster/domain/holds.ts';
import { chooseSlot, decideMoves, strandedToFree } from '../../controllers/cluster/domain/moves.ts';
import { operatorOf } from '../../controllers/cluster/domain/operators.ts';
import { tolerationsOf } from '../../controllers/cluster/domain/pools.ts';
import { nextMove } from '../../controllers/cluster/domain/replacement.ts';
import { heirloomsOf } from '../../controllers/cluster/domain/reuse.ts';
import { certificateOf, needsIssuing } from '../../controllers/cluster/domain/tls.ts';
import { blueprintOf, on } from '../support/cluster-objects.ts';

describe('a change of machine type', () => {
  const shapes = (types) => [...types].map((machineType) => ({ machineType, rootDiskGiB: 20 }));

  test.each([
    ['x', 'xx', '', 'a', 'a'],
    ['y', 'xx', '', 'a', 'b'],
    ['x', 'xx', 'yy', 'b', 'a'],
    ['y', '', 'yy', 'b', 'b'],
    ['y', '', 'y', undefined, 'b'],
    ['z', '', 'yy', 'b', 'a'],
    ['z', 'xx', 'yy', 'b', 'blocked a'],
  ])('to %s, with pools "%s" and "%s" and %s in use, goes to %s', (machineType, a, b, inUse, expected) => {
    const { slot, blocked } = chooseSlot({ machineType }, { a: shapes(a), b: shapes(b) }, inUse);
    expect(blocked ? `blocked ${slot}` : slot).toBe(expected);
  });

  test('is needed for another root disk, but not for the one that the pools have', () => {
    const slotFor = (rootDiskGiB) =>
      chooseSlot({ machineType: 'x', rootDiskGiB }, { a: shapes('x'), b: [] }, 'a').slot;
    expect([undefined, 20, 50].map(slotFor)).toEqual(['a', 'a', 'b']);
  });

  /** A capital letter is a pod that has no node. */
  const podsIn = (slots) =>
    [...slots].map((slot, index) => ({
      metadata: { name: `db-tikv-${index}` },
      spec: {
        nodeName: /[ab]/.test(slot) ? 'n' : undefined,
        tolerations: tolerationsOf('id', { slot: slot.toLowerCase() }),
      },
    }));

  test.each([
    ['begins when all is well', 'a', 'b', 'aaa', {}, 'b'],
    ['waits for its pools', 'a', 'b', 'aaa', { lacking: 'no nodes' }, 'a'],
    ['waits for PD', 'a', 'b', 'aaa', { unrest: 'sick' }, 'a'],
    ['waits for a component that is moving', 'a', 'b', 'aaa', { pd: 'ba' }, 'a'],
    ['turns back though the database is unhealthy', 'b', 'a', 'aaB', { unrest: 'sick' }, 'a'],
    ['does not turn back while PD counts on a stopped store', 'b', 'a', 'aaB', { unnoticed: ['x'] }, 'b'],
    ['turns back after the last pod has left', 'b', 'a', 'Bbb', { unrest: 'sick', restarting: true }, 'a'],
    [
      'leaves pools in which a pod cannot start',
      'a',
      'b',
      'Aaa',
      { unrest: 'sick', restartsBrokenPods: true },
      'b',
    ],
    ['waits if the operator would stop a healthy pod first', 'a', 'b', 'Aaa', { unrest: 'sick' }, 'a'],
  ])('%s', (_, from, to, tikv, { lacking, restarting, pd = 'bb', ...more }, expected) => {
    const { placements } = decideMoves({
      destinations: { pd: { slot: 'b' }, tikv: { slot: to, lacking } },
      live: { pd: { placement: { slot: 'b' } }, tikv: { restarting, placement: { slot: from } } },
      pods: { pd: podsIn(pd), tikv: podsIn(tikv), tidb: [] },
      ...more,
    });
    expect(placements.tikv.slot).toBe(expected);
  });

  test.each([
    ['aaB', 'a', ['db-tikv-2']],
    ['aBb', 'a', ['db-tikv-1']],
    ['Bbb', 'a', ['db-tikv-0']],
    ['Aab', 'b', []],
  ])(
    'of the pods %s that go to %s, deletes only one that would not come back stranded',
    (pods, slot, names) =>
      expect(strandedToFree(podsIn(pods), slot).map(({ metadata }) => metadata.name)).toEqual(names),
  );
});

describe('the replacement of store 1', () => {
  const pdWith = (states, maxReplicas = 3, zones = 'abcabcabc') => ({
    members: [{ name: 'pd', healthy: true }],
    leader: 'pd',
    maxReplicas,
    replication: { 'location-labels': 'zone' },
    stores: states.map((state, id) => ({
      id: String(id),
      address: `db-tikv-${id}.x`,
      state,
      labels: { zone: zones[id] },
    })),
  });
  const record = { store: '1', pod: 'db-tikv-1', volume: 'old', zone: 'b', phase: 'Replacing' };
  const claim = (volumeName) => ({ metadata: { name: 'tikv-db-tikv-1' }, spec: { volumeName } });
  const scene = { request: '1', record, replicas: 3, claims: [claim('old')], pods: [] };

  test('takes a store away only if it is dead and asked for, enough are Up, and no disk that PD counts on', () => {
    const states = fc.array(fc.constantFrom('Up', 'Up', 'Down', 'Disconnected', 'Offline'), {
      minLength: 2,
      maxLength: 8,
    });
    const property = fc.property(
      states,
      fc.constantFrom(1, 3, 5),
      fc.constantFrom('1', '2', undefined),
      fc.boolean(),
      (all, copies, request, v2) => {
        const instanceOf = v2 ? () => ({ metadata: {} }) : undefined;
        const move = nextMove({ ...scene, request, instanceOf, pd: pdWith(all, copies) });
        expect(move.do).not.toBe('delete disk');
        if (move.do !== 'offline' && move.do !== 'delete instance') return;
        const up = all.filter((state) => state === 'Up').length;
        expect([request, all[1] !== 'Up', up + Number(v2) >= copies]).toEqual(['1', true, true]);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test('is called off if the store comes back, but not once PD has been told', () => {
    const { record } = nextMove({ ...scene, pd: pdWith(['Up', 'Up', 'Up', 'Up']) });
    expect(record).toMatchObject({ phase: 'Refused', spare: false });
    // The old request does not remove the store when it next stops.
    expect(nextMove({ ...scene, record, pd: pdWith(['Up', 'Down', 'Up', 'Up']) }).cause).toBe('Invalid');
    const told = nextMove({ ...scene, request: undefined, pd: pdWith(['Up', 'Offline', 'Up', 'Up']) });
    expect(told.cause).toBe('ReplacingStore');
  });

  test('deletes the removed store’s claim, but no later claim, and none on which a new store has joined', () => {
    const pd = pdWith(['Up', 'Up', 'Up', 'Up']);
    const [, gone] = pd.stores;
    const without = { ...pd, stores: pd.stores.filter((each) => each !== gone) };
    const joined = { ...pd, stores: [...without.stores, { ...gone, id: '9', state: 'Disconnected' }] };
    const scenes = [{ pd: without }, { pd: without, claims: [claim('new')] }, { pd: joined }];
    expect(scenes.map((each) => nextMove({ ...scene, ...each }).do)).toEqual([
      'delete disk',
      undefined,
      undefined,
    ]);
  });

  test('under operator v2 moves a store that started in the wrong zone, once', () => {
    const finishing = {
      ...scene,
      record: { ...record, phase: 'Finishing' },
      instanceOf: () => ({ metadata: {} }),
      spreads: true,
    };
    const after = (zones, more) =>
      nextMove({ ...finishing, pd: pdWith(['Up', 'Up', 'Up'], 3, zones), ...more });
    expect(after('abc').record.phase).toBe('Done');
    const moving = after('aca').record;
    expect([moving.moving, after('aca', { record: moving }).do]).toEqual(['2', 'delete instance']);
    expect(after('aca', { record: { ...moving, moving: '7' } }).record.phase).toBe('Done');
  });
});

describe('retained volumes', () => {
  const whole = ['pd-db-pd-0', 'tikv-db-tikv-0', 'tikv-db-tikv-1'];
  const volume = (name, notes = {}) => ({
    metadata: {
      name: `pv-${name}`,
      labels: { 'cloud.pawl.dev/id': 'old' },
      annotations: { 'cloud.pawl.dev/owner': 'team/old', ...notes },
    },
    spec: { claimRef: { name } },
  });
  const take = (more, annotations) =>
    heirloomsOf(blueprintOf('eks', { spec: { pd: { replicas: 1 }, tikv: { replicas: 2 } }, annotations }), [
      ...whole.map((name) => volume(name)),
      ...more,
    ]);

  test('are taken with no notes, as the last release left them, and without those that are unused', () =>
    expect(
      take([volume('tikv-db-tikv-1', { 'cloud.pawl.dev/unused': 'true' })]).map(({ claimName }) => claimName),
    ).toEqual(whole));

  test.each([
    [[volume('tikv-db-tikv-1')], {}, /not one volume for each replica of tikv/],
    [[volume('tikv-db-tikv-3')], {}, /not one volume for each replica of tikv/],
    [[volume('tikv-db-tikv-2')], {}, /set spec\.tikv\.replicas to 3/],
    [[volume('tikv-db-tikv-2', { 'cloud.pawl.dev/password-secret': 'later' })], {}, /several databases/],
    [[volume('other', { 'cloud.pawl.dev/taken-by': 'abc' })], {}, /id abc has taken/],
    [[volume('tikv-db-tikv-2', { 'cloud.pawl.dev/incomplete': 'true' })], {}, /restore that did not end/],
    [[], on('operator-v2'), /operator-v2 set to "false"/],
  ])('are refused unless they are one whole database: %#', (more, annotations, message) =>
    expect(() => take(more, annotations)).toThrow(message),
  );
});

test('a certificate is issued again after eight months, for a new host, and under another authority', async () => {
  const [now, hosts] = [Date.now(), ['*.db.example', '192.0.2.1', '2001:db8::1']];
  const [authority, other] = await Promise.all([issueAuthority('a', now), issueAuthority('a', now)]);
  const pair = await issueServer(authority, hosts, now);
  const due = (days, wanted = hosts, root = authority) =>
    needsIssuing(pair, certificateOf(root), wanted, now + days * 86_400_000);
  expect([due(240), due(245), due(0, ['192.0.2.2']), due(0, ['db.example']), due(0, hosts, other)]).toEqual([
    false,
    true,
    true,
    true,
    true,
  ]);
});

// A new hash makes Pawl write to every stored Cluster's objects, which may restart its pods.
test.each([
  ['v1', {}, ['7dca505096c14aca']],
  ['v2', on('operator-v2'), ['8b5b7483db7ca60e', 'de6914284a3d8fe2', '27be2471b74c0f45', 'd055fe45ca3a8a72']],
])(
  'a Cluster that uses none of this gives operator %s the same objects as before',
  (_, annotations, hashes) => {
    const blueprint = blueprintOf('eks', {
      annotations,
      spec: { tokenAuth: true, tikv: { machineType: 'r6i.large' }, service: { type: 'Public' } },
    });
    const objects = operatorOf(blueprint.cluster).render(blueprint, sizeOf(blueprint.cluster.spec), {});
    expect(objects.map(({ metadata }) => metadata.annotations['cloud.pawl.dev/applied'])).toEqual(hashes);
  },
);
