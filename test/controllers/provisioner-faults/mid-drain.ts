// What a drain rests on changes between two of its rounds.
import { Nodes, Pods } from '../../../domain/kubernetes.ts';
import { KARPENTER_TAINT, V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { eventually } from '../../support/eventually.ts';
import { ACTING, kube, OPT_OUT } from '../../support/karpenter.ts';
import { api, ended, EVICTION, fleet, HANDOVER, lag, open, report, seen, TAINT, workflow } from './site.ts';

const ONE_NODE = { disruption: { consolidateAfter: 'Never', budgets: [{ nodes: '1' }] } };
const change = (node, spec) => kube.patch(Nodes, { name: fleet.of(node) }, { spec });
const disrupt = (node) => change(node, { taints: [KARPENTER_TAINT] });

test.each([
  ['Karpenter disrupts its destination', V1, () => disrupt('b'), /budget "1"|fits on no other node/],
  ['its destination is cordoned', V1ALPHA5, () => change('b', { unschedulable: true }), /cordoned/],
  ['its destination fills up', V1, () => fleet.place('big', 'b', { cpu: '4' }), /too little cpu/],
  [
    'another node uses up the budget',
    V1,
    () => fleet.addNode('c', OPT_OUT).then(() => disrupt('c')),
    /budget "1" allows 1 of 3, less 1/,
  ],
])('a drain evicts no more once %s, though the worker’s cache lags', async (_, generation, act, why) => {
  const [pod] = await open(generation).pair();
  const held = api.hold(EVICTION);
  await fleet.open(ACTING, generation === V1 ? ONE_NODE : {});
  const request = await held;
  const catchUp = lag();
  try {
    await act();
    await request.refuse(429, 'not now');
    await ended(RegExp(`^Aborted .*${fleet.of('a')}.*(${why.source})`));
  } finally {
    catchUp();
  }
  expect([seen(EVICTION).length, seen(HANDOVER)]).toEqual([1, []]);
  expect((await kube.get(Pods, pod.metadata)).metadata.deletionTimestamp).toBeUndefined();
});

test('an evicted pod whose replacement has lost its room gets its node back', async () => {
  await open().pair();
  const held = api.hold(EVICTION);
  await fleet.open();
  const request = await held;
  await change('b', { unschedulable: true });
  // The replacement exists before Pawl hears that the eviction went through.
  const answer = await request.send();
  await fleet.pending('web');
  answer.pipe(request.response.writeHead(answer.statusCode, answer.headers));

  await fleet.runsOn('web', 'a');
  expect(seen(HANDOVER)).toEqual([]);
});

test('a node stays, and its pods too, if one may take longer to stop than a drain may wait', async () => {
  await open().pair(1, { terminationGracePeriodSeconds: 3600 });
  await fleet.open();
  await eventually(async () =>
    expect((await report()).nodes).toContainEqual(
      expect.objectContaining({ node: fleet.of('a'), verdict: 'GracePeriod' }),
    ),
  );
  await workflow.reconciled();
  expect(seen(TAINT)).toEqual([]);
});

test('a pod whose template names its node is evicted once, and keeps the node from then on', async () => {
  await open().addNode('a');
  const [{ metadata }] = await fleet.deploy('web', 1, { nodeName: fleet.of('a') });
  await fleet.addNode('b', OPT_OUT);
  // Creation times are in whole seconds, and tell the replacement from the pod.
  await eventually(() => expect(Date.now()).toBeGreaterThan(Date.parse(metadata.creationTimestamp) + 1000));
  const held = api.hold(EVICTION);
  await fleet.open();
  const request = await held;
  const answer = await request.send();
  await eventually(async () =>
    expect((await fleet.pods('web')).some((pod) => pod.metadata.uid !== metadata.uid)).toBe(true),
  );
  answer.pipe(request.response.writeHead(answer.statusCode, answer.headers));

  await ended(/came back past the taint/);
  await workflow.reaches('Settled', /^Nothing to remove/);
  expect([seen(EVICTION).length, seen(HANDOVER)]).toEqual([1, []]);
});
