// The steps of the controller's page: read the report, switch a pool over to Pawl, and switch it back.
import { isReady, Pods } from '../../../domain/kubernetes.ts';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { findProgram } from '../../../sandbox/programs.ts';
import { react } from '../../../sandbox/react.ts';
import { eventually } from '../../support/eventually.ts';
import { exec } from '../../support/pawl.ts';
import { kube, workspace } from '../../support/stack.ts';
import { ACTING, Pool } from './pool.ts';
import { karpenter, proxies, report, runPawl, withLogs, workflow } from './stack.ts';

const pool = new Pool('shop');
const ofPool = ({ nodes }) => nodes.filter((node) => node.pool === pool.name);
const summary = ({ pools }) => pools.find((each) => each.pool === 'NodePool shop').summary;

async function edit(annotations, consolidateAfter) {
  const patch = JSON.stringify({ metadata: { annotations }, spec: { disruption: { consolidateAfter } } });
  const args = ['patch', 'nodepool', pool.name, '--type=merge', `--patch=${patch}`];
  const edited = await exec(await findProgram('kubectl'), [
    ...args,
    `--cache-dir=${workspace.path('kubectl')}`,
  ]);
  expect(edited).toMatchObject({ code: 0, stderr: '' });
}

describe('the switch-over', () => {
  test(
    'Karpenter launches nodes for pending pods, and Pawl reports on them without a write',
    withLogs(async () => {
      await Promise.all([pool.open({ consolidateAfter: '1h' }), runPawl('report')]);
      await pool.deploy('batch', 3, '2500m');
      await pool.deploy('web', 3, '1', { [SIMULATE.startMs]: '300' });
      await pool.protect('web', { app: 'web' }, { maxUnavailable: 1 });
      await pool.scale('batch', 0);
      await pool.runs('batch', 0);

      await workflow.reaches('Settled', /^Nothing to remove/);
      const shown = await report();
      expect(ofPool(shown)).toMatchObject(Array(3).fill({ pods: 1, verdict: 'QuietTime' }));
      expect(summary(shown)).toMatch(/^report only.* after 1h; budget "10%" allows 1 of 3; switching over/);
      expect([shown.problems, proxies.report.seen(/^(?!GET)/)]).toEqual([[], []]);
    }),
  );

  test(
    'after one edit Pawl drains two nodes in turn, within the PDB, and Karpenter terminates them',
    withLogs(async () => {
      const before = await pool.claims();
      const disrupted = pool.watchDisruption();
      const ready = new Set((await pool.pods('web')).map(({ metadata }) => metadata.uid));
      let fewest = ready.size;
      void react(kube, Pods, { namespace: pool.name, signal: workspace.signal }, (pod, deleted) => {
        ready[isReady(pod) && !deleted && !pod.metadata.deletionTimestamp ? 'add' : 'delete'](
          pod.metadata.uid,
        );
        fewest = Math.min(fewest, ready.size);
      });

      await runPawl('act');
      await edit(ACTING, 'Never');
      await eventually(() => expect(pool.handovers()).toHaveLength(2), 120_000);
      await pool.shrinksTo(before.filter((claim) => !pool.handovers().includes(claim)));
      await pool.runs('web', 3);
      await workflow.reaches('Settled', /^Nothing to remove/);
      expect([fewest, disrupted.most, karpenter.commands(pool.name)]).toEqual([2, 1, []]);
    }),
  );

  test(
    'after the edit is undone, Karpenter removes an empty node itself',
    withLogs(async () => {
      await edit({ 'pawl.dev/act': null, 'pawl.dev/consolidate-after': null }, '0s');
      await pool.scale('web', 0);
      await pool.shrinksTo([]);
      expect([karpenter.commands(pool.name), pool.handovers().length]).toEqual([['Empty delete'], 2]);
    }),
  );
});
