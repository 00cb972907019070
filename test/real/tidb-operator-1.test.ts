// Needs: tidb-operator-1, tidb-operator-1-crds, pd-server
import { TidbClusters } from '../../controllers/cluster/domain/kinds.ts';
import { eventually } from '../support/eventually.ts';
import { createNamespace, kube } from '../support/stack.ts';
import { beginScaleIn, expectDatabase, lives, SMALL, uidsOf } from './tidb/lives.ts';
import { sideBySide, startSite } from './tidb/site.ts';

const site = await startSite('v1');
const scenario = sideBySide(site);
lives(scenario);

scenario('regret', 'a scale-in that is taken back ends first, and a new store then joins', async (shop) => {
  const leaving = await beginScaleIn(shop);
  const { members, stores } = shop.database;
  await shop.edit({ tikv: { replicas: 4 } });
  await shop.has('Synced=False/ScaleBlocked', /db-tikv-3 is still handing over/);

  // PD removes the store, and Pawl sees that before the operator does.
  members.cut(true);
  stores.holding = false;
  await shop.until(async () => expect(await shop.stores()).toHaveLength(3));
  await shop.workflow.reconciled();
  expect((await shop.asked()).tikv).toBe(3);
  members.cut(false);

  const { unusedVolumes } = await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 4, tidb: 1 });
  expect((await shop.stores()).map(({ id }) => id)).not.toContain(leaving.id);
  expect(unusedVolumes).toHaveLength(1);
});

scenario(
  'quirks',
  'Synced waits for schema changes to resume, but not for a restart that never comes',
  async (shop) => {
    await shop.open({ ...SMALL, version: 'v8.5.1' });
    await shop.synced();
    const pods = await uidsOf(shop);
    // The operator gives TiDB this value anyway.
    await shop.edit(await shop.revision({ tidb: '[log.file]\nmax-backups = 3' }));
    await shop.synced();
    expect(await uidsOf(shop)).toEqual(pods);

    shop.database.refusesToResume = true;
    await shop.edit({ version: 'v8.5.2' });
    await shop.has('Synced=False/DatabaseNotReady', /schema changes/);
    expect(shop.database.ddlPaused).toBe(true);
    shop.database.refusesToResume = false;
    await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 1, tidb: 1 });
  },
);

scenario('lost', 'a TidbCluster that someone deletes is created again, on the same data', async (shop) => {
  await shop.open(SMALL);
  const { data } = await shop.synced();
  const [before, [store]] = [await shop.onPlane(TidbClusters, 'db'), await shop.stores()];
  await kube.delete(TidbClusters, before.metadata);
  await shop.until(async () => expect(await shop.pods()).toEqual([]));
  await shop.workflow.reconciled();
  expect((await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 1, tidb: 1 })).data).toEqual(data);
  expect((await shop.onPlane(TidbClusters, 'db')).status.clusterID).toBe(before.status.clusterID);
  expect(await shop.stores()).toMatchObject([{ id: store.id }]);
});

// This is last, since the operator then stops working for every database.
test('the operator cannot list TidbClusters once one has a dotted key, which is why Pawl sends none', async () => {
  const unreadable = /failed to list \*v1alpha1\.TidbCluster: .*bare keys cannot contain '\.'/;
  expect(site.daemon.output).not.toMatch(/failed to list \*v1alpha1\.TidbCluster/);
  const metadata = { namespace: await createNamespace(), name: 'db' };
  await kube.create(TidbClusters, {
    metadata,
    spec: { tidb: { replicas: 1, config: 'log.level = "warn"' } },
  });
  await eventually(() => expect(unreadable.test(site.daemon.output)).toBe(true));
});
