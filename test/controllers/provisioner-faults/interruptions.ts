// A command is suspended, refused, lost or killed.
import { setTaint } from '../../../controllers/provisioner/activities/taint.ts';
import { V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { ACTING, admin, BOTH, kube } from '../../support/karpenter.ts';
import {
  api,
  draining,
  ended,
  EVICTION,
  fleet,
  HANDOVER,
  open,
  pawl,
  refuseEvictions,
  report,
  restart,
  seen,
  show,
  TAINT,
  untainted,
  workflow,
} from './site.ts';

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

test('an eviction that a budget refuses is asked for again after pauses that double', async () => {
  await open().pair();
  const askedAt = [];
  const stop = api.intercept(EVICTION, (request) =>
    askedAt.push(performance.now()) < 5 ? request.refuse(429, 'not now') : request.pass(),
  );
  await fleet.open();
  await fleet.gone('a');
  stop();
  // Load only lengthens a pause, so these are lower bounds, less what a timer can fire early.
  [100, 200, 400, 800].forEach((ms, index) =>
    expect(askedAt[index + 1] - askedAt[index]).toBeGreaterThan(ms - 10),
  );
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

test.each(BOTH)(
  'a worker killed after each write, before its reply, still removes just one node of a %s',
  async (_, generation) => {
    await open(generation).addNode('a');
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
  },
);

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

test('a pod that takes longer to stop than the deadline is waited for, and its node goes', async () => {
  await open().pair(1, { annotations: { [SIMULATE.stopMs]: '2000' } });
  await fleet.open();
  await fleet.gone('a');
  expect([seen(TAINT).length, seen(EVICTION).length]).toEqual([1, 1]);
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
