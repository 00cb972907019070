// An attempt that Temporal may have given up on writes nothing.
import { join } from 'node:path';
import { ConfigMaps } from '../../domain/kubernetes.ts';
import { packageRoot } from '../../sandbox/programs.ts';
import { eventually } from '../support/eventually.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { apiProxy, tcpProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { createNamespace, kube, sandbox, temporal } from '../support/stack.ts';
import { Workflow } from '../support/workflow.ts';

const WRITE = /^(POST|PUT|PATCH|DELETE) (?!\/apis\/authorization)/;

test.concurrent(
  'a worker that was frozen during its last read of the pods deletes none when it wakes',
  withInstallation(async (installation) => {
    const [proxy, link] = await Promise.all([apiProxy(), tcpProxy(sandbox.address)]);
    const [frozen] = await Promise.all([
      installation.start('worker', [], { KUBECONFIG: proxy.kubeconfig, TEMPORAL_ADDRESS: link.address }),
      installation.start('watcher'),
    ]);
    const rollout = await Rollout.create(installation, { spec: { maxUnavailable: 1 } });
    await rollout.workflow.idle();
    const stopped = new Promise((resolve) => {
      const stop = proxy.intercept(/^GET .*\/pods\?/, async ({ pass }) => {
        const { pendingActivities } = (await rollout.workflow.handle.describe()).raw;
        if (pendingActivities[0]?.activityType.name !== 'deleteBatch') return pass();
        stop();
        process.kill(frozen.daemon.pid, 'SIGSTOP');
        resolve(await pass());
      });
    });
    await rollout.roll('app:v2');
    await stopped;
    // Its open polls would swallow the next tasks, and the freeze could then last a minute.
    link.down();
    link.up();
    const before = proxy.seen(WRITE).length;
    await rollout.roll('app:v3');
    await installation.start('worker');
    await rollout.finished('app:v3');

    process.kill(frozen.daemon.pid, 'SIGCONT');
    await eventually(async () => expect(frozen.daemon.output).toMatch(/step (failed|cancelled)/));
    expect(proxy.seen(WRITE).slice(before)).toEqual([]);
  }),
);

test.concurrent(
  'a step that was queued for a worker deletes nothing once its workflow has been cancelled',
  withInstallation(async (installation) => {
    const proxy = await apiProxy();
    const env = { KUBECONFIG: proxy.kubeconfig };
    const [first] = await Promise.all([installation.start('worker', [], env), installation.start('watcher')]);
    const rollout = await Rollout.create(installation, { replicas: 1 });
    const { workflow } = rollout;
    const allow = proxy.intercept(/^DELETE /, ({ refuse }) => refuse(500, 'a webhook is down'));
    await rollout.roll();
    await eventually(() => expect(proxy.seen(/^DELETE /)).not.toEqual([]));
    await first.daemon.stop('SIGTERM');
    allow();
    const refused = proxy.seen(/^DELETE /).length;
    await eventually(async () => {
      const [{ scheduledTime }] = (await workflow.handle.describe()).raw.pendingActivities;
      expect(Date.now() / 1000 - Number(scheduledTime.seconds)).toBeGreaterThan(2);
    });

    await workflow.handle.cancel();
    await installation.start('worker', [], env);
    await workflow.reaches('Suspended');
    expect(proxy.seen(/^DELETE /)).toHaveLength(refused);
  }),
);

describe('a user’s step', () => {
  const installation = new Installation([], { PAWL_LOAD: join(packageRoot, 'test/fixtures/scribe.js') });
  installation.controller = 'scribe';
  let proxy, link, worker;
  beforeAll(async () => {
    [proxy, link] = await Promise.all([apiProxy(), tcpProxy(sandbox.address)]);
    [worker] = await Promise.all([
      installation.start('worker', [], { KUBECONFIG: proxy.kubeconfig, TEMPORAL_ADDRESS: link.address }),
      installation.start('watcher'),
    ]);
  });
  afterAll(() => installation.stop());

  async function create(data = {}) {
    const namespace = await createNamespace();
    const read = proxy.hold(new RegExp(`/${namespace}/configmaps/source`));
    const metadata = { namespace, name: 'page', labels: installation.labels };
    const outside = `${proxy.server}/outside/${namespace}`;
    await kube.create(ConfigMaps, { metadata, data: { outside, ...data } });
    const logs = () => worker.logs.filter((line) => JSON.stringify(line).includes(namespace));
    return {
      read,
      workflow: new Workflow(temporal, `${installation.name}/configmap/${namespace}/page`),
      writes: () => proxy.seen(WRITE).filter(({ url }) => url.includes(namespace)),
      ended: (how) => eventually(async () => expect(JSON.stringify(logs())).toMatch(how)),
    };
  }

  const heartbeatSeen = ({ handle }) =>
    eventually(async () =>
      expect((await handle.describe()).raw.pendingActivities[0].lastHeartbeatTime).toBeTruthy(),
    );

  test.each(['3000', '1e15'])('with a timeoutMs of %s writes, also after a slow read', async (timeoutMs) => {
    const { read, workflow, writes } = await create({ timeoutMs });
    const held = await read;
    await heartbeatSeen(workflow);
    await held.pass();
    await workflow.reaches('Settled');
    expect(writes().map(({ method }) => method)).toEqual(['PATCH', 'PATCH', 'POST', 'POST']);
  });

  test.each(['0', 'soon'])('with a timeoutMs of %s is Stuck, and says why', async (timeoutMs) => {
    const { workflow } = await create({ timeoutMs });
    await workflow.reaches('Stuck', /timeoutMs must be a number of milliseconds above 0/);
  });

  test('writes nothing after a short freeze during which its workflow was terminated', async () => {
    const { read, workflow, writes, ended } = await create();
    const held = await read;
    await heartbeatSeen(workflow);
    process.kill(worker.daemon.pid, 'SIGSTOP');
    await workflow.handle.terminate();
    await held.pass();
    process.kill(worker.daemon.pid, 'SIGCONT');
    await ended(/Temporal has given up on this attempt|step cancelled/);
    expect(writes()).toEqual([]);
  });

  test('writes nothing while cut off from Temporal, and finishes once Temporal is back', async () => {
    const { read, workflow, writes, ended } = await create();
    const held = await read;
    await heartbeatSeen(workflow);
    link.down();
    await held.pass();
    await ended(/did not PATCH .*unreachable/);
    expect(writes()).toEqual([]);
    link.up();
    await workflow.reaches('Settled');
    expect(writes()).toHaveLength(4);
  });
});
