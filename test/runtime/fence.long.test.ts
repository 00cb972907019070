// A worker that is frozen for real. test/workflows/lifecycle/fence.ts has the other ways in which an attempt is fenced.
import { eventually } from '../support/eventually.ts';
import { withInstallation } from '../support/pawl.ts';
import { apiProxy, tcpProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { sandbox } from '../support/stack.ts';

const WRITE = /^(POST|PUT|PATCH|DELETE) (?!\/apis\/authorization)/;

test.concurrent(
  'a worker that was frozen during its last read of the pods deletes none when it wakes',
  withInstallation(async (installation) => {
    const [proxy, link] = await Promise.all([apiProxy(), tcpProxy(sandbox.address)]);
    const [frozen] = await Promise.all([
      installation.start('worker', [], { KUBECONFIG: proxy.kubeconfig, TEMPORAL_ADDRESS: link.address }),
      installation.start('watcher'),
    ]);
    const rollout = await Rollout.create(installation, { replicas: 1 });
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
