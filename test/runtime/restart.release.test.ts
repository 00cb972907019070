// What a restart of the watcher, or of the API server, costs the built-in resources that rest by their digests.
import { ClusterRoles } from '../../domain/kubernetes.ts';
import { startSite } from '../support/cluster-site.ts';
import { Shop } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { Edge, SINGLETON } from '../support/klusterlet.ts';
import { lampSite } from '../support/lamp.ts';
import { Installation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { kube } from '../support/stack.ts';
import { NO_ACTIONS } from '../support/workflow.ts';

const SOON = ['--rest-after=1s', '--sweep-interval=1s'];

/** Makes each watch list again, as a restart of the API server does. */
function expireWatches(api) {
  const told = new Set();
  api.intercept(/watch=true/, ({ url, refuse, pass }) => {
    const watch = url.replace(/&?(resourceVersion|timeoutSeconds)=\d+/g, '');
    return told.has(watch) ? pass() : (told.add(watch), refuse(410, 'too old'));
  });
  api.cut();
}

test('an unchanged Klusterlet costs nothing, and one that was damaged meanwhile is repaired', async () => {
  const [watched, worked] = await Promise.all([apiProxy(), apiProxy()]);
  const installation = new Installation([...SOON, '--klusterlet-hub-resync=1h']);
  installation.controller = 'klusterlet';
  const startWatcher = () => installation.start('watcher', [], { KUBECONFIG: watched.kubeconfig });
  const [first] = await Promise.all([
    startWatcher(),
    installation.start('worker', [], { KUBECONFIG: worked.kubeconfig }),
  ]);
  // Each pass reads the Klusterlet that made the shared objects, so that must not be the one whose requests are counted.
  const damaged = await new Edge(installation).install(SINGLETON);
  await damaged.has({ Available: 'True KlusterletAvailable' });
  const still = await new Edge(installation).install(SINGLETON);
  const role = { name: `open-cluster-management:${damaged.name}-work:agent` };
  const damage = async () => kube.delete(ClusterRoles, (await kube.get(ClusterRoles, role)).metadata);
  const repaired = () => eventually(async () => expect(await kube.get(ClusterRoles, role)).toBeDefined());
  await still.has({ Available: 'True KlusterletAvailable' });
  await Promise.all([still, damaged].map(({ workflow }) => workflow.rests()));

  const requests = () => worked.seen(RegExp(still.name)).map(({ url }) => url);
  const before = requests().length;
  const cost = await still.workflow.costOf(async () => {
    await first.kill();
    await damage();
    await startWatcher();
    await repaired();
    await damaged.workflow.rests();

    expireWatches(watched);
    await damage();
    await repaired();
    await damaged.workflow.rests();
  });
  expect([cost, requests().slice(before)]).toEqual([NO_ACTIONS, []]);
  await installation.stop();
});

test('a Cluster stays at rest through its resyncs and a restart', async () => {
  const site = await startSite({ flags: [...SOON, '--tidb-resync=8s'] });
  const [first] = await Promise.all([site.installation.start('watcher'), site.start('worker')]);
  const { workflow } = await Shop.running(site, 'kubernetes', { tokenAuth: true });
  await workflow.rests();
  const cost = await workflow.costOf(async () => {
    await first.kill();
    await site.installation.start('watcher');
    const steps = (await workflow.activities()).length;
    await eventually(async () => expect((await workflow.activities()).length).toBeGreaterThan(steps + 1));
  });
  expect(cost).toMatchObject({ runs: 0, signals: 0, upserts: 0 });
  await site.installation.stop();
});

test('a new version gets its pass from a new worker, however long an old one outlives the watcher', async () => {
  const { installation, createLamp } = await lampSite({ LAMP_VERSION: '1' });
  const [first, oldWorker] = await Promise.all([
    installation.start('watcher', SOON),
    installation.start('worker'),
  ]);
  const { workflow } = await createLamp('lamp');
  await workflow.rests();
  const release = async () => (await workflow.handle.describe()).memo.release;
  const old = await release();

  await first.kill();
  const watcher = await installation.start('watcher', SOON, { LAMP_VERSION: '2' });
  await eventually(() => expect(watcher.daemon.output).toContain(`#${old}`));
  const { memory } = await workflow.idle();
  expect(await release()).toBe(old);

  await oldWorker.kill();
  await installation.start('worker', [], { LAMP_VERSION: '2' });
  // A worker that was killed counts as a poller for 90 s.
  await eventually(async () => expect(await release()).not.toBe(old), 180_000);
  await workflow.rests();
  expect((await workflow.idle()).memory).toBeGreaterThan(memory);
  await installation.stop();
});
