import { nodesWithPodEvents, podFacts } from '../../controllers/provisioner/domain/pod.ts';
import { DO_NOT_CONSOLIDATE, V1, V1ALPHA5 } from '../../controllers/provisioner/domain/resource.ts';
import { ago, container, NOW, ownedBy, World } from '../support/karpenter-objects.ts';

const DAEMON = { ownerReferences: ownedBy('DaemonSet') };

describe('quiet time', () => {
  const quiet = (claim = {}) =>
    new World().pool({ disruption: { consolidateAfter: '1m' } }).node('a', { claim });
  const endsIn = (cluster) => (cluster.assess().holds.get('a')?.until - NOW) / 1000 || 0;

  test('runs from the last pod event, or else from initialization', () => {
    expect(endsIn(quiet({ lastPodEventTime: ago(10) }))).toBe(50);
    expect(endsIn(quiet({ initialized: ago(30) }))).toBe(30);
    expect(endsIn(quiet({ lastPodEventTime: ago(60) }))).toBe(0);
  });

  test('takes the later of Karpenter’s record and what Pawl saw', () => {
    const cluster = quiet({ lastPodEventTime: ago(10) });
    cluster.seen.stirred = [['a', NOW - 20_000]];
    expect(endsIn(cluster)).toBe(50);
    cluster.seen.stirred.unshift(['a', NOW - 5000]);
    expect(endsIn(cluster)).toBe(55);
  });

  test.each([
    [{ status: { conditions: [{ type: 'PodScheduled', status: 'True', lastTransitionTime: ago(5) }] } }, 55],
    [{ deletionTimestamp: ago(-20), deletionGracePeriodSeconds: 30 }, 50],
    [
      {
        status: { phase: 'Failed', containerStatuses: [{ state: { terminated: { finishedAt: ago(15) } } }] },
      },
      45,
    ],
    [{ creationTimestamp: ago(5), ...DAEMON }, 0],
  ])('is restarted by a pod with %j, whatever Karpenter recorded', (pod, seconds) => {
    expect(endsIn(quiet({ lastPodEventTime: ago(600) }).pod('p', 'a', pod))).toBe(seconds);
  });

  const EMPTIED = { conditions: [{ type: 'MachineEmpty', status: 'True', lastTransitionTime: ago(0) }] };
  test.each([
    [
      { ttlSecondsAfterEmpty: 30 },
      V1ALPHA5,
      { claim: EMPTIED, annotations: { [DO_NOT_CONSOLIDATE]: 'true' } },
    ],
    [
      { disruption: { consolidationPolicy: 'WhenEmpty', consolidateAfter: '30s' } },
      V1,
      { claim: { lastPodEventTime: ago(0) } },
    ],
  ])(
    '%j makes a candidate 30 s after the last movable pod left, though a DaemonSet’s stays',
    (spec, generation, node) => {
      const cluster = new World(generation).pool(spec).node('a', node).pod('agent', 'a', DAEMON);
      expect(cluster.assess()).toMatchObject({ candidates: [], changesAt: NOW + 30_000 });
      cluster.now += 30_000;
      expect(cluster.plan().command).toMatchObject({ method: 'empty', nodes: ['a'] });
    },
  );

  test('a Machine that Karpenter has not found empty is quiet only for as long as Pawl has watched', () => {
    const cluster = new World(V1ALPHA5).pool({ ttlSecondsAfterEmpty: 30 }).node('a');
    cluster.seen.since = NOW - 10_000;
    expect(endsIn(cluster)).toBe(20);
  });

  test('Pawl sees a pod arrive, finish and leave, and nothing else', () => {
    const pod = (nodeName, metadata = {}, status = {}) =>
      podFacts({ metadata, spec: { nodeName, containers: [container({})] }, status });
    const [running, leaving] = [pod('a'), pod('a', { deletionTimestamp: ago(0) })];
    const events = [
      [pod(), running],
      [running, leaving],
      [running, pod('a', {}, { phase: 'Failed' })],
      [running],
      [running, pod('a', { uid: 'recreated under the same name' })],
    ];
    const calm = [[running, running], [leaving], [undefined, pod('a', DAEMON)], [pod()]];
    const nodesOf = ([before, after]) => [
      ...new Set(nodesWithPodEvents(before ? [before] : [], after ? [after] : [])),
    ];
    expect(events.map(nodesOf)).toEqual(events.map(() => ['a']));
    expect(calm.map(nodesOf)).toEqual(calm.map(() => []));
  });
});

test('a TTL longer than any date holds its own node, and breaks nothing', () => {
  const cluster = new World(V1ALPHA5).pool({ ttlSecondsAfterEmpty: Number.MAX_SAFE_INTEGER }).node('a');
  expect(cluster.verdict('a')).toMatch(/^QuietTime/);
});
