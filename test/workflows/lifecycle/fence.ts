// An attempt that Temporal may have given up on writes nothing.
import { Fence } from '../../../activities/fence.ts';
import { eventually } from '../../support/eventually.ts';
import { tcpProxy } from '../../support/proxies.ts';
import { connectTemporal, sandbox } from '../../support/stack.ts';
import { hostedScribe } from './hosted.ts';
import { newQueue, startWorker } from './worker.ts';

const ALL_WRITES = ['PATCH', 'PATCH', 'POST', 'POST'];

const logged = ({ logs }, text) => eventually(() => expect(JSON.stringify(logs)).toMatch(text));

/** Starts the workflow, and holds the read of its step `write` until the first heartbeat: a write must then ask Temporal. */
async function slowRead({ workflow, holdRead }) {
  const held = holdRead();
  await workflow.start();
  const read = await held;
  await eventually(async () =>
    expect((await workflow.handle.describe()).raw.pendingActivities[0].lastHeartbeatTime).toBeTruthy(),
  );
  return read;
}

describe('a step', () => {
  test.concurrent(
    'with a timeoutMs beyond what a timer can hold writes, also after a slow read',
    async () => {
      const scribe = await hostedScribe({ timeoutMs: '1e15' });
      await (await slowRead(scribe)).pass();
      await scribe.workflow.reaches('Settled');
      expect(scribe.writes()).toEqual(ALL_WRITES);
    },
  );

  test.concurrent(
    'with a timeoutMs below the heartbeat timeout gets that long, and may write to its end',
    async () => {
      const scribe = await hostedScribe({ timeoutMs: '200' });
      scribe.api.intercept(/\/configmaps\/source/, () => undefined);
      await scribe.workflow.start();
      await logged(scribe, /no answer in 0\.2 s/);
      await scribe.workflow.handle.terminate();

      let now = 0;
      const signal = new AbortController().signal;
      const terms = { scheduledAt: 0, timeoutMs: 3000, heartbeatTimeoutMs: 5000, signal, async confirm() {} };
      const fence = new Fence(terms, () => ({ monotonic: now, wall: now, cpu: now }));
      const writing = fence.run((door) => ((now = 2999), door.permit('write')));
      await expect(writing).resolves.toBeUndefined();
    },
  );

  test.concurrent(
    'writes nothing once its workflow has been terminated, though its worker has not heard',
    async () => {
      const taskQueue = newQueue();
      await startWorker(taskQueue, { maxHeartbeatThrottleInterval: '1h' });
      const scribe = await hostedScribe({}, { taskQueue });
      const read = await slowRead(scribe);
      await scribe.workflow.handle.terminate();
      await read.pass();
      await logged(scribe, /Temporal has given up on this attempt/);
      expect(scribe.writes()).toEqual([]);
    },
  );

  test.concurrent(
    'writes nothing while cut off from Temporal, and finishes once Temporal is back',
    async () => {
      const link = await tcpProxy(sandbox.address);
      const temporal = connectTemporal(link.address);
      const scribe = await hostedScribe({}, { temporal });
      const read = await slowRead(scribe);
      const nextRead = scribe.holdRead();
      link.down();
      await read.pass();
      await logged(scribe, /did not PATCH .*unreachable/);
      expect(scribe.writes()).toEqual([]);

      link.up();
      await eventually(() => temporal.ping());
      await (await nextRead).pass();
      await scribe.workflow.reaches('Settled');
      expect(scribe.writes()).toEqual(ALL_WRITES);
    },
  );

  test.concurrent(
    'that was queued for a worker writes nothing once its workflow has been cancelled',
    async () => {
      const taskQueue = newQueue();
      const startWorkflows = () => startWorker(taskQueue, { activities: undefined, maxCachedWorkflows: 0 });
      const [stopWorkflows] = await Promise.all([
        startWorkflows(),
        startWorker(taskQueue, { workflowBundle: undefined }),
      ]);
      const scribe = await hostedScribe({}, { taskQueue });
      const { workflow } = scribe;
      const { write } = workflow.handlers;
      const queued = new Promise((resolve) => {
        workflow.handlers.write = async (call) => (await new Promise(resolve), write(call));
      });
      await workflow.start();
      const dequeue = await queued;
      const queuedAt = Date.now();
      workflow.handlers.write = write;

      // With no workflow worker, nothing turns the request into a cancellation of the step.
      await stopWorkflows();
      await workflow.handle.cancel();
      // A step counts as queued after a second.
      await eventually(() => expect(Date.now()).toBeGreaterThan(queuedAt + 1000));
      dequeue();
      await logged(scribe, /did not PATCH .*its workflow has been asked to suspend/);
      expect(scribe.writes()).toEqual([]);

      await startWorkflows();
      await workflow.reaches('Suspended');
      expect(scribe.api.seen(/^(?!GET)/).map(({ body }) => body)).toEqual([
        expect.stringContaining('suspended'),
      ]);
    },
  );
});
