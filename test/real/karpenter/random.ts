// Pawl's verdicts against Karpenter's, and Pawl's commands against the real scheduler.
import { eachOf } from '../../../clients/async.ts';
import { TAINT_KEY, V1 } from '../../../controllers/provisioner/domain/resource.ts';
import { isReady, Pods } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { REQUIRED } from '../../support/karpenter-objects.ts';
import { kube } from '../../support/stack.ts';
import { adopt, buildClusters, openFrozen } from './clusters.ts';
import { buildDifferences, DIFFERENCES } from './differences.ts';
import { ACTING, HOSTNAME } from './pool.ts';
import { randomBudgets } from './schedules.ts';
import { karpenter, proxies, runPawl, stopPawl, withLogs, workflow } from './stack.ts';
import { assessLive, trial } from './trial.ts';
import { blockConsolidation, karpentersVerdicts, pawlsVerdicts } from './verdicts.ts';

const SEED = 1;
const CLUSTERS = 40;
/** Karpenter takes 5 s over each command, so Pawl acts on only this many of the clusters. */
const ACTED_ON = 15;

describe('on random clusters', () => {
  let pools, cases, verdicts, unblock;

  beforeAll(
    withLogs(async () => {
      await stopPawl();
      unblock = await blockConsolidation();
      [pools, cases] = await Promise.all([buildClusters(SEED, CLUSTERS), buildDifferences()]);
    }),
  );

  test(
    'both programs read the same allowance from a budget with a schedule',
    withLogs(async () => {
      const budgets = randomBudgets(SEED, 60);
      const opened = await eachOf([...budgets.entries()], ([n, budget]) =>
        openFrozen(`budget-${n}`, { budgets: [budget] }),
      );
      // A window may open between the two readings, so they are repeated until they agree.
      const allowed = await eventually(async () => {
        const [metrics, { allowance, cluster }] = await Promise.all([karpenter.metrics(), assessLive()]);
        const theirs = ({ name }) =>
          metrics.get(`karpenter_nodepools_allowed_disruptions{nodepool="${name}",reason="Empty"}`);
        const ours = ({ name }) =>
          allowance(
            cluster.snapshot.pools.find((pool) => pool.name === name),
            'Empty',
          ).nodes;
        // Karpenter writes "no limit" as the largest 32-bit integer.
        const read = (by) => opened.map((pool, n) => [budgets[n], Math.min(by(pool), 2 ** 31 - 1)]);
        expect(read(ours)).toEqual(read(theirs));
        return opened.map(ours);
      });
      expect([allowed.includes(Infinity), allowed.some(Number.isFinite)]).toEqual([true, true]);
      await eachOf(opened, async (pool) => kube.delete(V1.pools, (await kube.get(V1.pools, pool)).metadata));
    }),
  );

  describe('with both programs’ verdicts', () => {
    beforeAll(
      withLogs(async () => {
        const nodes = (await Promise.all([cases, ...pools].map((pool) => pool.nodes()))).flat();
        for (const { metadata } of nodes) await cases.becomes(metadata.labels[HOSTNAME], 'Consolidatable');
        const theirs = await karpentersVerdicts(nodes.map(({ metadata }) => metadata.name));
        await karpenter.stop();
        await unblock();
        const ours = await pawlsVerdicts();
        verdicts = nodes.map(({ metadata: { name, labels } }) => ({
          node: name,
          claim: labels[HOSTNAME],
          pool: labels.cluster,
          theirs: theirs.get(name),
          ours: ours.get(name),
        }));
      }),
    );

    const byClaim = (some) =>
      Object.fromEntries(some.map(({ claim, theirs, ours }) => [claim, [theirs.verdict, ours.verdict]]));
    const isDisputed = ({ theirs, ours }) => theirs.verdict !== ours.verdict;
    const random = () => verdicts.filter(({ pool }) => pool !== cases.name);

    test('Pawl differs where its page says so', () => {
      expect(byClaim(verdicts.filter(({ pool }) => pool === cases.name))).toEqual(DIFFERENCES);
    });

    test('they agree on each node, unless a pod has several terms of pod affinity', async () => {
      const agreed = random().filter((each) => !isDisputed(each));
      expect(new Set(agreed.map(({ ours }) => ours.verdict))).toEqual(
        new Set(['Empty', 'Fits', 'NoFit', 'OptOut', 'PDB']),
      );
      expect(agreed.length).toBeGreaterThan(0.9 * random().length);
      // Karpenter lets different pods meet different terms. The scheduler wants one pod that meets them all.
      for (const { claim, pool, theirs, ours } of random().filter(isDisputed)) {
        expect([claim, theirs.verdict, ours.verdict]).toEqual([claim, 'Fits', 'NoFit']);
        const [, name] = /^pod \S+\/(\S+)/.exec(ours.reason);
        const { spec } = await kube.get(Pods, { namespace: pool, name });
        expect([name, spec.affinity.podAffinity?.[REQUIRED].length]).toEqual([name, 2]);
      }
    });

    test('the scheduler accepts each of Pawl’s placements, and sides with Pawl where the simulations differ', async () => {
      const assessment = await assessLive();
      const tried = random().filter((each) => isDisputed(each) || each.ours.verdict === 'Fits');
      const results = [];
      await eachOf(pools, async (pool) => {
        for (const { node } of tried.filter((each) => each.pool === pool.name))
          results.push(await trial(assessment, pool, node));
      });
      expect(results.map(({ scheduler }) => scheduler)).toEqual(results.map(({ pawl }) => pawl));
      expect(results.length).toBeGreaterThan(CLUSTERS / 2);
    });

    test(
      'no command of Pawl’s leaves a pod Pending, though Karpenter may launch no node',
      withLogs(async () => {
        const acting = pools.slice(0, ACTED_ON);
        const disruption = { consolidateAfter: 'Never', budgets: [{ nodes: '100%' }] };
        await eachOf([cases, ...pools], (pool) => pool.edit({ spec: { disruption } }));
        karpenter.start();
        await Promise.all([eachOf(acting, adopt), runPawl('act')]);

        const pods = async () => (await eachOf(acting, (pool) => pool.pods())).flat();
        const { length: total } = await pods();
        const allRun = () =>
          eventually(async () => {
            const all = await pods();
            expect(all.filter((pod) => !isReady(pod))).toEqual([]);
            expect(all).toHaveLength(total);
          });
        // A later command could make room by chance, so each command waits until the earlier command has been checked.
        const failures = [];
        proxies.act.intercept(/^PATCH \/api\/v1\/nodes\//, async (request) => {
          if (request.body.includes(TAINT_KEY)) await allRun().catch(({ message }) => failures.push(message));
          await request.pass();
        });

        await eachOf(acting, (pool) => pool.annotate(ACTING));
        await eventually(async () => {
          await workflow.reaches('Settled', /^Nothing to remove/);
          expect((await workflow.reconciled()).reason).toMatch(/^Nothing to remove/);
        }, 240_000);
        await allRun();
        expect(failures).toEqual([]);

        const removed = acting.flatMap((pool) => pool.handovers());
        const before = verdicts.filter(({ pool }) => acting.some(({ name }) => name === pool));
        const left = (await eachOf(acting, (pool) => pool.nodes())).flat();
        expect([...removed, ...left.map(({ metadata }) => metadata.labels[HOSTNAME])].sort()).toEqual(
          before.map(({ claim }) => claim).sort(),
        );
        expect(
          before.filter(({ claim, ours }) => removed.includes(claim) && ours.verdict === 'Fits').length,
        ).toBeGreaterThan(2);
      }),
    );
  });
});
