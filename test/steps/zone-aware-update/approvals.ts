import { ZoneAwareUpdates } from '../../../controllers/zone-aware-update/domain/resource.ts';
import { approvalPatch } from '../../../domain/approval.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { A, B, C, create, workerWith } from './site.ts';

const newWorker = await workerWith({});

async function gated(after, replicas) {
  const rollout = await create({ replicas });
  const patch = (metadata) => kube.patch(ZoneAwareUpdates, rollout.key, { metadata });
  await patch({ annotations: { 'pawl.dev/approve-after': after } });
  await rollout.roll();
  return { rollout, approve: ({ gate }) => patch(approvalPatch(gate, 'ana')) };
}

describe('approvals', () => {
  test.concurrent('each-zone waits before every later zone, and one approval opens one zone', async () => {
    const { rollout, approve } = await gated('each-zone', 3);
    const second = await rollout.waits(RegExp(`^Awaits approval to go on in ${B}`));
    expect([second.wakeInMs, rollout.deletedBatches()]).toEqual([undefined, [[0]]]);
    await approve(second);
    const third = await rollout.waits(RegExp(`in ${C}$`));
    expect(rollout.deletedBatches()).toEqual([[0], [1]]);
    await approve(third);
    await rollout.finish();
  });

  test.concurrent('first-batch waits once in each rollout, and not in a rollback', async () => {
    const { rollout, approve } = await gated('first-batch', 2);
    await approve(await rollout.waits(/^Awaits approval to go on after the first batch/));
    await rollout.deleteBatch();
    // A late status from the StatefulSet controller would put back the currentRevision that marks the rollback below.
    await eventually(async () =>
      expect((await rollout.set()).status).toMatchObject({ updatedReplicas: 2, readyReplicas: 2 }),
    );
    await rollout.finish();

    await rollout.roll('app:v3');
    await rollout.waits(/^Awaits approval/);
    expect(rollout.deletedBatches()).toEqual([[0], [1], [0]]);
    await rollout.roll('app:v2');
    await rollout.driver.until('Settled', /^Every pod/);
  });

  test.concurrent(
    'a worker that has not seen the new pods’ nodes asks for no approval within the first zone',
    async () => {
      const { rollout } = await gated('first-zone', 4);
      await rollout.deleteBatch();
      const { batch } = await eventually(async () => {
        const next = await rollout.driver.step('planBatch');
        expect(next).toHaveProperty('batch');
        return next;
      });
      const end = await newWorker.resource(ZoneAwareUpdates, rollout.key).step('deleteBatch', batch);
      expect(end.reason).toMatch(RegExp(`^Deleted 1 pod in ${A}`));
    },
  );

  test.concurrent('a misspelt value deletes nothing', async () => {
    const { rollout } = await gated('every-zone', 1);
    await rollout.driver.until('Stuck', /approve-after must be one of first-batch, first-zone, each-zone/);
    expect(rollout.deletedBatches()).toEqual([]);
  });
});
