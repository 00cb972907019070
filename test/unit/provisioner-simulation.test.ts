import { needsOf } from '../../controllers/provisioner/domain/needs.ts';
import { parseResources, rounded } from '../../controllers/provisioner/domain/units.ts';
import { parseDuration } from '../../domain/units.ts';
import { ago, container, ownedBy, REQUIRED, World } from '../support/karpenter-objects.ts';

const term = (app, topologyKey = 'host', rest = {}) => ({
  labelSelector: { matchLabels: { app } },
  topologyKey,
  ...rest,
});
const near = (...terms) => ({ affinity: { podAffinity: { [REQUIRED]: terms } } });
const apart = (...terms) => ({ affinity: { podAntiAffinity: { [REQUIRED]: terms } } });
const onNodes = (...nodeSelectorTerms) => ({
  affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms } } },
});
const having = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
const taint = (effect, key = 'gpu') => ({ spec: { taints: [{ key, value: 'yes', effect }] } });
const listening = (port) => ({ containers: [container({}, { ports: [{ hostPort: 80, ...port }] })] });

/** Pod `p` on node `a`, with `b` as given and then `c`, in another zone, to go to. */
function world(spec = {}, b = {}) {
  return new World()
    .node('a', { labels: { zone: 'x' } })
    .node('b', { ...b, labels: { zone: 'x', ...b.labels } })
    .node('c', { labels: { zone: 'y', size: '8' }, allocatable: { 'example.com/gpu': '1' } })
    .pod('p', 'a', { spec });
}

describe('quantities', () => {
  test.each([
    ['cpu', '0.1', 100n],
    ['cpu', '1500u', 2n],
    ['cpu', '.5', 500n],
    ['cpu', 2, 2000n],
    ['memory', '1.5Gi', 1_610_612_736n],
    ['memory', '129e6', 129_000_000n],
    ['memory', '1E', 10n ** 18n],
    ['memory', '1E3', 1000n],
    ['memory', '9007199254740993', 9_007_199_254_740_993n],
  ])('%s %s is read exactly', (name, text, amount) => {
    expect(rounded(parseResources('', { [name]: text })).get(name)).toBe(amount);
  });

  test.each(['', '.', '1 Gi', '1gi', '-1', '1e1000', '0x10', '9'.repeat(1e6)].map((text, n) => [n, text]))(
    'bad quantity %i is refused',
    (_, cpu) =>
      expect(() => parseResources('the request for', { cpu })).toThrow(
        /^the request for cpu is .{1,60}, which is not/,
      ),
  );

  test('durations are Go’s', () => {
    expect(
      ['1h30m', '1.5s', '250ms', '0', '1d', '1', '-1s', '1h ', '', '9999999h'].map(parseDuration),
    ).toEqual([...[5_400_000, 1500, 250, 0], ...Array(6).fill(undefined)]);
  });

  const cpu = (amount, rest) => container({ cpu: amount }, rest);
  const sidecar = (amount) => cpu(amount, { restartPolicy: 'Always' });
  test.each([
    [{ containers: [cpu('1'), cpu('2')] }, 3000n],
    [{ containers: [cpu('1')], initContainers: [cpu('2'), cpu('3')] }, 3000n],
    [{ containers: [cpu('1')], initContainers: [cpu('3'), sidecar('1')] }, 3000n],
    [{ containers: [cpu('1')], initContainers: [sidecar('1'), cpu('3')] }, 4000n],
    [{ containers: [cpu('3')], initContainers: [sidecar('1'), cpu('1')], overhead: { cpu: '250m' } }, 4250n],
    [{ containers: [cpu('1')], resources: { requests: { cpu: '2' } } }, 2000n],
    [{ containers: [{ name: 'app', resources: { limits: { cpu: '2' } } }] }, 2000n],
  ])('a pod’s request counts containers, sidecars and overhead: %#', (spec, total) => {
    expect(Object.fromEntries(needsOf('p', spec).requests)).toEqual({ cpu: total, pods: 1n });
  });

  test('a container that is being shrunk still holds what it had', () => {
    const statuses = [{ name: 'app', resources: { requests: { cpu: '2' } } }];
    expect(needsOf('p', { containers: [cpu('1')] }, statuses).requests.get('cpu')).toBe(2000n);
  });

  test('one byte too many does not fit, however large the node', () => {
    const asking = (memory) =>
      world({ containers: [container({ memory })] }, { allocatable: { memory: '8Pi' } }).without('a');
    expect(asking('9007199254740992')).toEqual({ p: 'b' });
    expect(asking('9007199254740993')).toMatch(/too little memory \(2 nodes\)/);
  });
});

test.each([
  ['nothing in the way', {}, {}, 'b'],
  ['a node that Karpenter does not manage', {}, { pool: null }, 'b'],
  ['a node that is not Ready', {}, { ready: false }, 'c'],
  ['a cordon', {}, { spec: { unschedulable: true } }, 'c'],
  ['an uninitialized node', {}, { labels: { 'karpenter.sh/initialized': '' } }, 'c'],
  ['a deleting node', {}, { deletionTimestamp: ago(1) }, 'c'],
  ['an unreadable node', {}, { allocatable: { memory: 'lots' } }, 'c'],
  ['no pod slot', {}, { allocatable: { pods: '0' } }, 'c'],
  ['an extended resource', { containers: [container({ 'example.com/gpu': '1' })] }, {}, 'c'],
  ['a NoSchedule taint', {}, taint('NoSchedule'), 'c'],
  ['a NoExecute taint', { tolerations: [{ key: 'gpu', value: 'no' }] }, taint('NoExecute'), 'c'],
  ['a PreferNoSchedule taint', {}, taint('PreferNoSchedule'), 'c'],
  ['a toleration', { tolerations: [{ key: 'gpu', value: 'yes' }] }, taint('NoSchedule'), 'b'],
  [
    'a toleration of another effect',
    { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] },
    taint('NoSchedule'),
    'c',
  ],
  ['a node selector', { nodeSelector: { zone: 'y' } }, {}, 'c'],
  ['node affinity', onNodes(having('zone', 'NotIn', 'x')), {}, 'c'],
  ['any one term of node affinity', onNodes(having('none', 'Exists'), having('size', 'Gt', '7')), {}, 'c'],
  [
    'node affinity by name',
    onNodes({}, { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['c'] }] }),
    {},
    'c',
  ],
  [
    'a preference that its own node does not meet',
    { topologySpreadConstraints: [{ topologyKey: 'none', whenUnsatisfiable: 'ScheduleAnyway' }] },
    {},
    'b',
  ],
])('with %s a pod goes to the first node that fits', (_, spec, b, to) => {
  expect(world(spec, b).without('a')).toEqual({ p: to });
});

test.each([
  ['the same host port', listening(), { spec: listening({ hostIP: '10.0.0.1' }) }, 'c'],
  [
    'the port on another address',
    listening({ hostIP: '10.0.0.2' }),
    { spec: listening({ hostIP: '10.0.0.1' }) },
    'b',
  ],
  ['the port in another protocol', listening(), { spec: listening({ protocol: 'UDP' }) }, 'b'],
  ['all of the CPU', {}, { cpu: '3001m' }, 'c'],
  ['all of the CPU while terminating', {}, { cpu: '4', deletionTimestamp: ago(1) }, 'c'],
  ['all of the CPU, finished', {}, { cpu: '4', status: { phase: 'Succeeded' } }, 'b'],
  ['an unreadable request', {}, { cpu: 'x' }, 'c'],
  ['a label that it avoids', apart(term('q')), {}, 'c'],
  ['that label in another namespace', apart(term('q')), { namespace: 'other' }, 'b'],
  [
    'that label in a listed namespace',
    apart(term('q', 'host', { namespaces: ['other'] })),
    { namespace: 'other' },
    'c',
  ],
  [
    'that label in a selected namespace',
    apart(term('q', 'host', { namespaceSelector: {} })),
    { namespace: 'other' },
    'c',
  ],
  ['anti-affinity against it', {}, { spec: apart(term('p', 'zone')) }, 'c'],
])('a neighbour with %s', (_, spec, neighbour, to) => {
  expect(world(spec).add('namespaces', 'other', {}).pod('q', 'b', neighbour).without('a')).toEqual({ p: to });
});

test('the largest pods are placed first', () => {
  expect(world().pod('q', 'a', { cpu: '3' }).pod('r', 'b').without('a')).toEqual({ q: 'b', p: 'c' });
});

test('pods count where the simulation put them, not where they were', () => {
  expect(world(apart(term('p', 'zone'))).without('a')).toEqual({ p: 'b' });
  expect(
    world(apart(term('q')))
      .pod('q', 'a', { cpu: '2' })
      .without('a'),
  ).toEqual({ q: 'b', p: 'c' });
});

test('a pod waits for the one that it must be near', () => {
  const cluster = world(near(term('q'))).pod('q', 'a', {
    cpu: '500m',
    spec: { nodeSelector: { zone: 'y' } },
  });
  expect(cluster.without('a')).toEqual({ q: 'c', p: 'c' });
  expect(world(near(term('nobody'))).without('a')).toMatch(/pod affinity \(2 nodes\)/);
  expect(world(near(term('p'))).without('a')).toEqual({ p: 'b' });
});

describe('topology spread', () => {
  const spread = (key, rest = {}) => ({
    topologySpreadConstraints: [
      { ...term('p', key), maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', ...rest },
    ],
  });
  const twin = { labels: { app: 'p' } };

  test('sends a pod to the emptier zone', () => {
    expect(world(spread('zone')).pod('q', 'b', twin).without('a')).toEqual({ p: 'c' });
    expect(
      world(spread('zone', { maxSkew: 2 }))
        .pod('q', 'b', twin)
        .without('a'),
    ).toEqual({ p: 'b' });
    expect(
      world(spread('zone'))
        .pod('q', 'b', { ...twin, deletionTimestamp: ago(1) })
        .without('a'),
    ).toEqual({ p: 'b' });
  });

  test('counts only the zones that the pod may use, unless told otherwise', () => {
    const confined = (rest) =>
      world({ ...spread('zone', rest), nodeSelector: { zone: 'x' } })
        .pod('q', 'b', twin)
        .without('a');
    expect(confined()).toEqual({ p: 'b' });
    expect(confined({ nodeAffinityPolicy: 'Ignore' })).toMatch(/topology spread/);
    expect(confined({ minDomains: 2 })).toMatch(/topology spread/);
  });

  test('still counts the domain of a node that is draining', () => {
    expect(world(spread('host')).pod('q', 'b', twin).pod('r', 'c', twin).without('a')).toMatch(
      /topology spread \(2 nodes\)/,
    );
  });
});

describe('volumes', () => {
  const using = (...claims) => ({
    volumes: claims.map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } })),
  });
  const bind = (cluster, name, spec = {}, metadata = {}) =>
    cluster
      .add('volumeClaims', name, { spec: { volumeName: name } })
      .add('volumes', name, { spec: { csi: { driver: 'disk' }, ...spec } }, metadata);

  test('keep a pod in their zone', () => {
    const nodeAffinity = { required: { nodeSelectorTerms: [having('zone', 'In', 'y')] } };
    expect(bind(world(using('v')), 'v', { nodeAffinity }).without('a')).toEqual({ p: 'c' });
    const labels = { 'failure-domain.beta.kubernetes.io/zone': 'z' };
    expect(bind(world(using('v')), 'v', {}, { labels }).without('a')).toMatch(
      /volume node affinity \(2 nodes\)/,
    );
  });

  test('count against a node’s attach limit, once each', () => {
    const limited = (claim) =>
      bind(bind(world(using(claim)), 'v'), 'w')
        .pod('q', 'b', { spec: using('w') })
        .add('csiNodes', 'b', { spec: { drivers: [{ name: 'disk', allocatable: { count: 1 } }] } });
    expect([limited('v').without('a'), limited('w').without('a')]).toEqual([{ p: 'c' }, { p: 'b' }]);
  });

  test.each([
    [using('v'), 'its volume claim v is not bound'],
    [{ volumes: [{ name: 'tmp', ephemeral: {} }] }, 'its volume claim p-tmp is not bound'],
    [
      { volumes: [{ name: 'v', awsElasticBlockStore: {} }] },
      'its volume v is a disk without a PersistentVolume',
    ],
    [{ resourceClaims: [{ name: 'gpu' }] }, 'it has resource claims'],
    [{ schedulerName: 'volcano' }, 'it uses the scheduler volcano'],
  ])('what cannot be judged does not fit: %j', (spec, why) => {
    expect(world(spec).without('a')).toBe(`pod ns/p cannot be placed in a simulation: ${why}`);
  });
});

test('room is kept for a DaemonSet’s pod that has not arrived', () => {
  const withSet = (cpu, rest = {}) =>
    world().add('daemonSets', 'agent', {
      spec: {
        template: { spec: { containers: [container({ cpu })], nodeSelector: { zone: 'x' }, ...rest } },
      },
    });
  expect(withSet('3500m').without('a')).toEqual({ p: 'c' });
  expect(withSet('lots').without('a')).toEqual({ p: 'c' });
  expect(withSet('3500m', { nodeSelector: { zone: 'y' } }).without('a')).toEqual({ p: 'b' });
  expect(
    withSet('2')
      .pod('agent', 'b', { cpu: '2', ownerReferences: ownedBy('DaemonSet', 'agent') })
      .without('a'),
  ).toEqual({ p: 'b' });
  expect(withSet('many').without('a')).toEqual({ p: 'c' });
  expect(withSet('many').report().problems).toEqual([
    expect.stringMatching(/^DaemonSet ns\/agent: .* is "many"/),
  ]);
});

test('the pods of a deleting node must fit too, and pending pods need not', () => {
  const going = (cpu) =>
    world({}, { deletionTimestamp: ago(1) })
      .pod('q', 'b', { cpu })
      .pod('huge', undefined, { cpu: '9' });
  expect(going('3').without('a')).toEqual({ q: 'c', p: 'c' });
  expect(going('4').without('a')).toMatch(/^pod ns\/p fits on no other node/);
  expect(going('5').without('a')).toMatch(/^pod ns\/q, which must leave b, fits on no other node/);
});

test('a node within its consolidateAfter takes no candidate’s pod, but may take a deleting node’s', () => {
  const cluster = world({}, { claim: { lastPodEventTime: ago(10) } }).pool({
    disruption: { consolidateAfter: '1m' },
  });
  expect(
    cluster
      .node('d', { deletionTimestamp: ago(1) })
      .pod('q', 'd')
      .without('a'),
  ).toEqual({ p: 'c', q: 'b' });
});
