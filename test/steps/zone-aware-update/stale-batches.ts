// A batch that is deleted late or twice, or that the watcher forecast from stale caches.
import { create } from './site.ts';

describe('a batch', () => {
  test.concurrent('spares the replacement and counts once when the reply to a delete was lost', async () => {
    const rollout = await create({ replicas: 5, proxied: true });
    const lost = rollout.api.hold(/^DELETE .*\/pods\/web-4/).then(async (request) => {
      (await request.send()).resume();
      await rollout.runs(4, 'app:v2');
      request.response.destroy();
      return request;
    });
    await rollout.roll();
    await rollout.finish();

    expect((await (await lost).send()).resume().statusCode).toBe(409);
    expect(rollout.deleted.toSorted()).toEqual([0, 1, 2, 3, 4]);
    const steps = rollout.api.seen(/^PATCH/).flatMap(({ body }) => JSON.parse(body).status?.updateStep || []);
    expect([...new Set(steps)]).toEqual([1, 2, 3, 4]);
  });

  test.concurrent('deletes nothing on a retry if another zone has gone down meanwhile', async () => {
    const rollout = await create();
    rollout.beforeWrite(/^DELETE/, async () => {
      await rollout.setReady(2, false);
      throw new Error('etcd is busy');
    });
    await rollout.roll();
    await rollout.waits(/no longer safe/);
    await rollout.expectReplaced([]);
  });

  test.concurrent.each([
    ['pods', (rollout) => rollout.setReady(2, false), 'Waiting', /no longer safe/],
    ['a suspension', (rollout) => rollout.annotate({ 'pawl.dev/suspended': 'true' }), 'Suspended', /./],
  ])('is checked against %s as of after slow node reads', async (_, change, state, reason) => {
    const rollout = await create({ proxied: true });
    rollout.duringNodeReads(() => change(rollout));
    await rollout.roll();
    await rollout.driver.until(state, reason);
    await rollout.expectReplaced([]);
  });

  test.concurrent('deletes nothing if the spec has become invalid since it was planned', async () => {
    const rollout = await create({ replicas: 1, proxied: true });
    rollout.duringNodeReads(() => rollout.edit({ maxUnavailable: 0 }));
    await rollout.roll();
    await rollout.driver.until('Stuck', /^Cannot delete .*spec\.maxUnavailable/);
    await rollout.expectReplaced([]);
  });
});

describe('a forecast', () => {
  test.concurrent(
    'deletes nothing that a fresh plan would not, and the pass then plans for itself',
    async () => {
      const rollout = await create();
      const { updateRevision, updateStep } = await rollout.status();
      const batch = {
        pods: (await rollout.pods()).map(({ metadata: { name, uid } }) => ({ name, uid })),
        zone: 'us-east-1a',
        repair: false,
        step: 0,
        foreseen: true,
        revision: updateRevision,
        basis: { updateRevision, updateStep },
      };
      const end = await rollout.driver.pass({ forecast: { batch, description: 'a stale batch' } });
      expect([end.state, rollout.driver.summaries.at(-1)]).toEqual(['Settled', 'delete a stale batch']);
      await rollout.expectReplaced([]);
    },
  );

  test.concurrent('of nothing to do is not believed of another version of the resource', async () => {
    const rollout = await create({ replicas: 1 });
    const settledAt = (await rollout.update()).metadata.resourceVersion;
    await rollout.edit({ statefulset: 'absent' });
    expect((await rollout.driver.pass({ forecast: { settledAt } })).cause).toBe('StatefulSetNotFound');
  });
});
