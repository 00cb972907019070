import { jest } from '@jest/globals';
import { Registry } from 'prom-client';
import { ClusterCache } from '../../controllers/provisioner/activities/cluster-cache.ts';
import { Metrics } from '../../controllers/provisioner/activities/metrics.ts';
import { evaluate } from '../../controllers/provisioner/activities/planning.ts';
import { KINDS } from '../../controllers/provisioner/domain/facts.ts';
import { triggerOf } from '../../controllers/provisioner/domain/triggers.ts';
import { ago, BOTH, REPORT, World } from '../support/karpenter-objects.ts';

afterEach(() => jest.restoreAllMocks().useRealTimers());

test('a search that runs out of time is counted, and the cluster is looked at again within 5 minutes', async () => {
  const metrics = new Registry();
  const snapshot = new World().abc().snapshot();
  const context = {
    step: { conclude: async (outcome) => outcome, kube: { list: async () => [] } },
    settings: {},
    rules: REPORT,
    metrics: new Metrics(metrics),
    cache: { read: async () => snapshot, observations: () => snapshot.seen },
    pools: async () => snapshot.pools,
  };
  let time = 0;
  jest.spyOn(performance, 'now').mockImplementation(() => (time += 200_000));

  const outcome = await evaluate(context);
  expect(outcome).toMatchObject({ cause: 'NothingToRemove', recheckMs: 300_000 });
  const { values } = await metrics
    .getSingleMetric('pawl_voluntary_disruption_consolidation_timeouts_total')
    .get();
  expect(values).toEqual(
    ['multi', 'single'].map((method) => ({ labels: { consolidation_type: method }, value: 1 })),
  );
});

describe('a worker’s cache', () => {
  const INTERVAL_MS = 1000;
  let stop;
  beforeEach(() => void (jest.useFakeTimers(), (stop = new AbortController())));
  afterEach(() => stop.abort());

  /** A cache of two nodes with a pod each. Its watches fail unless `watches.up` is set. */
  function start(up) {
    const { objects } = new World().node('a').node('b').pod('stays', 'a').pod('leaves', 'b');
    const nameOf = (type) => Object.keys(KINDS).find((name) => KINDS[name].type === type);
    const each = async (type, _, visit) => objects[nameOf(type)].forEach(visit);
    const watches = { up };
    const kube = {
      withSignal: () => kube,
      each: (...args) => (watches.up ? each(...args) : Promise.reject(new Error('down'))),
      watch: (type, { onOpen }, visit) => new Promise(() => (onOpen(), (watches[nameOf(type)] = visit))),
    };
    const wake = jest.fn(async () => undefined);
    const cache = new ClusterCache({ kube, wake, signal: stop.signal }, INTERVAL_MS);
    return {
      pods: objects.pods,
      watches,
      wake,
      read: () => cache.read({ kube: { each }, signal: stop.signal }),
      nodesWithEvents: () => cache.observations().stirred.map(([node]) => node),
    };
  }

  test('notes a pod that leaves, and not the pods of its first list', async () => {
    const { pods, watches, read, nodesWithEvents } = start(true);
    await read();
    watches.pods('DELETED', pods[1]);
    expect([(await read()).pods.length, nodesWithEvents()]).toEqual([1, ['b']]);
  });

  test.each([
    ['stays down', false],
    ['then comes up', true],
  ])('notes a pod that leaves while the watch is down, which %s', async (_, up) => {
    const { pods, watches, read, nodesWithEvents } = start(false);
    await read();
    pods.pop();
    watches.up = up;
    await jest.advanceTimersByTimeAsync(10_000);
    await read();
    expect(['pods' in watches, nodesWithEvents()]).toEqual([up, ['b']]);
  });

  test.each([
    ['asks for an evaluation if none follows a change', 1],
    ['asks for nothing if an evaluation reads the change', 0],
  ])('%s', async (_, wakes) => {
    const { pods, watches, wake, read } = start(true);
    await read();
    watches.pods('DELETED', pods[1]);
    await jest.advanceTimersByTimeAsync(2 * INTERVAL_MS);
    if (wakes === 0) await read();
    await jest.advanceTimersByTimeAsync(60_000);
    expect(wake).toHaveBeenCalledTimes(wakes);
  });
});

describe.each(BOTH)('%s', (_, generation) => {
  const triggers = (node, pod) => {
    const snapshot = new World(generation).node('a', node).pod('p', 'a', pod).snapshot();
    return Object.entries(KINDS).flatMap(([name, kind]) =>
      snapshot[name].map((facts) => triggerOf(kind, facts)),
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
  ])('a node that gets %j, with a pod that gets %j, triggers an evaluation', (node, pod) => {
    expect(triggers(node, pod)).not.toEqual(triggers());
  });

  test('a probe that fails, or someone else’s annotation, triggers nothing', () => {
    const annotations = { note: 'x' };
    const status = { conditions: [{ type: 'Ready', status: 'False' }] };
    expect(triggers({ annotations }, { annotations, status })).toEqual(triggers());
  });
});
