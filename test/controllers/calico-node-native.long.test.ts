// One cluster's way from the original CRDs to the native CRDs. The test makes the writes of Calico's migration.
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { MIGRATION, MIGRATION_KINDS } from '../../controllers/calico-node/domain/place.ts';
import { CRDS, NATIVE, NATIVE_CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { standInCrd } from '../../domain/crd.ts';
import { Crds } from '../../domain/kubernetes.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { Ipam, podOwner } from '../support/calico.ts';
import { faultSuite } from '../support/calico-fault-suite.ts';
import { scenes } from '../support/calico-scene.ts';
import { BARE, CalicoInstallation, Cluster } from '../support/calico-stack.ts';
import { createContext } from '../support/calico-steps.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { workspace } from '../support/stack.ts';

const WRITES = /^(POST|PATCH|PUT|DELETE) /;
const DISCOVERY = /^GET \/apis\/projectcalico\.org\/v3$/;
const CIDR = '10.244.1.0/29';
const Migrations = MIGRATION_KINDS.at(-1);

const server = await startApiServer(workspace, BARE);
const { kube } = server;
const cluster = new Cluster(kube);
const api = await chartProxy('calico-node', {}, server);
const installation = new CalicoInstallation({ KUBECONFIG: api.kubeconfig });
const [original, native] = [undefined, NATIVE].map(
  (group) => new Ipam(new KubernetesDatastore(kube, false, group)),
);
const pawl = installation.launch('run');
afterAll(() => installation.stop());

const install = (types) => Promise.all(types.map((type) => installCrds(kube, [standInCrd(type)])));
const setReady = (ipam, datastoreReady) => ipam.put('information', 'default', { datastoreReady });
const setPhase = (phase) => kube.patch(Migrations, { name: MIGRATION }, { status: { phase } });
const holds = (ipam, ...ordinals) =>
  eventually(
    async () => expect(await ipam.addresses(CIDR)).toEqual(ordinals.map((n) => `10.244.1.${n}`)),
    30_000,
  );

async function copy(...kinds) {
  for (const kind of kinds)
    for (const { metadata, spec } of await kube.list(CRDS[kind])) {
      const { labels } = (await original.store.get(kind, metadata.name)).metadata;
      await native.put(
        kind,
        metadata.name,
        { ...spec, ...(kind === 'affinity' && { deleted: false }) },
        { labels },
      );
    }
}

/** Has both workflows look at the present state, and expects no write. */
async function writesNothing(reason) {
  const before = api.seen(WRITES).length;
  for (const workflow of [installation.node('n1'), installation.datastore])
    await eventually(async () => expect((await workflow.reconciled()).reason).toMatch(reason), 30_000);
  expect(api.seen(WRITES).slice(before)).toEqual([]);
}

describe('Pawl’s processes', () => {
  test('wait for Calico, and collect whether Calico’s API server is down or shows a view of the data', async () => {
    await eventually(async () =>
      expect((await pawl.get('/readyz')).text).toContain('the ClusterInformation CRD'),
    );
    await cluster.addNode('n1');
    const pods = ['a', 'b', 'c', 'd', 'e'];
    for (const [at, pod] of pods.entries()) await cluster.addPod(pod, 'n1', `10.244.1.${at}`);
    await install(Object.values(CRDS));
    const restore = api.intercept(DISCOVERY, ({ refuse }) => refuse(503, 'service unavailable'));
    await original.addBlock(
      CIDR,
      'n1',
      pods.map((pod) => podOwner(pod, 'n1', pod)),
    );
    const node = { leakGracePeriod: '1s', hostEndpoint: { autoCreate: 'Enabled' } };
    await original.put('configuration', 'default', { controllers: { node } });
    await setReady(original, true);
    await cluster.removePod('a');
    await holds(original, 1, 2, 3, 4);

    restore();
    const resources = ['clusterinformations', 'blockaffinities', 'hostendpoints'].map((name) => ({ name }));
    const remove = api.intercept(DISCOVERY, ({ response }) => response.end(JSON.stringify({ resources })));
    await cluster.removePod('b');
    await holds(original, 2, 3, 4);
    await installation.node('n1').reaches('Settled');
    expect(api.seen(/\/projectcalico\.org\/v3\/./)).toEqual([]);
    remove();
  });

  test('write nothing from the lock until the migration has converged, and then only the native group', async () => {
    await install([...Object.values(NATIVE_CRDS), Migrations]);
    await kube.create(Migrations, { metadata: { name: MIGRATION }, status: { phase: 'Migrating' } });
    await setReady(native, false);
    await setReady(original, false);
    await cluster.removePod('c');
    await cluster.addNode('n2');
    // Half copied: every handle looks unused, and the configuration is missing.
    await copy('handle');
    await writesNothing(/v1-to-v3 is Migrating/);
    await copy('configuration', 'endpoint', 'affinity', 'block');
    await setReady(native, true);
    await writesNothing(/v1-to-v3 is Migrating/);

    const before = api.seen(WRITES).length;
    await setPhase('Converged');
    await holds(native, 3, 4);
    await eventually(async () =>
      expect((await kube.get(NATIVE_CRDS.endpoint, { name: 'n2-auto-hep' })).metadata).not.toHaveProperty(
        'annotations',
      ),
    );
    await eventually(async () =>
      expect((await pawl.get('/metrics')).text).toContain(`pawl_calico_collecting{datastore="${NATIVE}"} 1`),
    );
    expect(
      api
        .seen(WRITES)
        .slice(before)
        .filter(({ url }) => !url.startsWith(`/apis/${NATIVE}/`)),
    ).toEqual([]);
    await installation.node('n1').reaches('Settled');
  });

  test('stop if the original group is unlocked again, and go on once its CRDs are deleted', async () => {
    await setReady(original, true);
    await installation.datastore.reaches('Stuck', /^Both .* set calicoApiGroup/);
    await cluster.removePod('d');
    await writesNothing(/set calicoApiGroup/);

    for (const { metadata } of await kube.list(Crds))
      if (metadata.name.endsWith('.crd.projectcalico.org')) await kube.delete(Crds, metadata);
    await holds(native, 4);
    await installation.datastore.reaches('Settled');
    await pawl.ready();
  });
});

describe('the steps, in the native group', () => {
  const base = { store: native.store };
  beforeAll(async () => {
    await installation.stop();
    await native.put('configuration', 'default', { controllers: { node: {} } });
    Object.assign(base, await createContext(native.store, kube, workspace.signal));
  });
  faultSuite(base, cluster, scenes(base, cluster));
});
