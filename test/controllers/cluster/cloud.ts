// Clouds that fail, and a worker that dies at the worst moment.
import { on, Shop } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { aws, count, ENCRYPTED, EVERYTHING, google, intercept, processes, site } from './site.ts';

// The three creates run side by side, so one death comes right after each of them and before any reply.
test('a worker that is killed right after its cloud creates leaves exactly one of each thing', async () => {
  const shop = await Shop.prepare(site, 'eks');
  const made = ['CreateKey', 'CreateSecurityGroup', 'CreateNodegroup'].map(
    (action) =>
      new Promise((resolve) => {
        const stop = intercept(
          shop,
          action,
          (call) => (stop(), call.send().then(resolve), new Promise(() => {})),
        );
      }),
  );
  await shop.create(EVERYTHING, ENCRYPTED);
  await Promise.all(made);
  await processes.worker.kill();
  expect((await shop.inAws()).aliases).toEqual([]);

  processes.worker = await site.start('worker');
  const { kms } = await shop.synced();
  expect(await shop.inAws()).toMatchObject({
    keys: [{ Arn: kms.arn, KeyState: 'Enabled' }],
    aliases: [{}],
    groups: [{ IpPermissions: [{ IpRanges: [{ CidrIp: '192.0.2.0/24' }] }] }],
    pools: [{ nodegroupName: `${shop.base}-tikv-0` }, { nodegroupName: `${shop.base}-tikv-1` }],
  });
  expect([count(shop, 'CreateKey'), count(shop, 'CreateSecurityGroup')]).toEqual([1, 1]);
});

test.concurrent(
  'a key whose reply is lost is awaited, a twin is deleted, and a disabled key is never replaced',
  async () => {
    const shop = await Shop.prepare(site, 'eks');
    intercept(shop, 'CreateKey', (call) => call.send().then(() => Promise.reject(new Error('lost'))));
    const show = intercept(shop, 'GetResources', () => ({ status: 200, headers: {}, body: '{}' }));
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
    await shop.workflow.reconciled();
    expect(await shop.has('Synced=False/KeyUnavailable', /Disabled/)).toMatchObject({
      phase: 'Running',
      kms,
    });
    await shop.has('Ready=True/Available');
    expect(count(shop, 'CreateKey')).toBe(1);
  },
);

test.concurrent(
  'a refused task stops only those that need it, and carries on once it is allowed',
  async () => {
    const shop = await Shop.prepare(site, 'eks');
    const allow = intercept(shop, 'CreateKey', (call) => call.refusal('AccessDeniedException'));
    const throttled = intercept(
      shop,
      'CreateNodegroup',
      (call) => (throttled(), call.refusal('ThrottlingException', 429)),
    );
    await shop.create(EVERYTHING, ENCRYPTED);
    await shop.has('Synced=False/Refused', /^kms-key: cannot create a key: AccessDenied/);
    await shop.workflow.reaches('Stuck');
    await eventually(async () =>
      expect(
        Object.fromEntries((await shop.status()).tasks.map(({ name, state }) => [name, state])),
      ).toMatchObject({
        ...{ 'kms-key': 'Failed', storage: 'Waiting', database: 'Waiting' },
        ...{ 'node-pools': 'Ready', 'security-group': 'Ready', service: 'Ready' },
      }),
    );
    const tokens = aws.calls
      .filter(({ action, text }) => action === 'CreateNodegroup' && text.includes(shop.namespace))
      .map(({ text }) => /"clientRequestToken":"(.*?)"/.exec(text)[1]);
    expect([tokens.length, new Set(tokens).size]).toEqual([3, 2]);
    expect(await shop.events('ReconcileFail')).toHaveLength(1);

    allow();
    await shop.workflow.handle.signal('retry');
    await shop.synced();
    await eventually(async () => expect(await shop.events('ReconcileSuccess')).toHaveLength(1));
  },
);

test.concurrent(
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
    const heed = intercept(shop, 'RevokeSecurityGroupIngress', (call) =>
      call.refusal('InvalidPermission.NotFound'),
    );
    await shop.edit({ service: { allowedCIDRs: ['198.51.100.0/24'] } });
    await shop.has('Synced=False/Contested', /revoke tcp 22-22 from 0\.0\.0\.0\/0/);
    heed();
    await shop.workflow.handle.signal('retry');
    await shop.synced();
    expect((await shop.inAws()).groups[0].IpPermissions).toMatchObject([
      { FromPort: 4000, IpRanges: [{ CidrIp: '198.51.100.0/24' }] },
    ]);

    const answer = intercept(shop, 'DescribeNodegroup', (call) => call.refusal('AccessDeniedException', 404));
    const free = intercept(shop, 'DeleteSecurityGroup', (call) => call.refusal('DependencyViolation'));
    await shop.delete();
    await shop.has('Synced=False/Refused', /^node-pools: cannot describe/);
    expect(await shop.volumes()).toHaveLength(4);
    expect(await shop.inAws()).toMatchObject({
      pools: [{}, {}],
      keys: [{ KeyState: 'Enabled' }],
      groups: [{}],
    });

    answer();
    await shop.workflow.handle.signal('retry');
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

test.concurrent(
  'an unreachable data plane holds a deletion, and one that EKS says is gone keeps the key',
  async () => {
    const shop = await Shop.running(site, 'eks', { ...EVERYTHING, tikv: {} }, ENCRYPTED);
    aws.clusters.delete(shop.namespace);
    const answer = intercept(shop, 'DescribeCluster', (call) => call.refusal('AccessDeniedException', 403));
    await shop.delete();
    await shop.has('Synced=False/Refused', /^access: /);
    expect(await shop.inAws()).toMatchObject({ groups: [{}] });
    // Not counted, since a pass from before the deletion may have met the refusal too.
    expect(await shop.events('CannotNewEnvProvider')).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('AccessDeniedException') }),
    );

    await site.console.eks.deleteCluster({ name: shop.namespace });
    answer();
    await shop.workflow.handle.signal('retry');
    await shop.gone();
    expect(await shop.inAws()).toMatchObject({ groups: [], keys: [{ KeyState: 'Enabled' }] });
  },
);

test.concurrent(
  'a node group that is degraded or will not go is reported with its cause, and a customer’s key is never deleted',
  async () => {
    const shop = await Shop.prepare(site, 'eks');
    const { Arn } = (await site.console.kms.createKey({ Description: shop.namespace })).KeyMetadata;
    let state = 'DEGRADED';
    intercept(shop, 'DescribeNodegroup', async (call) => {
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
    const free = intercept(shop, 'DeleteNodegroup', (call) => call.refusal('ResourceInUseException', 409));
    await shop.delete();
    await shop.has('Synced=False/Deleting', /^node-pools: .*DELETE_FAILED: InsufficientFreeAddresses/);
    free();
    await shop.dismantled();
    expect(await shop.inAws()).toMatchObject({ pools: [], keys: [{ KeyState: 'Enabled' }], aliases: [] });
  },
);

test.concurrent(
  'a Cluster on GKE gets to Running though Pub/Sub refuses, and outlives its token and its data plane',
  async () => {
    const shop = await Shop.prepare(site, 'gke');
    google.refused.add(shop.namespace);
    await shop.create();
    await shop.synced();
    expect(await shop.events('ReconcileFail')).toEqual([]);
    expect(processes.worker.logs).toContainEqual(
      expect.objectContaining({
        msg: 'could not publish a task event',
        resource: `${shop.namespace}/shop`,
      }),
    );

    google.tokens.clear();
    expect(await shop.workflow.reconciled()).toMatchObject({ state: 'Settled' });
    expect(google.tokens.size).toBeGreaterThan(0);

    google.clusters.delete(`projects/sandbox/locations/us-east1/clusters/${shop.namespace}`);
    google.tokens.clear();
    await shop.workflow.reconciled();
    await shop.has('Synced=False/DataPlaneMissing');
    await shop.remove();
    expect(await shop.volumes()).toHaveLength(4);
  },
);
