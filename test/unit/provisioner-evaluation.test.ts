import { jest } from '@jest/globals';
import { Registry } from 'prom-client';
import { Context } from '../../controllers/provisioner/activities/context.ts';
import { Mirror } from '../../controllers/provisioner/activities/mirror.ts';
import { evaluate } from '../../controllers/provisioner/activities/planning.ts';
import { KINDS } from '../../controllers/provisioner/domain/facts.ts';
import { markOf } from '../../controllers/provisioner/domain/marks.ts';
import { ago, BOTH, World } from '../support/karpenter-objects.ts';

afterEach(() => jest.restoreAllMocks());

test('a search that runs out of time is counted, and the cluster is looked at again within 5 minutes', async () => {
  const metrics = new Registry();
  const context = new Context({ consolidationMode: 'report' }, { metrics });
  const snapshot = new World().abc().snapshot();
  context.pools = async () => snapshot.pools;
  context.mirror.read = async () => snapshot;
  let time = 0;
  jest.spyOn(performance, 'now').mockImplementation(() => (time += 200_000));

  const outcome = await evaluate(context, { conclude: async (outcome) => outcome });
  expect(outcome).toMatchObject({ cause: 'NothingToRemove', recheckMs: 300_000 });
  const { values } = await metrics
    .getSingleMetric('pawl_voluntary_disruption_consolidation_timeouts_total')
    .get();
  expect(values).toEqual(
    ['multi', 'single'].map((method) => ({ labels: { consolidation_type: method }, value: 1 })),
  );
});

test('a pod’s leaving restarts the quiet time while the watch is down, too', async () => {
  const stop = new AbortController();
  const world = new World().node('a').node('b').pod('stays', 'a').pod('leaves', 'b');
  const down = () => Promise.reject(new Error('down'));
  const mirror = new Mirror(
    { kube: { each: down, withSignal: () => ({ each: down }) }, signal: stop.signal },
    1000,
  );
  const step = {
    kube: { each: async (_, __, visit) => world.objects.pods.forEach(visit) },
    signal: stop.signal,
  };
  await mirror.readKind(step, KINDS.pods);
  world.objects.pods.pop();
  await mirror.readKind(step, KINDS.pods);
  stop.abort();
  expect(mirror.seen(undefined).stirred).toEqual([['b', expect.any(Number)]]);
});

describe.each(BOTH)('%s', (_, generation) => {
  const marks = (node, pod) => {
    const snapshot = new World(generation).node('a', node).pod('p', 'a', pod).snapshot();
    return Object.entries(KINDS).flatMap(([name, kind]) =>
      snapshot[name].map((facts) => markOf(kind, facts)),
    );
  };
  const OPT_OUT = { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } };

  test.each([
    [{ deletionTimestamp: ago(0) }, {}],
    [{ labels: { 'karpenter.sh/initialized': 'false' } }, {}],
    [{ claim: { deletionTimestamp: ago(0) } }, {}],
    [OPT_OUT, {}],
    [{}, OPT_OUT],
    [{}, { status: { phase: 'Succeeded' } }],
    [{}, { deletionTimestamp: ago(0) }],
  ])('a node that gets %j, with a pod that gets %j, marks the cluster', (node, pod) => {
    expect(marks(node, pod)).not.toEqual(marks());
  });

  test('a probe that fails, or someone else’s annotation, marks nothing', () => {
    const annotations = { note: 'x' };
    const status = { conditions: [{ type: 'Ready', status: 'False' }] };
    expect(marks({ annotations }, { annotations, status })).toEqual(marks());
  });
});
