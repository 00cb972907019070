// Clouds that are short of machines, or of room for rules.
import { NodePools } from '../../../controllers/cluster/domain/kinds.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { aws, Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const POOLED = { tikv: { machineType: 'large' } };

scenario('a degraded node group holds back only the replicas that need it, and is resized', async () => {
  const shop = await Shop.running(site, 'eks', POOLED);
  const name = `${shop.base}-tikv-0`;
  aws.limits.noCapacity.add(name);
  aws.limits.degrade(name);
  await shop.edit({ tikv: { replicas: 6 }, tidb: { replicas: 2 } });
  await shop.until(async () => {
    expect(await shop.asked()).toMatchObject({ tikv: 3, tidb: 2 });
    expect((await shop.inAws()).pools.map(({ scalingConfig }) => scalingConfig.desiredSize)).toEqual([3, 3]);
  });
  await shop.has('Synced=False/NodePoolFailed', /DEGRADED: AsgInstanceLaunchFailures/);

  aws.limits.noCapacity.delete(name);
  await shop.edit({ tikv: { replicas: 8 } });
  await shop.synced();
  expect(await shop.asked()).toMatchObject({ tikv: 8 });
});

scenario('a node group that could not be created is replaced, and says why', async () => {
  const shop = await Shop.prepare(site, 'eks');
  const stop = shop.intercept('CreateNodegroup', () => void aws.limits.noCapacity.add(`${shop.base}-tikv-1`));
  await shop.create({ tikv: { machineType: 'r7g.large' } });
  await shop.has(
    'Synced=False/NodePoolsNotReady',
    /tikv-1 is CREATE_FAILED: AsgInstanceLaunchFailures.*replacing/,
  );
  expect(await shop.asked()).toBeUndefined();

  stop();
  aws.limits.noCapacity.delete(`${shop.base}-tikv-1`);
  await shop.synced();
  expect((await shop.inAws()).pools).toMatchObject(Array(2).fill({ amiType: 'AL2023_ARM_64_STANDARD' }));
  const deletions = aws.calls.filter(
    ({ action, text }) => action === 'DeleteNodegroup' && text.includes(shop.id),
  );
  expect(deletions.filter(({ text }) => !text.includes('tikv-1'))).toEqual([]);
});

scenario('a GKE pool in ERROR is replaced only while no database runs on it', async () => {
  const shop = await Shop.prepare(site, 'gke');
  // The flag without a key keeps the database from being created.
  await shop.create(POOLED, { 'feature.cloud.pawl.dev/cmek': 'true' });
  async function fail({ base, pass }) {
    const key = { name: `${base}-tikv-0` };
    await pass();
    await eventually(async () => expect((await kube.get(NodePools, key)).status.conditions).toHaveLength(2));
    const { metadata } = await kube.patch(
      NodePools,
      key,
      { status: { atProvider: { status: 'ERROR' } } },
      'status',
    );
    await pass();
    return async () => (await kube.get(NodePools, key))?.metadata.uid !== metadata.uid;
  }
  const replaced = await fail(shop);
  await shop.pass();
  expect(await replaced()).toBe(true);

  const running = await Shop.running(site, 'gke', POOLED);
  expect(await (await fail(running))()).toBe(false);
});

scenario('31 allowed ranges are swapped for 31 others within EC2’s quota of 60 rules', async () => {
  const ranges = (net) => Array.from({ length: 31 }, (_, index) => `10.${net}.${index}.0/24`);
  const shop = await Shop.running(site, 'eks', { service: { type: 'Internal', allowedCIDRs: ranges(1) } });
  await shop.edit({ service: { allowedCIDRs: ranges(2) } });
  await shop.synced();
  const open = (await shop.inAws()).groups[0].IpPermissions.flatMap(({ IpRanges }) => IpRanges);
  expect(open.map(({ CidrIp }) => CidrIp).sort()).toEqual(ranges(2).sort());
});
