// A Cluster's whole life on each provider and operator. Server-side apply refuses unknown fields, so under
// TEST_CRD_DIR this also proves that the real CRDs accept every object.
import { createHash } from 'node:crypto';
import {
  attributesClasses,
  NodePools,
  PriorityClasses,
  StorageClasses,
} from '../../../controllers/cluster/domain/kinds.ts';
import { ConfigMaps, Secrets } from '../../../domain/kubernetes.ts';
import { ROLE, TOPIC } from '../../support/cluster-site.ts';
import { on } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { Shop, sideBySide, siteWith } from './site.ts';

const SETTINGS = {
  tidbTaskTopic: TOPIC,
  tidbAuditTag: 'v1',
  tidbGates: 'SetPriorityClass=all,UseTiDBOperatorV2=tenant:v2,UseVolumeAttributesClass=all',
};
const site = await siteWith(SETTINGS);

const ours = async (type, shop) => kube.list(type, { labelSelector: `cloud.pawl.dev/id=${shop.id}` });

/** The limits of each TiKV pool. */
async function pools(shop, provider) {
  if (provider === 'eks')
    return (await shop.inAws()).pools.map(({ scalingConfig: s }) => [s.minSize, s.maxSize]);
  const found = await ours(NodePools, shop);
  return found.map(({ spec }) => spec.forProvider.autoscaling).map((s) => [s.minNodeCount, s.maxNodeCount]);
}

async function create(provider, operator, dataRetention) {
  const shop = await Shop.prepare(site, provider, operator === 'v2' ? 'Normal' : undefined);
  const spec = {
    dataRetention,
    tokenAuth: true,
    tikv: { machineType: 'large', storage: { size: '1024Gi', iops: 4000 } },
    tidb: { cpu: '1000m' },
    service: provider === 'kubernetes' ? {} : { type: 'Internal', allowedCIDRs: ['10.0.0.0/8'] },
  };
  await shop.create(
    spec,
    { 'cloud.pawl.dev/kms-enabled': 'true', ...on('graceful-shutdown') },
    { 'cloud.pawl.dev/tenant': operator },
  );
  await shop.synced();
  const status = await shop.shows('Ready=True/Available');
  expect(status).toMatchObject({
    phase: 'Running',
    endpoint:
      provider === 'kubernetes' ? expect.stringMatching(/^10\.96\..*:4000$/) : `${shop.home}.lb.invalid:4000`,
    db: { version: 'v8.5.2', replicas: { pd: 1, tikv: 3, tidb: 1 } },
    frozenFeatures: {
      'operator-v2': operator === 'v2',
      'at-rest-encryption': true,
      'dedicated-sg': true,
      cmek: false,
    },
  });
  expect(await ours(PriorityClasses, shop)).toHaveLength(1);
  // This API server has no beta API for them, which operator v2 needs, and GKE's default disks cannot be tuned.
  const tuned = provider === 'eks' && operator === 'v1' ? [`${shop.base}-tikv-4000-0`] : [];
  expect((await ours(attributesClasses('v1'), shop)).map(({ metadata }) => metadata.name)).toEqual(tuned);

  const passed = status.tasks
    .filter(({ firstReadyAt }) => firstReadyAt)
    .map(({ name }) => `${shop.id}/${name}`);
  const published = site.google.published
    .map(({ data }) => JSON.parse(data).id)
    .filter((id) => id.startsWith(shop.id));
  expect(new Set(published)).toEqual(new Set(passed));
  expect(passed).toHaveLength({ eks: 16, gke: 14, kubernetes: 10 }[provider]);
  return shop;
}

async function expectAws(shop) {
  const { kms, securityGroupId } = await shop.status();
  const { keys, aliases, groups, pools } = await shop.inAws();
  expect(keys).toMatchObject([{ Arn: kms.arn, KeyState: 'Enabled' }]);
  expect(aliases).toHaveLength(1);
  expect(groups).toMatchObject([
    {
      GroupId: securityGroupId,
      VpcId: site.aws.vpcId,
      IpPermissions: [{ FromPort: 4000, IpRanges: [{ CidrIp: '10.0.0.0/8' }] }],
    },
  ]);
  expect(pools[1]).toMatchObject({
    nodegroupName: `${shop.base}-tikv-1`,
    subnets: ['subnet-b'],
    taints: [{ key: 'cloud.pawl.dev/pool', value: `${shop.id}-tikv`, effect: 'NO_SCHEDULE' }],
    tags: { 'cloud.pawl.dev/owner': `${shop.namespace}/shop` },
  });
  expect((await ours(StorageClasses, shop))[0].parameters).toEqual({
    type: 'gp3',
    encrypted: 'true',
    kmsKeyId: kms.arn,
  });
  expect(Object.values((await shop.service()).metadata.annotations)).toContain(securityGroupId);
  const calls = site.aws.calls.filter(({ text }) => text.includes(shop.namespace));
  expect(calls[0]).toMatchObject({
    action: 'AssumeRole',
    text: expect.stringContaining(`ExternalId=${shop.namespace}`),
  });
  expect(new Set(calls.filter(({ action }) => action !== 'AssumeRole').map(({ role }) => role))).toEqual(
    new Set([`${ROLE}writer`]),
  );
}

/** Returns the password, having checked that the data plane has only its hash and the public key. */
async function passwordOf(shop) {
  const [password] = Object.values(await shop.passwords());
  const sha1 = (data) => createHash('sha1').update(data).digest();
  const { data } = await shop.onPlane(ConfigMaps, 'db-bootstrap');
  expect(data['bootstrap-sql']).toContain(`'*${sha1(sha1(password)).toString('hex').toUpperCase()}'`);
  const jwks = (await shop.onPlane(Secrets, 'db-tidb-auth-token-jwks-secret')).data[
    'tidb_auth_token_jwks.json'
  ];
  expect(Object.keys(JSON.parse(atob(jwks)).keys[0]).sort()).toEqual(['alg', 'e', 'kid', 'kty', 'n', 'use']);
  return password;
}

async function live(provider, operator, retention) {
  const shop = await create(provider, operator, retention);
  const inCloud = provider !== 'kubernetes';
  if (provider === 'eks') await expectAws(shop);
  if (inCloud)
    expect(await pools(shop, provider)).toEqual([
      [2, 3],
      [2, 3],
    ]);
  const [password, secrets, before] = [await passwordOf(shop), await shop.secrets(), shop.writes()];
  expect([await shop.stepsOfPass(), shop.writes()]).toEqual([['inspect'], before]);

  // The upgrade waits for the new stores by itself.
  await shop.edit({ tikv: { replicas: 5 }, version: 'v8.10.0' });
  const status = await shop.synced();
  expect(status).toMatchObject({ phase: 'Running', db: { version: 'v8.10.0', replicas: { tikv: 5 } } });
  expect(await shop.asked()).toEqual({ version: 'v8.10.0', tikv: 5, tidb: 1 });
  if (inCloud)
    expect(await pools(shop, provider)).toEqual([
      [3, 4],
      [3, 4],
    ]);

  await shop.remove();
  expect(await shop.hasHome()).toBe(false);
  for (const type of [StorageClasses, PriorityClasses, NodePools, attributesClasses('v1')])
    expect(await ours(type, shop)).toEqual([]);
  const volumes = (await shop.volumes()).map(({ metadata, spec }) => [
    metadata.labels['cloud.pawl.dev/id'],
    spec.persistentVolumeReclaimPolicy,
  ]);
  expect(volumes).toEqual(retention === 'Retain' ? Array(6).fill([shop.id, 'Retain']) : []);
  expect(await shop.events('DataRetained')).toHaveLength(retention === 'Retain' ? 1 : 0);
  const kept = retention === 'Retain' ? { [`${shop.namespace}/shop-root-${shop.id}`]: password } : {};
  await eventually(async () => expect(await shop.passwords()).toEqual(kept));
  if (provider === 'eks') {
    const [keys, aliases] =
      retention === 'Retain' ? [[{ KeyState: 'Enabled' }], [{}]] : [[{ KeyState: 'PendingDeletion' }], []];
    expect(await shop.inAws()).toMatchObject({ pools: [], groups: [], keys, aliases });
  }

  const said = JSON.stringify([shop.steps, site.worker.logs, status, await shop.events()]);
  expect(said).toContain('ensure-database');
  expect(secrets.filter((secret) => said.includes(secret))).toEqual([]);
}

const LIVES = [
  ['eks', 'v1', 'Retain'],
  ['eks', 'v2', 'Delete'],
  ['gke', 'v1', 'Delete'],
  ['gke', 'v2', 'Retain'],
  ['kubernetes', 'v1', 'Delete'],
  ['kubernetes', 'v2', 'Retain'],
];

const scenario = sideBySide();
for (const [provider, operator, retention] of LIVES) {
  scenario(
    `on ${provider} with operator ${operator}, it is created, scaled, upgraded and deleted with ${retention}, and tells no secret`,
    () => live(provider, operator, retention),
  );
}

test('each task that a new Cluster passes is timed once', async () => {
  const text = await site.worker.metrics.metrics();
  expect(text).toContain('pawl_cluster_stage_seconds_count{task="database"} 6');
  expect(text).toContain('pawl_cluster_stage_seconds_count{task="kms-key"} 2');
});

// Not beside the others, so that every request is this Cluster's. How often it polls varies, so checks are left out.
test('each task is one step, and a resync and a change of size cost a fixed amount', async () => {
  const recorded = await siteWith(SETTINGS, { recorded: true });
  const spec = {
    tikv: { machineType: 'large' },
    service: { type: 'Internal', allowedCIDRs: ['10.0.0.0/8'] },
  };
  const shop = await Shop.running(recorded, 'eks', spec, on('at-rest-encryption', 'operator-v2'));
  const work = () => shop.steps.map(({ name }) => name).filter((name) => name !== 'inspect');
  const requests = () =>
    [recorded.control.seen(/./), site.planeRequests, site.aws.calls].map(({ length }) => length);
  const created = work();
  expect([created.length, new Set(created).size]).toEqual([13, 13]);

  const before = requests();
  expect(await shop.stepsOfPass()).toEqual(['inspect']);
  expect(requests().map((count, at) => count - before[at])).toEqual([6, 25, 8]);

  await shop.edit({ tidb: { replicas: 2 } });
  await shop.synced();
  expect(work()).toEqual([...created, 'ensure-database', 'ensure-disruption-budgets']);
});
