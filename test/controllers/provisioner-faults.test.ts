// Act mode when things go wrong. One command runs at a time in a cluster, so these tests take turns.
import { setTaint } from '../../activities/provisioner/taint.ts';
import { Nodes, Pods } from '../../domain/kubernetes.ts';
import { V1, V1ALPHA5 } from '../../domain/provisioner/resource.ts';
import { eventually } from '../support/eventually.ts';
import { ACTING, admin, BOTH, Fleet, install, kube, laggable, OPT_OUT, serve } from '../support/karpenter.ts';

await Promise.all([V1, V1ALPHA5].map(serve));
const { pawl, api, workflow, report, show } = await install('act');
const lag = laggable(api);
let [worker] = await Promise.all([pawl.start('worker'), pawl.start('watcher')]);
const [TAINT, EVICTION, HANDOVER] = [/^PATCH \/api\/v1\/nodes\//, /^POST .*\/eviction$/, /^DELETE /];

let fleet, start;
const open = (generation = V1) => (fleet = new Fleet(pawl, generation));
const seen = (match) =>
  api
    .seen(/./)
    .slice(start)
    .filter(({ method, url }) => match.test(`${method} ${url}`));
beforeEach(() => void (start = api.seen(/./).length));
afterEach(() => fleet.close());

const ended = (why) =>
  eventually(async () => expect((await workflow.handle.query('status')).memory.last).toMatch(why));
const untainted = (node = 'a') => eventually(async () => expect(await fleet.isTainted(node)).toBe(false));
/** Keeps every drain waiting, as a PDB would. */
const refuseEvictions = () => api.intercept(EVICTION, (request) => request.refuse(429, 'not now'));
async function draining() {
  const before = seen(EVICTION).length;
  await eventually(() => expect(seen(EVICTION).length).toBeGreaterThan(before));
  expect(await fleet.isTainted('a')).toBe(true);
}
async function restart(flags = []) {
  await worker.kill();
  worker = pawl.launch('worker', flags);
}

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
  },
);

test('the commands that failed their check after the taint are counted', async () => {
  const { text } = await worker.get('/metrics');
  expect(text).toContain('pawl_voluntary_disruption_failed_validations_total{consolidation_type="single"} 2');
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
  await fleet.open({ ...ACTING, 'pawl.dev/consolidate-after': '1500ms' });
  const quiet = async () =>
    Object.fromEntries((await workflow.handle.query('status')).memory.seen.stirred)[fleet.of('a')];
  await workflow.reaches('Settled', /^Nothing to remove/);
  const held = api.hold(TAINT);
  const leftAt = Date.now();
  await kube.delete(Pods, pod.metadata, 0);
  await eventually(async () => expect(await quiet()).toBeGreaterThanOrEqual(leftAt));
  await (await held).pass();
  expect(Date.now() - leftAt).toBeGreaterThanOrEqual(1500);
  await fleet.gone('a');
});

test('the taint goes on suspend, after a lost workflow, when acting is switched off, and with the pool', async () => {
  const [pod] = await open().pair();
  const allow = refuseEvictions();
  await fleet.open();
  await draining();
  expect((await report()).command).toEqual({
    nodes: [fleet.of('a')],
    reason: 'Underutilized',
    placements: [{ pod: `default/${pod.metadata.name}`, from: fleet.of('a'), to: fleet.of('b') }],
  });

  await workflow.handle.signal('suspend');
  await workflow.reaches('Suspended');
  expect(await fleet.isTainted('a')).toBe(false);
  await workflow.handle.signal('resume');
  await draining();

  const next = api.hold(TAINT);
  await workflow.handle.terminate();
  const freeing = await next;
  expect(JSON.parse(freeing.body).spec.taints).toEqual([]);
  await freeing.pass();
  await eventually(() => expect(seen(TAINT)).toHaveLength(5));
  await draining();

  await fleet.edit({ metadata: { annotations: { 'pawl.dev/act': null } } });
  await workflow.reaches('Settled', /^Would remove 1 .* but the pool lacks pawl.dev\/act/);
  expect(await fleet.isTainted('a')).toBe(false);
  await fleet.edit({ metadata: { annotations: ACTING } });
  await draining();

  await fleet.close();
  await untainted();
  await workflow.ended();
  allow();
  expect([(await fleet.pods('web'))[0].metadata.uid, seen(HANDOVER)]).toEqual([pod.metadata.uid, []]);
});

test('a refused eviction frees the node and shows as Stuck, until it is allowed', async () => {
  await open().pair();
  const allow = api.intercept(EVICTION, (request) =>
    request.refuse(403, 'denied by policy', { 'retry-after': '0.01' }),
  );
  await fleet.open();
  await workflow.reaches('Stuck', /^Cannot drain 1 underutilized node .*denied by policy/);
  expect(
    seen(TAINT)
      .slice(0, 2)
      .map(({ body }) => JSON.parse(body).spec.taints.length),
  ).toEqual([1, 0]);
  allow();
  await workflow.handle.signal('retry');
  await fleet.gone('a');
});

test('a node that cannot be tainted does not hold up the others', async () => {
  await Promise.all([open().addNode('a'), fleet.addNode('b')]);
  const allow = api.intercept(RegExp(`^PATCH /api/v1/nodes/${fleet.of('a')}`), (request) =>
    request.refuse(403, 'denied by policy', { 'retry-after': '0.01' }),
  );
  await fleet.open(ACTING, { disruption: { consolidateAfter: 'Never', budgets: [{ nodes: '1' }] } });
  await fleet.gone('b');
  allow();
  await workflow.handle.signal('retry');
  await fleet.gone('a');
});

test('a lost workflow still waits for the node that it handed over', async () => {
  await open().addNode('a');
  const finalize = (finalizers) =>
    kube.patch(V1.claims, { name: fleet.of('a') }, { metadata: { finalizers } });
  await finalize(['example.com/hold']);
  await fleet.open();
  await workflow.reaches('Waiting', RegExp(`^Waiting for Karpenter to remove NodeClaim ${fleet.of('a')}`));
  await workflow.handle.terminate();
  await fleet.addNode('b');
  await workflow.reaches('Waiting');
  await workflow.reconciled();
  expect([await fleet.isTainted('a'), seen(TAINT).length]).toEqual([true, 1]);
  await finalize([]);
  await fleet.gone('b');
});

test('a worker killed after each write, before its reply, still removes just the one node', async () => {
  await open().addNode('a');
  await fleet.deploy('web', 1);
  // Either node could go, so a command that was lost track of could take both.
  await fleet.addNode('b');
  await fleet.place('db', 'b');
  let held = api.hold(TAINT);
  await fleet.open();
  for (const next of [EVICTION, HANDOVER, undefined]) {
    const request = await held;
    held = next && api.hold(next);
    (await request.send()).resume();
    await restart();
  }

  await fleet.gone('a');
  await fleet.runsOn('web', 'b');
  await workflow.reaches('Settled', /^Nothing to remove/);
  expect([...seen(TAINT), ...seen(HANDOVER)].map(({ url }) => url.split('/').at(-1))).toEqual([
    fleet.of('a'),
    fleet.of('a'),
  ]);
});

test('a worker that takes over a tainted Machine does not start its quiet time again', async () => {
  await open(V1ALPHA5).addNode('a');
  const held = api.hold(TAINT);
  await fleet.open({ ...ACTING, 'pawl.dev/consolidate-after': '1s' });
  await held;
  await restart(['--consolidation-deadline=1s']);
  await fleet.gone('a');
  expect(seen(TAINT).map(({ body }) => JSON.parse(body).spec.taints.length)).toEqual([1, 1]);
});

// From here on, the worker's deadline is a second.

test('a drain that outlasts its deadline is aborted, and its node goes to the back of the queue', async () => {
  await open().pair();
  const allow = refuseEvictions();
  await fleet.open();
  await ended(RegExp(`the deadline passed before default/${fleet.of('web')}-\\w+ had left`));
  expect((await workflow.handle.query('status')).memory.undrained).toContain(fleet.of('a'));
  await fleet.close();
  await untainted();
  allow();
  expect(seen(HANDOVER)).toEqual([]);
});

test('a claim that Karpenter does not let go is Stuck, holds up others only until then, and keeps its budget', async () => {
  await Promise.all(['a', 'b', 'c'].map((node, first) => (first ? fleet : open()).addNode(node)));
  const finalizers = (list) =>
    kube.patch(V1.claims, { name: fleet.of('a') }, { metadata: { finalizers: list } });
  await finalizers(['example.com/hold']);
  await fleet.open(ACTING, { disruption: { consolidateAfter: 'Never', budgets: [{ nodes: '1' }] } });
  await workflow.reaches('Stuck', RegExp(`^Karpenter has not removed NodeClaim ${fleet.of('a')} in 1s`));
  await workflow.reconciled();
  expect([await fleet.isTainted('a'), seen(HANDOVER).length]).toEqual([true, 1]);

  await fleet.edit({ spec: { disruption: { budgets: [{ nodes: '3' }] } } });
  await Promise.all([fleet.gone('b'), fleet.gone('c')]);

  // With its claim gone and nobody to delete it, the Node is free again.
  await finalizers([]);
  await workflow.reaches('Settled', /^Nothing to remove/);
  expect(await fleet.isTainted('a')).toBe(false);
});

test('a worker restarted in report mode frees the node of the command that it finds under way', async () => {
  await open().pair();
  const held = api.hold(EVICTION);
  await fleet.open();
  await held;
  await restart(['--consolidation-mode=report']);
  await workflow.reaches('Settled', /^Would remove 1 .* but the mode is report/);
  expect([await fleet.isTainted('a'), seen(EVICTION).length]).toEqual([false, 1]);
});

test('once Pawl has stopped, `pawl consolidation` says so, and `pawl uninstall` removes a taint that is left', async () => {
  await Promise.all([open().addNode('a'), fleet.open()]);
  await workflow.reaches('Settled', /^Would remove 1 empty node/);
  await pawl.stop();
  await setTaint(kube, fleet.of('a'), true);
  const [asked, uninstalled] = await Promise.all([
    show(),
    pawl.cli('uninstall --yes', { KUBECONFIG: admin }),
  ]);
  expect(asked).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no worker answers .* add --standalone/),
  });
  expect(uninstalled).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`from Node ${fleet.of('a')}`),
  });
  expect([await fleet.isTainted('a'), (await workflow.handle.describe()).status.name]).toEqual([
    false,
    'TERMINATED',
  ]);
});
