import { setTaint } from '../../../controllers/provisioner/activities/taint.ts';
import { readTimeline } from '../../../clients/temporal/history.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { eventually } from '../../support/eventually.ts';
import { BOTH, Fleet, kube, OPT_OUT, serve } from '../../support/karpenter.ts';
import { Workflow } from '../../support/workflow.ts';

/** Changes to a pool's spec, by generation. */
const EVERYTHING = {
  v1: {
    disruption: {
      consolidationPolicy: 'WhenEmptyOrUnderutilized',
      consolidateAfter: '0s',
      budgets: [{ nodes: '100%' }],
    },
  },
  v1alpha5: { consolidation: { enabled: true } },
};
const NOTHING = {
  v1: { disruption: { consolidateAfter: 'Never' } },
  v1alpha5: { consolidation: { enabled: false } },
};

export function reportMode({ pawl, api, workflow, report, show }, reporter, acting, intervalMs) {
  async function abc(generation, spec) {
    const fleet = new Fleet(pawl, generation);
    await Promise.all(['a', 'b', 'c'].map((node) => fleet.addNode(node)));
    await Promise.all(['a1', 'b1', 'c1', 'c2'].map((pod) => fleet.place(pod, pod[0])));
    await fleet.open({ 'pawl.dev/act': 'true' }, spec);
    return fleet;
  }
  const recommends = (fleet, ...nodes) =>
    workflow.reaches(
      'Settled',
      RegExp(`^Would remove .*\\(${nodes.map(fleet.of).join(', ')}\\), but the mode is report`),
    );
  const annotate = (name, annotations) =>
    kube.patch(Pods, { namespace: 'default', name }, { metadata: { annotations } });

  test('without Karpenter it says what it is waiting for, and watches nothing else', async () => {
    expect(await reporter.get('/readyz')).toEqual({
      status: 200,
      text: expect.stringMatching(/waiting for the NodePool CRD/),
    });
    expect(api.seen(/\/(pods|nodes)\b/)).toEqual([]);
    await serve(V1);
  });

  describe('a NodePool with the default budget', () => {
    let fleet;

    test('loses one node of three, and the report says what keeps each of the others', async () => {
      fleet = await abc(V1, { disruption: { consolidateAfter: '0s' } });
      const [a, b, c] = ['a', 'b', 'c'].map(fleet.of);
      await recommends(fleet, 'a');
      await serve(V1ALPHA5);

      await fleet.protect('a1', { minAvailable: 1 }, 0);
      await recommends(fleet, 'b');
      const [shown, table] = await Promise.all([report(), show()]);
      expect(shown).toMatchObject({
        command: {
          nodes: [b],
          reason: 'Underutilized',
          placements: [{ pod: `default/${b}1`, from: b, to: a }],
        },
        blocked: [
          { node: a, reason: `PDB default/${a}1 allows no disruption of pod default/${a}1` },
          { node: c, reason: expect.stringContaining('budget "10%" allows 1 of 3') },
        ],
      });
      expect(table.stdout).toMatch(RegExp(`${c} +${fleet.name} +████░░░░ +50% +░{8} +0% +2 +Budget`));
      expect((await workflow.idle()).details).toContainEqual(expect.stringMatching(`^${a} stays: PDB`));
    });

    test('has a change cost one signal, one step and three requests, and rest for 5 minutes without one', async () => {
      const counts = async () => ({
        signals: (await workflow.signals()).length,
        activities: (await workflow.activities()).length,
        // Not the watches, nor the check that it is still the same cluster.
        requests: api.seen(/^(?!.*(watch=|kube-system))/).length,
      });
      // A signal for an earlier change may still be on its way, and can only add to the counts.
      let attempts = 0;
      await eventually(async () => {
        await workflow.idle();
        const before = await counts();
        await annotate(fleet.of('a1'), { 'karpenter.sh/do-not-disrupt': ++attempts % 2 ? '1h' : null });
        await eventually(async () => expect((await counts()).signals).toBeGreaterThan(before.signals));
        await workflow.idle();
        const cost = Object.entries(await counts()).map(([name, count]) => [name, count - before[name]]);
        expect(Object.fromEntries(cost)).toEqual({ signals: 1, activities: 1, requests: 3 });
      });

      const { nextPassAt, lastPass } = await workflow.idle();
      expect(Date.parse(nextPassAt) - Date.parse(lastPass.endedAt)).toBe(300_000);
    });

    test('is counted in the metrics, each recommendation once', async () => {
      const { text } = await reporter.get('/metrics');
      expect(text).toContain(
        'decisions_total{decision="report",reason="underutilized",consolidation_type="single"} 2',
      );
      expect(text).toContain('pawl_voluntary_disruption_eligible_nodes{reason="underutilized"} 2');
      expect(text).toContain(`pawl_nodepools_allowed_disruptions{nodepool="${fleet.name}",reason="Empty"} 1`);
    });

    test('takes the workflow with it when it is deleted', async () => {
      await fleet.close();
      await workflow.ended();
    });
  });

  test.each(BOTH)(
    'a %s marks the cluster for a new spec or a Pawl annotation, and no mark is lost',
    async (_, generation) => {
      const { version, pools } = generation;
      const fleet = await abc(generation, EVERYTHING[version]);
      await recommends(fleet, 'a', 'b');
      const pool = new Workflow(pawl.temporal, `${pawl.name}/${pools.kind.toLowerCase()}/${fleet.name}`);
      const marks = async () => (await pool.idle(), (await pool.activities()).length);
      const before = await marks();

      await fleet.edit({ metadata: { labels: { team: 'db' }, annotations: { note: 'x' } } });
      await kube.patch(pools, fleet, { status: { resources: { cpu: '12' } } }, 'status');
      await fleet.edit({ spec: { weight: 10 } });
      await eventually(async () => expect(await marks()).toBeGreaterThan(before));

      // The pool changes during an evaluation that has read it already.
      await workflow.idle();
      const held = api.hold(RegExp(`${pools.plural}\\?(?!.*fieldSelector).*limit`));
      await workflow.handle.signal('reconcile');
      const request = await held;
      const stale = await request.send();
      await fleet.edit({ spec: NOTHING[version] });
      await eventually(async () => expect((await workflow.handle.query('status')).requested).toBe(true));
      stale.pipe(request.response);
      await workflow.reaches('Settled', /^Nothing to remove/);

      await fleet.edit({ metadata: { annotations: { 'pawl.dev/consolidate-after': '0s' } } });
      await recommends(fleet, 'a', 'b');
      expect(await marks()).toBe(before + 3);
      await fleet.protect('a1', { minAvailable: 1 }, 0);
      await recommends(fleet, 'b', 'c');
      await annotate(fleet.of('b1'), OPT_OUT);
      await recommends(fleet, 'c');
      await fleet.edit({ metadata: { annotations: { 'pawl.dev/suspended': 'true' } } });
      await Promise.all([workflow.reaches('Settled', /^Nothing to remove/), pool.reaches('Suspended')]);

      const { passes } = await readTimeline(pawl.temporal.client, { workflowId: workflow.id }, 100);
      const evaluations = passes.flatMap(({ steps }) => steps).filter(({ name }) => name === 'evaluate');
      const gaps = evaluations.slice(1).map(({ startedAt }, n) => startedAt - evaluations[n].endedAt);
      expect(gaps.length).toBeGreaterThan(3);
      expect(Math.min(...gaps)).toBeGreaterThanOrEqual(intervalMs);

      await fleet.close();
      await Promise.all([pool.ended(), workflow.ended()]);
    },
  );

  test('leaves alone, and names, a taint that an installation in act mode owns', async () => {
    const fleet = new Fleet(pawl);
    await Promise.all([fleet.addNode('a'), fleet.open()]);
    // That one has no pool, and still frees the node.
    const freeing = acting.api.hold(/^PATCH /);
    await setTaint(kube, fleet.of('a'), true);
    await workflow.reaches('Waiting', RegExp(`^Report mode leaves the taint .* on ${fleet.of('a')};`));
    await (await freeing).pass();
    await workflow.reaches('Settled', /^Would remove 1 empty node/);
    await fleet.close();
    await workflow.ended();
  });

  test('with no workflow to ask, `pawl consolidation` points to --standalone, which needs none', async () => {
    const fleet = new Fleet({ labels: {} }, V1ALPHA5);
    await fleet.addNode('a');
    await fleet.open({}, EVERYTHING.v1alpha5);
    const [asked, alone] = await Promise.all([
      show(' --cluster-name=other'),
      report(' --standalone --consolidation-validation=100ms'),
    ]);
    expect(asked).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/cannot find .* add --standalone/),
    });
    expect(alone.command).toMatchObject({ nodes: [fleet.of('a')], reason: 'Empty' });
    await fleet.close();
  });

  test('has written nothing', () => {
    expect(api.seen(/^GET /).length).toBeGreaterThan(0);
    expect(api.seen(/^(?!GET )/)).toEqual([]);
  });
}
