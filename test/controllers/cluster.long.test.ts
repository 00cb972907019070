import { startSite } from '../support/cluster-site.ts';
import { ENCRYPTED, EVERYTHING, Shop } from '../support/cluster.ts';

const site = await startSite({ aws: true });
const [, worker] = await Promise.all([site.installation.start('watcher'), site.start('worker')]);

// The three creates run side by side, so one kill comes right after each of them and before any reply.
test('a worker that is killed right after its cloud creates leaves exactly one of each thing', async () => {
  const shop = await Shop.prepare(site, 'eks');
  const made = ['CreateKey', 'CreateSecurityGroup', 'CreateNodegroup'].map(
    (action) =>
      new Promise((resolve) => {
        const stop = shop.intercept(
          action,
          (call) => (stop(), call.send().then(resolve), new Promise(() => {})),
        );
      }),
  );
  await shop.create({ ...EVERYTHING, tokenAuth: true }, ENCRYPTED);
  await Promise.all(made);
  await worker.kill();
  expect((await shop.inAws()).aliases).toEqual([]);

  const successor = await site.start('worker');
  const { kms } = await shop.synced();
  expect(await shop.inAws()).toMatchObject({
    keys: [{ Arn: kms.arn, KeyState: 'Enabled' }],
    aliases: [{}],
    groups: [{ IpPermissions: [{ IpRanges: [{ CidrIp: '192.0.2.0/24' }] }] }],
    pools: [{ nodegroupName: `${shop.base}-tikv-0` }, { nodegroupName: `${shop.base}-tikv-1` }],
  });
  expect([shop.count('CreateKey'), shop.count('CreateSecurityGroup')]).toEqual([1, 1]);
  const said = [await shop.history(), worker.daemon.output, successor.daemon.output].join('\n');
  expect((await shop.secrets()).filter((secret) => said.includes(secret))).toEqual([]);
});
