// A batch that is deleted late, or twice.
import { eventually } from '../../support/eventually.ts';
import { api, create, SLOW, writesTo } from './site.ts';

describe('a delete that is repeated', () => {
  test.concurrent('spares the replacement and counts the batch once when its reply was lost', async () => {
    const rollout = await create({ replicas: 6, simulate: SLOW });
    const lost = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/pods/web-4`));
    await rollout.roll();
    const request = await lost;
    (await request.send()).resume();
    await eventually(async () => expect((await rollout.pod(4)).spec.containers[0].image).toBe('app:v2'));
    request.response.destroy();
    await rollout.finished();

    expect((await request.send()).resume().statusCode).toBe(409);
    expect(rollout.deleted).toEqual([3, 0, 4, 1, 5, 2]);
    const steps = writesTo(rollout).flatMap(({ body }) => JSON.parse(body).status?.updateStep || []);
    expect([...new Set(steps)]).toEqual([1, 2, 3, 4]);
  });

  test.concurrent('deletes nothing if another zone went down after the batch was fixed', async () => {
    const rollout = await create();
    const first = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/pods/`));
    await rollout.roll();
    const request = await first;
    await rollout.setReady(2, false);
    request.refuse(500, 'etcd is busy');
    await rollout.workflow.reaches('Waiting', /web-2 in us-east-1c/);
    await rollout.expectReplaced([]);
  });
});

test.concurrent(
  'a batch is checked against pods and suspension as they are after slow node reads',
  async () => {
    for (const change of [
      (rollout) => rollout.setReady(2, false),
      (rollout) => rollout.annotate({ 'pawl.dev/suspended': 'true' }),
    ]) {
      const rollout = await create();
      await rollout.workflow.idle();
      let changed;
      const stop = api.intercept(/^GET .*\/nodes\//, async ({ pass }) => {
        if ((await rollout.workflow.activities()).includes('deleteBatch'))
          await (changed ??= change(rollout));
        await pass();
      });
      await rollout.roll();
      await eventually(async () =>
        expect((await rollout.workflow.idle()).reason).toMatch(/web-2 in us-east-1c|^Suspended/),
      );
      await rollout.expectReplaced([]);
      stop();
    }
  },
);

describe('a forecast', () => {
  const forecastOf = (pods, basis) => ({
    description: 'what a stale cache foresaw',
    batch: { pods, zone: 'us-east-1a', repair: false, step: 0, foreseen: true, ...basis },
  });

  test.concurrent(
    'deletes nothing that a fresh plan would not, and the pass then plans for itself',
    async () => {
      const rollout = await create();
      const { updateRevision, updateStep } = await rollout.status();
      const pods = (await rollout.pods()).map(({ metadata: { name, uid } }) => ({ name, uid }));
      const forecast = forecastOf(pods, { revision: updateRevision, basis: { updateRevision, updateStep } });
      await rollout.workflow.idle();
      await rollout.workflow.handle.signal('reconcile', { forecast });
      expect((await rollout.workflow.idle()).state).toBe('Settled');
      expect(await rollout.workflow.activities()).toContain('deleteBatch');
      await rollout.expectReplaced([]);
    },
  );

  test.concurrent('of nothing to do is not believed of another version of the resource', async () => {
    const rollout = await create();
    const settledAt = (await rollout.update()).metadata.resourceVersion;
    await rollout.edit({ statefulset: 'absent' });
    await rollout.workflow.reaches('Waiting');
    await rollout.workflow.idle();
    await rollout.workflow.handle.signal('reconcile', { forecast: { settledAt } });
    expect((await rollout.workflow.idle()).state).toBe('Waiting');
  });
});
