// What the conditions say of a database, and what keeps its data safe.
import { Budgets, StorageClasses, TidbClusters } from '../../../controllers/cluster/domain/kinds.ts';
import { Revisions } from '../../../controllers/cluster/domain/references.ts';
import { Claims, Pods } from '../../../domain/kubernetes.ts';
import { flag, on, PD } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { kube, unique } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const MISSING = 'sandbox.pawl.dev/missing-version';
const TIDB_READY = 'sandbox.pawl.dev/tidb-ready';
const OPERATORS = [
  ['v1', {}],
  ['v2', on('operator-v2')],
];

async function revise(shop, pd) {
  const name = unique('pd');
  await kube.create(Revisions, { metadata: { name }, spec: { config: { pd, tikv: 'log.level = "warn"' } } });
  await shop.edit({ configRevisionRef: { name } });
}

scenario(
  'PD keeps copies apart by zone and host: a new one from its file, an older one with no restart',
  async () => {
    const spec = { tikv: { replicas: 6 } };
    const [fresh, older] = await Promise.all([
      Shop.running(site, 'kubernetes', spec, on('operator-v2')),
      Shop.running(site, 'kubernetes', spec, { [flag('spread-replicas')]: 'false' }),
    ]);
    const posts = (shop) =>
      site.planeRequests.filter((line) => new RegExp(`^POST .*${shop.home}.*/pd/api`).test(line)).length;
    for (const shop of [fresh, older]) {
      expect((await shop.askPd('config/replicate'))['location-labels']).toBe('zone,host');
      expect((await shop.askPd('stores')).stores[4].store.labels).toMatchObject([
        { key: 'zone' },
        { key: 'host' },
      ]);
    }
    expect([fresh, older].map(posts)).toEqual([0, 1]);
    expect((await older.onPlane(TidbClusters, 'db')).spec.pd.config).toBe('');
  },
);

scenario('PD’s stored settings follow the revision, and Synced waits for them', async () => {
  const shop = await Shop.running(site);
  const schedule = 'high-space-ratio = 0.85\nlow-space-ratio = 0.9\nmax-store-down-time = "1h"';
  await revise(shop, `[schedule]\n${schedule}\nenable-cross-table-merge = false\nmax-merge-region-keys = 7`);
  await shop.synced();
  expect((await shop.askPd('config')).schedule).toMatchObject({
    'high-space-ratio': 0.85,
    'max-store-down-time': '1h0m0s',
    'enable-cross-table-merge': 'false',
  });

  await revise(shop, 'replication.isolation-level = "rack"');
  await shop.has('Synced=False/Refused', /replication\.isolation-level \(.*must be one of location-labels/);
  await shop.shows('Ready=True/Available');

  await revise(shop, 'replication.max-replicas = 3');
  await shop.synced();
  expect((await shop.askPd('config')).schedule).toEqual({
    ...(await shop.askPd('config/default')).schedule,
    'max-merge-region-keys': 540_000,
  });

  // As someone would with pd-ctl.
  await shop.askPd('config', { 'replication.max-replicas': 5 });
  await shop.has('Synced=False/PDSettingsDiffer');
  expect((await shop.askPd('config/replicate'))['max-replicas']).toBe(5);
  await revise(shop, 'replication.max-replicas = 3');
  await shop.synced();
  expect((await shop.askPd('config/replicate'))['max-replicas']).toBe(3);
});

for (const [operator, flags] of OPERATORS)
  scenario(
    `with operator ${operator}, Ready means that SQL is served, and Degraded that a replica is lost`,
    async () => {
      const shop = await Shop.running(
        site,
        'kubernetes',
        { pd: { replicas: 3 }, tidb: { replicas: 2 } },
        flags,
      );
      await shop.annotate({ [TIDB_READY]: '0' });
      await shop.has('Ready=False/TiDBUnavailable');
      await shop.annotate({ [TIDB_READY]: '1', [PD]: 'member-down' });
      await shop.has('Degraded=True/PDDegraded', /pd has 2 of 3.*tidb has 1 of 2/);
      await shop.shows('Ready=True/Available');
      await shop.annotate({ [TIDB_READY]: null, [PD]: null });
      await shop.has('Degraded=False/Healthy');
    },
  );

for (const [operator, flags] of OPERATORS)
  scenario(
    `with operator ${operator}, Synced waits for the claims to grow, and a size they never reach can be taken back`,
    async () => {
      const className = unique('fixed');
      await kube.create(StorageClasses, {
        metadata: { name: className },
        provisioner: 'sandbox.pawl.dev',
        reclaimPolicy: 'Retain',
      });
      const shop = await Shop.running(
        site,
        'kubernetes',
        { tikv: { storage: { size: '0.5Gi', className } } },
        flags,
      );
      const resize = (size) => shop.edit({ tikv: { storage: { size } } });
      await resize('200Gi');
      await shop.has(
        'Synced=False/VolumesNotModified',
        new RegExp(`not 200Gi.*allowVolumeExpansion in StorageClass ${className}`),
      );
      await expect(resize('0.4Gi')).rejects.toThrow(/spec\.tikv\.storage\.size.*can only grow/);
      await resize('0.5Gi');
      await shop.synced();

      await kube.patch(StorageClasses, { name: className }, { allowVolumeExpansion: true });
      // The API server's own check reads the class from a cache.
      const [claim] = await kube.list(Claims, {
        namespace: shop.home,
        labelSelector: 'app.kubernetes.io/component=tikv',
      });
      await eventually(() =>
        kube.patch(Claims, claim.metadata, { spec: { resources: { requests: { storage: '2Gi' } } } }),
      );
      await resize('2Gi');
      expect((await shop.synced()).db.volumeSizes).toEqual({ pd: '10Gi', tikv: '2Gi' });
      await expect(resize('0.5Gi')).rejects.toThrow(/can only grow/);
    },
  );

for (const [operator, flags] of OPERATORS)
  scenario(
    `with operator ${operator}, a version that never ran can be corrected, at creation too`,
    async () => {
      const shop = await Shop.prepare(site);
      await shop.create({ version: 'v8.5.33', pd: { replicas: 3 } }, { ...flags, [MISSING]: 'v8.5.33' });
      await shop.has('Synced=False/DatabaseNotReady', /pd has 0 of 3/);
      await shop.has('Ready=False/PDUnreachable');
      await shop.edit({ version: 'v8.5.2' });
      await shop.synced();
      const annotations = (await shop.onPlane(TidbClusters, 'db'))?.metadata.annotations ?? {};
      expect(Object.keys(annotations).filter((name) => name.includes('force'))).toEqual([]);

      await shop.edit({ version: 'v8.5.33' });
      await shop.has('Degraded=True/PDDegraded');
      await shop.edit({ version: 'v8.5.1' });
      await shop.has('Synced=False/DowngradeRefused', /below v8\.5\.2/);
      await shop.edit({ version: 'v8.5.3' });
      expect((await shop.synced()).db).toMatchObject({ version: 'v8.5.3' });
      await shop.edit({ version: 'v8.5.2' });
      await shop.has('Synced=False/DowngradeRefused', /below v8\.5\.3/);
    },
  );

scenario('a drain takes one store at a time, and a budget of someone else’s replaces Pawl’s', async () => {
  const shop = await Shop.running(
    site,
    'kubernetes',
    { pd: { replicas: 3 }, tidb: { replicas: 2 } },
    on('operator-v2'),
  );
  const namespace = shop.home;
  const budgets = async () =>
    Object.fromEntries(
      (await kube.list(Budgets, { namespace })).map(({ metadata, spec }) => [
        metadata.name,
        spec.minAvailable,
      ]),
    );
  expect(await budgets()).toEqual({ 'db-pd': 2, 'db-tikv': 2, 'db-tidb': 1 });

  // Like operator v2's, these have no owner that can be scaled.
  const labels = { 'pingcap.com/cluster': 'db', 'pingcap.com/component': 'tikv' };
  const spec = { containers: [{ name: 'tikv', image: 'pingcap/tikv:v8.5.2' }] };
  const pods = await Promise.all(
    ['a', 'b', 'c'].map((name) =>
      eventually(() => kube.create(Pods, { metadata: { namespace, name, labels }, spec })),
    ),
  );
  await eventually(async () =>
    expect((await shop.onPlane(Budgets, 'db-tikv')).status).toMatchObject({
      currentHealthy: 3,
      disruptionsAllowed: 1,
    }),
  );
  await kube.evict(pods[0].metadata);
  await expect(kube.evict(pods[1].metadata)).rejects.toMatchObject({ code: 429 });

  const selector = { matchLabels: { 'pingcap.com/component': 'pd' } };
  await kube.create(Budgets, {
    metadata: { namespace, name: 'mine' },
    spec: { selector, minAvailable: 3 },
  });
  await shop.edit({ tikv: { replicas: 5 } });
  await shop.until(async () => expect(await budgets()).toEqual({ mine: 3, 'db-tikv': 4, 'db-tidb': 1 }));
});
