// Alarms on moto through the real AWS SDK, and queries on a real Prometheus.
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { startMoto } from '../../../sandbox/moto.ts';
import { NO_CLOUD } from '../../../sandbox/sandbox.ts';
import { eventually } from '../../support/eventually.ts';
import { startPrometheus } from '../../support/prometheus.ts';
import { listen, tcpProxy } from '../../support/proxies.ts';
import { unique, workspace } from '../../support/stack.ts';
import { A, BROKEN, create, QUERY, workerWith } from './site.ts';

/** moto has no composite alarms, so this server answers for them and passes other requests on. */
const composites = new Map();
const aws = await listen(
  http.createServer(async (request, response) => {
    const body = await buffer(request);
    const { AlarmNames: [name] = [], AlarmTypes } = JSON.parse(body.toString());
    if (composites.has(name)) {
      const CompositeAlarms = AlarmTypes.includes('CompositeAlarm')
        ? [{ StateValue: composites.get(name) }]
        : [];
      return response.end(JSON.stringify({ CompositeAlarms }));
    }
    const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    http.request(await moto, { method: request.method, headers: request.headers }, relay).end(body);
  }),
);
for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
for (const [name, value] of Object.entries({ ...NO_CLOUD, AWS_ENDPOINT_URL: `http://${aws.address}` }))
  if (value) process.env[name] = value;
const cloudWatch = new CloudWatch({});
workspace.signal.addEventListener('abort', () => cloudWatch.destroy());

/** The samples that Prometheus scrapes. */
const exposed = new Map();
const exporter = await listen(
  http.createServer((_, response) =>
    response.end([...exposed].map((sample) => `${sample.join(' ')}\n`).join('')),
  ),
);

// Both take seconds to start, so they start while the earlier tests run.
const moto = startMoto(workspace);
// moto loads a service on its first call, which could outlast a gate's deadline on a busy machine.
const started = Promise.all([
  startPrometheus([exporter.address]),
  moto.then(() => cloudWatch.describeAlarms({})),
]);
started.catch(() => undefined);

async function createAlarm(state, AlarmName = unique('alarm')) {
  await cloudWatch.putMetricAlarm({
    AlarmName,
    Namespace: 'App',
    MetricName: 'Errors',
    Statistic: 'Sum',
    Period: 60,
    EvaluationPeriods: 1,
    Threshold: 1,
    ComparisonOperator: 'GreaterThanThreshold',
  });
  const set = (StateValue) => cloudWatch.setAlarmState({ AlarmName, StateValue, StateReason: 'test' });
  await set(state);
  return { name: AlarmName, set };
}

describe('a CloudWatch alarm', () => {
  let worker;
  beforeAll(
    async () => void ([worker] = await Promise.all([workerWith({ rolloutGateInterval: '7s' }), started])),
  );

  // Not concurrent: the worker imports the AWS SDK for its first alarm.
  test('may be composite', async () => {
    composites.set('all', 'ALARM');
    const rollout = await create({ worker, replicas: 1, spec: { pauseRolloutAlarm: 'all' } });
    await rollout.roll();
    await rollout.waits(/is in ALARM/);
    composites.set('all', 'OK');
    await rollout.finish();
  });

  test.concurrent(
    'pauses the rollout while it fires, with one Event however often it is checked',
    async () => {
      const alarm = await createAlarm('ALARM');
      const rollout = await create({ worker, replicas: 1, spec: { pauseRolloutAlarm: alarm.name } });
      await rollout.roll();
      await rollout.waits(/alarm .* is in ALARM/);
      await rollout.driver.pass();
      expect(await rollout.driver.pass()).toMatchObject({ cause: 'Paused', wakeInMs: 7000 });
      expect(await rollout.status()).toMatchObject({ pausedRollout: true, updateStep: 0 });
      expect((await rollout.events()).filter(({ reason }) => reason === 'Paused')).toHaveLength(1);
      await rollout.expectReplaced([]);

      await alarm.set('INSUFFICIENT_DATA');
      await rollout.finish();
      expect((await rollout.status()).pausedRollout).toBe(false);
    },
  );

  test.concurrent('does not hold up a repair, and gives way to ignoreAlarm', async () => {
    const alarm = await createAlarm('ALARM');
    const rollout = await create({ worker, replicas: 2, spec: { pauseRolloutAlarm: alarm.name } });
    await rollout.setReady(0, false);
    await rollout.roll();
    await rollout.waits(/is in ALARM/);
    expect(await rollout.status()).toMatchObject({ pausedRollout: true, updateStep: 1, deletedReplicas: 1 });
    await rollout.expectReplaced([0]);

    await rollout.edit({ ignoreAlarm: true });
    await rollout.finish();
  });

  test.concurrent('restarts the ramp for a revision that arrives while it fires', async () => {
    const alarm = await createAlarm('OK');
    const rollout = await create({ worker, replicas: 5, spec: { pauseRolloutAlarm: alarm.name } });
    await rollout.roll();
    await rollout.deleteBatch();
    await alarm.set('ALARM');
    await rollout.waits(/is in ALARM/);
    expect(await rollout.status()).toMatchObject({ pausedRollout: true, updateStep: 1 });

    await rollout.roll('app:v3');
    await rollout.waits(/is in ALARM/);
    expect(await rollout.status()).toMatchObject({ pausedRollout: true, updateStep: 0 });
    await alarm.set('OK');
    await rollout.finish('app:v3', { repeats: true });
    expect(rollout.deletedBatches()).toEqual([[3], [3], [0], [4, 1], [2]]);
  });

  test.concurrent('stops a batch that was planned before it fired', async () => {
    const alarm = await createAlarm('OK');
    const rollout = await create({ worker, replicas: 1, spec: { pauseRolloutAlarm: alarm.name } });
    rollout.driver.beforeStep = (name) => name === 'deleteBatch' && alarm.set('ALARM');
    await rollout.roll();
    await rollout.waits(/is in ALARM/);
    await rollout.expectReplaced([]);
  });

  test.concurrent('that does not exist pauses the rollout and says so', async () => {
    const name = unique('typo');
    const rollout = await create({ worker, replicas: 1, spec: { pauseRolloutAlarm: name } });
    await rollout.roll();
    await rollout.waits(/cannot be checked: no alarm in us-east-1 has that name/);
    expect((await rollout.status()).pausedRollout).toBe(true);
    await rollout.expectReplaced([]);
    await createAlarm('OK', name);
    await rollout.finish();
  });
});

describe('a Prometheus query', () => {
  let prometheus, proxy, worker, workerWithPassword;
  beforeAll(async () => {
    [prometheus] = await started;
    proxy = await tcpProxy(prometheus.address);
    worker = await workerWith({ rolloutPrometheusUrl: `http://${prometheus.address}` });
    workerWithPassword = await workerWith({ rolloutPrometheusUrl: `http://me:hunter2@${proxy.address}/` });
  });

  const gatedBy = (query, options = {}) =>
    create({ worker, replicas: 1, annotations: { [QUERY]: query }, ...options });
  /** A scrape that this process is too busy to answer hides a plain series until the next, but not its last value. */
  const above0 = (series) => `last_over_time(${series}[1h]) > 0`;
  async function expose(series, value) {
    exposed.set(series, value);
    await eventually(async () => expect(await prometheus.query(`${series} == ${value}`)).toHaveLength(1));
  }

  test.concurrent('pauses the rollout while it returns a series', async () => {
    const series = 'errors{path="/a&b=c+d #é"}';
    const [rollout] = await Promise.all([gatedBy(above0(series)), expose(series, 5)]);
    await rollout.roll();
    await rollout.waits(/pause-query returns a series/);
    expect((await rollout.status()).pausedRollout).toBe(true);
    await rollout.expectReplaced([]);

    await expose(series, 0);
    await rollout.finish();
  });

  test.concurrent('that the first new pod sets off keeps the revision at that pod', async () => {
    const rollout = await gatedBy(above0('new_errors'), { replicas: 6 });
    await rollout.roll('app:v2', BROKEN);
    await rollout.deleteBatch();
    await Promise.all([rollout.runs(3, 'app:v2'), expose('new_errors', 1)]);
    await rollout.setReady(3, true);

    for (const ordinal of [0, 4, 1]) {
      await rollout.setReady(ordinal, false);
      expect((await rollout.driver.pass()).state).toBe('Waiting');
      await rollout.setReady(ordinal, true);
    }
    await rollout.waits(/returns a series/);
    await rollout.expectReplaced([3]);
  });

  test.concurrent('lets a fix reach the pods that were down before it, and no others', async () => {
    const rollout = await gatedBy('vector(1)', { replicas: 6 });
    for (const ordinal of [3, 2]) await rollout.setReady(ordinal, false);
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: A });
    await rollout.deleteBatch();
    await rollout.runs(3, 'app:v2');
    await rollout.setReady(0, false);
    await rollout.setReady(3, true);
    await rollout.waits(/returns a series/);
    await rollout.expectReplaced([3, 2]);
  });

  test.concurrent('that is added while a delete is checking the others holds that delete', async () => {
    const rollout = await gatedBy(undefined, { proxied: true });
    rollout.duringNodeReads(() => rollout.annotate({ [QUERY]: 'vector(1)' }));
    await rollout.roll();
    await rollout.waits(/returns a series/);
    await rollout.expectReplaced([]);
  });

  test.concurrent('pauses the rollout when it is malformed or returns no vector', async () => {
    const rollout = await gatedBy('rate(');
    await rollout.roll();
    await rollout.waits(/cannot be checked: .*parse error/);
    await rollout.annotate({ [QUERY]: '0' });
    await rollout.waits(/returns a scalar/);
    await rollout.expectReplaced([]);
  });

  test.concurrent(
    'pauses the rollout while Prometheus is down, and keeps its password out of sight',
    async () => {
      proxy.down();
      const rollout = await gatedBy('absent_metric > 0', { worker: workerWithPassword });
      await rollout.roll();
      // The conclusion is what Temporal's history would hold.
      const conclusion = await rollout.waits(/cannot be checked: http:\/\/127/);
      const shown = [conclusion, workerWithPassword.logs, await rollout.update(), await rollout.events()];
      expect(JSON.stringify(shown)).not.toContain('hunter2');
      await rollout.expectReplaced([]);
      proxy.up();
      await rollout.finish();
    },
  );
});
