// A command is suspended, or loses its workflow or its worker.
import { setTaint } from '../../../controllers/provisioner/activities/taint.ts';
import { V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { Suspensions } from '../../../domain/suspension-kind.ts';
import { ACTING, BOTH, EVICTION, HANDOVER, kube, TAINT } from '../../support/karpenter.ts';
import { aborted, advance, HANDED_OVER, newSite, NOTHING } from './site.ts';

const taintCounts = (site) => site.sent(TAINT).map(({ body }) => JSON.parse(body).spec.taints.length);

test('a suspension stops a drain, and the workflow’s hook removes the taint', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  const suspension = { metadata: { name: 'consolidation' }, spec: { kind: 'Consolidation' } };
  site.before('drain', () => kube.create(Suspensions, suspension));
  expect((await site.pass()).state).toBe('Suspended');
  await site.driver.undo();
  expect([await site.isTainted('a'), site.sent(EVICTION)]).toEqual([false, []]);
});

test('a freeze of its pool ends a drain, and frees the node', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  const freeze = { metadata: { name: 'freeze' }, spec: { kind: 'NodePool' } };
  site.before('drain', () => kube.create(Suspensions, freeze));
  await site
    .pass()
    .finally(async () => kube.delete(Suspensions, (await kube.get(Suspensions, freeze.metadata)).metadata));
  expect([await site.isTainted('a'), site.sent(EVICTION)]).toEqual([false, []]);
});

test('a workflow that replaces a lost workflow first removes the taint, and then starts again', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  // This pass never gets further, and never stores its memory.
  await new Promise((lost) => (site.before('drain', () => new Promise(() => lost())), site.pass()));
  expect(await site.pass()).toMatchObject(HANDED_OVER);
  expect(taintCounts(site)).toEqual([1, 0, 1]);
});

test('a workflow that replaces a lost workflow still waits for the node that was handed over', async () => {
  const site = await newSite();
  await Promise.all([site.addNode('a'), site.open()]);
  await site.pass();
  site.driver.memory = undefined;
  await site.addNode('b');
  expect((await site.pass()).reason).toBe(`Waiting for Karpenter to remove NodeClaim ${site.of('a')}`);
  expect([await site.isTainted('a'), site.sent(TAINT).length]).toEqual([true, 1]);
  await site.terminate('a');
  await site.pass();
  expect(await site.isHandedOver('b')).toBe(true);
});

test('with the last pool, the workflow ends, once it has removed any taint', async () => {
  const site = await newSite(V1);
  await Promise.all([site.pair(0), site.open({})]);
  await site.pass();
  await Promise.all([site.close(), setTaint(kube, site.of('a'), true)]);
  expect(await site.pass()).toBe('gone');
  expect(await site.isTainted('a')).toBe(false);
});

test.each(BOTH)(
  'a worker that is lost before each write’s reply still removes just one node of a %s',
  async (_, generation) => {
    const site = await newSite(generation);
    // Either node could go, so a command that was lost track of could take both.
    await Promise.all([
      site.addNode('a'),
      site.addNode('b'),
      site.place('web', 'a'),
      site.place('db', 'b'),
      site.open(),
    ]);
    const losses = [TAINT, EVICTION, HANDOVER].map(async (write) => {
      (await (await site.api.hold(write)).send()).resume();
      await site.restart();
    });
    expect(await site.pass()).toMatchObject(HANDED_OVER);
    await Promise.all(losses);
    await site.terminate('a');
    expect(await site.pass()).toMatchObject(NOTHING);
    const written = [...site.sent(TAINT), ...site.sent(HANDOVER)].map(({ url }) => url.split('/').at(-1));
    expect(written).toEqual([site.of('a'), site.of('a')]);
  },
);

test('a worker that takes over a tainted Machine does not start its quiet time again', async () => {
  const site = await newSite(V1ALPHA5);
  await Promise.all([site.addNode('a'), site.open({ ...ACTING, 'pawl.dev/consolidate-after': '1m' })]);
  expect(await site.pass()).toMatchObject(NOTHING);
  advance(60_000);
  site.before('recheck', () => site.restart());
  expect(await site.driver.pass()).toMatchObject(HANDED_OVER);
  expect(taintCounts(site)).toEqual([1]);
});

test('a worker that restarts in report mode frees the node of the command that it finds under way', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  site.before('drain', () => site.restart({ consolidationMode: 'report' }));
  expect(await site.pass()).toMatchObject(aborted(/the mode is report/));
  expect([await site.isTainted('a'), site.sent(EVICTION)]).toEqual([false, []]);
  expect((await site.pass()).reason).toMatch(/^Would remove 1 .* but the mode is report/);
});
