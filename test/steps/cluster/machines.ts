// Changing a machine type, EKS's quota, and replacing a dead store.
import { NodePools, StorageClasses } from '../../../controllers/cluster/domain/kinds.ts';
import { Accounts } from '../../../controllers/cluster/domain/references.ts';
import { Claims } from '../../../domain/kubernetes.ts';
import { DEAD, OPERATORS, PD, REPLACE } from '../../support/cluster.ts';
import { kube } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const typesOf = async (shop) =>
  (await shop.inAws()).pools
    .map(({ nodegroupName, instanceTypes }) => `${nodegroupName.slice(14)} ${instanceTypes}`)
    .sort();

for (const [operator, flags] of Object.entries(OPERATORS)) {
  scenario(
    `operator ${operator}: a machine type changes, and a change that cannot work is turned back`,
    async () => {
      const shop = await Shop.running(site, 'eks', { tikv: { machineType: 'r6i.large' } }, flags);
      const before = ['tikv-0 r6i.large', 'tikv-1 r6i.large'];
      site.aws.limits.noCapacity.add(`${shop.base}-tikv-1-b`);
      await shop.edit({ tikv: { machineType: 'rare' } });
      await shop.has('Synced=False/NodePoolsNotReady', /InsufficientInstanceCapacity/);
      expect(await shop.slot()).toBe('a');
      await shop.edit({ tikv: { machineType: 'r6i.large' } });
      await shop.synced();
      expect(await typesOf(shop)).toEqual(before);

      site.aws.limits.noCapacity.delete(`${shop.base}-tikv-1-b`);
      await shop.annotate({ [PD]: 'store-down' });
      await shop.edit({ tikv: { machineType: 'other' } });
      await shop.has('Synced=False/Moving', /2 of 3 TiKV stores are Up/);
      expect([await shop.slot(), (await typesOf(shop)).length]).toEqual(['a', 4]);

      await shop.edit({ tikv: { machineType: 'r7g.large', rootDiskGiB: 50 } });
      await shop.annotate({ [PD]: null });
      await shop.synced();
      expect([await shop.slot(), await typesOf(shop)]).toEqual([
        'b',
        ['tikv-0-b r7g.large', 'tikv-1-b r7g.large'],
      ]);
      expect((await shop.inAws()).pools[0]).toMatchObject({
        amiType: 'AL2023_ARM_64_STANDARD',
        diskSize: 50,
        labels: { 'cloud.pawl.dev/pool': `${shop.id}-tikv` },
        taints: [{ value: `${shop.id}-tikv-b` }],
      });
      await shop.delete();
      await shop.dismantled();
      expect(await typesOf(shop)).toEqual([]);
    },
  );

  scenario(`operator ${operator}: a dead store is replaced, and a live one is not`, async () => {
    const shop = await Shop.running(site, 'gke', { tikv: { machineType: 'n2-standard-4' } }, flags);
    const ids = async () => (await shop.askPd('stores')).stores.map(({ store }) => String(store.id));
    const [first, dead, last] = await ids();
    await shop.annotate({ [REPLACE]: '99999999' });
    await shop.has('Synced=False/Invalid', /replace-store names no store/);
    await shop.annotate({ [REPLACE]: dead });
    await shop.has('Synced=False/Invalid', /which was alive/);
    await shop.annotate({ [DEAD]: dead });
    await shop.until(async () => expect((await shop.status()).deadStores).toHaveLength(1));
    expect((await shop.shows('Synced=False/Invalid')).replacement.phase).toBe('Refused');
    await shop.annotate({ [REPLACE]: null });
    await shop.until(async () => expect((await shop.status()).replacement).toBeUndefined());

    await shop.annotate({ [REPLACE]: dead, [PD]: 'store-down' });
    const { deadStores } = await shop.has('Synced=False/ReplacementBlocked', /may lack a majority/);
    expect(deadStores.map(({ id }) => id)).toEqual([first, dead]);
    await shop.annotate({ [PD]: null });
    await shop.until(async () => expect((await shop.status()).replacement?.phase).toBe('Done'));
    const status = await shop.synced();
    expect(status).toMatchObject({ db: { replicas: { tikv: 3 } } });
    expect([status.deadStores, (await shop.asked()).tikv]).toEqual([undefined, 3]);
    expect(await ids()).toEqual([first, expect.not.stringMatching(`^${dead}$`), last]);
    // The dead store's disk is kept, and under operator v1 the spare's too.
    expect(status.unusedVolumes).toHaveLength(operator === 'v1' ? 2 : 1);
    expect(
      await kube.list(Claims, { namespace: shop.home, labelSelector: `tidb.pingcap.com/store-id=${dead}` }),
    ).toEqual([]);
  });
}

scenario('on GKE, components move one after the other, and to Arm nodes with a toleration', async () => {
  const types = (machineType) => ({ tikv: { machineType }, tidb: { machineType } });
  const shop = await Shop.running(site, 'gke', types('n2-standard-4'), OPERATORS.v2);
  const seen = new Set();
  shop.driver.beforeStep = async () => seen.add(`${await shop.slot()}${await shop.slot('tidb')}`);
  await shop.edit(types('c4a-standard-4'));
  await shop.synced();
  expect([...seen]).toEqual(['aa', 'ba', 'bb']);
  expect(await shop.tolerations()).toMatchObject([{}, { key: 'kubernetes.io/arch', value: 'arm64' }]);
  expect(await kube.list(NodePools, { labelSelector: `cloud.pawl.dev/id=${shop.id}` })).toMatchObject(
    Array(4).fill({ spec: { forProvider: { config: { machineType: 'c4a-standard-4' } } } }),
  );
});

scenario('EKS’s quota of node groups is told before any is made, and AWS’s guide is followed', async () => {
  const shop = await Shop.prepare(site, 'eks');
  const nodegroups = Array.from({ length: 29 }, (_, index) => `other-${index}`);
  shop.intercept('ListNodegroups', () => ({
    status: 200,
    headers: {},
    body: JSON.stringify({ nodegroups }),
  }));
  const setQuota = (nodeGroupQuota) =>
    kube.patch(Accounts, { name: shop.namespace }, { spec: { aws: { nodeGroupQuota } } });
  await setQuota(30);
  await shop.create({
    tikv: { machineType: 'large' },
    service: { type: 'Internal', allowedCIDRs: ['10.0.0.0/8'] },
  });
  await shop.has('Synced=False/NodeGroupQuota', /would have 31 node groups, over the quota of 30/);
  expect(shop.count('CreateNodegroup')).toBe(0);

  await setQuota(null);
  await shop.synced();
  expect(await shop.events('NodeGroupQuota')).toMatchObject([
    { message: expect.stringContaining('default quota of 30') },
  ]);
  expect((await kube.get(StorageClasses, { name: shop.base })).mountOptions).toEqual([
    'nodelalloc',
    'noatime',
  ]);
  expect((await shop.service()).metadata.annotations).toMatchObject({
    'service.beta.kubernetes.io/aws-load-balancer-cross-zone-load-balancing-enabled': 'true',
  });
});
