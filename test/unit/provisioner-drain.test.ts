import { nextDrainStep } from '../../controllers/provisioner/domain/drain.ts';
import { handovers, strandedNodes } from '../../controllers/provisioner/domain/handover.ts';
import { ACT, ago, NOW, ownedBy, World } from '../support/karpenter-objects.ts';

const HELD = { spec: { taints: [{ key: 'pawl.dev/consolidating', effect: 'NoSchedule' }] } };
const OPT_OUT = { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } };
const OFF = { disruption: { consolidateAfter: 'Never' } };
const OURS = { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '1h' };
const CRITICAL = { spec: { priorityClassName: 'system-cluster-critical' } };

function world(node = {}) {
  const cluster = new World().pool(OFF, { annotations: OURS }).node('a', { ...HELD, ...node });
  cluster.rules = ACT;
  return cluster;
}

function decide(cluster, method = 'single', underway = {}) {
  const { pdbs } = cluster.snapshot();
  const nodes = cluster.assess().cluster.nodes.map((node) => ({ ...node, node, pdbs }));
  return nextDrainStep(
    nodes,
    { command: { method }, deadlineAt: NOW + 1, checkedAt: NOW, ...underway },
    {},
    ACT,
    NOW,
  );
}

function next(...args) {
  const step = decide(...args);
  return `${step.type} ${step.why ?? (step.pods ?? step.claims).map(({ name }) => name).join()}`.trim();
}

test('only movable pods that do not tolerate the taint are evicted', () => {
  const cluster = world().pod('agent', 'a', { ownerReferences: ownedBy('DaemonSet') });
  cluster
    .pod('static', 'a', { ownerReferences: ownedBy('Node') })
    .pod('done', 'a', { status: { phase: 'Failed' } });
  cluster.pod('anywhere', 'a', { spec: { tolerations: [{ operator: 'Exists' }] } });
  expect(next(cluster)).toBe('handOver a');
  expect(next(cluster.pod('p', 'a'))).toBe('evict p');
});

test('critical pods go once the rest have left', () => {
  expect(next(world().pod('dns', 'a', CRITICAL).pod('p', 'a'))).toBe('evict p');
  expect(
    next(
      world()
        .pod('dns', 'a', CRITICAL)
        .pod('p', 'a', { deletionTimestamp: ago(0) }),
    ),
  ).toBe('evict');
  expect(next(world().pod('dns', 'a', CRITICAL))).toBe('evict dns');
});

test('a pod is waited for until a minute past its deletion timestamp', () => {
  expect(next(world().pod('p', 'a', { deletionTimestamp: ago(59) }))).toBe('evict');
  expect(next(world().pod('p', 'a', { deletionTimestamp: ago(60) }))).toBe('handOver a');
});

test('quiet times and PDB counts do not abort a drain', () => {
  expect(
    next(
      world({ claim: { lastPodEventTime: ago(0) } })
        .pod('p', 'a')
        .pdb('db', {}),
    ),
  ).toBe('evict p');
});

test.each([
  ['the node has karpenter.sh/do-not-disrupt', () => world(OPT_OUT)],
  ['pod ns/p has karpenter.sh/do-not-disrupt', () => world().pod('p', 'a', OPT_OUT)],
  ['pod ns/p has no controller to recreate it', () => world().pod('p', 'a', { ownerReferences: [] })],
  ['someone removed the taint', () => world({ spec: {} })],
  ['NodePool lost is gone', () => world({ pool: 'lost' })],
  ['it has 0 claims', () => world({ claim: null })],
  [
    'the pool lacks pawl.dev/act: "true"',
    () => world().pool(OFF, { annotations: { ...OURS, 'pawl.dev/act': 'false' } }),
  ],
  [
    'NodePool default is suspended',
    () => world().pool(OFF, { annotations: { ...OURS, 'pawl.dev/suspended': 'true' } }),
  ],
  [
    'NodePool default now removes only empty nodes',
    () => world().pool(OFF, { annotations: { ...OURS, 'pawl.dev/policy': 'WhenEmpty' } }),
  ],
])('a drain is aborted because %s', (why, make) => expect(next(make())).toBe(`abort a: ${why}`));

test.each([[{ operator: 'Exists' }], [{ key: 'pawl.dev/consolidating', operator: 'Exists' }]])(
  'a pod under a PDB that gets past the taint with %j aborts the drain',
  (toleration) => {
    const spec = { tolerations: [toleration] };
    const cluster = world().pod('agent', 'a', { spec, ownerReferences: ownedBy('DaemonSet') });
    cluster.pod('foreign', 'a', { spec, namespace: 'other' }).pdb('none', undefined).pdb('db', {}, 1);
    expect(next(cluster)).toBe('handOver a');
    expect(next(cluster.pod('p', 'a', { spec }))).toMatch(/^abort a: PDB ns\/db selects pod ns\/p/);
  },
);

test('a command for empty nodes evicts nothing', () => {
  expect(next(world().pod('p', 'a'), 'empty')).toBe('abort a: pod ns/p has arrived');
});

test('a drain ends at its deadline, or after a gap in which its facts grew old', () => {
  expect(next(world().pod('p', 'a'), 'single', { deadlineAt: NOW })).toBe(
    'abort the deadline passed before ns/p had left',
  );
  expect(next(world(), 'single', { checkedAt: NOW - 61_000 })).toMatch(/^abort it was interrupted/);
});

test('a repeated handover skips the claims that are already deleted', () => {
  expect(next(world({ claim: { deletionTimestamp: ago(1) }, ...OPT_OUT }).node('b', HELD))).toBe(
    'handOver b',
  );
});

test('a claim that nobody has deleted is not waited for, though its Node is going', () => {
  const cluster = world({ deletionTimestamp: ago(1) }).node('b', {
    ...HELD,
    claim: { deletionTimestamp: ago(1) },
  });
  expect(decide(cluster)).toMatchObject({ type: 'handOver', claims: [], deleted: [{ name: 'b' }] });
});

test('the taint tells what a lost workflow left behind', () => {
  const deleted = (seconds) => ({ claim: { deletionTimestamp: ago(seconds) } });
  const cluster = world()
    .node('going', { ...HELD, ...deleted(60) })
    .node('stuck', { ...HELD, ...deleted(600) });
  const { nodes, nodeClaims } = cluster.node('theirs', deleted(60)).node('remembered').snapshot();
  expect(strandedNodes(nodes, nodeClaims)).toEqual(['a']);
  expect(handovers(nodes, nodeClaims, ['remembered', 'gone'], 600_000, NOW)).toMatchObject({
    pending: [{ name: 'going' }, { name: 'remembered' }],
    stuck: [{ name: 'stuck' }],
    stuckAt: NOW + 540_000,
  });
});
