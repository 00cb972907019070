// The rules that come before the tasks.
import { existsSync } from 'node:fs';
import { Accounts, Networks, Revisions } from '../../../controllers/cluster/domain/references.ts';
import { startDataPlane } from '../../../controllers/cluster/sandbox/data-plane.ts';
import { Namespaces, Pods, Secrets } from '../../../domain/kubernetes.ts';
import { inlineKubeconfig } from '../../../sandbox/control-plane.ts';
import { on, PD } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { apiProxy } from '../../support/proxies.ts';
import { kube, sandbox, unique, workspace } from '../../support/stack.ts';
import { aws, Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();

scenario(
  'deleting its whole namespace leaks nothing, and takes the password neither from a protected database nor from retained data',
  async () => {
    const shop = await (await Shop.prepare(site, 'kubernetes', '')).create({ deletionProtection: true });
    await shop.synced();
    const passwords = await shop.passwords();
    await kube.delete(Namespaces, (await kube.get(Namespaces, { name: shop.namespace })).metadata);
    await shop.has('Synced=False/DeletionProtected');
    await eventually(async () =>
      expect((await kube.get(Secrets, shop.key('shop-root'))).metadata).toHaveProperty('deletionTimestamp'),
    );

    await shop.edit({ deletionProtection: false });
    await shop.gone();
    expect([await shop.hasHome(), await shop.volumes()]).toMatchObject([false, { length: 4 }]);
    expect(await shop.passwords()).toEqual({
      [`kube-system/shop-root-${shop.id}`]: passwords[`${shop.namespace}/shop-root`],
    });
    // Kubernetes empties a namespace one kind at a time, in no fixed order.
    await eventually(async () => expect(await kube.get(Networks, shop.key('net'))).toBeUndefined());
    expect(await kube.get(Secrets, shop.key('plane'))).toBeUndefined();
  },
);

scenario('a paused Cluster gets no write, even when deleted, and a protected one loses nothing', async () => {
  const shop = await Shop.running(site, 'kubernetes', { deletionProtection: true });
  const before = shop.writes();
  await shop.edit({ paused: true, tidb: { replicas: 2 } });
  expect(await shop.pass()).toMatchObject({ state: 'Waiting', cause: 'Paused' });
  await shop.delete();
  await shop.pass();
  expect(shop.writes()).toEqual(before);

  await shop.edit({ paused: false });
  expect(await shop.has('Synced=False/DeletionProtected')).toMatchObject({ phase: 'Running' });
  expect([await shop.asked(), await shop.service()]).toMatchObject([{ tidb: 1 }, {}]);

  // Deletion needs neither PD nor a revision, and the retention that it began with stands.
  await shop.annotate({ [PD]: 'unreachable' });
  const labels = { 'app.kubernetes.io/instance': 'db' };
  const spec = { schedulingGates: [{ name: 'never' }], containers: [{ name: 'tikv', image: 'tikv' }] };
  // A pod is refused until Kubernetes has given its namespace a service account.
  const pod = await eventually(() =>
    kube.create(Pods, { metadata: { namespace: shop.home, name: 'db-tikv-0', labels }, spec }),
  );
  await shop.edit({ deletionProtection: false, configRevisionRef: null });
  await shop.has('Synced=False/Deleting', /^database: waiting for Pod .*db-tikv-0/);
  await shop.edit({ dataRetention: 'Delete' });
  await kube.delete(Pods, pod.metadata);
  await shop.dismantled();
  expect(await shop.volumes()).toHaveLength(4);
});

scenario('a missing revision shows in the status and an Event, until it is created', async () => {
  const name = unique('later');
  const shop = await (await Shop.prepare(site)).create({ configRevisionRef: { name } });
  expect(await shop.has('Synced=False/ConfigRevisionMissing', new RegExp(name))).toMatchObject({
    phase: 'Pending',
  });
  const { state, wakeInMs } = await shop.pass();
  expect([state, wakeInMs]).toEqual(['Stuck', undefined]);
  expect(await shop.events()).toMatchObject([{ type: 'Warning', reason: 'ReconcileFail' }]);

  await kube.create(Revisions, { metadata: { name }, spec: { config: { tikv: '[storage\n' } } });
  await shop.has('Synced=False/Invalid', /spec\.config\.tikv .* is not valid TOML at line 1/);
  await shop.edit({ configRevisionRef: { name: site.name } });
  await shop.synced();
});

scenario('a hibernated Network is woken, for a creation and for a deletion', async () => {
  const shop = await (await Shop.prepare(site, 'kubernetes', 'Hibernated')).create();
  async function expectWoken() {
    await shop.has('Synced=False/NetworkNotReady', /WakeUp/);
    const { metadata } = await kube.get(Networks, shop.key('net'));
    expect(metadata.annotations['cloud.pawl.dev/awake-time']).toMatch(/^\d{4}-.*:\d\dZ$/);
  }
  await expectWoken();
  expect(await shop.hasHome()).toBe(false);
  await shop.setNetwork('Normal');
  await shop.synced();

  await shop.setNetwork('Hibernating');
  await shop.has('Ready=Unknown/NotChecked');
  await shop.delete();
  await shop.setNetwork('Hibernated');
  await expectWoken();
  await shop.setNetwork('PendingDelete');
  await shop.until(async () => expect(await shop.service()).toBeUndefined());
});

scenario(
  'a kubeconfig that runs a command or reads a file is refused, as is Pawl’s own cluster',
  async () => {
    const marker = workspace.path('ran');
    const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [marker] };
    const users = { exec: { exec }, tokenFile: { tokenFile: marker, token: 'planted-token' } };
    for (const [field, user] of Object.entries(users)) {
      const shop = await Shop.prepare(site);
      await shop.putKubeconfig(inlineKubeconfig(`https://${site.plane.address}`, site.plane.authority, user));
      await shop.create();
      const status = await shop.has('Synced=False/InvalidTarget', new RegExp(`it uses ${field}`));
      expect(JSON.stringify([status, await shop.events(), site.worker.logs])).not.toContain('planted-token');
      expect(await shop.events('CannotNewEnvProvider')).toHaveLength(1);
      // It has made nothing, so it needs no data plane to go.
      await shop.remove();
      expect((await kube.get(Secrets, shop.key('plane'))).metadata.finalizers).toBeUndefined();
    }
    expect(existsSync(marker)).toBe(false);
    const trusting = await Shop.prepare(site);
    await trusting.putKubeconfig(
      site.plane.kubeconfig.replace(/"certificate-authority-data":".*?"/, '"insecure-skip-tls-verify":true'),
    );
    await (await trusting.create()).has('Synced=False/InvalidTarget', /insecure-skip-tls-verify/);
    const local = await (await Shop.prepare(site)).create({ kubernetes: { provider: 'kubernetes' } });
    await local.has('Synced=False/InvalidTarget', /--tidb-allow-in-cluster/);
  },
);

scenario('a copy of a Cluster can neither change nor destroy what is the original’s', async () => {
  const shop = await Shop.running(site);
  const copy = await (
    await Shop.prepare(site)
  ).create({ dataRetention: 'Delete', tidb: { replicas: 9 } }, { 'cloud.pawl.dev/id': shop.id });
  await copy.has('Synced=False/NotOwned', new RegExp(`belongs to Cluster ${shop.namespace}/shop`));
  await copy.remove();
  expect([await shop.asked(), await shop.volumes()]).toMatchObject([{ tidb: 1 }, { length: 4 }]);
  expect(await shop.pass()).toMatchObject({ state: 'Settled' });

  const odd = await (await Shop.prepare(site)).create({}, { 'cloud.pawl.dev/id': '../x' });
  await odd.has('Synced=False/Invalid', /cloud\.pawl\.dev\/id must be 8 hex digits/);
});

scenario('nothing is made on a data plane until it has the operator', async () => {
  const api = await apiProxy();
  const install = api.intercept(/^GET \/apis\/pingcap\.com\/v1alpha1$/, ({ refuse }) =>
    refuse(404, 'not found'),
  );
  const options = { prefix: unique('none'), upstream: { server: api.server } };
  const bare = await startDataPlane({ kube, admin: sandbox.admin }, workspace.signal, options);
  const shop = await Shop.prepare(site);
  await shop.putKubeconfig(bare.kubeconfig);
  await shop.create();
  await shop.has('Synced=False/OperatorMissing', /TiDB Operator v1/);
  expect(api.seen(/^(?!GET)/)).toEqual([]);

  // Even after a read that fails, the status says that there may be things before the first is made.
  const home = `/api/v1/namespaces/${shop.home}`;
  const mend = api.intercept(new RegExp(`^GET ${home}$`), ({ refuse }) => (mend(), refuse(500, 'oops')));
  let atCreation;
  api.intercept(new RegExp(`^PATCH ${home}\\?`), async ({ pass }) => {
    atCreation ??= await shop.status();
    await pass();
  });
  install();
  await shop.until(async () => expect(await shop.asked()).toBeDefined());
  expect(atCreation).toMatchObject({ provisioned: true });
  await shop.putKubeconfig(site.plane.kubeconfig);
  await shop.synced();
});

scenario('a namespace cannot use an Account until that lists it', async () => {
  const shop = await Shop.prepare(site, 'eks');
  const list = (allowedNamespaces) =>
    kube.patch(Accounts, { name: shop.namespace }, { spec: { allowedNamespaces } });
  await list(['another']);
  await shop.create();
  await shop.has('Synced=False/AccountNotAllowed', /spec\.allowedNamespaces/);
  expect(aws.calls.filter(({ text }) => text.includes(shop.namespace))).toEqual([]);
  await list([shop.namespace]);
  await shop.synced();
});

scenario(
  'what a Cluster refers to and is not there is named, and no default is guessed without it',
  async () => {
    const unconnected = await (
      await Shop.prepare(site)
    ).create({ kubernetes: undefined, networkName: 'absent' });
    await unconnected.has('Synced=False/NetworkNotReady', /Network absent does not exist/);
    expect((await unconnected.get()).metadata.annotations).toBeUndefined();
    await unconnected.remove();

    const keyless = await (await Shop.prepare(site, 'gke')).create({}, on('cmek'));
    await keyless.has('Synced=False/Invalid', /spec\.encryption\.keyId/);
    await kube.delete(Accounts, (await kube.get(Accounts, { name: keyless.namespace })).metadata);
    await keyless.has('Synced=False/AccountMissing');
  },
);
