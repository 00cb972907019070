// Data that is lost, left by a scale-in, or retained by an earlier Cluster.
import { CoreClusters, TidbClusters } from '../../../controllers/cluster/domain/kinds.ts';
import { Clusters } from '../../../controllers/cluster/domain/resource.ts';
import { Claims, Namespaces, Volumes } from '../../../domain/kubernetes.ts';
import { ENCRYPTED, on } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const volumeNames = async (shop) => (await shop.volumes()).map(({ metadata }) => metadata.name).sort();
const claimsOf = (shop) => kube.list(Claims, { namespace: shop.home });

/** Waits for the report of a loss, and returns the annotation that it offers. */
async function lost(shop, why: RegExp) {
  const { conditions } = await shop.has('Synced=False/DataLost', why);
  await shop.shows('Ready=False/DataLost');
  await shop.shows('Stalled=True/DataLost');
  const [, name, code] = /(\S+)=(\S+)/.exec(conditions.find(({ type }) => type === 'Synced').message);
  return { [name]: code };
}

scenario(
  'a deleted namespace gets no empty database until a person decides, and its volumes stay',
  async () => {
    const shop = await Shop.running(site, 'kubernetes', { dataRetention: 'Delete' });
    const [before, [password]] = [await volumeNames(shop), Object.values(await shop.passwords())];
    await kube.delete(Namespaces, (await kube.get(Namespaces, { name: shop.home })).metadata);
    await eventually(async () => expect(await shop.hasHome()).toBe(false), 150_000);
    await shop.annotate({ 'cloud.pawl.dev/accept-data-loss': 'true' });
    await lost(shop, /the data is gone: namespace \S+ was deleted/);
    expect(await shop.hasHome()).toBe(false);

    await kube.create(Namespaces, { metadata: { name: shop.home } });
    const decision = await lost(shop, /the data is gone: no claim holds a volume/);
    expect(await shop.asked()).toBeUndefined();
    await shop.annotate(decision);
    expect((await shop.synced()).unusedVolumes).toEqual(before);
    expect(await shop.volumes()).toHaveLength(8);

    await shop.delete();
    await shop.dismantled();
    expect(await volumeNames(shop)).toEqual(before);
    expect(await shop.passwords()).toMatchObject({ [`${shop.namespace}/shop-root-${shop.id}`]: password });
  },
);

scenario(
  'a database is made again on its own claims, or on claims that are bound to its volumes',
  async () => {
    const shop = await Shop.running(site);
    const [before, claims] = [await volumeNames(shop), await claimsOf(shop)];
    const dropDatabase = async () =>
      kube.delete(TidbClusters, (await shop.onPlane(TidbClusters, 'db')).metadata);
    await dropDatabase();
    await shop.until(async () => expect(await shop.asked()).toBeDefined());
    await shop.synced();

    for (const { metadata } of claims) await kube.delete(Claims, metadata);
    await dropDatabase();
    await lost(shop, /no claim holds a volume that the database had/);
    expect(await shop.asked()).toBeUndefined();

    for (const { metadata, spec } of claims) {
      const { namespace, name, labels } = metadata;
      const { uid } = (await kube.create(Claims, { metadata: { namespace, name, labels }, spec })).metadata;
      await kube.patch(Volumes, { name: spec.volumeName }, { spec: { claimRef: { uid } } });
    }
    await shop.synced();
    expect(await volumeNames(shop)).toEqual(before);
  },
);

scenario('operator v2 takes the claims with its Cluster, and each such loss needs a decision', async () => {
  const shop = await Shop.running(site, 'gke', {}, on('operator-v2'));
  async function lose() {
    await kube.delete(CoreClusters, (await shop.onPlane(CoreClusters, 'db')).metadata);
    await eventually(async () => expect(await shop.onPlane(CoreClusters, 'db')).toBeUndefined());
    return lost(shop, /the data is gone/);
  }
  const first = await lose();
  await shop.annotate(first);
  await shop.synced();
  await shop.pass();
  expect(await lose()).not.toEqual(first);
  expect(await shop.asked()).toBeUndefined();
});

scenario('what a Cluster retained survives the deletion of one made from its saved manifest', async () => {
  const shop = await Shop.running(site, 'eks', {}, ENCRYPTED);
  const { metadata, spec } = await shop.get();
  const [retained, [password]] = [await volumeNames(shop), Object.values(await shop.passwords())];
  await shop.remove();

  const { labels, annotations } = metadata;
  await kube.create(Clusters, {
    metadata: { ...shop.key('shop'), labels, annotations },
    spec: { ...spec, dataRetention: 'Delete' },
  });
  const { unusedVolumes } = await shop.synced();
  expect(await shop.volumes()).toHaveLength(8);
  await shop.delete();
  await shop.dismantled();
  expect(await volumeNames(shop)).toEqual(retained);
  expect(unusedVolumes).toEqual(retained);
  expect(await shop.inAws()).toMatchObject({ keys: [{ KeyState: 'Enabled' }], aliases: [{}] });
  expect(await shop.passwords()).toMatchObject({ [`${shop.namespace}/shop-root-${shop.id}`]: password });
});

for (const [operator, flags] of Object.entries({ v1: {}, v2: on('operator-v2') }))
  scenario(
    `the volumes that a scale-in leaves under operator ${operator} are listed, or deleted`,
    async () => {
      const sized = (pd, tikv) => ({ pd: { replicas: pd }, tikv: { replicas: tikv } });
      const shop = await Shop.running(site, 'gke', sized(1, 3), flags);
      const needed = await volumeNames(shop);
      for (const size of [sized(3, 4), sized(1, 3)]) {
        await shop.edit(size);
        await shop.synced();
      }
      const left = (await volumeNames(shop)).filter((name) => !needed.includes(name));
      expect([left.length, (await shop.status()).unusedVolumes]).toEqual([3, left]);
      expect(await shop.events('VolumesUnused')).not.toEqual([]);

      // The store's successor has the same name under operator v1.
      await shop.edit(sized(1, 4));
      await shop.synced();
      await shop.edit({ dataRetention: 'Delete' });
      expect((await shop.synced()).unusedVolumes).toEqual([]);
      expect(await shop.volumes()).toHaveLength(5);

      await shop.edit(sized(1, 3));
      await shop.synced();
      expect([await volumeNames(shop), (await claimsOf(shop)).length]).toEqual([needed, 4]);
    },
  );
