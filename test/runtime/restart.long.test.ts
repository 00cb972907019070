// What a start of the watcher costs resources that have not changed, and that it misses nothing.
import { eventually } from '../support/eventually.ts';
import { lampSite } from '../support/lamp.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { temporal } from '../support/stack.ts';
import { NO_ACTIONS, Workflow } from '../support/workflow.ts';

test.concurrent(
  'a restart costs a settled rollout nothing, finds each change made meanwhile, and a new setting gets its pass',
  withInstallation(async (installation) => {
    const api = await apiProxy();
    const [watcher] = await Promise.all([
      installation.start('watcher'),
      installation.start('worker', [], { KUBECONFIG: api.kubeconfig }),
    ]);
    const all = await Promise.all([1, 2, 3, 4].map(() => Rollout.create(installation, { replicas: 1 })));
    const [still, rolled, edited, terminated] = all;
    await Promise.all(all.map(({ workflow }) => workflow.listed()));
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
    expect([cost, requests()]).toEqual([NO_ACTIONS, before]);

    await second.kill();
    await installation.start('watcher', ['--rollout-deadline=17m']);
    await eventually(() => expect(requests()).toBeGreaterThan(before));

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

test.concurrent(
  'with a version, a user’s controller rests through a restart, and still misses no change',
  async () => {
    const { installation, createLamp } = await lampSite({ LAMP_VERSION: '1' });
    const startWatcher = () => installation.start('watcher', ['--rest-after=1s']);
    try {
      const [watcher] = await Promise.all([startWatcher(), installation.start('worker')]);
      // A backlog goes in the order of these names, so a signal to the first would not come last.
      const lamps = await Promise.all(['a-still', 'b-edited', 'c-reverted'].map((name) => createLamp(name)));
      const [still, edited, reverted] = lamps;
      await Promise.all(lamps.map(({ workflow }) => workflow.rests()));
      await watcher.kill();

      await Promise.all([edited.edit({ colour: 'blue' }), reverted.edit({ colour: 'blue' })]);
      await reverted.workflow.reconciled();
      await reverted.edit({ colour: 'red' });
      const passes = () =>
        Promise.all([edited, reverted].map(async ({ workflow }) => (await workflow.idle()).memory));
      const before = await passes();
      let second;
      const cost = await still.workflow.costOf(async () => {
        second = await startWatcher();
        await eventually(async () => expect(await passes()).toEqual(before.map((count) => count + 1)));
        await edited.workflow.rests();
      });
      expect(cost).toEqual(NO_ACTIONS);

      await second.kill();
      // The worker is still the old one, so its pass does not count for the new version.
      const release = async () => (await still.workflow.handle.describe()).memo.release;
      const [old, { memory }] = [await release(), await still.workflow.idle()];
      await installation.start('watcher', [], { LAMP_VERSION: '2' });
      await eventually(async () => expect((await still.workflow.idle()).memory).toBe(memory + 1));
      expect(await release()).toBe(old);
    } finally {
      await installation.stop();
    }
  },
);
