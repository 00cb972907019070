// Needs: calico-ipam, calicoctl, calico-kube-controllers, calico-crds, calico-native-crds
// kube-controllers moves the data to the native CRDs while Pawl runs. Without the last CRD that it needs, the migration
// copies the rest again and again, and any write to either group would give it a conflict.
import { resourceType } from '../../api/index.ts';
import { MIGRATION, MIGRATION_KINDS } from '../../controllers/calico-node/domain/place.ts';
import { CRDS, NATIVE, NATIVE_CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { eventually } from '../support/eventually.ts';
import { createNamespace, kube } from '../support/stack.ts';
import { applyCrds } from './calico/crds.ts';
import { NO_MIGRATION } from './calico/programs.ts';
import { openSite, pool } from './calico/site.ts';

const DaemonSets = resourceType('apps/v1', 'DaemonSet', 'daemonsets');
const Migrations = MIGRATION_KINDS.at(-1);
const LAST_CRD = 'ipamhandles.projectcalico.org';

await applyCrds('calico-crds');
const [before, after] = [
  await openSite('kubernetes'),
  await openSite('kubernetes', NATIVE, { CALICO_API_GROUP: NATIVE }),
];
const { cluster } = before;
const installation = before.installation();
const live = new Map();
let pawl, upstream;

async function start(site, node, pod) {
  await cluster.addPod(pod, node);
  const [address] = await site.add({ node, pod, container: pod });
  expect([...live.values()]).not.toContain(address);
  live.set(pod, address);
  await cluster.report(pod, address);
}
const lose = (pod) => (live.delete(pod), cluster.removePod(pod));
const owners = async (site) => Object.values(await site.addresses()).map(({ secondary }) => secondary.pod);
const holdsOnlyWhatIsUsed = (site) =>
  eventually(async () => expect((await owners(site)).sort()).toEqual([...live.keys()].sort()), 30_000);
const endpoints = async (crds) => (await kube.list(crds.endpoint)).map(({ metadata }) => metadata.name);
const versions = async (crds) =>
  (await Promise.all([crds.block, crds.affinity, crds.endpoint].map((type) => kube.list(type))))
    .flat()
    .map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);

const migration = () => kube.get(Migrations, { name: MIGRATION });
const reaches = (status) =>
  eventually(async () => expect((await migration()).status).toMatchObject(status), 40_000);
const gaugeIs = (group, value) =>
  eventually(
    async () =>
      expect((await pawl.get('/metrics')).text).toContain(
        `pawl_calico_collecting{datastore="${group}"} ${value}`,
      ),
    20_000,
  );

async function restartUpstream(site, enabled) {
  await upstream?.daemon.stop();
  upstream = site.startControllers(enabled);
  await eventually(async () =>
    expect(
      (await site.store.get('configuration', 'default')).status.environmentVars.ENABLED_CONTROLLERS,
    ).toBe(enabled),
  );
}

/** Starts a migration, and makes work for Pawl once it has copied all that it can. */
async function disturbMigration(change, waiting) {
  await kube.create(Migrations, { metadata: { name: MIGRATION }, spec: { type: 'APIServerToCRDs' } });
  await eventually(async () => expect(await after.blocks()).toEqual(await before.blocks()), 30_000).catch(
    async (error) => {
      throw new Error(`${error.message}\n${upstream.daemon.output.slice(-3000)}`);
    },
  );
  const written = [await versions(CRDS), await versions(NATIVE_CRDS)];
  await change();
  for (const node of waiting) {
    await installation.node(node).reaches('Waiting', /Calico is migrating to projectcalico\.org\/v3/);
    await installation.node(node).reconciled();
  }
  expect([await versions(CRDS), await versions(NATIVE_CRDS)]).toEqual(written);
}

beforeAll(async () => {
  await before.reset([pool('pods', '10.10.0.0/24', 29)]);
  await before.addNodes(['n1', 'n2', 'n3'].map((name) => ({ name })));
  for (const pod of ['n1-a', 'n1-b', 'n1-c', 'n2-a', 'n3-a']) await start(before, pod.slice(0, 2), pod);
  const node = { leakGracePeriod: '1s', hostEndpoint: { autoCreate: 'Enabled' } };
  await before.ipam.put('configuration', 'default', { controllers: { ...NO_MIGRATION, node } });
  await restartUpstream(before, 'loadbalancer');
  pawl = await installation.start('run');
  await eventually(async () => expect(await endpoints(CRDS)).toHaveLength(3));
  await applyCrds('calico-native-crds', (name) => name !== LAST_CRD);
});
afterAll(() => Promise.all([installation.stop(), upstream?.daemon.stop()]));

test('Pawl writes nothing during a migration, and goes on in the original group once it is abandoned', async () => {
  await disturbMigration(async () => {
    await Promise.all([lose('n2-a'), cluster.removeNode('n2'), cluster.addNode('n4')]);
  }, ['n2', 'n4']);
  await gaugeIs(CRDS.block.apiVersion, 0);

  await kube.delete(Migrations, (await migration()).metadata);
  await holdsOnlyWhatIsUsed(before);
  await eventually(async () =>
    expect(await endpoints(CRDS)).toEqual(['n1-auto-hep', 'n3-auto-hep', 'n4-auto-hep']),
  );
  await eventually(async () => expect(await migration()).toBeUndefined());
});

test('a migration converges with no conflict, and Pawl then collects in the native group alone', async () => {
  await disturbMigration(() => Promise.all([lose('n1-b'), lose('n3-a'), cluster.removeNode('n3')]), ['n3']);
  const left = await versions(CRDS);
  await applyCrds('calico-native-crds', (name) => name === LAST_CRD);
  await reaches({ phase: 'Converged' });

  await start(after, 'n1', 'n1-d');
  await holdsOnlyWhatIsUsed(after);
  await eventually(async () => expect(await endpoints(NATIVE_CRDS)).toEqual(['n1-auto-hep', 'n4-auto-hep']));
  await eventually(async () => expect(await after.faults()).toEqual([]));
  await gaugeIs(NATIVE, 1);
  expect(await versions(CRDS)).toEqual(left);
});

test('Pawl only reports while the node controller is on in either group', async () => {
  await restartUpstream(before, 'node,loadbalancer');
  await lose('n1-c');
  await installation
    .node('n1')
    .reaches('Waiting', /^Would release .* default in crd\.projectcalico\.org\/v1/);
  expect(await owners(after)).toContain('n1-c');
});

test('Pawl goes on once the migration is complete and the original CRDs are deleted', async () => {
  const labels = { app: 'calico-node' };
  const containers = [{ name: 'node', image: 'node', env: [{ name: 'CALICO_API_GROUP', value: NATIVE }] }];
  const { metadata } = await kube.create(DaemonSets, {
    metadata: { namespace: await createNamespace('calico-system'), name: 'calico-node' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
  });
  await kube.patch(DaemonSets, metadata, { status: { observedGeneration: 1 } }, 'status');
  await reaches({ phase: 'Complete' });
  await restartUpstream(after, 'loadbalancer');
  await holdsOnlyWhatIsUsed(after);

  await kube.delete(Migrations, (await migration()).metadata);
  await eventually(async () => expect(await kube.serves(CRDS.information)).toBe(false));
  await start(after, 'n4', 'n4-a');
  await lose('n1-a');
  await holdsOnlyWhatIsUsed(after);
  await eventually(async () => expect(await after.faults()).toEqual([]));
  expect((await pawl.get('/readyz')).status).toBe(200);
  expect(pawl.logs.filter(({ msg }) => msg === 'released an address')).toHaveLength(5);
});
