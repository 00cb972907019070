// A bad revision must not spread, and a good revision must end an outage.
import { BROKEN, create, FIXED } from './site.ts';

describe('a revision', () => {
  test.concurrent('gets no second pod until the first has been ready for minReadySeconds', async () => {
    const rollout = await create({ replicas: 4, setSpec: { minReadySeconds: 3600 } });
    for (const n of [0, 1, 2, 3]) await rollout.setReadySince(2020, n, true);
    await rollout.roll();
    await rollout.deleteBatch();
    const { wakeInMs } = await rollout.waits(/web-3 in us-east-1a to stay ready for minReadySeconds/);
    expect(wakeInMs).toBeLessThanOrEqual(3_601_000);

    await rollout.setReady(3, false);
    await rollout.waits(/web-3 in us-east-1a to be ready/);
    await rollout.expectReplaced([3]);

    await rollout.setReadySince(2020, 3, true);
    await rollout.deleteBatch();
    await rollout.expectReplaced([3, 0]);
  });

  test.concurrent('is rolled back, though a peer in another zone is unready too', async () => {
    const rollout = await create();
    await rollout.roll('app:v2', BROKEN);
    await rollout.deleteBatch();
    await rollout.runs(0, 'app:v2');
    await rollout.setReady(1, false);
    await rollout.roll('app:v1', FIXED);
    await rollout.waits(/^Waiting for web-1 in/);
    await rollout.runs(0, 'app:v1');
    await rollout.expectReplaced([0]);
    await rollout.setReady(1, true);
    await rollout.finish('app:v1', { repeats: true, outage: true });
  });

  test.concurrent(
    'ends an outage in every zone if it is good, and takes down no ready pod if not',
    async () => {
      const rollout = await create({ replicas: 6 });
      for (const ordinal of [0, 1, 2, 4]) await rollout.setReady(ordinal, false);
      await rollout.roll('app:v2', BROKEN);
      await rollout.deleteBatch();
      await rollout.runs(0, 'app:v2');
      await rollout.waits(/^Waiting for .*web-0.* to be ready/);
      expect(
        rollout
          .deletedBatches()
          .flat()
          .filter((ordinal) => [3, 5].includes(ordinal)),
      ).toEqual([]);

      await rollout.roll('app:v3', FIXED);
      await rollout.finish('app:v3', { repeats: true, outage: true });
      expect(rollout.deleted.slice(-2)).toEqual([3, 5]);
      expect((await rollout.update()).metadata.annotations).toBeUndefined();
    },
  );

  test.concurrent('does not repair a pod that recovers just before its deletion', async () => {
    const rollout = await create();
    for (const ordinal of [0, 1]) await rollout.setReady(ordinal, false);
    rollout.beforeWrite(/^DELETE .*web-0/, () => rollout.setReady(0, true));
    await rollout.roll();
    await rollout.waits(/no longer safe to delete 1 unready pod in us-east-1a \(web-0\)/);
    await rollout.expectReplaced([]);
  });
});
