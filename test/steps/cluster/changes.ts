// Changes to a running Cluster.
import { NodePools, StorageClasses, TidbClusters } from '../../../controllers/cluster/domain/kinds.ts';
import { Revisions } from '../../../controllers/cluster/domain/references.ts';
import { Services } from '../../../domain/kubernetes.ts';
import { ConfigMaps, Secrets } from '../../../domain/kubernetes.ts';
import { REVISION } from '../../support/cluster-site.ts';
import { flag, on, PD } from '../../support/cluster.ts';
import { kube } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const poolsOf = (shop) => kube.list(NodePools, { labelSelector: `cloud.pawl.dev/id=${shop.id}` });

scenario(
  'TiKV shrinks only when that is safe, its pools only after it, and its class can change',
  async () => {
    const shop = await Shop.running(
      site,
      'gke',
      { tikv: { replicas: 5, machineType: 'large' } },
      on('operator-v2'),
    );
    const limits = async () =>
      (await poolsOf(shop)).map(({ spec }) => spec.forProvider.autoscaling.minNodeCount);
    await shop.edit({ tikv: { replicas: 2 }, tidb: { replicas: 2 } });
    expect(await shop.has('Synced=False/ScaleBlocked', /max-replicas/)).toMatchObject({ phase: 'Modifying' });
    expect(await shop.asked()).toMatchObject({ tikv: 5, tidb: 2 });
    await shop.until(async () =>
      expect((await shop.status()).db.replicas).toMatchObject({ tikv: 5, tidb: 2 }),
    );
    await shop.shows('Ready=True/Available');

    await shop.annotate({ [PD]: 'store-down' });
    await shop.has('Degraded=True/TiKVDegraded');
    await shop.edit({ tikv: { replicas: 3 } });
    await shop.has('Synced=False/ScaleBlocked', /tikv-000\w+ is not Up/);
    expect(await limits()).toEqual([3, 3]);

    await shop.annotate({ [PD]: null });
    expect(await shop.synced()).toMatchObject({ phase: 'Running' });
    expect([(await shop.asked()).tikv, await limits()]).toEqual([3, [2, 2]]);
    expect((await poolsOf(shop))[0].spec.forProvider).toMatchObject({
      initialNodeCount: 3,
      config: { diskSizeGb: 100 },
    });

    // A class cannot be edited, so another type of disk replaces it.
    const name = shop.namespace;
    await kube.create(Revisions, { metadata: { name }, spec: { ...REVISION, diskType: 'pd-balanced' } });
    await shop.edit({ configRevisionRef: { name } });
    await shop.synced();
    expect((await kube.get(StorageClasses, { name: shop.base })).parameters).toEqual({ type: 'pd-balanced' });
  },
);

scenario('an upgrade waits for a healthy PD and a slow operator, and a downgrade is refused', async () => {
  const shop = await Shop.running(site);
  await shop.annotate({ [PD]: 'leaderless', 'sandbox.pawl.dev/operator-ms': '500' });
  await shop.has('Ready=False/PDUnreachable');
  await shop.edit({ version: 'v8.5.3' });
  await shop.has('Synced=False/UpgradeBlocked', /PD does not answer: its members reach no leader/);
  expect((await shop.asked()).version).toBe('v8.5.2');

  await shop.annotate({ [PD]: null });
  await shop.synced();
  expect((await shop.onPlane(TidbClusters, 'db')).status.tikv.image).toBe('pingcap/tikv:v8.5.3');

  await shop.edit({ version: 'v8.5.2', tidb: { replicas: 2 } });
  await shop.has('Synced=False/DowngradeRefused', /spec\.version/);
  expect(await shop.asked()).toMatchObject({ version: 'v8.5.3', tidb: 2 });
});

scenario('flags take effect and can be undone, but a frozen one only warns, once', async () => {
  const shop = await Shop.running(site, 'kubernetes', {}, { 'cloud.pawl.dev/audit-sidecar-tag': 'v1' });
  const tidb = async () => (await shop.onPlane(TidbClusters, 'db')).spec.tidb;
  expect(await tidb()).toMatchObject({
    additionalVolumes: { length: 3 },
    additionalContainers: [{ image: 'example/audit:v1' }],
  });

  await shop.annotate({
    'cloud.pawl.dev/audit-sidecar-tag': null,
    [flag('expose-oom-path')]: 'false',
    ...on('operator-v2'),
  });
  await shop.until(async () =>
    expect(await tidb()).toMatchObject({
      additionalVolumes: [{ name: 'replayer' }],
      additionalContainers: [],
    }),
  );
  await shop.synced();
  await shop.pass();
  expect(await shop.events('FeatureFrozen')).toMatchObject([
    { type: 'Warning', message: expect.stringContaining('operator-v2') },
  ]);
  expect((await shop.status()).frozenFeatures['operator-v2']).toBe(false);
});

scenario(
  'deleting the signing key rotates it, drift is repaired, and a lost root password stays lost',
  async () => {
    const shop = await Shop.running(site, 'kubernetes', { tokenAuth: true });
    const jwks = async () => (await shop.onPlane(Secrets, 'db-tidb-auth-token-jwks-secret')).data;
    const [before, bootstrap] = [await jwks(), await shop.onPlane(ConfigMaps, 'db-bootstrap')];
    await kube.patch(Services, (await shop.service()).metadata, {
      spec: { selector: { 'app.kubernetes.io/component': 'pd' } },
    });
    for (const name of ['shop-root', 'shop-token-auth'])
      await kube.delete(Secrets, (await kube.get(Secrets, shop.key(name))).metadata);
    await kube.patch(Secrets, shop.key('shop-root'), { metadata: { finalizers: null } });

    await shop.until(async () => expect(await jwks()).not.toEqual(before));
    await shop.synced();
    expect((await shop.service()).spec.selector['app.kubernetes.io/component']).toBe('tidb');
    expect(await kube.get(Secrets, shop.key('shop-root'))).toBeUndefined();
    expect(await shop.onPlane(ConfigMaps, 'db-bootstrap')).toEqual(bootstrap);
  },
);
