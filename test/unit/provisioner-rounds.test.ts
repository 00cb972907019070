// What each round of a drain checks again, and when its deadline runs.
import fc from 'fast-check';
import { tracking } from '../../controllers/provisioner/domain/replacements.ts';
import { nextDrainStep } from '../../controllers/provisioner/domain/drain.ts';
import { outlook } from '../../controllers/provisioner/domain/outlook.ts';
import { KARPENTER_TAINT, OUR_TAINT, V1 } from '../../controllers/provisioner/domain/resource.ts';
import { ACT, ago, BOTH, finish, NOW, ownedBy, World } from '../support/karpenter-objects.ts';

const OURS = { annotations: { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '1m' } };
const off = (nodes) => ({ disruption: { consolidateAfter: 'Never', budgets: [{ nodes }] } });
const NEW = { creationTimestamp: ago(5) };
const UNTRIED = { ...NEW, status: { conditions: [] } };
const STRANGER = { ownerReferences: ownedBy('ReplicaSet', 'stranger') };
const GOING = { deletionTimestamp: ago(1) };

/** Node `a` is tainted, and `b` is as given, or gone. */
function world(b = {}, generation = V1) {
  const cluster = new World(generation).pool(generation === V1 ? off('100%') : {}, OURS);
  cluster.rules = ACT;
  cluster.node('a', { spec: { taints: [OUR_TAINT] } });
  return b ? cluster.node('b', b) : cluster;
}

const begun = (method = 'single') => ({
  command: { method, nodes: ['a'] },
  deadlineAt: NOW + 600_000,
  ...tracking(world().pod('p', 'a').snapshot().pods, []),
});

function round(cluster, given = begun()) {
  const underway = { ...given, checkedAt: cluster.now };
  const assessment = cluster.assess(['a']);
  const [node] = assessment.cluster.nodes;
  const draining = { ...node, node, pdbs: assessment.cluster.snapshot.pdbs };
  return nextDrainStep([draining], underway, finish(outlook(assessment, underway)), ACT, cluster.now);
}

function next(...args) {
  const step = round(...args);
  return `${step.type} ${step.why ?? (step.pods ?? step.claims).map(({ name }) => name).join()}`.trim();
}

describe.each(BOTH)('%s', (_, generation) => {
  test.each([
    [{ spec: { taints: [KARPENTER_TAINT] } }, 'being removed'],
    [{ claim: GOING }, 'being removed'],
    [{ spec: { unschedulable: true } }, 'cordoned'],
    [{ ready: false }, 'not Ready'],
    [{ spec: { taints: [{ key: 'x', effect: 'NoSchedule' }] } }, 'taint x'],
    [{ allocatable: { cpu: '500m' } }, 'too little cpu'],
    [null, 'there is none'],
  ])('a drain is aborted when its destination becomes %j', (b, why) => {
    const lost = () => world(b, generation);
    expect(next(lost().pod('p', 'a'))).toContain(`abort pod ns/p fits on no other node: ${why}`);
    expect(next(lost().pod('p', undefined, UNTRIED))).toMatch(/^abort pending pod ns\/p fits on no other/);
  });

  test('a drain goes on although its own pods have restarted the destination’s quiet time', () => {
    expect(next(world({}, generation).pod('p', 'a').pod('moved', 'b', NEW))).toBe('evict p');
  });
});

test('the budget must hold for each round and for the handover', () => {
  const cluster = (nodes, c) => world().pool(off(nodes), OURS).node('c', c);
  expect(next(cluster('1', {}).pod('p', 'a'))).toBe('evict p');
  for (const c of [GOING, { ready: false }, { spec: { taints: [KARPENTER_TAINT] } }]) {
    expect(next(cluster('1', c).pod('p', 'a'))).toMatch(/^abort in NodePool default, budget "1"/);
    expect(next(cluster('2', c).pod('p', 'a'))).toBe('evict p');
  }
  for (const method of ['single', 'empty']) expect(next(cluster('0', {}), begun(method))).toMatch(/^abort/);
});

test('room that a replacement needs is not given to the next pod', () => {
  const cluster = world().pod('p', 'a', { cpu: '2' });
  expect(next(cluster.pod('new', undefined, { ...UNTRIED, cpu: '3' }))).toMatch(/^abort pod ns\/p/);
});

test('where a small pod could take a large one’s room, it waits until the large one has a node', () => {
  const cluster = (cpu) =>
    world({ allocatable: { cpu } })
      .node('c', { allocatable: { cpu: '1' } })
      .pod('small', 'a');
  const large = { cpu: '3' };
  expect(next(cluster('4').pod('large', 'a', large))).toBe('evict small,large');
  expect(next(cluster('3').pod('large', 'a', large))).toBe('evict large');
  expect(next(cluster('3').pod('large', undefined, { ...large, ...UNTRIED }))).toBe('evict');
  expect(
    next(cluster('3').pod('large', 'a', { ...large, ...GOING, ownerReferences: ownedBy('StatefulSet') })),
  ).toBe('evict');
  expect(next(cluster('3').pod('large', 'b', { ...large, ...NEW }))).toBe('evict small');
  // A critical pod goes last, so it cannot have the first turn.
  const spec = { priorityClassName: 'system-cluster-critical' };
  expect(next(cluster('3').pod('large', 'a', { ...large, spec }))).toBe('evict small');
});

test('other pods that have no room either way abort nothing', () => {
  const cluster = world().pod('p', 'a');
  cluster.pod('huge', undefined, { ...STRANGER, cpu: '9' });
  expect(next(cluster.node('c', GOING).pod('q', 'c', { ...STRANGER, cpu: '9' }))).toBe('evict p');
});

test.each(['single', 'empty'])('a node that a pod is promised to is not handed over as %s', (method) => {
  const cluster = world().pod('p', undefined, { ...STRANGER, status: { nominatedNodeName: 'a' } });
  expect(next(cluster, begun(method))).toBe('abort a: pod ns/p may be about to use it');
});

/** A command that was checked when the cluster was as given. */
function begunIn(cluster) {
  const { pods } = cluster.snapshot();
  const own = pods.filter(({ node }) => node === 'a');
  return { ...begun(), ...tracking(own, pods) };
}

test('a replacement is looked after although its workload had a pending pod already', () => {
  const waiting = () => world().pod('waiting', undefined, { creationTimestamp: ago(60) });
  const underway = begunIn(waiting().pod('p', 'a'));
  expect(next(waiting().pod('p', 'a'), underway)).toBe('evict p');
  expect(next(waiting(), underway)).toBe('handOver a');
  expect(next(waiting().pod('new', undefined, NEW), underway)).toBe('evict');
});

test('preferences hold until the scheduler has placed one of a workload’s pods', () => {
  const podAffinityTerm = { labelSelector: { matchLabels: { app: 'web' } }, topologyKey: 'host' };
  const podAntiAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ podAffinityTerm }] };
  const web = { labels: { app: 'web' }, spec: { affinity: { podAntiAffinity } } };
  const beside = (peer) =>
    next(
      world()
        .pod('peer', 'b', { ...web, ...peer })
        .pod('p', 'a', web),
      { ...begun(), newestAt: NOW - 60_000 },
    );
  expect(beside({})).toMatch(/^abort .*preferred pod anti-affinity/);
  expect(beside(NEW)).toBe('evict p');

  // A peer that was there before the drain has not been moved by it, however new it is.
  for (const peer of [{}, NEW]) {
    const cluster = world()
      .pod('peer', 'b', { ...web, ...peer })
      .pod('p', 'a', web);
    expect(next(cluster, begunIn(cluster))).toMatch(/^abort .*preferred pod anti-affinity/);
  }
});

test('a replacement that the scheduler refuses stops the evictions, and after 30 s the drain', () => {
  const cluster = world().pod('p', 'a').pod('new', undefined, NEW);
  const first = round(cluster);
  expect(first).toMatchObject({ type: 'evict', pods: [] });
  expect(next(world().pod('new', undefined, NEW))).toBe('evict');
  cluster.now += 30_000;
  expect(round(cluster, first.underway)).toMatchObject({ type: 'abort', unmovable: 'new' });
  expect(next(cluster.pod('old', 'a', GOING), first.underway)).toBe('evict');
});

test('a pod that comes straight back is not evicted again', () => {
  expect(round(world().pod('back', 'a', NEW))).toMatchObject({ type: 'abort', unmovable: 'back' });
  expect(next(world().pod('late', 'a', { ...NEW, ...STRANGER }))).toBe('evict late');
});

test('a pod that gets a second PDB aborts the drain before the others are evicted', () => {
  const cluster = world().pod('p', 'a').pdb('one', {}, 1).pdb('two', {}, 1);
  expect(next(cluster)).toBe('abort a: PDBs ns/one and ns/two both select pod ns/p');
});

test('the deadline waits for pods that are stopping, and not for one that came later', () => {
  const late = { ...begun(), deadlineAt: NOW };
  expect(round(world().pod('p', 'a', GOING), late).underway.deadlineAt).toBe(NOW + 600_000);
  expect(next(world().pod('p', 'a', { ...GOING, ...NEW }), late)).toMatch(/^abort the deadline passed/);
});

test('a drain that is slower than its deadline ends in a handover, unless it stands still for that long', () =>
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 4 }), (minutesEach) => {
      let step = { type: 'evict', underway: begun() };
      let elapsed = 0;
      for (const [gone, minutes] of [...minutesEach, 1].entries()) {
        for (let minute = 0; minute < minutes && step.type === 'evict'; minute++) {
          const cluster = world();
          for (let n = gone; n < minutesEach.length; n++) cluster.pod(`p${n}`, 'a');
          cluster.now += 60_000 * elapsed++;
          step = round(cluster, step.underway);
        }
      }
      expect(step.type).toBe(Math.max(...minutesEach) > 10 ? 'abort' : 'handOver');
    }),
    { seed: 11, numRuns: 25 },
  ));

test('the deadline starts with the first round, however long the check before it took', () => {
  const { pods, underway } = round(world().pod('p', 'a'), { ...begun(), deadlineAt: undefined });
  expect([pods.length, underway.deadlineAt]).toEqual([1, NOW + 600_000]);
});
