// Pods that need a node whatever Pawl does: pending ones, and those of nodes that are going.
import { V1, V1ALPHA5 } from '../../controllers/provisioner/domain/resource.ts';
import { ago, BOTH, ownedBy, World } from '../support/karpenter-objects.ts';

const DATA = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
const UNTRIED = { conditions: [] };
const selecting = (node) => ({ annotations: { 'volume.kubernetes.io/selected-node': node } });
const verdicts = (cluster) => cluster.report().nodes.map(({ verdict }) => verdict);

describe.each(BOTH)('a pending pod, beside two empty nodes of %s', (_, generation) => {
  const world = (pod) =>
    new World(generation)
      .node('a')
      .node('b')
      .pod('p', undefined, { creationTimestamp: ago(40), ...pod });

  test.each([
    ['that was found unschedulable', { spec: DATA }, 'data'],
    ['that the scheduler is still binding', { spec: DATA, status: UNTRIED }, 'data'],
    ['with an ephemeral volume', { spec: { volumes: [{ name: 'tmp', ephemeral: {} }] } }, 'p-tmp'],
  ])('%s keeps the node that its volume is being made for, and no other', (_, pod, claim) => {
    const cluster = world(pod).add('volumeClaims', claim, { spec: {} }, selecting('b'));
    expect(verdicts(cluster)).toEqual(['Remove', 'Nominated']);
  });

  test('keeps that node once the volume is bound, if it fits there', () => {
    const bound = (cpu) =>
      world({ spec: DATA, cpu })
        .add('volumeClaims', 'data', { spec: { volumeName: 'v' } }, selecting('b'))
        .add('volumes', 'v', { spec: {} });
    expect([verdicts(bound('1'))[1], verdicts(bound('9'))[1]]).toEqual(['Nominated', 'Remove']);
  });

  test.each([
    [DATA, 'its volume claim data is not bound'],
    [{ volumes: [{ name: 'tmp', ephemeral: {} }] }, 'its volume claim p-tmp is not bound'],
    [{ volumes: [{ name: 'v', iscsi: {} }] }, 'its volume v is a disk without a PersistentVolume'],
    [{ resourceClaims: [{ name: 'gpu' }] }, 'it has resource claims'],
    [{ schedulerName: 'volcano' }, 'it uses the scheduler volcano'],
    [{ workloadRef: { name: 'gang' } }, 'it is scheduled with a group'],
  ])('with %j keeps every node that nothing rules out', (spec, why) => {
    for (const status of [{}, UNTRIED]) {
      expect(world({ spec, status }).verdict('b')).toBe(
        `Nominated: pending pod ns/p may be about to use it, and cannot be simulated: ${why}`,
      );
    }
    expect(verdicts(world({ spec: { ...spec, nodeSelector: { host: 'b' } } }))).toEqual([
      'Remove',
      'Nominated',
    ]);
    expect(verdicts(world({ spec, cpu: '9' }))).toEqual(['Remove', 'Remove']);
  });

  test('whose selected node has gone may use any', () => {
    const cluster = world({ spec: DATA }).add('volumeClaims', 'data', { spec: {} }, selecting('gone'));
    expect(verdicts(cluster)).toEqual(['Nominated', 'Nominated']);
  });

  test.each([
    ['is gated', { spec: { schedulingGates: [{ name: 'queue' }] }, status: UNTRIED }],
    ['has long named a claim that does not exist', { spec: DATA, creationTimestamp: ago(600) }],
    ['is being deleted', { spec: DATA, deletionTimestamp: ago(0) }],
  ])('that %s keeps none', (_, pod) => expect(verdicts(world(pod))).toEqual(['Remove', 'Remove']));

  describe('that has been unschedulable for 10 minutes', () => {
    const old = (pod, claim = {}) =>
      world({ spec: DATA, creationTimestamp: ago(600), ...pod })
        .add('volumeClaims', 'data', { spec: {} }, claim)
        .node('c', { claim: { initialized: ago(599) } });

    test.each([
      ['a claim that is never bound', () => old({})],
      ['a claim whose selected node has gone', () => old({}, selecting('gone'))],
      ['resource claims', () => old({ spec: { resourceClaims: [{ name: 'gpu' }] } })],
    ])('with %s keeps only a node that is newer than that', (_, make) => {
      expect(verdicts(make())).toEqual(['Remove', 'Remove', 'Nominated']);
    });

    test('still keeps the node that its volume is being made for', () => {
      expect(verdicts(old({}, selecting('b')))).toEqual(['Remove', 'Nominated', 'Remove']);
    });

    test.each([
      ['has another scheduler', () => old({ spec: { ...DATA, schedulerName: 'volcano' } })],
      ['waits for its group', () => old({ spec: { ...DATA, workloadRef: { name: 'gang' } } })],
      ['is beside a newer one', () => old({}).pod('q', undefined, { spec: DATA, creationTimestamp: ago(9) })],
    ])('leaves every node kept if it %s', (_, make) => {
      expect(verdicts(make())).toEqual(['Nominated', 'Nominated', 'Nominated']);
    });
  });

  test.each([[{}], [DATA]])('with %j does not lose its only room to a larger pod that is moved', (spec) => {
    const cluster = (cpu) => world({ spec, cpu }).pod('q', 'a', { cpu: '3' });
    expect(cluster('2').verdict('a')).toMatch(/^NoFit: pending pod ns\/p fits on no other node/);
    expect(cluster('9').without('a')).toEqual({ q: 'b' });
  });

  test('keeps a node whose taint it tolerates by number', () => {
    const spec = { tolerations: [{ key: 'sla', operator: 'Gt', value: '900' }], nodeSelector: { host: 'c' } };
    const tainted = (value) => ({ spec: { taints: [{ key: 'sla', value, effect: 'NoSchedule' }] } });
    expect(['950', '800'].map((value) => verdicts(world({ spec }).node('c', tainted(value)))[2])).toEqual([
      'Nominated',
      'Remove',
    ]);
  });

  test.each([
    ['selected', { spec: DATA }],
    ['nominated', { status: { nominatedNodeName: 'b' } }],
  ])('has its room on the node that is %s for it', (_, pod) => {
    const cluster = world({ ...pod, cpu: '2' }).add('volumeClaims', 'data', { spec: {} }, selecting('b'));
    expect(cluster.pod('q', 'a', { cpu: '3' }).without('a')).toMatch(/^pod ns\/q .* too little cpu/);
  });
});

describe('a pod on a node that is going', () => {
  const JOB = { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } };
  const timed = (duration) => ({
    annotations: { 'karpenter.sh/do-not-disrupt': duration },
    status: { startTime: ago(60) },
  });
  const MINE = { matchLabels: { app: 'job' } };

  /** Node `a` can go unless 3 CPUs are needed for pods of `old`. */
  const world = (claim = {}, generation = V1) =>
    new World(generation)
      .node('a')
      .node('b', { pool: null })
      .node('old', { pool: 'other', claim: { deletionTimestamp: ago(60), ...claim } })
      .pod('p', 'a', { cpu: '2' });
  const job = (pod, ...rest) => world(...rest).pod('job', 'old', { cpu: '3', ...pod });
  const verdict = (cluster) => verdicts(cluster)[0];
  const deadline = (seconds) => ({
    annotations: { 'karpenter.sh/nodeclaim-termination-timestamp': ago(-seconds) },
  });

  test.each([
    ['do-not-disrupt', () => job(JOB)],
    ['maxUnavailable: 0', () => job({}).pdb('db', MINE, 0, { maxUnavailable: 0 })],
    ['minAvailable: 100%', () => job({}, {}, V1ALPHA5).pdb('db', MINE, 0, { minAvailable: '100%' })],
    [
      'a PDB that wants all of its pods',
      () => job({}).pdb('db', MINE, 0, { minAvailable: 1 }, { expectedPods: 1, desiredHealthy: 1 }),
    ],
    ['two PDBs', () => job({}).pdb('one', MINE, 1).pdb('two', MINE, 1)],
    [
      'its critical class, behind a pod that stays',
      () => job({ spec: { priorityClassName: 'system-cluster-critical' } }).pod('stays', 'old', JOB),
    ],
    [
      'its toleration, beside a pod that stays',
      () => job({ spec: { tolerations: [{ operator: 'Exists' }] } }).pod('stays', 'old', JOB),
    ],
  ])('needs no room if it is kept there by %s', (_, make) => expect(verdict(make())).toBe('Remove'));

  test.each([
    ['nothing keeps it', () => job({})],
    [
      'its instance is ending',
      () => job(JOB, { conditions: [{ type: 'InstanceTerminating', status: 'True' }] }),
    ],
    ['only its neighbour stays', () => job({}).pod('stays', 'old', JOB)],
    ['its opt-out is about to end', () => job(timed('2m'))],
    ['the claim has a terminationGracePeriod', () => job(JOB, { terminationGracePeriod: '48h' })],
    ['the claim has a termination time', () => job(JOB, deadline(30))],
    ['it is on a Machine, whose drain heeds no opt-out', () => job(JOB, {}, V1ALPHA5)],
    ['v1 does not know its opt-out', () => job({ annotations: { 'karpenter.sh/do-not-evict': 'true' } })],
    ['it ends with the node', () => job({ ...JOB, spec: { tolerations: [{ operator: 'Exists' }] } })],
    [
      'its PDB is only used up for now',
      () => job({}).pdb('db', MINE, 0, { maxUnavailable: 1 }, { expectedPods: 3, desiredHealthy: 2 }),
    ],
    [
      'its PDB lets unready pods go',
      () =>
        job({ status: { conditions: [{ type: 'Ready', status: 'False' }] } }).pdb('db', MINE, 0, {
          maxUnavailable: 0,
          unhealthyPodEvictionPolicy: 'AlwaysAllow',
        }),
    ],
    [
      'its StatefulSet will replace it',
      () => job({ ownerReferences: ownedBy('StatefulSet'), deletionTimestamp: ago(0) }, {}, V1ALPHA5),
    ],
  ])('needs room if %s', (_, make) => expect(verdict(make())).toBe('NoFit'));

  test('that fits nowhere anyway holds up other nodes only in its last hour', () => {
    const huge = (seconds) => verdict(job({ ...JOB, cpu: '9' }, deadline(seconds)));
    expect([huge(7200), huge(1800)]).toEqual(['Remove', 'NoFit']);
  });

  test('keeps no empty node while it stays, and every one that it might use if it cannot be simulated', () => {
    const empty = (pod) => verdicts(job(pod).node('x').node('y')).slice(-2);
    expect(empty({ ...JOB, spec: { nodeSelector: { host: 'x' } } })).toEqual(['Remove', 'Remove']);
    expect(empty({ spec: { resourceClaims: [{}] } })).toEqual(['Nominated', 'Nominated']);
  });
});
