import { setBack } from '../../controllers/provisioner/domain/command.ts';
import { V1, V1ALPHA5 } from '../../controllers/provisioner/domain/resource.ts';
import { ACT, ago, BOTH, NOW, ownedBy, World } from '../support/karpenter-objects.ts';

const OPT_OUT = { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } };
const budgets = (...list) => ({ disruption: { budgets: list } });

describe.each(BOTH)('%s', (_, generation) => {
  const world = () => new World(generation);

  test('two half-idle nodes go together, and their pods to the third', () => {
    const { command, blocked } = world().abc().report();
    expect(command).toMatchObject({
      nodes: ['a', 'b'],
      reason: 'Underutilized',
      placements: [
        { pod: 'ns/a1', from: 'a', to: 'c' },
        { pod: 'ns/b1', from: 'b', to: 'c' },
      ],
    });
    expect(blocked).toEqual([{ node: 'c', reason: 'it takes 2 pods from the nodes that go' }]);
  });

  test('a PDB passes the turn to the next nodes, and is named', () => {
    const cluster = world()
      .abc()
      .pdb('db', { matchLabels: { app: 'a1' } });
    // Only a NodePool has a budget, which by default lets one node of three go.
    const { command, blocked } = (generation === V1 ? cluster.pool({}) : cluster).report();
    expect(command.nodes).toEqual(generation === V1 ? ['b'] : ['b', 'c']);
    expect(blocked[0]).toEqual({ node: 'a', reason: 'PDB ns/db allows no disruption of pod ns/a1' });
  });

  test('empty nodes go first, all in one command', () => {
    const cluster = world()
      .abc()
      .node('d')
      .node('e')
      .pod('agent', 'e', { ownerReferences: ownedBy('DaemonSet') });
    expect(cluster.report().command).toMatchObject({ nodes: ['d', 'e'], reason: 'Empty', placements: [] });
    expect(cluster.verdict('a')).toBe('Next: it could go, but commands run one at a time');
  });

  test('when no two can go, the cheapest that can goes alone', () => {
    const cluster = world().node('a').node('b').node('c').pod('a1', 'a', { cpu: '4' });
    cluster.pod('b1', 'b').pod('b2', 'b').pod('c1', 'c').pod('c2', 'c');
    expect(cluster.plan().command).toMatchObject({ method: 'single', nodes: ['b'] });
    expect(cluster.verdict('a')).toBe('NoFit: pod ns/a1 fits on no other node: too little cpu (2 nodes)');
  });

  test('a node whose pods all cost nothing is not empty, and needs room for them', () => {
    const annotations = { 'controller.kubernetes.io/pod-deletion-cost': '-2147483647' };
    expect(world().node('a').pod('a1', 'a', { annotations }).verdict('a')).toMatch(
      /^NoFit: .* there is none/,
    );
  });

  test('DaemonSet pods add nothing to a node’s cost', () => {
    const cluster = world().abc();
    for (const name of ['x', 'y'])
      cluster.pod(name, 'a', { cpu: '0', ownerReferences: ownedBy('DaemonSet') });
    expect(cluster.assess().candidates.map(({ node, cost }) => [node.name, cost])).toEqual([
      ['a', 1],
      ['b', 1],
      ['c', 2],
    ]);
  });

  test('cost follows deletion cost and priority, within ten either way', () => {
    const costing = (cost) => ({ annotations: { 'controller.kubernetes.io/pod-deletion-cost': cost } });
    const cluster = world().node('a').node('b').node('c').node('d');
    cluster.pod('a1', 'a', { spec: { priority: 2e9 } }).pod('b1', 'b', costing(String(2 ** 27)));
    cluster.pod('c1', 'c', costing('lots')).pod('d1', 'd', costing('-2147483647'));
    expect(cluster.assess().candidates.map(({ node, cost }) => [node.name, cost])).toEqual([
      ['d', -10],
      ['c', 1],
      ['b', 2],
      ['a', 10],
    ]);
    expect(cluster.report().problems).toEqual([
      expect.stringMatching(/^Pod ns\/c1: .*pod-deletion-cost is "lots"/),
    ]);
  });

  test('a node costs less as it nears expiry', () => {
    const cluster = world()
      .node('a', { claim: { expireAfter: '4h' } })
      .pod('a1', 'a');
    if (generation === V1ALPHA5)
      cluster.pool({ consolidation: { enabled: true }, ttlSecondsUntilExpired: 14_400 });
    expect(cluster.assess().candidates[0].cost).toBe(0.75);
  });

  test('validation drops an empty node that has stopped being a candidate', () => {
    const cluster = world().node('a', OPT_OUT).node('b').node('c').pod('late', 'c');
    expect(
      cluster.validate({ method: 'empty', nodes: ['a', 'b', 'c', 'gone'], reportOnly: 'x' }),
    ).toMatchObject({
      command: { nodes: ['b'] },
      failure: 'a: the node has karpenter.sh/do-not-disrupt',
    });
  });

  test.each([
    [
      'a protected pod',
      (cluster) => cluster.pod('late', 'b', { cpu: '0', ...OPT_OUT }),
      /^b: pod ns\/late has/,
    ],
    ['lost room', (cluster) => cluster.pod('late', 'c'), /fits on no other node/],
  ])('validation abandons any other command whole, for %s', (_, change, why) => {
    const cluster = world().abc();
    const { command } = cluster.plan();
    expect(cluster.validate(command).command).toEqual(command);
    expect(change(cluster).validate(command)).toEqual({ moves: [], failure: expect.stringMatching(why) });
  });

  test('our own taint counts against other commands, and not against its own', () => {
    const taints = [{ key: 'pawl.dev/consolidating', effect: 'NoSchedule' }];
    const cluster = world().node('a', { spec: { taints } }).node('b').pod('a1', 'a');
    const command = { method: 'single', nodes: ['a'], reportOnly: 'x' };
    expect(cluster.validate(command).failure).toBe('a: Pawl is draining it');
    expect(cluster.validate(command, ['a']).command).toEqual(command);
  });
});

test('the default budget rounds 10% of three nodes up to one', () => {
  const { command, blocked } = new World().abc().pool({}).report();
  expect(command).toMatchObject({ nodes: ['a'], placements: [{ pod: 'ns/a1', to: 'b' }] });
  expect(blocked[0]).toEqual({
    node: 'b',
    reason: 'in NodePool default, budget "10%" allows 1 of 3, which this command uses',
  });
});

test('validation repeats the budgets', () => {
  const cluster = new World().abc();
  const { command } = cluster.plan();
  expect(cluster.pool(budgets({ nodes: '1' })).validate(command).failure).toMatch(
    /^b: .*budget "1" allows 1/,
  );
});

test('one command spans pools and generations, each within its own budget', () => {
  const cluster = new World(V1)
    .pool(budgets({ nodes: '1' }))
    .node('a')
    .node('b');
  cluster.generation = V1ALPHA5;
  cluster
    .pool({ ttlSecondsAfterEmpty: 0 }, { name: 'old' })
    .node('c', { pool: 'old' })
    .node('d', { pool: 'old' });
  expect(cluster.plan().command.nodes).toEqual(['a', 'c', 'd']);
});

test('a recommendation for one pool does not starve another that Pawl acts on', () => {
  const annotations = { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '0s' };
  const cluster = new World().node('a').node('b', { pool: 'ours' }).pod('b1', 'b');
  cluster.pool({ disruption: { consolidateAfter: 'Never' } }, { name: 'ours', annotations }).rules = ACT;
  const { command } = cluster.plan();
  expect(command).toEqual({ method: 'single', nodes: ['b'] });
  cluster.rules = { ...ACT, mode: 'report' };
  expect(cluster.validate(command).failure).toBe('b: the mode is report');
});

test('nodes that would not drain wait for the others, and then take turns one at a time', () => {
  const cluster = new World()
    .abc()
    .pool({ disruption: { budgets: [] } }, { annotations: { 'pawl.dev/act': 'true' } });
  cluster.rules = { ...ACT, exclusive: true };
  const next = (undrained) => cluster.plan(undefined, undrained).command.nodes;
  expect([next([]), next(['a', 'b']), next(['b', 'a', 'c'])]).toEqual([['a', 'b'], ['c'], ['b']]);
  const after = (...undrained) => setBack({ undrained, command: { nodes: ['b'] } }, 10_000, 0);
  expect(after('a')).toEqual({ undrained: ['a', 'b'] });
  expect(after('b', 'a', 'c')).toEqual({ undrained: ['a', 'c', 'b'], nextAt: 300_000 });
});

describe('where Pawl acts', () => {
  function acting() {
    const cluster = new World().pool(budgets(), { annotations: { 'pawl.dev/act': 'true' } });
    cluster.rules = { ...ACT, exclusive: true };
    return cluster;
  }

  test('an empty node that would not go holds up no other, whether that is new or has failed too', () => {
    const cluster = acting().node('a').node('b').node('c').pod('c1', 'c');
    const next = (undrained) => cluster.plan(undefined, undrained).command.nodes;
    expect([next(['a']), next(['a', 'b']), next(['c', 'a', 'b']), next(['b', 'c', 'a'])]).toEqual([
      ['b'],
      ['c'],
      ['c'],
      ['b'],
    ]);
  });

  test('a pod with a long grace period keeps its own node waiting, and no other', () => {
    const cluster = acting().node('a').node('b');
    cluster
      .pod('slow', 'a', { deletionTimestamp: ago(-3600) })
      .pod('quick', 'b', { deletionTimestamp: ago(-30) });
    expect(cluster.plan().command.nodes).toEqual(['b']);
    expect(cluster.verdict('a')).toBe(
      'QuietTime: pod ns/slow is terminating, and may take until 2026-03-02T13:00:00Z',
    );
    expect(cluster.assess().changesAt).toBe(NOW + 3_540_000);
  });
});

describe('limits', () => {
  function many(nodes, withPods) {
    const cluster = new World().node('big', { pool: null, allocatable: { cpu: '1000', pods: '1000' } });
    for (let n = 0; n < nodes; n++) {
      cluster.node(`n${n}`);
      if (withPods) cluster.pod(`p${n}`, `n${n}`);
    }
    return cluster;
  }

  test('a command holds at most 100 nodes with pods, or 500 empty ones', () => {
    expect(many(120, true).plan().command.nodes).toHaveLength(100);
    expect(many(520, false).plan().command.nodes).toHaveLength(500);
  });

  test('after a minute, the search for several nodes takes the best so far', () => {
    let time = 0;
    const { command, timedOut } = many(20, true).plan(() => (time += 40_000));
    expect([command.nodes.length, timedOut]).toEqual([11, ['multi']]);
  });

  test('after three minutes, the search for one node gives up', () => {
    let time = 0;
    const cluster = new World()
      .node('a')
      .pod('a1', 'a', { cpu: '4' })
      .node('b')
      .pod('b1', 'b')
      .pod('b2', 'b');
    cluster.node('c').pod('c1', 'c').pod('c2', 'c').pool({});
    expect(cluster.plan().command.nodes).toEqual(['b']);
    expect(cluster.plan(() => (time += 100_000))).toEqual({ timedOut: ['single'] });
  });
});
