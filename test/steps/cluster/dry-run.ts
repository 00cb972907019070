// What a dry run finds in AWS. test/controllers/cluster.test.ts runs the command itself.
import { planPass } from '../../../cli/plan/pass.ts';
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

const readOnlyMeans = () => ({
  control: kube.readOnly(),
  planes: new DataPlanes(true),
  settings: { ...defaultsOf(settings), tidbSettleTime: 0 },
  signal: workspace.signal,
});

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

  const means = readOnlyMeans();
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

test('a dry run and a plan show the fields that would change, and a plan ends at a call to AWS', async () => {
  const shop = await (await Shop.prepare(site, 'eks')).create(EVERYTHING, ENCRYPTED);
  await shop.synced();
  const { metadata, spec } = await shop.service();
  const [[label, to]] = Object.entries(spec.selector);
  await kube.patch(Services, metadata, { spec: { selector: { [label]: 'stray' } } });
  await site.console.eks.deleteNodegroup({
    clusterName: shop.namespace,
    nodegroupName: `${shop.base}-tikv-1`,
  });
  const [before, key] = [shop.writes(), (await shop.get()).metadata];
  const stray = { path: expect.stringContaining(label), from: 'stray', to };

  const { fields } = await tryDry(await shop.get(), readOnlyMeans());
  expect(Object.values(fields).flat()).toEqual([stray]);
  const { host } = shop.driver;
  const planned = await planPass(
    { ...host, pass: host.workflow.pass },
    { namespace: key.namespace, name: key.name },
  );
  expect(planned.limit).toBe('what follows depends on the result of "call CreateNodegroup"');
  expect(planned.writes).toContainEqual(
    expect.objectContaining({ step: 'ensure node-pools', object: 'CreateNodegroup' }),
  );
  expect([shop.writes(), (await shop.service()).spec.selector[label]]).toEqual([before, 'stray']);
});
