// The cluster changes under a command.
import { setTaint } from '../../../controllers/provisioner/activities/taint.ts';
import { Nodes, Pods } from '../../../domain/kubernetes.ts';
import { V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { eventually } from '../../support/eventually.ts';
import { ACTING, BOTH, kube, OPT_OUT } from '../../support/karpenter.ts';
import { api, ended, EVICTION, fleet, HANDOVER, lag, open, seen, TAINT, worker, workflow } from './site.ts';

/** How long one read of the pods justifies evicting them. */
const ROUND_MS = 5_000;

test.each(
  BOTH.flatMap(([kind, generation]) => [
    ['the taint', kind, TAINT, generation, 0],
    ['the last eviction', kind, EVICTION, generation, 1],
  ]),
)(
  'a protected pod that lands just before %s aborts a %s’s command',
  async (_, __, moment, generation, evictions) => {
    await open(generation).pair();
    const held = api.hold(moment);
    await fleet.open();
    const request = await held;
    await fleet.place('precious', 'a', { annotations: OPT_OUT });
    await request.pass();

    await ended(RegExp(`^Aborted .*pod default/${fleet.of('precious')} has karpenter.sh/do-not-disrupt`));
    expect([await fleet.isTainted('a'), seen(EVICTION).length, seen(HANDOVER)]).toEqual([
      false,
      evictions,
      [],
    ]);
    await fleet.runsOn('precious', 'a');
    const events = () => seen(/^POST .*\/events$/).map(({ body }) => JSON.parse(body).reason);
    await eventually(() => expect(events()).toEqual(['ConsolidationStarted', 'ConsolidationAborted']));
  },
);

test('the commands that failed their check after the taint are counted', async () => {
  const { text } = await worker.get('/metrics');
  expect(text).toContain('pawl_voluntary_disruption_failed_validations_total{consolidation_type="single"} 2');
});

test('a command that no longer holds after its wait is given up before any taint', async () => {
  await open().pair();
  let changed;
  const stop = api.intercept(/^GET .*\/nodepools\?(?!.*watch=)/, async ({ pass }) => {
    const { currentPass } = await workflow.handle.query('status').catch(() => ({}));
    const close = () => fleet.edit({ spec: { disruption: { budgets: [{ nodes: '0' }] } } });
    if (currentPass?.step?.startsWith('validate')) await (changed ??= close());
    await pass();
  });
  await fleet.open();
  await eventually(() =>
    expect(worker.daemon.output).toMatch(RegExp(`Gave up on .*${fleet.of('a')}.*budget`)),
  );
  await workflow.reaches('Settled', /^Nothing to remove/);
  stop();
  expect(seen(TAINT)).toEqual([]);
});

test('no pod is evicted towards a node that only the worker’s cache thinks has room', async () => {
  await open().pair();
  const held = api.hold(TAINT);
  await fleet.open();
  const request = await held;
  const catchUp = lag();
  await fleet.place('big', 'b', { cpu: '4' });
  await request.pass();
  await ended(RegExp(`^Aborted .*${fleet.of('web')}-\\w+ fits on no other node`));
  catchUp();
  await workflow.reaches('Settled', /^Nothing to remove/);
  expect(seen(EVICTION)).toEqual([]);
});

test('a command is aborted if an earlier command’s handover lands after its validation', async () => {
  await open().pair();
  await fleet.addNode('earlier', OPT_OUT);
  const claim = await fleet.claim('earlier');
  const finalizers = (list) => kube.patch(V1.claims, claim.metadata, { metadata: { finalizers: list } });
  await finalizers(['example.com/hold']);
  const held = api.hold(TAINT);
  await fleet.open();
  const request = await held;
  await setTaint(kube, fleet.of('earlier'), true);
  await kube.delete(V1.claims, claim.metadata);
  await request.pass();

  await ended(RegExp(`^Aborted .*Karpenter is still removing NodeClaim ${fleet.of('earlier')}`));
  expect([await fleet.isTainted('a'), seen(EVICTION)]).toEqual([false, []]);
  await fleet.close();
  await setTaint(kube, fleet.of('earlier'), false);
  await finalizers([]);
});

test('a change that reaches the worker after the watcher’s signal is still evaluated', async () => {
  await open().addNode('a');
  const pod = await fleet.place('last', 'a');
  await fleet.open();
  await workflow.reaches('Settled', /^Nothing to remove/);
  await workflow.reconciled();
  const [catchUp, before] = [lag(), (await workflow.signals()).length];
  await kube.delete(Pods, pod.metadata, 0);
  await eventually(async () => expect((await workflow.signals()).length).toBeGreaterThan(before));
  await workflow.reconciled();
  expect(seen(TAINT)).toEqual([]);
  catchUp();
  await fleet.gone('a');
});

test('a pod that tolerates the taint, and gets a PDB during the drain, keeps its node', async () => {
  await open().pair();
  await fleet.place('anywhere', 'a', { tolerations: [{ operator: 'Exists' }] });
  const held = api.hold(EVICTION);
  await fleet.open();
  const request = await held;
  await fleet.protect('anywhere', { minAvailable: 1 }, 0);
  await request.pass();

  await ended(RegExp(`^Aborted .*PDB default/${fleet.of('anywhere')} selects`));
  expect([await fleet.isTainted('a'), seen(HANDOVER)]).toEqual([false, []]);
});

test('after slow evictions the pods are read again, so one that has opted out meanwhile stays', async () => {
  // Ten are evicted at a time, so the last waits for its turn.
  const pods = await open().pair(11, { cpu: '100m' });
  const held = [];
  const stop = api.intercept(EVICTION, (request) => held.push(request));
  await fleet.open();
  await eventually(() => expect(held).toHaveLength(10));
  const staleAt = Date.now() + ROUND_MS;
  const asked = held.map(({ body }) => JSON.parse(body).metadata.name);
  const { metadata } = pods.find((pod) => !asked.includes(pod.metadata.name));
  await kube.patch(Pods, metadata, { metadata: { annotations: OPT_OUT } });
  await eventually(() => expect(Date.now()).toBeGreaterThan(staleAt));
  stop();
  await Promise.all(held.map((request) => request.pass()));

  await ended(RegExp(`^Aborted .*pod default/${metadata.name} has karpenter.sh/do-not-disrupt`));
  expect(seen(EVICTION).filter(({ url }) => url.includes(metadata.name))).toEqual([]);
  expect([await fleet.isTainted('a'), seen(HANDOVER)]).toEqual([false, []]);
});

test('of two empty nodes, the one that gains a pod is freed and the other goes', async () => {
  await Promise.all([open().addNode('a'), fleet.addNode('b')]);
  const held = api.hold(RegExp(`^PATCH /api/v1/nodes/${fleet.of('a')}`));
  await fleet.open({ ...ACTING, 'pawl.dev/policy': 'WhenEmpty' });
  const request = await held;
  await fleet.place('late', 'a');
  // Someone else's taint makes Pawl's write conflict, and must survive both that write and the next.
  const taints = [{ key: 'theirs', effect: 'PreferNoSchedule' }];
  await kube.patch(Nodes, { name: fleet.of('a') }, { spec: { taints } });
  await request.pass();

  await fleet.gone('b');
  expect([(await fleet.node('a')).spec.taints, seen(EVICTION)]).toEqual([taints, []]);
});

test('the quiet time runs from when Pawl saw the last pod leave, though Karpenter recorded nothing', async () => {
  await open(V1ALPHA5).addNode('a');
  const pod = await fleet.place('last', 'a');
  // A sighting is remembered only while it holds its node, which a late evaluation must not miss.
  await fleet.open({ ...ACTING, 'pawl.dev/consolidate-after': '1h' });
  const quiet = async () =>
    Object.fromEntries((await workflow.handle.query('status')).memory.seen.stirred)[fleet.of('a')];
  await workflow.reaches('Settled', /^Nothing to remove/);
  const held = api.hold(TAINT);
  const leftAt = Date.now();
  await kube.delete(Pods, pod.metadata, 0);
  await eventually(async () => expect(await quiet()).toBeGreaterThanOrEqual(leftAt));
  await fleet.edit({ metadata: { annotations: { 'pawl.dev/consolidate-after': '1500ms' } } });
  await (await held).pass();
  expect(Date.now() - leftAt).toBeGreaterThanOrEqual(1500);
  await fleet.gone('a');
});
