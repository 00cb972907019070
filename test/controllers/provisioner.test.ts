// One installation's life, with real processes, scheduler and PDBs. test/steps/provisioner.test.ts has the rest.
// One consolidation workflow serves a whole cluster, so these tests take turns.
import { follow } from '../../clients/kubernetes/follow.ts';
import { setTaint } from '../../controllers/provisioner/activities/taint.ts';
import { V1, V1ALPHA5 } from '../../controllers/provisioner/domain/resource.ts';
import { isReady, Pods } from '../../domain/kubernetes.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { eventually } from '../support/eventually.ts';
import { api, asAdmin, pawl, report, show, workflow } from '../support/karpenter-stack.ts';
import { ACTING, BOTH, EVICTION, Fleet, kube, OPT_OUT, serve } from '../support/karpenter.ts';
import { Workflow } from '../support/workflow.ts';

const running = await pawl.start('run');

/** Pool specs that turn Karpenter's own consolidation on and off, by generation. */
const ON = {
  v1: {
    disruption: {
      consolidationPolicy: 'WhenEmptyOrUnderutilized',
      consolidateAfter: '0s',
      budgets: [{ nodes: '100%' }],
    },
  },
  v1alpha5: { consolidation: { enabled: true } },
};
const OFF = {
  v1: { disruption: { consolidateAfter: 'Never' } },
  v1alpha5: { consolidation: { enabled: false } },
};

/** A pool that Pawl only reports on. Nodes `a` and `b` have one pod, and `c` has two. */
async function abc(generation, spec) {
  const fleet = new Fleet(generation, pawl.labels);
  await Promise.all(['a', 'b', 'c'].map((node) => fleet.addNode(node)));
  await Promise.all(['a1', 'b1', 'c1', 'c2'].map((pod) => fleet.place(pod, pod[0])));
  await fleet.open({}, spec);
  return fleet;
}
const recommends = (fleet, ...nodes) =>
  workflow.reaches('Settled', RegExp(`^Would remove .*\\(${nodes.map(fleet.of).join(', ')}\\)`));
const annotate = (name, annotations) =>
  kube.patch(Pods, { namespace: 'default', name }, { metadata: { annotations } });

test('without Karpenter it says what it is waiting for, and watches nothing else', async () => {
  expect(await running.get('/readyz')).toEqual({
    status: 200,
    text: expect.stringMatching(/waiting for the NodePool CRD/),
  });
  expect(api.seen(/\/(pods|nodes)\b/)).toEqual([]);
  await serve(V1);
});

describe('a NodePool with the default budget', () => {
  let fleet;

  test('could lose one node of three, and `pawl consolidation` says what keeps the others', async () => {
    fleet = await abc(V1, { disruption: { consolidateAfter: '0s' } });
    const [a, b, c] = ['a', 'b', 'c'].map(fleet.of);
    await recommends(fleet, 'a');
    await serve(V1ALPHA5);
    await fleet.protect('a1', { minAvailable: 1 }, 0);
    await recommends(fleet, 'b');

    const [table, alone, withoutWorkflow] = await Promise.all([
      show(),
      report(' --standalone --consolidation-validation=100ms'),
      show(' --cluster-name=other'),
    ]);
    expect(table.stdout).toMatch(RegExp(`${c} +${fleet.name} +████░░░░ +50% +░{8} +0% +2 +Budget`));
    expect(table.stdout).toContain(`Would remove ${b} (Underutilized)\n  default/${b}1: ${b} → ${a}`);
    expect(alone).toMatchObject({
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
    expect(withoutWorkflow).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/cannot find .* add --standalone/),
    });
  });

  test('has a change cost one signal and one step', async () => {
    const counts = async () => [(await workflow.signals()).length, (await workflow.activities()).length];
    // A signal for an earlier change may still be on its way, and can only add to the counts.
    let attempts = 0;
    await eventually(async () => {
      await workflow.idle();
      const [signals, steps] = await counts();
      await annotate(fleet.of('a1'), { 'karpenter.sh/do-not-disrupt': ++attempts % 2 ? '1h' : null });
      await eventually(async () => expect((await counts())[0]).toBeGreaterThan(signals));
      await workflow.idle();
      expect(await counts()).toEqual([signals + 1, steps + 1]);
    });
  });

  test('takes the workflow with it when it is deleted, having written nothing', async () => {
    await fleet.close();
    await workflow.ended();
    expect(api.seen(/^(?!GET )/)).toEqual([]);
  });

  test('has a leftover taint removed even then', async () => {
    await setTaint(kube, fleet.of('a'), true);
    await eventually(async () => expect(await fleet.isTainted('a')).toBe(false));
    await workflow.ended();
  });
});

test.each(BOTH)(
  'each change to a %s that matters causes an evaluation, even during one',
  async (_, generation) => {
    const { version, pools } = generation;
    const fleet = await abc(generation, ON[version]);
    await recommends(fleet, 'a', 'b');
    const pool = new Workflow(pawl.temporal, `${pawl.name}/${pools.kind.toLowerCase()}/${fleet.name}`);
    const poolPasses = async () => (await pool.idle(), (await pool.activities()).length);
    const before = await poolPasses();

    // Of these three changes, only the last matters.
    await fleet.edit({ metadata: { labels: { team: 'db' }, annotations: { note: 'x' } } });
    await kube.patch(pools, fleet, { status: { resources: { cpu: '12' } } }, 'status');
    await fleet.edit({ spec: { weight: 10 } });
    await eventually(async () => expect(await poolPasses()).toBeGreaterThan(before));

    // The pool changes during an evaluation that has read it already.
    await workflow.idle();
    const held = api.hold(RegExp(`${pools.plural}\\?(?!.*fieldSelector).*limit`));
    await workflow.handle.signal('reconcile');
    const request = await held;
    const stale = await request.send();
    await fleet.edit({ spec: OFF[version] });
    await eventually(async () => expect((await workflow.handle.query('status')).requested).toBe(true));
    stale.pipe(request.response);
    await workflow.reaches('Settled', /^Nothing to remove/);

    await fleet.edit({ metadata: { annotations: { 'pawl.dev/consolidate-after': '0s' } } });
    await recommends(fleet, 'a', 'b');
    // An evaluation that was due anyway may have read the edit before the watcher saw it.
    await eventually(async () => expect(await poolPasses()).toBe(before + 3));
    await annotate(fleet.of('a1'), OPT_OUT);
    await recommends(fleet, 'b', 'c');
    await fleet.edit({ metadata: { annotations: { 'pawl.dev/suspended': 'true' } } });
    await Promise.all([workflow.reaches('Settled', /^Nothing to remove/), pool.reaches('Suspended')]);

    await fleet.close();
    await Promise.all([pool.ended(), workflow.ended()]);
  },
);

test('a NodePool’s node is drained within its PDB, and Karpenter removes it', async () => {
  const fleet = new Fleet(V1, pawl.labels);
  const pods = await fleet.pair(3, { annotations: { [SIMULATE.startMs]: '100' } });
  await fleet.protect('web', { maxUnavailable: 1 }, 1);

  // Counts the ready pods at every change, apart from Pawl and the PDB's own status.
  const ready = new Set(pods.map(({ metadata }) => metadata.uid));
  let fewest = ready.size;
  function change(pod, deleted = false) {
    ready[isReady(pod) && !deleted && !pod.metadata.deletionTimestamp ? 'add' : 'delete'](pod.metadata.uid);
    fewest = Math.min(fewest, ready.size);
  }
  const watching = new AbortController();
  const options = {
    labelSelector: `app=${fleet.of('web')}`,
    watchTimeoutMs: 60_000,
    signal: watching.signal,
  };
  await new Promise(
    (commit) => void follow(kube, Pods, options, { relist: () => ({ add: change, commit }), change }),
  );

  await fleet.open();
  await fleet.gone('a');
  await fleet.runsOn('web', 'b', 3);
  watching.abort();
  expect(fewest).toBe(2);
  await workflow.reaches('Settled', /^Nothing to remove/);
  expect(await fleet.node('b')).toBeDefined();
  await fleet.close();
});

describe('a Machine that could be drained', () => {
  const fleet = new Fleet(V1ALPHA5, pawl.labels);
  let pod;

  test('is left alone during a suspension, which outlasts the workflow’s termination and cancellation', async () => {
    [pod] = await fleet.pair();
    await fleet.open({ 'pawl.dev/consolidate-after': '0s' });
    await recommends(fleet, 'a');
    expect(await asAdmin('suspend consolidation')).toEqual({
      code: 0,
      stdout: 'Suspended Consolidation\n',
      stderr: '',
    });
    const writes = api.seen(/^(?!GET)/).length;
    await fleet.edit({ metadata: { annotations: ACTING } });
    for (const end of ['terminate', 'cancel']) {
      const { runId } = await workflow.handle.describe();
      await workflow.handle[end]();
      await eventually(async () => expect((await workflow.handle.describe()).runId).not.toBe(runId));
      await workflow.reaches('Suspended');
      expect((await workflow.reconciled()).state).toBe('Suspended');
    }
    expect((await fleet.claim('a')).metadata.deletionTimestamp).toBeUndefined();
    expect(api.seen(/^(?!GET)/)).toHaveLength(writes);
  });

  test('is tainted once resumed, freed by a suspend signal in mid-drain, and removed after a resume signal', async () => {
    const evictions = api.seen(EVICTION).length;
    const allow = api.intercept(EVICTION, (request) => request.refuse(429, 'not now'));
    expect((await asAdmin('resume consolidation')).code).toBe(0);
    await eventually(() => expect(api.seen(EVICTION).length).toBeGreaterThan(evictions));
    expect(await fleet.isTainted('a')).toBe(true);
    expect((await report()).command).toEqual({
      nodes: [fleet.of('a')],
      reason: 'Underutilized',
      placements: [{ pod: `default/${pod.metadata.name}`, from: fleet.of('a'), to: fleet.of('b') }],
    });

    await workflow.handle.signal('suspend');
    await workflow.reaches('Suspended');
    expect(await fleet.isTainted('a')).toBe(false);
    allow();
    await workflow.handle.signal('resume');
    await fleet.gone('a');
    await fleet.runsOn('web', 'b');
  });
});
