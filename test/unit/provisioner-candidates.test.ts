import { V1, V1ALPHA5 } from '../../controllers/provisioner/domain/resource.ts';
import { ACT, ago, BOTH, NOW, ownedBy, REPORT, World } from '../support/karpenter-objects.ts';

const [DISRUPT, EVICT, CONSOLIDATE] = ['disrupt', 'evict', 'consolidate'].map(
  (verb) => `karpenter.sh/do-not-${verb}`,
);
const annotated = (key, value = 'true') => ({ annotations: { [key]: value } });
const DAEMON = { ownerReferences: ownedBy('DaemonSet') };
const MINE = { matchLabels: { app: 'p' } };
const FENCE = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };

describe.each(BOTH)('%s', (_, generation) => {
  /** Node `a`, beside one that has room for anything. */
  const world = (node = {}) => new World(generation).node('a', node).node('spare', { pool: null });

  test.each([
    [{ deletionTimestamp: ago(1) }, /^Deleting: the Node/],
    [{ claim: { deletionTimestamp: ago(1) } }, /^Deleting: (NodeClaim|Machine) a is being deleted/],
    [{ claim: { conditions: [{ type: 'InstanceTerminating', status: 'True' }] } }, /^Deleting/],
    [{ spec: { taints: [FENCE] } }, /^Deleting: Karpenter/],
    [{ pool: 'lost' }, /^Pool: \w+ lost does not exist/],
    [{ claim: null }, /^Claim: it has 0/],
    [{ labels: { 'karpenter.sh/initialized': '' } }, /^Starting: it is not initialized/],
    [{ claim: { initialized: ago(19) } }, /^Starting: .* under 20s ago/],
    [{ claim: { initialized: ago(20) } }, /^Remove/],
    [annotated(DISRUPT), /^OptOut: the node has .*do-not-disrupt/],
    [annotated(CONSOLIDATE), /^OptOut: the node has .*do-not-consolidate/],
    [annotated(DISRUPT, 'false'), /^Remove/],
    [{ allocatable: { cpu: 'four' } }, /^Unreadable: allocatable cpu is "four"/],
  ])('a node with %j is %s', (node, verdict) => expect(world(node).verdict('a')).toMatch(verdict));

  test('a node with two claims stays', () => {
    const cluster = world();
    cluster.claims.push(cluster.claims[0]);
    expect(cluster.verdict('a')).toMatch(/^Claim: it has 2/);
  });

  test.each([
    [annotated(DISRUPT), /^OptOut: pod ns\/p has .*do-not-disrupt$/],
    [annotated(EVICT), /^OptOut: pod ns\/p has .*do-not-evict$/],
    [{ ...annotated(EVICT), ...DAEMON }, /^OptOut/],
    [{ ...annotated(DISRUPT), status: { phase: 'Succeeded' } }, /^Remove: it is empty/],
    [{ ...annotated(DISRUPT), deletionTimestamp: ago(1) }, /^Remove: it is empty/],
    [{ ...annotated(DISRUPT, '1h30m'), status: { startTime: ago(3600) } }, /until 2026-03-02T12:30:00Z/],
    [{ ...annotated(DISRUPT, '1h'), status: { startTime: ago(3600) } }, /^Remove/],
    [annotated(DISRUPT, '1s'), /^OptOut/],
    [annotated(DISRUPT, '-1h'), /^Remove/],
    [annotated(EVICT, '1h'), /^Remove/],
    [{ ownerReferences: [] }, /^BarePod: pod ns\/p has no controller/],
    [{ ownerReferences: [{ kind: 'ConfigMap', uid: 'x' }] }, /^BarePod/],
    [{ ownerReferences: [{ kind: 'Node', uid: 'a' }] }, /^Remove: it is empty/],
    [{ cpu: '1e999' }, /^Unreadable: pod ns\/p: the request for cpu is "1e999"/],
  ])('a pod with %j leaves its node %s', (pod, verdict) =>
    expect(world().pod('p', 'a', pod).verdict('a')).toMatch(verdict),
  );

  test('the operator can let pods with no controller go', () => {
    const cluster = world().pod('p', 'a', { ownerReferences: [] });
    cluster.rules = { ...REPORT, evictBarePods: true };
    expect(cluster.verdict('a')).toMatch(/^Remove/);
  });

  test.each([
    ['Pod ns/p', DISRUPT, (bad) => world().pod('p', 'a', bad)],
    ['Pod ns/p', EVICT, (bad) => world().pod('p', 'a', bad)],
    ['Node a', DISRUPT, world],
    ['Node a', CONSOLIDATE, world],
  ])('on %s, a %s that cannot be read blocks nothing, and is named', (title, key, make) => {
    const { command, problems } = make(annotated(key, 'yes')).report();
    expect([command.nodes, problems]).toEqual([['a'], [expect.stringMatching(`^${title}: ${key} is "yes"`)]]);
  });

  test('a timed opt-out sets a timer', () => {
    const pod = { ...annotated(DISRUPT, '90s'), status: { startTime: ago(60) } };
    expect(world().pod('p', 'a', pod).assess().changesAt).toBe(NOW + 30_000);
  });

  const UNREADY = { status: { conditions: [{ type: 'Ready', status: 'False' }] } };
  const ALWAYS = { unhealthyPodEvictionPolicy: 'AlwaysAllow' };
  test.each([
    ['that allows one', [MINE, 1], {}, false],
    ['that allows none', [MINE], {}, true],
    ['with an empty selector', [{}], {}, true],
    ['with no selector', [undefined], {}, false],
    [
      'with expressions',
      [{ matchExpressions: [{ key: 'constructor', operator: 'DoesNotExist' }] }],
      {},
      true,
    ],
    ['in another namespace', [MINE], { namespace: 'other' }, false],
    ['over a DaemonSet’s pod', [MINE], DAEMON, true],
    ['over a static pod', [MINE], { ownerReferences: ownedBy('Node') }, false],
    ['over a pod that tolerates Karpenter’s taint', [MINE], { spec: { tolerations: [FENCE] } }, false],
    ['over an unready pod', [MINE], UNREADY, true],
    ['that always allows an unready pod', [MINE, 0, ALWAYS], UNREADY, false],
    ['that always allows, over a ready pod', [MINE, 0, ALWAYS], {}, true],
  ])('a PDB %s', (_, pdb, pod, blocks) => {
    expect(
      world()
        .pod('p', 'a', pod)
        .pdb('db', ...pdb)
        .verdict('a'),
    ).toMatch(blocks ? /^PDB: PDB ns\/db / : /^Remove/);
  });

  test('a pod under two PDBs blocks, however much they allow', () => {
    const cluster = world().pod('p', 'a').pdb('one', MINE, 5).pdb('two', {}, 5);
    expect(cluster.verdict('a')).toMatch(/^PDB: PDBs ns\/one and ns\/two both select pod ns\/p/);
  });

  test('a node is spared for a pending pod that is nominated to it or would fit on it', () => {
    const nominated = { cpu: '9', status: { nominatedNodeName: 'a' } };
    expect(world().pod('p', undefined, nominated).verdict('a')).toMatch(/^Nominated: pending pod ns\/p/);
    expect(world().pod('p', undefined).verdict('a')).toMatch(/^Nominated/);
    expect(world().pod('p', undefined, { cpu: '9' }).verdict('a')).toMatch(/^Remove/);
  });

  test('an empty node is spared for the pods of a node that is going', () => {
    const cluster = world()
      .node('old', { deletionTimestamp: ago(1) })
      .pod('p', 'old', { cpu: '3' });
    expect(cluster.verdict('a')).toMatch(/^Nominated: displaced pod ns\/p/);
  });

  test('a terminating StatefulSet pod needs room in v1 only', () => {
    const cluster = world().pod('p', 'a', {
      ownerReferences: ownedBy('StatefulSet'),
      deletionTimestamp: ago(1),
    });
    expect(cluster.report().command.reason).toBe(generation === V1 ? 'Underutilized' : 'Empty');
  });

  describe('who owns a pool', () => {
    const [ON, OFF] =
      generation === V1
        ? [{ disruption: { consolidateAfter: '1m' } }, { disruption: { consolidateAfter: 'Never' } }]
        : [{ consolidation: { enabled: true } }, {}];
    const OPTED = { 'pawl.dev/act': 'true' };
    const AFTER = { 'pawl.dev/consolidate-after': '1m' };
    function owned(spec, annotations, rules) {
      const cluster = world().pod('p', 'a').pool(spec, { annotations });
      cluster.rules = rules;
      return cluster;
    }

    test.each([
      [OFF, { ...OPTED, ...AFTER }, REPORT, 'the mode is report'],
      [OFF, AFTER, ACT, 'the pool lacks pawl.dev/act: "true"'],
      [ON, OPTED, ACT, expect.stringMatching(/^Karpenter still owns this pool/)],
      [ON, { ...OPTED, ...AFTER }, ACT, expect.stringMatching(/^Karpenter still owns this pool/)],
      [ON, OPTED, { ...ACT, exclusive: true }, undefined],
      [OFF, { ...OPTED, ...AFTER }, ACT, undefined],
    ])('%j with %j under %j is only reported because: %s', (spec, annotations, rules, reportOnly) => {
      expect(owned(spec, annotations, rules).plan().command).toEqual({
        method: 'single',
        nodes: ['a'],
        reportOnly,
      });
    });

    test.each([
      [OPTED, /has consolidation off/],
      [{ ...AFTER, 'pawl.dev/suspended': 'true' }, /is suspended/],
      [{ ...AFTER, 'pawl.dev/policy': 'WhenEmpty' }, /removes only empty nodes, and pod ns\/p runs here/],
      [{ ...AFTER, 'pawl.dev/policy': 'Always' }, /pawl.dev\/policy is "Always"/],
      [{ 'pawl.dev/consolidate-after': '1 day' }, /pawl.dev\/consolidate-after is "1 day"/],
      [{ 'pawl.dev/consolidate-after': '2h' }, /^QuietTime: .* until 2026-03-02T13:00:00Z/],
    ])('a pool that is off, with %j, keeps its node', (annotations, verdict) => {
      expect(owned(OFF, annotations, ACT).verdict('a')).toMatch(verdict);
    });

    test('where Pawl acts, a pod under a PDB that nobody would evict keeps its node', () => {
      const verdict = (rules) =>
        owned(OFF, { ...OPTED, ...AFTER }, rules)
          .pod('q', 'a', { spec: { tolerations: [{ operator: 'Exists' }] } })
          .pdb('db', { matchLabels: { app: 'q' } }, 1)
          .verdict('a');
      expect(verdict(ACT)).toMatch(/^PDB: .* so it cannot be drained/);
      expect(verdict(REPORT)).toMatch(/^Remove/);
    });

    test('when Pawl itself would evict a pod, tolerating Karpenter’s taint does not get it past a PDB', () => {
      const cluster = owned(OFF, { ...OPTED, ...AFTER }, ACT).pod('q', 'a', {
        spec: { tolerations: [FENCE] },
      });
      expect(cluster.pdb('db', { matchLabels: { app: 'q' } }).verdict('a')).toMatch(/^PDB/);
    });
  });
});

test.each(
  [
    [V1, { replicas: 2 }, /has spec.replicas/],
    [V1, { disruption: { consolidationPolicy: 'WhenEmpty' } }, /removes only empty nodes/],
    [
      V1,
      { disruption: { consolidationPolicy: 'Balanced' } },
      /Balanced needs prices, so it counts as WhenEmpty/,
    ],
    [
      V1,
      { disruption: { consolidationPolicy: 'Often' } },
      /spec.disruption.consolidationPolicy is not valid/,
    ],
    [V1, { disruption: { consolidateAfter: 30 } }, /consolidateAfter is 30, which is not a duration/],
    [V1ALPHA5, { ttlSecondsAfterEmpty: 30 }, /removes only empty nodes/],
    [V1ALPHA5, { ttlSecondsAfterEmpty: -1 }, /spec.ttlSecondsAfterEmpty is not valid/],
    [V1ALPHA5, { ttlSecondsAfterEmpty: 0, consolidation: { enabled: true } }, /are both set/],
  ].map(([generation, ...rest]) => [...rest, generation]),
)('the pool %j keeps a node in use: %s', (spec, verdict, generation) => {
  expect(new World(generation).abc().pool(spec).verdict('a')).toMatch(verdict);
});

test('a lifetime that cannot be read counts as none, and is named', () => {
  const { command, problems } = new World().node('a', { claim: { expireAfter: 'soon' } }).report();
  expect([command.nodes, problems]).toEqual([
    ['a'],
    [expect.stringMatching(/^NodeClaim a: spec.expireAfter is "soon"/)],
  ]);
});
