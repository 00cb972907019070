// `pawl dry-run`, as a process.
import { readFileSync } from 'node:fs';
import { TidbClusters } from '../../../controllers/cluster/domain/kinds.ts';
import { Services } from '../../../domain/kubernetes.ts';
import { Accounts } from '../../../controllers/cluster/domain/resource.ts';
import { ROLE } from '../../support/cluster-site.ts';
import { flag, isAwsWrite, Shop } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { kube, unique, workspace } from '../../support/stack.ts';
import { aws, ENCRYPTED, EVERYTHING, installation, site } from './site.ts';

test.concurrent('a dry run reports each write that a release would make, and makes none', async () => {
  const labels = { checked: 'yes', 'cloud.pawl.dev/tenant': '42' };
  const [same, drifted, roleless, paused] = await Promise.all(
    [{}, EVERYTHING, {}, { paused: true }].map(async (spec) => {
      const shop = await (await Shop.prepare(site, 'eks')).create(spec, ENCRYPTED, labels);
      if (!spec.paused) await shop.synced();
      await shop.workflow.reaches(spec.paused ? 'Waiting' : 'Settled');
      await shop.workflow.idle();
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

  const file = workspace.path('dry-run.prom');
  const selector = `--selector=installation=${installation.name},checked=yes`;
  const { code, stdout, writes } = await site.dryRun(selector, '-o', 'json', `--metrics-file=${file}`);
  const rows = JSON.parse(stdout);
  expect([code, rows.length, writes]).toEqual([1, 4, []]);
  expect(shops.map(({ namespace }) => rows.find((row) => row.namespace === namespace))).toMatchObject([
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
  expect(readFileSync(file, 'utf8')).toContain(
    `{provider="eks",region="us-east-1",name="shop",namespace="${same.namespace}",tenant_id="42",project_id="",version="v8.5.2",status="Running",paused="false",result="passed"} 1`,
  );
});

test.concurrent('a dry run shows what opening a gate would change, and passes an empty fleet', async () => {
  const shop = await Shop.running(site, 'gke');
  await shop.annotate({ [flag('graceful-shutdown')]: 'false' });
  await eventually(async () =>
    expect((await shop.onPlane(TidbClusters, 'db')).spec.tidb.config).not.toContain('graceful'),
  );
  await shop.annotate({ [flag('graceful-shutdown')]: null });
  await shop.workflow.reaches('Settled');
  const { dryRun } = site;
  const [gated, empty] = await Promise.all([
    dryRun('-n', shop.namespace, '--tidb-gates=EnableGracefulShutdownForExisting=all'),
    dryRun('-n', unique('empty')),
  ]);
  expect(gated).toMatchObject({
    code: 1,
    writes: [],
    stdout: expect.stringMatching(
      /shop +failed +would add .*graceful-shutdown.*\n +would update TidbCluster .*\n\n1 Cluster: 0 passed, 1 failed/,
    ),
  });
  expect(empty).toMatchObject({ code: 0, stdout: '0 Clusters: 0 passed, 0 failed, 0 skipped\n' });
});
