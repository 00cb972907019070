// Report mode, and the passes that change nothing.
import { setTaint } from '../../../controllers/provisioner/activities/taint.ts';
import { V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { ACTING, BOTH, kube, TAINT } from '../../support/karpenter.ts';
import { advance, HANDED_OVER, newSite, NOTHING, until } from './site.ts';

const REPORT = { consolidationMode: 'report' };

test.each(BOTH)('a %s’s pass asks for an evaluation', async (_, generation) => {
  const site = await newSite(generation, REPORT);
  await site.open();
  expect(await site.worker.resource(generation.pools, site).pass()).toMatchObject({ state: 'Settled' });
  expect([site.worker.woken, site.sent(/^(?!GET)/)]).toEqual([['Consolidation'], []]);
});

describe('report mode', () => {
  async function recommending() {
    const site = await newSite(V1, REPORT);
    await Promise.all(['a', 'b', 'c'].map((node) => site.addNode(node)));
    await Promise.all(['a1', 'b1', 'c1', 'c2'].map((pod) => site.place(pod, pod[0])));
    await Promise.all([site.protect('a1'), site.open(ACTING, { disruption: { consolidateAfter: '0s' } })]);
    return [site, await site.pass()];
  }

  test('names the node that could go and what keeps the others, writes nothing, and rests for 5 minutes', async () => {
    const [site, end] = await recommending();
    expect(end).toMatchObject({
      state: 'Settled',
      reason: `Would remove 1 underutilized node (${site.of('b')}), but the mode is report`,
      details: expect.arrayContaining([expect.stringMatching(`^${site.of('a')} stays: PDB`)]),
      wakeInMs: 300_000,
    });
    expect(site.sent(/^(?!GET)/)).toEqual([]);
  });

  test('waits out the interval, and then evaluates again in one step and four requests', async () => {
    const [site] = await recommending();
    const [steps, requests, sleeps] = [site.steps.length, site.sent(/./).length, []];
    site.driver.onSleep = (_, ms) => sleeps.push(ms);
    advance(4000);
    await site.driver.pass();
    expect([sleeps, site.steps.slice(steps)]).toEqual([[6000], ['evaluate']]);
    expect(site.sent(/./).slice(requests)).toHaveLength(4);
  });

  test('counts each recommendation once in the metrics', async () => {
    const [site] = await recommending();
    await site.driver.pass();
    const text = await site.metrics();
    expect(text).toContain(
      'decisions_total{decision="report",reason="underutilized",consolidation_type="single"} 1',
    );
    expect(text).toContain('pawl_voluntary_disruption_eligible_nodes{reason="underutilized"} 2');
    expect(text).toContain(`pawl_nodepools_allowed_disruptions{nodepool="${site.name}",reason="Empty"} 1`);
  });

  test('names a taint that an installation in act mode may own, and leaves it', async () => {
    const site = await newSite(V1, REPORT);
    await Promise.all([site.addNode('a'), site.open()]);
    await setTaint(kube, site.of('a'), true);
    expect(await site.pass()).toMatchObject({
      state: 'Waiting',
      reason: expect.stringMatching(`^Report mode leaves the taint .* on ${site.of('a')};`),
    });
    expect(site.sent(/^(?!GET)/)).toEqual([]);
    await setTaint(kube, site.of('a'), false);
    expect((await site.pass()).reason).toMatch(/^Would remove 1 empty node/);
  });
});

test('a node stays, and its pods too, if a pod may take longer to stop than a drain may wait', async () => {
  const site = await newSite();
  await Promise.all([site.pair(1, { terminationGracePeriodSeconds: 3600 }), site.open()]);
  expect(await site.pass()).toMatchObject({
    ...NOTHING,
    details: expect.arrayContaining([
      expect.stringMatching(`^${site.of('a')} stays: .* may take 1h to stop`),
    ]),
  });
  expect(site.sent(TAINT)).toEqual([]);
});

test('the quiet time runs from when Pawl saw the last pod leave, though Karpenter recorded nothing', async () => {
  const site = await newSite(V1ALPHA5);
  site.watching = true;
  await Promise.all([site.addNode('a'), site.open({ ...ACTING, 'pawl.dev/consolidate-after': '1h' })]);
  const pod = await site.place('last', 'a');
  await site.pass();
  advance(7_200_000);
  await kube.delete(Pods, pod.metadata, 0);
  await until(async () => {
    await site.driver.pass();
    expect(site.driver.memory.seen.stirred).toEqual([[site.of('a'), Date.now()]]);
  });

  advance(3_599_000);
  expect(await site.driver.pass()).toMatchObject({ ...NOTHING, wakeInMs: 1000 });
  advance(1000);
  expect(await site.driver.pass()).toMatchObject(HANDED_OVER);
});
