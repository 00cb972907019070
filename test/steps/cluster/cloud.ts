// Clouds that fail.
import { ENCRYPTED, EVERYTHING, on } from '../../support/cluster.ts';
import { aws, google, Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();

scenario(
  'a key whose reply is lost is awaited, a duplicate is deleted, and a disabled key is never replaced',
  async () => {
    const shop = await Shop.prepare(site, 'eks');
    shop.intercept('CreateKey', (call) => call.send().then(() => Promise.reject(new Error('lost'))));
    const show = shop.intercept('GetResources', () => ({ status: 200, headers: {}, body: '{}' }));
    await shop.create({}, ENCRYPTED);
    await shop.has('Synced=False/KeyRequested');

    const Tags = [
      { TagKey: 'cloud.pawl.dev/id', TagValue: shop.id },
      { TagKey: 'cloud.pawl.dev/owner', TagValue: `${shop.namespace}/shop` },
    ];
    await site.console.kms.createKey({ Tags, Description: shop.namespace });
    show();
    const { kms } = await shop.synced();
    const states = (await shop.inAws()).keys.map(({ Arn, KeyState }) => `${Arn === kms.arn} ${KeyState}`);
    expect(states.sort()).toEqual(['false PendingDeletion', 'true Enabled']);

    await site.console.kms.disableKey({ KeyId: kms.arn.split('/')[1] });
    expect(await shop.has('Synced=False/KeyUnavailable', /Disabled/)).toMatchObject({
      phase: 'Running',
      kms,
    });
    await shop.shows('Ready=True/Available');
    expect(shop.count('CreateKey')).toBe(1);
  },
);

scenario('a refused task stops only those that need it, and carries on once it is allowed', async () => {
  const shop = await Shop.prepare(site, 'eks');
  const allow = shop.intercept('CreateKey', (call) => call.refusal('AccessDeniedException'));
  const throttled = shop.intercept(
    'CreateNodegroup',
    (call) => (throttled(), call.refusal('ThrottlingException', 429)),
  );
  await shop.create(EVERYTHING, ENCRYPTED);
  await shop.has('Synced=False/Refused', /^kms-key: cannot create a key: AccessDenied/);
  await shop.shows('Stalled=True/Refused');
  await shop.until(async () =>
    expect(
      Object.fromEntries((await shop.status()).tasks.map(({ name, state }) => [name, state])),
    ).toMatchObject({
      'kms-key': 'Failed',
      storage: 'Waiting',
      database: 'Waiting',
      'node-pools': 'Ready',
      'security-group': 'Ready',
      service: 'Ready',
    }),
  );
  const tokens = aws.calls
    .filter(({ action, text }) => action === 'CreateNodegroup' && text.includes(shop.namespace))
    .map(({ text }) => /"clientRequestToken":"(.*?)"/.exec(text)[1]);
  expect([tokens.length, new Set(tokens).size]).toEqual([3, 2]);
  expect(await shop.events('ReconcileFail')).toHaveLength(1);

  allow();
  await shop.synced();
  expect(await shop.events('ReconcileSuccess')).toHaveLength(1);
});

scenario(
  'nothing is destroyed past a lookup that fails, or a security group that is still in use',
  async () => {
    const shop = await Shop.running(site, 'eks', EVERYTHING, ENCRYPTED);
    const { securityGroupId: GroupId } = await shop.status();
    shop.groupId = GroupId;
    await site.console.ec2.authorizeSecurityGroupIngress({
      GroupId,
      IpProtocol: 'tcp',
      FromPort: 22,
      ToPort: 22,
      CidrIp: '0.0.0.0/0',
    });
    const heed = shop.intercept('RevokeSecurityGroupIngress', (call) =>
      call.refusal('InvalidPermission.NotFound'),
    );
    await shop.edit({ service: { allowedCIDRs: ['198.51.100.0/24'] } });
    await shop.has('Synced=False/Contested', /revoke tcp 22-22 from 0\.0\.0\.0\/0/);
    heed();
    await shop.synced();
    expect((await shop.inAws()).groups[0].IpPermissions).toMatchObject([
      { FromPort: 4000, IpRanges: [{ CidrIp: '198.51.100.0/24' }] },
    ]);

    const answer = shop.intercept('DescribeNodegroup', (call) => call.refusal('AccessDeniedException', 404));
    const free = shop.intercept('DeleteSecurityGroup', (call) => call.refusal('DependencyViolation'));
    await shop.delete();
    await shop.has('Synced=False/Refused', /^node-pools: cannot describe/);
    expect(await shop.volumes()).toHaveLength(4);
    expect(await shop.inAws()).toMatchObject({
      pools: [{}, {}],
      keys: [{ KeyState: 'Enabled' }],
      groups: [{}],
    });

    answer();
    await shop.has('Synced=False/Deleting', /still uses security group/);
    expect(await shop.hasHome()).toBe(true);
    free();
    await shop.dismantled();
    expect(await shop.inAws()).toMatchObject({
      pools: [],
      keys: [{ KeyState: 'PendingDeletion' }],
      groups: [],
    });
  },
);

scenario(
  'an unreachable data plane holds a deletion, and one that EKS says is gone keeps the key',
  async () => {
    const shop = await Shop.running(site, 'eks', { ...EVERYTHING, tikv: {} }, ENCRYPTED);
    aws.clusters.delete(shop.namespace);
    const answer = shop.intercept('DescribeCluster', (call) => call.refusal('AccessDeniedException', 403));
    await shop.delete();
    await shop.has('Synced=False/Refused', /^access: /);
    expect(await shop.inAws()).toMatchObject({ groups: [{}] });
    expect(await shop.events('CannotNewEnvProvider')).toMatchObject([
      { message: expect.stringContaining('AccessDeniedException') },
    ]);

    await site.console.eks.deleteCluster({ name: shop.namespace });
    answer();
    await shop.gone();
    expect(await shop.inAws()).toMatchObject({ groups: [], keys: [{ KeyState: 'Enabled' }] });
  },
);

scenario(
  'a node group that is degraded or will not go is reported with its cause, and a customer’s key is never deleted',
  async () => {
    const shop = await Shop.prepare(site, 'eks');
    const { Arn } = (await site.console.kms.createKey({ Description: shop.namespace })).KeyMetadata;
    let state = 'DEGRADED';
    shop.intercept('DescribeNodegroup', async (call) => {
      const answer = await call.send();
      const health = { issues: [{ code: 'InsufficientFreeAddresses', message: 'the subnet is full' }] };
      const nodegroup = { ...JSON.parse(answer.body).nodegroup, status: state, health };
      return answer.status === 200 ? { ...answer, body: JSON.stringify({ nodegroup }) } : answer;
    });
    await shop.create({ ...EVERYTHING, encryption: { keyId: Arn } }, on('cmek', 'at-rest-encryption'));
    const status = await shop.has(
      'Synced=False/NodePoolFailed',
      /DEGRADED: InsufficientFreeAddresses: the subnet is full/,
    );
    expect(status).toMatchObject({ phase: 'Creating', kms: { arn: Arn } });

    state = 'DELETE_FAILED';
    const free = shop.intercept('DeleteNodegroup', (call) => call.refusal('ResourceInUseException', 409));
    await shop.delete();
    await shop.has('Synced=False/Deleting', /^node-pools: .*DELETE_FAILED: InsufficientFreeAddresses/);
    free();
    await shop.dismantled();
    expect(await shop.inAws()).toMatchObject({ pools: [], keys: [{ KeyState: 'Enabled' }], aliases: [] });
  },
);

// Not beside the others, whose tokens it would revoke too.
test('a Cluster on GKE gets to Running though Pub/Sub refuses, and outlives its token and its data plane', async () => {
  const shop = await Shop.prepare(site, 'gke');
  google.refused.add(shop.namespace);
  await shop.create();
  await shop.synced();
  expect(await shop.events('ReconcileFail')).toEqual([]);
  expect(site.worker.logs).toContainEqual(
    expect.objectContaining({
      msg: 'could not publish a task event',
      task: 'database',
    }),
  );

  google.tokens.clear();
  expect(await shop.pass()).toMatchObject({ state: 'Settled' });
  expect(google.tokens.size).toBeGreaterThan(0);

  google.clusters.delete(`projects/sandbox/locations/us-east1/clusters/${shop.namespace}`);
  google.tokens.clear();
  await shop.has('Synced=False/DataPlaneMissing');
  await shop.remove();
  expect(await shop.volumes()).toHaveLength(4);
});
