// What a start of the watcher costs resources that have not changed, and that it misses nothing.
import { eventually } from '../support/eventually.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { temporal } from '../support/stack.ts';
import { Workflow } from '../support/workflow.ts';

const NOTHING = { runs: 0, signals: 0, activities: 0, timers: 0, upserts: 0 };

/** Waits until Temporal's list, which can lag, shows the workflow as it is. */
async function listed(workflow) {
  await workflow.idle();
  await eventually(async () => {
    const runs = temporal.client.workflow.list({ query: `WorkflowId = "${workflow.id}"` });
    const { value } = await runs[Symbol.asyncIterator]().next();
    expect(value.memo).toEqual((await workflow.handle.describe()).memo);
  });
}

test(
  'a restart costs a settled rollout nothing, finds each change made meanwhile, and a new setting gets its pass',
  withInstallation(async (installation) => {
    const api = await apiProxy();
    const [watcher] = await Promise.all([
      installation.start('watcher'),
      installation.start('worker', [], { KUBECONFIG: api.kubeconfig }),
    ]);
    const all = await Promise.all([1, 2, 3, 4].map(() => Rollout.create(installation, { replicas: 1 })));
    const [still, rolled, edited, terminated] = all;
    await Promise.all(all.map(({ workflow }) => listed(workflow)));
    await watcher.kill();
    await still.workflow.idle();

    await Promise.all([
      rolled.roll(),
      edited.edit({ maxUnavailable: 0 }),
      terminated.workflow.handle.terminate(),
    ]);
    const requests = () => api.seen(RegExp(still.namespace)).length;
    const before = requests();
    let second;
    const cost = await still.workflow.costOf(async () => {
      second = await installation.start('watcher');
      await Promise.all([
        rolled.finished(),
        edited.workflow.reaches('Stuck'),
        terminated.workflow.reaches('Settled'),
      ]);
    });
    expect([cost, requests()]).toEqual([NOTHING, before]);

    await second.kill();
    const { release } = (await still.workflow.handle.describe()).memo;
    await installation.start('watcher', ['--rollout-deadline=17m']);
    await eventually(async () =>
      expect((await still.workflow.handle.describe()).memo.release).not.toBe(release),
    );
    expect(requests()).toBeGreaterThan(before);

    // Another cluster name has no workflows yet, as on a first start.
    const fresh = new Installation([
      `--selector=installation=${installation.name}`,
      `--namespace=${still.namespace}`,
    ]);
    try {
      await fresh.start('run');
      const workflow = new Workflow(temporal, `${fresh.name}/zoneawareupdate/${still.namespace}/web`);
      await workflow.idle();
      expect(await workflow.actions()).toMatchObject({ runs: 1, timers: 0, upserts: 0 });
    } finally {
      await fresh.stop();
    }
  }),
);
