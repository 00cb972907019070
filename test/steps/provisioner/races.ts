// The cluster changes under a command, and the worker's cache never hears of it.
import { timeText } from 'pawl';
import { setTaint } from '../../../controllers/provisioner/activities/taint.ts';
import { KARPENTER_TAINT, V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { ACTING, BOTH, EVICTION, HANDOVER, kube, OPT_OUT, TAINT } from '../../support/karpenter.ts';
import { aborted, advance, budget, newSite, NOTHING, notNow, until } from './site.ts';

async function expectFreed(site, evictions) {
  expect(await site.isTainted('a')).toBe(false);
  expect([site.sent(EVICTION).length, site.sent(HANDOVER)]).toEqual([evictions, []]);
}

describe.each(BOTH)('a protected pod aborts a %s’s command', (_, generation) => {
  test.each([
    ['the taint', TAINT, 0],
    ['the last eviction', EVICTION, 1],
    ['the handover step', 'handOver', 1],
  ])('if it arrives just before %s', async (_, moment, evictions) => {
    const site = await newSite(generation);
    await Promise.all([site.pair(), site.open()]);
    let pod;
    site.before(moment, async () => (pod = await site.place('precious', 'a', { annotations: OPT_OUT })));
    expect(await site.pass()).toMatchObject(
      aborted(`pod default/${site.of('precious')} has karpenter.sh/do-not-disrupt`),
    );
    await expectFreed(site, evictions);
    expect(await site.isRunning(pod)).toBe(true);
    expect(await site.events('a')).toEqual(['ConsolidationAborted', 'ConsolidationStarted']);
    const counted = (await site.metrics()).includes(
      'failed_validations_total{consolidation_type="single"} 1',
    );
    expect(counted).toBe(moment === TAINT);
  });
});

test('a command that no longer holds after its wait is given up before any taint', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  site.driver.onSleep = () => site.edit({ spec: budget('0') });
  expect((await site.pass()).reason).toMatch(RegExp(`^Gave up on .*${site.of('a')}.*budget`));
  expect(await site.pass()).toMatchObject(NOTHING);
  expect(site.sent(TAINT)).toEqual([]);
});

test('no pod is evicted towards a node that has room only in the worker’s cache', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.open()]);
  site.before(TAINT, () => site.place('big', 'b', { cpu: '4' }));
  expect(await site.pass()).toMatchObject(aborted(`${site.of('web-0')} fits on no other node`));
  expect(await site.pass()).toMatchObject(NOTHING);
  await expectFreed(site, 0);
});

test('a command is aborted if an earlier command’s handover lands after its validation', async () => {
  const site = await newSite();
  await Promise.all([site.pair(), site.addNode('earlier', OPT_OUT), site.open()]);
  site.before(TAINT, async () => {
    await setTaint(kube, site.of('earlier'), true);
    await kube.delete(V1.claims, (await site.claim('earlier')).metadata);
  });
  expect(await site.pass()).toMatchObject(
    aborted(`Karpenter is still removing NodeClaim ${site.of('earlier')}`),
  );
  await expectFreed(site, 0);
});

test('of two empty nodes, the node that gains a pod is freed and the other goes', async () => {
  const site = await newSite();
  await Promise.all([
    site.addNode('a'),
    site.addNode('b'),
    site.open({ ...ACTING, 'pawl.dev/policy': 'WhenEmpty' }),
  ]);
  // Someone else's taint makes Pawl's write conflict, and must survive both that write and the next.
  const taints = [{ key: 'theirs', effect: 'PreferNoSchedule' }];
  site.before(RegExp(`^PATCH /api/v1/nodes/${site.of('a')}`), () =>
    Promise.all([site.place('late', 'a'), site.editNode('a', { taints })]),
  );
  await site.pass();
  expect([await site.isHandedOver('a'), await site.isHandedOver('b')]).toEqual([false, true]);
  expect([(await site.node('a')).spec.taints, site.sent(EVICTION)]).toEqual([taints, []]);
});

describe('during a drain', () => {
  const disrupt = (site, node) => site.editNode(node, { taints: [KARPENTER_TAINT] });
  async function drift(site, node) {
    const claim = await site.claim(node);
    const drifted = { type: 'Drifted', status: 'True', lastTransitionTime: timeText(Date.now()) };
    await kube.patchStatus(V1.claims, claim, { conditions: [...claim.status.conditions, drifted] });
  }
  const cordon = (site) => site.editNode('b', { unschedulable: true });

  test.each([
    ['Karpenter disrupts the destination', V1, (site) => disrupt(site, 'b'), /budget "1"/],
    ['the destination is cordoned', V1ALPHA5, cordon, /cordoned/],
    ['the destination fills up', V1, (site) => site.place('big', 'b', { cpu: '4' }), /too little cpu/],
    [
      'another node uses up the budget',
      V1,
      (site) => site.addNode('c', OPT_OUT).then(() => disrupt(site, 'c')),
      /budget "1" allows 1 of 3, less 1/,
    ],
    [
      'another node drifts',
      V1,
      (site) => site.addNode('c').then(() => drift(site, 'c')),
      /less 1 .* for drift/,
    ],
    [
      'acting is switched off',
      V1,
      (site) => site.edit({ metadata: { annotations: { 'pawl.dev/act': null } } }),
      /the pool lacks pawl.dev\/act/,
    ],
    ['the pool is deleted', V1, (site) => site.close(), /NodePool \S+ is gone/],
  ])('no more is evicted once %s', async (_, generation, change, why) => {
    const site = await newSite(generation);
    const [[pod]] = await Promise.all([site.pair(), site.open(ACTING, generation === V1 ? budget('1') : {})]);
    site.before(EVICTION, () => change(site).then(notNow));
    expect(await site.pass()).toMatchObject(aborted(why));
    await expectFreed(site, 0);
    expect(await site.isRunning(pod)).toBe(true);
  });

  test('an evicted pod whose replacement has lost its room gets its node back', async () => {
    const site = await newSite();
    await Promise.all([site.pair(), site.open()]);
    site.before(EVICTION, () => Promise.all([cordon(site), site.place('web', undefined)]));
    expect(await site.pass()).toMatchObject(
      aborted(`pending pod default/${site.of('web')} fits on no other node`),
    );
    await expectFreed(site, 1);
  });

  test('a pod that tolerates the taint, and gets a PDB, keeps its node', async () => {
    const site = await newSite();
    await Promise.all([
      site.pair(),
      site.open(),
      site.place('anywhere', 'a', { tolerations: [{ operator: 'Exists' }] }),
    ]);
    site.before(EVICTION, () => site.protect('anywhere'));
    expect(await site.pass()).toMatchObject(aborted(`PDB default/${site.of('anywhere')} selects`));
    await expectFreed(site, 1);
  });

  test('the pods are read again after slow evictions, so a pod that has opted out meanwhile stays', async () => {
    const site = await newSite();
    // Ten pods are evicted at a time, so the eleventh waits for its turn.
    const [pods] = await Promise.all([site.pair(11, { cpu: '100m' }), site.open()]);
    const held = new Map();
    site.driver.beforeWrite = (write) => EVICTION.test(write) && new Promise((go) => held.set(write, go));
    const end = site.pass();
    await until(() => expect(held.size).toBe(10));
    const { metadata } = pods.find((pod) => ![...held.keys()].join().includes(`${pod.metadata.name}/`));
    await kube.patch(Pods, metadata, { metadata: { annotations: OPT_OUT } });
    advance(5001);
    site.driver.beforeWrite = undefined;
    held.forEach((go) => go());

    expect(await end).toMatchObject(aborted(`pod default/${metadata.name} has karpenter.sh/do-not-disrupt`));
    await expectFreed(site, 10);
  });

  test('a pod whose template names its node is evicted once, and keeps the node from then on', async () => {
    const site = await newSite();
    const [[pod]] = await Promise.all([site.pair(), site.open()]);
    // Creation times are in whole seconds, and are what tells a replacement from the evicted pod.
    site.before(EVICTION, () =>
      until(async () => {
        const { metadata } = await site.place('web', 'a');
        if (metadata.creationTimestamp > pod.metadata.creationTimestamp) return;
        await kube.delete(Pods, metadata, 0);
        throw new Error('created in the same second');
      }),
    );
    expect(await site.pass()).toMatchObject(aborted(/came back past the taint/));
    expect(await site.pass()).toMatchObject(NOTHING);
    await expectFreed(site, 1);
  });
});
