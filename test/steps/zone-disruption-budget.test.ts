// The status, the webhook's answers and a rollout's reservations, called in this process on the real API server.
import { inProcess } from '../support/in-process.ts';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { zoneDisruptionBudget } from '../../controllers/zone-disruption-budget/controller.ts';
import { ZoneDisruptionBudgets } from '../../controllers/zone-disruption-budget/domain/resource.ts';
import { startEvictions } from '../../controllers/zone-disruption-budget/webhook/evictions.ts';
import { Pods } from '../../domain/kubernetes.ts';
import { A, allowedBy, B, C, createBudget, statusOf } from '../support/budget.ts';
import { kube, upstreamCrds, workspace } from '../support/stack.ts';
import { create, nobody } from './zone-aware-update/site.ts';

const worker = await inProcess(zoneDisruptionBudget);

/** One replica of the webhook. */
function replica(scope = {}) {
  const admit = startEvictions({ kube, scope, log: pino({ enabled: false }), metrics: new Registry() });
  return ({ namespace }, n) =>
    admit({ namespace, name: `web-${n}`, dryRun: false, userInfo: {} }, workspace.signal);
}
const ask = replica();

async function site(spec = {}, options = {}) {
  const rollout = await create({ replicas: 6, spec: { exponentialFactor: '0' }, ...options });
  await createBudget(rollout.key, nobody.labels, spec);
  return { rollout, key: rollout.key, budget: worker.resource(ZoneDisruptionBudgets, rollout.key) };
}

test.concurrent(
  'of evictions that three replicas answer at once, only one zone’s allowance gets through',
  async () => {
    const { key } = await site({ maxUnavailable: 2 }, { replicas: 9, spec: null, settle: false });
    const replicas = [replica(), replica(), replica()];
    // Each replica is asked about another zone first. No workflow has ever counted this budget.
    const verdicts = await Promise.all([...Array(9).keys()].map((n) => replicas[n % 3](key, n)));
    const allowed = verdicts.flatMap((verdict, n) => (verdict.allowed ? n : []));
    expect(allowed.map((n) => n % 3)).toEqual([allowed[0] % 3, allowed[0] % 3]);
    expect(verdicts.filter(({ code }) => code === 429)).toHaveLength(7);
    expect(Object.keys((await statusOf(key)).disruptedPods)).toEqual(allowed.map((n) => `web-${n}`));
    expect(await allowedBy(key)).toEqual([0, 0, 0]);
    expect((await kube.get(ZoneDisruptionBudgets, key)).metadata.labels).toMatchObject({
      'pawl.dev/shared-with-rollouts': 'true',
    });
    expect(await replica({ selector: 'installation=another' })(key, (allowed[0] + 1) % 3)).toEqual({
      allowed: true,
    });
  },
);

test.concurrent(
  'a pass keeps a reservation that is made under it, and drops that of a replaced pod',
  async () => {
    const { rollout, key, budget } = await site({}, { replicas: 3, spec: null, settle: false });
    expect(await budget.pass()).toMatchObject({ state: 'Settled', cause: 'Healthy' });
    expect(await statusOf(key)).toMatchObject({
      observedGeneration: 1,
      currentHealthy: { [A]: 1, [B]: 1, [C]: 1 },
    });

    await kube.patch(ZoneDisruptionBudgets, key, { spec: { maxUnavailable: 1 } });
    budget.beforeWrite = async () => ((budget.beforeWrite = undefined), ask(key, 1));
    expect(await budget.pass()).toMatchObject({ cause: 'ZoneDisrupted', wakeInMs: expect.any(Number) });
    expect(await statusOf(key)).toMatchObject({
      observedGeneration: 2,
      currentUnhealthy: { [A]: 0, [B]: 1, [C]: 0 },
    });

    // Upstream's CRD keeps no uid, so there only a replacement from a later second is told apart.
    if (!upstreamCrds) {
      await kube.delete(Pods, (await rollout.pod(1)).metadata);
      await budget.until('Settled', /^No pod is down/);
      expect((await statusOf(key)).disruptedPods).toBeUndefined();
    }

    await kube.patch(ZoneDisruptionBudgets, key, { spec: { maxUnavailable: null } });
    const problem = expect.stringContaining('spec.maxUnavailable is missing');
    expect(await budget.pass()).toMatchObject({ state: 'Stuck', cause: 'Invalid', reason: problem });
    expect(await ask(key, 0)).toEqual({ allowed: false, code: 429, message: problem });
  },
);

test.concurrent(
  'a rollout deletes nothing if an eviction in another zone is allowed after its last read',
  async () => {
    const { rollout, key, budget } = await site();
    await budget.pass();
    await rollout.roll();
    rollout.beforeWrite(/zonedisruptionbudgets/, async () =>
      expect(await ask(key, 1)).toEqual({ allowed: true }),
    );
    await rollout.waits(/ZoneDisruptionBudget web to have no pod down in us-east-1b/);
    await rollout.expectReplaced([]);
  },
);

test.concurrent(
  'an eviction in another zone is refused between a rollout’s reservation and its delete',
  async () => {
    const { rollout, key, budget } = await site({ maxUnavailable: 1 });
    await budget.pass();
    await rollout.roll();
    let verdict;
    // The delete fails once, so the step's second attempt finds the allowance spent on its own batch.
    rollout.beforeWrite(/^DELETE/, async () => {
      verdict = await ask(key, 1);
      throw new Error('the connection broke');
    });
    await rollout.deleteBatch();
    expect(verdict).toMatchObject({
      code: 429,
      message: expect.stringContaining('down in us-east-1a (web-3)'),
    });
    await rollout.expectReplaced([3]);
  },
);

test.concurrent('a rollout neither obeys nor writes a budget that Pawl does not drive', async () => {
  const { rollout, key } = await site({ maxUnavailable: 0 }, { replicas: 1 });
  const before = await kube.get(ZoneDisruptionBudgets, key);
  await rollout.roll();
  await rollout.finish();
  expect(await kube.get(ZoneDisruptionBudgets, key)).toEqual(before);
});
