// What must hold under both operators. Each check of the database is made at once, when the Cluster says Synced.
import { parse } from 'smol-toml';
import { GROUPS } from '../../../controllers/cluster/domain/kinds.ts';
import { Nodes, Pods, ZONE_LABEL } from '../../../domain/kubernetes.ts';
import { flag } from '../../support/cluster.ts';
import { kube } from '../../support/stack.ts';
import { MISSING } from './kubelet.ts';

const AUDIT = 'cloud.pawl.dev/audit-sidecar-tag';
export const SMALL = { tikv: { replicas: 1 }, dataRetention: 'Delete' };

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).sort();
export const uidsOf = async (shop, component?: string) =>
  (await shop.pods(component)).map(({ metadata }) => metadata.uid).sort();

/** The pods, PD and the status all show this version and these counts. */
export async function expectDatabase(shop, version: string, replicas) {
  const status = await shop.synced();
  expect(status).toMatchObject({ phase: 'Running', db: { version, replicas } });
  for (const [component, count] of Object.entries(replicas)) {
    const images = (await shop.pods(component)).map(
      ({ spec }) => spec.containers.find(({ name }) => name === component).image,
    );
    expect(images).toEqual(Array(count).fill(`pingcap/${component}:${version}`));
  }
  const health = await shop.database.members.ask('health');
  expect(health.map(({ health }) => health)).toEqual(Array(replicas.pd).fill(true));
  expect(await shop.stores()).toMatchObject(
    Array(replicas.tikv).fill({ state_name: 'Up', version: version.slice(1) }),
  );
  expect(shop.database.ddlPaused).toBe(false);
  await shop.shows('Ready=True/Available');
  await shop.shows('Degraded=False/Healthy');
  return status;
}

/** Neither the operator's defaults nor its rewriting of a value makes Pawl write again. */
async function expectAtRest(shop) {
  const onPlane = () =>
    shop.site.planeRequests.filter((line) => /^(?!GET)/.test(line) && line.includes(shop.id));
  const before = onPlane();
  await shop.workflow.reconciled();
  expect(onPlane()).toEqual(before);
  await shop.shows('Synced=True/ReconcileSuccess');
}

async function expectLabelledStores(shop) {
  for (const { address, labels } of await shop.stores()) {
    const { nodeName } = (await shop.onPlane(Pods, address.split('.')[0])).spec;
    const zone = (await kube.get(Nodes, { name: nodeName })).metadata.labels[ZONE_LABEL];
    expect(Object.fromEntries(labels.map(({ key, value }) => [key, value]))).toEqual({
      zone,
      host: nodeName,
    });
  }
}

export function lives(scenario) {
  scenario('upgrade', 'a Cluster is created, and is Ready all through an upgrade', async (shop) => {
    const replicas = { pd: 3, tikv: 3, tidb: 2 };
    const counts = { pd: { replicas: 3, cpu: '1000m' }, tidb: { replicas: 2, memory: '0.5Gi' } };
    await shop.open({ version: 'v8.5.1', tokenAuth: true, ...counts });
    const { data } = await expectDatabase(shop, 'v8.5.1', replicas);
    expect([...data.pd, ...data.tikv].sort()).toEqual(namesOf(await shop.volumes()));
    await expectAtRest(shop);

    const tidb = await shop.pods('tidb');
    const labelSelector = Object.entries((await shop.service()).spec.selector)
      .map((pair) => pair.join('='))
      .join();
    expect(namesOf(await kube.list(Pods, { namespace: shop.home, labelSelector }))).toEqual(namesOf(tidb));
    expect(parse(shop.database.configs[tidb[0].metadata.name])).toMatchObject({
      'initialize-sql-file': expect.stringMatching(/bootstrap\.sql$/),
      security: { 'auth-token-jwks': expect.stringMatching(/tidb_auth_token_jwks\.json$/) },
    });

    shop.shown.length = 0;
    await shop.edit({ version: 'v8.5.2' });
    await expectDatabase(shop, 'v8.5.2', replicas);
    expect(shop.shown.filter((each) => each.startsWith('Ready=False'))).toEqual([]);
    await expectLabelledStores(shop);
    await shop.edit({ version: 'v8.5.1' });
    await shop.has('Synced=False/DowngradeRefused');
  });

  scenario('scale', 'every component scales out and in, and Delete leaves no volume', async (shop) => {
    const scale = (pd, tikv, tidb) =>
      shop.edit({ pd: { replicas: pd }, tikv: { replicas: tikv }, tidb: { replicas: tidb } });
    await shop.open({ dataRetention: 'Delete' });
    await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 3, tidb: 1 });
    await scale(3, 4, 2);
    await expectDatabase(shop, 'v8.5.2', { pd: 3, tikv: 4, tidb: 2 });
    expect(await shop.volumes()).toHaveLength(7);

    await scale(1, 3, 1);
    await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 3, tidb: 1 });
    const used = (await shop.claims()).map(({ spec }) => spec.volumeName).sort();
    expect([used.length, namesOf(await shop.volumes())]).toEqual([4, used]);
    await expectAtRest(shop);

    await shop.remove();
    expect([await shop.hasHome(), await shop.volumes(), await shop.passwords()]).toEqual([false, [], {}]);
  });

  scenario('typo', 'a version with no image is corrected, at creation and in an upgrade', async (shop) => {
    const replicas = { pd: 3, tikv: 1, tidb: 1 };
    const cannotPull = () =>
      shop.until(async () => expect(JSON.stringify(await shop.pods('pd'))).toContain('ImagePullBackOff'));
    await shop.open({ ...SMALL, version: MISSING, pd: { replicas: 3 } });
    await cannotPull();
    await shop.edit({ version: 'v8.5.2' });
    await expectDatabase(shop, 'v8.5.2', replicas);

    await shop.edit({ version: MISSING });
    await cannotPull();
    await shop.has('Degraded=True/PDDegraded');
    await shop.has('Ready=True/Available');
    if (shop.site.operator === 'v2')
      expect((await shop.onPlane(GROUPS.pd, 'pd')).status).toMatchObject({
        version: 'v8.5.2',
        updatedReplicas: 0,
      });
    await shop.edit({ version: 'v8.5.2' });
    expect((await expectDatabase(shop, 'v8.5.2', replicas)).db.startedVersion).toBe('v8.5.2');
  });

  scenario(
    'changes',
    'configuration, flags and sizes reach the pods, and Retain keeps the volumes',
    async (shop) => {
      const config = { pd: 'schedule.leader-schedule-limit = 7', tikv: 'log.level = "warn"' };
      await shop.open({ ...SMALL, dataRetention: 'Retain' }, config, { [AUDIT]: 'v1' });
      await shop.synced();
      const tidb = async () => (await shop.pods('tidb'))[0];
      const parts = async () => {
        const { containers, volumes } = (await tidb()).spec;
        return [...containers, ...volumes]
          .map(({ name }) => name)
          .filter((name) => /audit|oom|replayer/.test(name));
      };
      expect((await parts()).sort()).toEqual(['audit-log', 'audit-log', 'oom-record', 'replayer']);
      expect((await shop.database.members.ask('config')).schedule['leader-schedule-limit']).toBe(7);
      const [pd, tikv] = [await uidsOf(shop, 'pd'), await uidsOf(shop, 'tikv')];

      // TOML 1.1, which neither operator can read.
      await shop.edit(
        await shop.revision({ ...config, tidb: 'log = {\n  level = "error",\n}\ntoken-limit = 0x10' }),
      );
      await shop.synced();
      expect(parse(shop.database.configs[(await tidb()).metadata.name])).toMatchObject({
        log: { level: 'error' },
        'token-limit': 16,
      });

      await shop.annotate({ [AUDIT]: null, [flag('expose-oom-path')]: 'false' });
      await shop.edit({ tikv: { storage: { size: '200Gi' } } });
      expect((await shop.synced()).db.volumeSizes).toEqual({ pd: '10Gi', tikv: '200Gi' });
      expect(await parts()).toEqual(['replayer']);
      expect([await uidsOf(shop, 'pd'), await uidsOf(shop, 'tikv')]).toEqual([pd, tikv]);
      await expectAtRest(shop);

      const volumes = namesOf(await shop.volumes());
      await shop.remove();
      const kept = await shop.volumes();
      expect([await shop.hasHome(), namesOf(kept)]).toEqual([false, volumes]);
      expect(kept).toMatchObject(
        Array(2).fill({
          metadata: { labels: { 'cloud.pawl.dev/id': shop.id } },
          spec: { persistentVolumeReclaimPolicy: 'Retain' },
        }),
      );
    },
  );
}

/** Scales four stores in to three, and resolves to the store that is leaving. It stays Offline until it is let go. */
export async function beginScaleIn(shop) {
  await shop.open({ tikv: { replicas: 4 } });
  await shop.synced();
  shop.database.stores.holding = true;
  await shop.edit({ tikv: { replicas: 3 } });
  return shop.until(async () => {
    const leaving = (await shop.stores()).filter(({ state_name }) => state_name === 'Offline');
    expect(leaving).toHaveLength(1);
    return leaving[0];
  });
}
