// Needs: tidb-operator-2, tidb-operator-2-crds, pd-server
import { stringify } from 'smol-toml';
import { OPERATOR_V2_SETS } from '../../controllers/cluster/domain/config.ts';
import { CoreClusters, GROUPS } from '../../controllers/cluster/domain/kinds.ts';
import { kube } from '../support/stack.ts';
import { beginScaleIn, expectDatabase, lives, SMALL } from './tidb/lives.ts';
import { sideBySide, startSite } from './tidb/site.ts';

const site = await startSite('v2');
const scenario = sideBySide(site);
lives(scenario);

scenario('regret', 'a scale-in that is taken back keeps its store', async (shop) => {
  const leaving = await beginScaleIn(shop);
  await shop.edit({ tikv: { replicas: 4 } });
  await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 4, tidb: 1 });
  expect((await shop.stores()).map(({ id }) => id)).toContain(leaving.id);
  expect(await shop.volumes()).toHaveLength(5);
});

scenario(
  'lost',
  'deleting the operator’s Cluster loses the claims, and no empty database is made',
  async (shop) => {
    await shop.open({ ...SMALL, dataRetention: 'Retain' });
    const { data } = await shop.synced();
    await kube.delete(CoreClusters, (await shop.onPlane(CoreClusters, 'db')).metadata);
    await shop.workflow.reconciled();
    await shop.until(async () =>
      expect([await shop.onPlane(CoreClusters, 'db'), await shop.claims()]).toEqual([undefined, []]),
    );
    await shop.workflow.reconciled();
    await shop.shows('Ready=False/DataLost');
    expect(await shop.onPlane(CoreClusters, 'db')).toBeUndefined();

    await shop.remove();
    const kept = (await shop.volumes()).map(({ metadata }) => metadata.name);
    expect(kept.sort()).toEqual([...data.pd, ...data.tikv].sort());
  },
);

scenario('refused', 'Pawl refuses the settings that the operator would only log as its own', async (shop) => {
  await shop.open(SMALL);
  await shop.synced();
  await shop.edit(await shop.revision({ tidb: '[labels]\nrack = "a"' }));
  await shop.has('Synced=False/Invalid', /spec\.config\.tidb .* labels/);
  await shop.shows('Ready=True/Available');

  await shop.edit({ paused: true });
  await shop.workflow.reconciled();
  for (const [component, names] of Object.entries(OPERATOR_V2_SETS)) {
    const table = {};
    for (const name of names) {
      const value = { labels: { rack: 'a' }, 'pd.endpoints': ['a'] }[name] ?? 'a';
      const [first, second] = name.split('.');
      table[first] = second ? { ...table[first], [second]: value } : value;
    }
    const template = { spec: { config: stringify(table) } };
    await kube.patch(GROUPS[component], { namespace: shop.home, name: component }, { spec: { template } });
    const refusal = `[${names.join(' ')}]: field is managed by operator`;
    await shop.until(() => expect(site.daemon.output.includes(refusal)).toBe(true));
  }
});
