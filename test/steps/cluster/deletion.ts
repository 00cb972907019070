// Deletions that find less on record than they should.
import { CoreClusters } from '../../../controllers/cluster/domain/kinds.ts';
import { Accounts } from '../../../controllers/cluster/domain/references.ts';
import { Clusters } from '../../../controllers/cluster/domain/resource.ts';
import { startDataPlane } from '../../../controllers/cluster/sandbox/data-plane.ts';
import { Namespaces, Secrets, Volumes } from '../../../domain/kubernetes.ts';
import { on } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { apiProxy } from '../../support/proxies.ts';
import { kube, sandbox, transport, unique, workspace } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();

scenario('a restored Cluster that is deleted before it was ever checked leaks nothing', async () => {
  const shop = await Shop.running(site);
  await shop.edit({ paused: true });
  const { metadata, spec } = await shop.get();
  await kube.patch(Clusters, shop, { metadata: { finalizers: null } });
  await shop.remove();

  const { labels, annotations, finalizers } = metadata;
  await kube.create(Clusters, {
    metadata: { ...shop.key('shop'), labels, annotations, finalizers },
    spec: { ...spec, paused: false, configRevisionRef: { name: 'not-restored' } },
  });
  await shop.has('Synced=False/ConfigRevisionMissing');
  await shop.delete();
  await shop.dismantled();
  expect([await shop.asked(), await shop.service()]).toEqual([undefined, undefined]);
  expect(site.worker.logs).toContainEqual(
    expect.objectContaining({
      reason: 'DataRetained',
      msg: expect.stringContaining(`${shop.home}-tikv-db-tikv-0`),
    }),
  );
});

scenario(
  'data is retained even if its namespace and its root have lost Pawl’s owner tags, and it is deleted in the foreground',
  async () => {
    const shop = await Shop.running(site, 'kubernetes', {}, on('operator-v2'));
    const policies = async () => (await shop.volumes()).map(({ spec }) => spec.persistentVolumeReclaimPolicy);
    expect(await policies()).toEqual(Array(4).fill('Retain'));
    // As a volume is from when it is made until the database is next ready.
    for (const { metadata } of await shop.volumes())
      await kube.patch(Volumes, metadata, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    await kube.patch(Namespaces, { name: shop.home }, { metadata: { annotations: null } });
    await kube.patch(
      CoreClusters,
      { namespace: shop.home, name: 'db' },
      { metadata: { annotations: null, labels: null } },
    );
    const passwords = Object.values(await shop.passwords());
    await transport.json({
      method: 'DELETE',
      path: `/apis/${Clusters.apiVersion}/namespaces/${shop.namespace}/clusters/shop`,
      body: { propagationPolicy: 'Foreground' },
      signal: workspace.signal,
    });
    await shop.gone();
    expect([await shop.asked(), await shop.hasHome()]).toEqual([undefined, true]);
    expect(await policies()).toEqual(Array(4).fill('Retain'));
    await eventually(async () =>
      expect(await shop.passwords()).toEqual({ [`${shop.namespace}/shop-root-${shop.id}`]: passwords[0] }),
    );
  },
);

scenario(
  'a kubeconfig that leads to another cluster gets no second database, and holds a deletion until it is put back',
  async () => {
    const shop = await Shop.running(site);
    const api = await apiProxy();
    api.intercept(/^GET \/api\/v1\/namespaces\/kube-system$/, ({ response }) =>
      response.end('{"metadata":{"uid":"another"}}'),
    );
    api.intercept(new RegExp(`^GET .*${shop.id}`), ({ refuse }) => refuse(404, 'not found'));
    const options = { prefix: unique('none'), upstream: { server: api.server } };
    await shop.putKubeconfig(
      (await startDataPlane({ kube, admin: sandbox.admin }, workspace.signal, options)).kubeconfig,
    );
    await shop.has('Synced=False/Moved', /another Kubernetes cluster.*cloud\.pawl\.dev\/data-plane/);
    await shop.delete();
    expect(await shop.has('Synced=False/Moved')).toMatchObject({ phase: 'Deleting' });
    expect(api.seen(/^(?!GET)/)).toEqual([]);

    await shop.putKubeconfig(site.plane.kubeconfig);
    await shop.dismantled();
    expect(await shop.asked()).toBeUndefined();
  },
);

scenario(
  'an Account made anew for another project holds a deletion, instead of showing everything gone',
  async () => {
    const shop = await Shop.running(site, 'gke');
    async function remake(projectId) {
      const { metadata, spec } = await kube.get(Accounts, { name: shop.namespace });
      await kube.delete(Accounts, metadata);
      await kube.create(Accounts, {
        metadata: { name: metadata.name },
        spec: { ...spec, gcp: { projectId } },
      });
    }
    await remake('another');
    await shop.delete();
    await shop.has('Synced=False/Moved', /made in projects\/sandbox\/.*not projects\/another\//);
    await remake('sandbox');
    await shop.dismantled();
    expect(await shop.asked()).toBeUndefined();
  },
);

scenario('a password that an earlier Cluster of this name left is kept, whatever the retention', async () => {
  const shop = await Shop.running(site, 'kubernetes', { dataRetention: 'Delete' });
  const [password] = Object.values(await shop.passwords());
  await kube.patch(Secrets, shop.key('shop-root'), {
    metadata: { labels: { 'cloud.pawl.dev/id': 'earlier' } },
  });
  await shop.remove();
  expect(await shop.passwords()).toEqual({ [`${shop.namespace}/shop-root-${shop.id}`]: password });
});
