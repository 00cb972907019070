// A command's writes, and how it waits for pods and for Karpenter.
import { V1 } from '../../../controllers/provisioner/domain/resource.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { ACTING, BOTH, EVICTION, HANDOVER, kube, TAINT } from '../../support/karpenter.ts';
import { aborted, advance, budget, forbidden, HANDED_OVER, newSite, NOTHING, notNow, until } from './site.ts';

test.each(BOTH)('a %s’s node is tainted and drained, and its claim is deleted', async (_, generation) => {
  const site = await newSite(generation);
  const [pods] = await Promise.all([site.pair(3), site.open()]);
  const { metadata: claim } = await site.claim('a');
  expect(await site.pass()).toMatchObject(HANDED_OVER);
  expect(site.steps).toEqual(['release', 'evaluate', 'validate', 'taint', 'recheck', 'drain', 'handOver']);

  const writes = site.sent(/^(?!GET|.*\/events$)/);
  const [taint, handover] = [writes.shift(), writes.pop()];
  expect([taint.url, JSON.parse(taint.body)]).toEqual([
    `/api/v1/nodes/${site.of('a')}`,
    {
      metadata: { resourceVersion: expect.any(String) },
      spec: { taints: [{ key: 'pawl.dev/consolidating', effect: 'NoSchedule' }] },
    },
  ]);
  expect(
    writes.map(({ url, body }) => `${url} ${JSON.parse(body).deleteOptions.preconditions.uid}`).sort(),
  ).toEqual(
    pods.map(({ metadata }) => `/api/v1/namespaces/default/pods/${metadata.name}/eviction ${metadata.uid}`),
  );
  expect([handover.method, handover.url, JSON.parse(handover.body)]).toEqual([
    'DELETE',
    `/apis/${generation.claims.apiVersion}/${generation.claims.plural}/${claim.name}`,
    { preconditions: { uid: claim.uid } },
  ]);
  expect(await site.events('a')).toEqual(['ConsolidationHandedOver', 'ConsolidationStarted']);

  // However large the cluster is, a command lists only the pods of the nodes that it concerns.
  const all = site.sent(/./);
  const lists = all.slice(all.indexOf(taint)).filter(({ url }) => url.startsWith('/api/v1/pods?'));
  expect(
    new Set(lists.map(({ url }) => new URL(url, site.api.server).searchParams.get('fieldSelector'))),
  ).toEqual(new Set(['', site.of('a'), site.of('b')].map((node) => `spec.nodeName=${node}`)));
});

test('the removal of an empty node takes no drain, and four writes', async () => {
  const site = await newSite();
  await Promise.all([site.addNode('a'), site.open()]);
  expect(await site.pass()).toMatchObject(HANDED_OVER);
  expect(site.steps).toEqual(['release', 'evaluate', 'validate', 'taint', 'recheck', 'handOver']);
  expect(site.sent(/^(?!GET)/).map(({ method }) => method)).toEqual(['PATCH', 'POST', 'DELETE', 'POST']);
});

test('a forbidden eviction frees the node and shows as Stuck, until it is allowed', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  site.before(EVICTION, forbidden);
  expect(await site.pass()).toMatchObject({
    state: 'Stuck',
    reason: expect.stringMatching(/^Cannot drain 1 underutilized node .*denied by policy/),
  });
  expect(await site.isTainted('a')).toBe(false);
  expect(await site.pass()).toMatchObject(HANDED_OVER);
});

test('an eviction that a PDB refuses is asked for again after pauses that double', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  let refusals = 2;
  site.driver.beforeWrite = (write) => EVICTION.test(write) && refusals-- > 0 && notNow();
  expect(await site.pass()).toMatchObject(HANDED_OVER);
  expect(site.pauses()).toEqual([100, 200, 400]);
});

test('a node that cannot be tainted does not hold up the others', async () => {
  const site = await newSite();
  await Promise.all([site.addNode('a'), site.addNode('b'), site.open(ACTING, budget('1'))]);
  site.before(TAINT, forbidden);
  expect((await site.pass()).reason).toMatch(`Cannot taint 1 empty node (${site.of('a')})`);
  await site.pass();
  expect([await site.isHandedOver('a'), await site.isHandedOver('b')]).toEqual([false, true]);
  await site.terminate('b');
  await site.pass();
  expect(await site.isHandedOver('a')).toBe(true);
});

test('a drain that outlasts its deadline is aborted, and its node goes to the back of the queue', async () => {
  const site = await newSite(V1, { consolidationDeadline: '1s' });
  await Promise.all([site.pair(), site.open()]);
  site.before(EVICTION, () => (advance(1000), notNow()));
  expect(await site.pass()).toMatchObject(
    aborted(`the deadline passed before default/${site.of('web-0')} had left`),
  );
  expect(site.driver.memory.undrained).toEqual([site.of('a')]);
  expect([await site.isTainted('a'), site.sent(HANDOVER)]).toEqual([false, []]);
});

test('a pod that takes longer to stop than the deadline is waited for, and its node goes', async () => {
  const site = await newSite(V1, { consolidationDeadline: '1s' });
  const [[pod]] = await Promise.all([site.pair(1, { terminationGracePeriodSeconds: 30 }), site.open()]);
  site.before(EVICTION, () => advance(2000));
  const end = site.driver.pass();
  await until(() => expect(site.pauses().length).toBeGreaterThan(1));
  expect(site.sent(HANDOVER)).toEqual([]);
  await kube.delete(Pods, pod.metadata, 0);
  expect(await end).toMatchObject(HANDED_OVER);
  expect([site.sent(TAINT).length, site.sent(EVICTION).length]).toEqual([1, 1]);
});

test('a claim that Karpenter does not remove is Stuck, holds up others only until then, and uses the budget', async () => {
  const site = await newSite();
  await Promise.all([...['a', 'b', 'c'].map((node) => site.addNode(node)), site.open(ACTING, budget('1'))]);
  await site.pass();
  await site.edit({ spec: budget('3') });
  expect(await site.pass()).toMatchObject(HANDED_OVER);

  await site.edit({ spec: budget('1') });
  advance(3_600_000);
  expect(await site.pass()).toMatchObject({
    state: 'Stuck',
    reason: expect.stringMatching(`^Karpenter has not removed NodeClaim ${site.of('a')} in 10m`),
  });
  expect([await site.isTainted('a'), site.sent(HANDOVER).length]).toEqual([true, 1]);

  await site.edit({ spec: budget('3') });
  await site.pass();
  expect([await site.isHandedOver('b'), await site.isHandedOver('c')]).toEqual([true, true]);

  // With its claim gone and nobody to delete it, the Node is free again.
  await Promise.all([site.terminate('b'), site.terminate('c'), site.removeClaim('a')]);
  expect(await site.pass()).toMatchObject(NOTHING);
  expect(await site.isTainted('a')).toBe(false);
});
