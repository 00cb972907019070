// The `approve` signal.
import { hostedResource } from './hosted.ts';
import { SETTLED } from './stubs.ts';
import { newQueue, startWorker } from './worker.ts';

const twoGates = async (step) =>
  (await step.awaitApproval({ action: 'begin', revision: '1' })) ??
  (await step.awaitApproval({ action: 'finish', revision: '1' })) ??
  step.conclude(SETTLED);

describe('approve', () => {
  test.concurrent(
    'opens only the gate that was waiting when it came, and is stored with its sender',
    async () => {
      const taskQueue = newQueue();
      const { workflow, get } = await hostedResource(twoGates, { taskQueue });
      await workflow.start();
      await workflow.signal('approve');
      const stop = await startWorker(taskQueue, { maxCachedWorkflows: 0 });
      expect(await workflow.idle()).toMatchObject({ state: 'Waiting', reason: 'Awaits approval to begin' });

      await stop();
      for (const signal of ['approve', 'approve']) await workflow.signal(signal);
      await startWorker(taskQueue);
      await workflow.reaches('Waiting', /to finish$/);
      expect((await workflow.reconciled()).reason).toBe('Awaits approval to finish');
      expect((await get()).metadata.annotations['pawl.dev/approved-by']).toMatch(/^\d+@/);

      await workflow.signal('approve');
      await workflow.reaches('Settled');
    },
  );

  test.concurrent('does nothing with suspendSignals off', async () => {
    const { workflow, get } = await hostedResource(twoGates, { suspendSignals: false });
    await workflow.start();
    await workflow.idle();
    await workflow.signal('approve');
    expect((await workflow.reconciled()).reason).toBe('Awaits approval to begin');
    expect((await get()).metadata.annotations).toBeUndefined();
  });
});
