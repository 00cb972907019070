import http from 'node:http';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { startMoto } from '../../sandbox/moto.ts';
import { eventually } from '../support/eventually.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { apiProxy, listen, tcpProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { unique, workspace } from '../support/stack.ts';

const QUERY = 'pawl.dev/pause-query';
const SLOW = { [SIMULATE.startMs]: '700' };

async function startCloudWatch() {
  const endpoint = await startMoto(workspace);
  const cloudWatch = new CloudWatch({
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'x', secretAccessKey: 'x' },
  });
  workspace.signal.addEventListener('abort', () => cloudWatch.destroy());
  // moto loads a service on its first call, which would outlast a gate's deadline on a busy machine.
  await cloudWatch.describeAlarms({});
  return { endpoint, cloudWatch };
}

/** Scraped by a real Prometheus. */
const exposed = new Map();
const exporter = await listen(
  http.createServer((_, response) =>
    response.end([...exposed].map((sample) => `${sample.join(' ')}\n`).join('')),
  ),
);

const [{ endpoint, cloudWatch }, prometheus, api] = await Promise.all([
  startCloudWatch(),
  startPrometheus([exporter.address]),
  apiProxy(),
]);
const installation = new Installation(
  ['--rollout-gate-interval=500ms', `--rollout-prometheus-url=http://${prometheus.address}`],
  { AWS_ENDPOINT_URL: endpoint, KUBECONFIG: api.kubeconfig },
);
await installation.start('run');
const create = (options) => Rollout.create(installation, options);

async function createAlarm(state, AlarmName = unique('alarm')) {
  const metric = {
    Namespace: 'App',
    MetricName: 'Errors',
    Statistic: 'Sum',
    Period: 60,
    EvaluationPeriods: 1,
  };
  await cloudWatch.putMetricAlarm({
    AlarmName,
    ...metric,
    Threshold: 1,
    ComparisonOperator: 'GreaterThanThreshold',
  });
  const set = (StateValue) => cloudWatch.setAlarmState({ AlarmName, StateValue, StateReason: 'test' });
  await set(state);
  return { name: AlarmName, set };
}

describe('a CloudWatch alarm', () => {
  test.concurrent(
    'pauses the rollout while it fires, with one Event however often it is checked',
    async () => {
      const alarm = await createAlarm('ALARM');
      const rollout = await create({ spec: { pauseRolloutAlarm: alarm.name } });
      await rollout.roll();
      await rollout.workflow.reaches('Waiting', /alarm .* is in ALARM/);
      const checks = (await rollout.workflow.activities()).length;
      await eventually(async () =>
        expect((await rollout.workflow.activities()).length).toBeGreaterThan(checks + 2),
      );
      expect(await rollout.status()).toMatchObject({ pausedRollout: true, updateStep: 0 });
      expect((await rollout.events()).filter(({ reason }) => reason === 'Paused')).toHaveLength(1);
      await rollout.expectReplaced([]);

      await alarm.set('INSUFFICIENT_DATA');
      await rollout.finished();
      expect((await rollout.status()).pausedRollout).toBe(false);
    },
  );

  test.concurrent('does not hold up a repair, and gives way to ignoreAlarm', async () => {
    const alarm = await createAlarm('ALARM');
    const rollout = await create({ replicas: 6, spec: { pauseRolloutAlarm: alarm.name } });
    await rollout.setReady(0, false);
    await rollout.roll();
    await eventually(async () =>
      expect(await rollout.status()).toMatchObject({
        pausedRollout: true,
        updateStep: 1,
        deletedReplicas: 1,
      }),
    );
    await rollout.expectReplaced([0]);

    await rollout.edit({ ignoreAlarm: true });
    await rollout.finished();
  });

  test.concurrent('restarts the ramp for a revision that arrives while it fires', async () => {
    const alarm = await createAlarm('OK');
    const rollout = await create({ replicas: 6, spec: { pauseRolloutAlarm: alarm.name }, simulate: SLOW });
    const first = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/pods/`));
    await rollout.roll();
    const request = await first;
    await alarm.set('ALARM');
    await request.pass();
    await eventually(async () =>
      expect(await rollout.status()).toMatchObject({ pausedRollout: true, updateStep: 1 }),
    );

    await rollout.roll('app:v3');
    await eventually(async () =>
      expect(await rollout.status()).toMatchObject({ pausedRollout: true, updateStep: 0 }),
    );
    await alarm.set('OK');
    await rollout.finished('app:v3', { repeats: true });
    expect(rollout.batches).toEqual([[3], [3], [0], [4, 1], [5, 2]]);
  });

  test.concurrent('stops a batch that was planned before it fired', async () => {
    const alarm = await createAlarm('OK');
    const rollout = await create({ spec: { pauseRolloutAlarm: alarm.name } });
    const first = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/pods/`));
    await rollout.roll();
    const request = await first;
    await alarm.set('ALARM');
    request.refuse(503, 'try later');
    await rollout.workflow.reaches('Waiting', /is in ALARM/);
    await rollout.expectReplaced([]);
  });

  test.concurrent('that does not exist pauses the rollout and says so', async () => {
    const name = unique('typo');
    const rollout = await create({ spec: { pauseRolloutAlarm: name } });
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /cannot be checked: no alarm in us-east-1 has that name/);
    expect((await rollout.status()).pausedRollout).toBe(true);
    await rollout.expectReplaced([]);
    await createAlarm('OK', name);
    await rollout.finished();
  });

  // moto has no composite alarms, so a stand-in answers the real SDK.
  test.concurrent(
    'may be composite',
    withInstallation(async (own) => {
      let StateValue = 'ALARM';
      const aws = await listen(
        http.createServer(async (request, response) => {
          const { AlarmTypes } = JSON.parse(Buffer.concat(await request.toArray()).toString());
          response.end(
            JSON.stringify({
              CompositeAlarms: AlarmTypes.includes('CompositeAlarm') ? [{ StateValue }] : [],
            }),
          );
        }),
      );
      await own.start('run', ['--rollout-gate-interval=500ms'], {
        AWS_ENDPOINT_URL: `http://${aws.address}`,
      });
      const rollout = await Rollout.create(own, { replicas: 1, spec: { pauseRolloutAlarm: 'all' } });
      await rollout.roll();
      await rollout.workflow.reaches('Waiting', /is in ALARM/);

      // This worker was also given no Prometheus.
      await rollout.annotate({ [QUERY]: 'up == 0' });
      StateValue = 'OK';
      await rollout.workflow.reaches('Waiting', /no --rollout-prometheus-url/);
      await rollout.annotate({ [QUERY]: null });
      await rollout.finished();
    }),
  );
});

describe('a Prometheus query', () => {
  test.concurrent('pauses the rollout while it returns a series', async () => {
    const series = 'errors{path="/a&b=c+d #é"}';
    exposed.set(series, 5);
    await eventually(async () => expect(await prometheus.query(series)).toHaveLength(1));
    const rollout = await create({ annotations: { [QUERY]: `${series} > 0` } });
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /pause-query returns a series/);
    expect((await rollout.status()).pausedRollout).toBe(true);
    await rollout.expectReplaced([]);

    exposed.set(series, 0);
    await rollout.finished();
  });

  test.concurrent('that the first new pod sets off keeps the revision at that pod', async () => {
    const series = unique('errors').replace('-', '_');
    const rollout = await create({ replicas: 6, annotations: { [QUERY]: `${series} > 0` } });
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: '' });
    await rollout.runs(3, 'app:v2');
    exposed.set(series, 1);
    await eventually(async () => expect(await prometheus.query(series)).toHaveLength(1));
    await rollout.setReady(3, true);

    for (const ordinal of [0, 4, 1]) {
      await rollout.setReady(ordinal, false);
      expect((await rollout.workflow.reconciled()).state).toBe('Waiting');
      await rollout.setReady(ordinal, true);
    }
    await rollout.workflow.reaches('Waiting', /returns a series/);
    await rollout.expectReplaced([3]);
  });

  test.concurrent('lets a fix reach the pods that were down before it, and no others', async () => {
    const rollout = await create({ replicas: 6, annotations: { [QUERY]: 'vector(1)' } });
    for (const ordinal of [3, 2]) await rollout.setReady(ordinal, false);
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: 'us-east-1a' });
    await rollout.runs(3, 'app:v2');
    await rollout.setReady(0, false);
    await rollout.setReady(3, true);
    await rollout.runs(2, 'app:v2');
    await rollout.workflow.reaches('Waiting', /returns a series/);
    await rollout.expectReplaced([3, 2]);
  });

  test.concurrent('that is added while a delete is checking the others holds that delete', async () => {
    const rollout = await create({});
    let added;
    const stop = api.intercept(/^GET .*\/nodes\//, async ({ pass }) => {
      if ((await rollout.workflow.activities()).includes('deleteBatch'))
        await (added ??= rollout.annotate({ [QUERY]: 'vector(1)' }));
      return pass();
    });
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /returns a series/);
    await rollout.expectReplaced([]);
    stop();
  });

  test.concurrent('pauses the rollout when it is malformed or returns no vector', async () => {
    const rollout = await create({ annotations: { [QUERY]: 'rate(' } });
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /cannot be checked: .*parse error/);
    await rollout.annotate({ [QUERY]: '0' });
    await rollout.workflow.reaches('Waiting', /returns a scalar/);
    await rollout.expectReplaced([]);
  });

  test.concurrent(
    'pauses the rollout while Prometheus is down, and keeps its password out of sight',
    withInstallation(async (own) => {
      const proxy = await tcpProxy(prometheus.address);
      proxy.down();
      const pawl = await own.start('run', [
        '--rollout-gate-interval=500ms',
        `--rollout-prometheus-url=http://me:hunter2@${proxy.address}/`,
      ]);
      const rollout = await Rollout.create(own, {
        replicas: 1,
        annotations: { [QUERY]: 'absent_metric > 0' },
      });
      await rollout.roll();
      await rollout.workflow.reaches('Waiting', /cannot be checked: http:\/\/127/);
      await rollout.expectReplaced([]);
      proxy.up();
      await rollout.finished();

      const history = JSON.stringify(await rollout.workflow.runs());
      const decoded = history.replace(/"data":"([^"]*)"/g, (_, data) =>
        Buffer.from(data, 'base64').toString(),
      );
      expect(decoded).toContain('cannot be checked');
      expect(decoded + pawl.daemon.output + JSON.stringify(await rollout.events())).not.toContain('hunter2');
    }),
  );
});
