// What a dry run finds in AWS. test/controllers/cluster.test.ts runs the command itself.
import { tryDry } from '../../../controllers/cluster/activities/dry-run.ts';
import { DataPlanes } from '../../../controllers/cluster/clients/data-planes.ts';
import { Accounts } from '../../../controllers/cluster/domain/references.ts';
import { settings } from '../../../controllers/cluster/domain/settings.ts';
import { defaultsOf } from '../../../domain/settings.ts';
import { Services } from '../../../domain/kubernetes.ts';
import { ROLE } from '../../support/cluster-site.ts';
import { ENCRYPTED, EVERYTHING, isAwsWrite } from '../../support/cluster.ts';
import { kube, workspace } from '../../support/stack.ts';
import { aws, Shop, site } from './site.ts';

test('a dry run reports each write that a release would make, and makes none', async () => {
  const [same, drifted, roleless, paused] = await Promise.all(
    [{}, EVERYTHING, {}, { paused: true }].map(async (spec) => {
      const shop = await (await Shop.prepare(site, 'eks')).create(spec, ENCRYPTED);
      if (!spec.paused) await shop.synced();
      return shop;
    }),
  );
  await kube.patch(Accounts, { name: roleless.namespace }, { spec: { aws: { readOnlyRoleName: null } } });
  await site.console.eks.deleteNodegroup({
    clusterName: drifted.namespace,
    nodegroupName: `${drifted.base}-tikv-1`,
  });
  await kube.delete(Services, (await drifted.service()).metadata);
  const shops = [same, drifted, roleless, paused];
  const before = shops.map((shop) => shop.writes());

  const means = {
    control: kube.readOnly(),
    planes: new DataPlanes(true),
    settings: { ...defaultsOf(settings), tidbSettleTime: 0 },
    signal: workspace.signal,
  };
  expect(await Promise.all(shops.map(async (shop) => tryDry(await shop.get(), means)))).toMatchObject([
    { result: 'passed', writes: [], problems: [] },
    {
      result: 'failed',
      writes: [`create node group ${drifted.base}-tikv-1`, `create Service ${drifted.home}/db-sql`],
    },
    { result: 'failed', problems: [expect.stringContaining('readOnlyRoleName')] },
    { result: 'skipped', problems: ['it is paused'] },
  ]);
  expect(shops.map((shop) => shop.writes())).toEqual(before);
  const asReader = aws.calls.filter(({ role }) => role === `${ROLE}reader`).map(({ action }) => action);
  expect([asReader.includes('DescribeKey'), asReader.filter(isAwsWrite)]).toEqual([true, []]);
});
