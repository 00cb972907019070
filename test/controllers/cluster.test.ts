// One Cluster's life with real processes, each watch that wakes its workflow, and `pawl dry-run`.
import { readFileSync } from 'node:fs';
import { sizeOf } from '../../controllers/cluster/domain/holds.ts';
import { TidbClusters } from '../../controllers/cluster/domain/kinds.ts';
import { operatorOf } from '../../controllers/cluster/domain/operators.ts';
import { Accounts, Revisions } from '../../controllers/cluster/domain/references.ts';
import { Secrets } from '../../domain/kubernetes.ts';
import { blueprintOf } from '../support/cluster-objects.ts';
import { REVISION, startSite, TOPIC } from '../support/cluster-site.ts';
import { EVERYTHING, flag, on, Shop } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { createNamespace, kube, unique, workspace } from '../support/stack.ts';

const site = await startSite({ flags: [`--tidb-task-topic=${TOPIC}`] });
const pawl = await site.start();
const shop = await Shop.prepare(site, 'gke', 'Normal');
const metrics = async () => (await pawl.get('/metrics')).text;

/** After this the next resync is ten minutes away, so only a watch can start a pass. */
async function rests(state = 'Settled') {
  await eventually(async () => expect((await shop.workflow.idle()).state).toBe(state));
}

// The tests are the stages of one life, in order.
test('the Cluster waits for its ConfigRevision and its Account, and each of them wakes it', async () => {
  const name = unique('later');
  const allow = (allowedNamespaces) =>
    kube.patch(Accounts, { name: shop.namespace }, { spec: { allowedNamespaces } });
  const gauge = `pawl_cluster_missing_config_revision{namespace="${shop.namespace}",name="shop"} 1`;
  await allow(['another']);
  await shop.create(
    { ...EVERYTHING, tokenAuth: true, configRevisionRef: { name } },
    {},
    { 'cloud.pawl.dev/tenant': '42' },
  );
  await shop.has('Synced=False/ConfigRevisionMissing');
  await rests('Stuck');
  expect(await metrics()).toContain(gauge);

  await kube.create(Revisions, { metadata: { name }, spec: REVISION });
  await shop.has('Synced=False/AccountNotAllowed');
  await rests('Stuck');
  expect(await metrics()).not.toContain(gauge);

  await allow([shop.namespace]);
  expect(await shop.synced()).toMatchObject({ phase: 'Running', endpoint: `${shop.home}.lb.invalid:4000` });
  await rests();
  expect(await metrics()).toContain('pawl_cluster_stage_seconds_count{task="database"} 1');
  expect(site.google.published.map(({ data }) => JSON.parse(data).id)).toContain(`${shop.id}/database`);
});

test('a resync is one activity and writes nothing, and an edit is one signal', async () => {
  const { workflow } = shop;
  const before = shop.writes();
  const resync = await workflow.costOf(() => workflow.reconciled());
  expect(resync).toMatchObject({ signals: 1, activities: 1, timers: 1, upserts: 0 });
  expect(shop.writes()).toEqual(before);

  const edit = await workflow.costOf(() =>
    shop.edit({ tikv: { replicas: 5 }, version: 'v8.10.0' }).then(shop.synced),
  );
  expect([edit.signals, await shop.asked()]).toEqual([1, { version: 'v8.10.0', tikv: 5, tidb: 1 }]);
});

test('its signing key, its Network and its annotations each wake it', async () => {
  await rests();
  const jwks = async () => (await shop.onPlane(Secrets, 'db-tidb-auth-token-jwks-secret')).data;
  const before = await jwks();
  await kube.delete(Secrets, (await kube.get(Secrets, shop.key('shop-token-auth'))).metadata);
  await eventually(async () => expect(await jwks()).not.toEqual(before));

  await rests();
  await shop.setNetwork('Hibernating');
  await shop.has('Synced=False/NetworkNotReady');
  await shop.setNetwork('Normal');
  await shop.synced();

  await rests();
  await shop.annotate({ [flag('graceful-shutdown')]: 'false' });
  await eventually(async () =>
    expect((await shop.onPlane(TidbClusters, 'db')).spec.tidb.config).not.toContain('graceful'),
  );
});

test('a dry run passes it, shows what opening a gate would change, and passes an empty fleet', async () => {
  await shop.annotate({ [flag('graceful-shutdown')]: null });
  await rests();
  const file = workspace.path('dry-run.prom');
  const [same, gated, empty] = await Promise.all([
    site.dryRun(`--selector=installation=${site.name}`, '-o', 'json', `--metrics-file=${file}`),
    site.dryRun('-n', shop.namespace, '--tidb-gates=EnableGracefulShutdownForExisting=all'),
    site.dryRun('-n', unique('empty')),
  ]);
  expect([same.code, same.writes, JSON.parse(same.stdout)]).toEqual([
    0,
    [],
    [{ namespace: shop.namespace, name: 'shop', result: 'passed', writes: [], problems: [], fields: {} }],
  ]);
  expect(readFileSync(file, 'utf8')).toContain(
    `{provider="gke",region="us-east1",name="shop",namespace="${shop.namespace}",tenant_id="42",project_id="",version="v8.10.0",status="Running",paused="false",result="passed"} 1`,
  );
  expect(gated).toMatchObject({
    code: 1,
    writes: [],
    stdout: expect.stringMatching(
      /shop +failed +would add .*graceful-shutdown.*\n +would update TidbCluster .*\n( +[+~] .*\n)+\n1 Cluster: 0 passed, 1 failed/,
    ),
  });
  expect(empty).toMatchObject({ code: 0, stdout: '0 Clusters: 0 passed, 0 failed, 0 skipped\n' });
});

test('it is deleted, its workflow ends, and neither the history nor the log holds a secret', async () => {
  const secrets = await shop.secrets();
  await shop.remove();
  await shop.workflow.ended();
  expect([await shop.hasHome(), await shop.volumes()]).toEqual([false, []]);
  const said = [await shop.history(), pawl.daemon.output].join('\n');
  expect(said).toContain('ensure database');
  expect(secrets.filter((secret) => said.includes(secret))).toEqual([]);
});

// No whole life can have this, since the sandbox's API server lacks the beta API.
test('operator v2’s objects are accepted with attributes classes too', async () => {
  const tuned = { machineType: 'large', storage: { size: '1Ti', iops: 4000 } };
  const annotations = on('operator-v2', 'volume-attributes-class');
  const blueprint = blueprintOf('eks', { annotations, spec: { pd: tuned, tikv: tuned } });
  blueprint.names.namespace = await createNamespace();
  const objects = operatorOf(blueprint.cluster).render(blueprint, sizeOf(blueprint.cluster.spec), {});
  const [root, , tikv] = await Promise.all(
    objects.map(({ type, metadata, content }) => kube.apply(type, { ...content, metadata })),
  );
  expect(root.spec.featureGates).toContainEqual({ name: 'VolumeAttributesClass' });
  expect(tikv.spec.template.spec.volumes[0].volumeAttributesClassName).toBe('pawl-666ff6cc-tikv-4000-0');
});
