// Refusals, starved workers and a distant Temporal. How fast Pawl is under these is measured in bench/pressure.js.
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/common';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { createZonalSet } from '../../controllers/zone-aware-update/sandbox/stateful-set.ts';
import { eventually } from '../support/eventually.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { apiProxy, listen } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { createNamespace, kube, sandbox, temporal } from '../support/stack.ts';
import { Workflow } from '../support/workflow.ts';

const SLOW_MS = 200_000;

/** A TCP proxy to Temporal that delivers everything late, in both directions. */
function delayed(delayMs: number) {
  const [host, port] = sandbox.address.split(':');
  function relay(from: net.Socket, to: net.Socket) {
    from.on('data', (chunk) => setTimeout(() => to.write(chunk), delayMs));
    from.on('close', () => to.destroy()).on('error', () => undefined);
  }
  return listen(
    net.createServer((client) => {
      const server = net.connect(Number(port), host);
      relay(client, server);
      relay(server, client);
    }),
  );
}

/** Lets a process run for a tenth of the time, until `work` ends. */
async function starving({ daemon }, work: () => Promise<unknown>) {
  let ended = false;
  const result = work().finally(() => (ended = true));
  result.catch(() => undefined);
  while (!ended) {
    process.kill(daemon.pid, 'SIGSTOP');
    await sleep(450);
    process.kill(daemon.pid, 'SIGCONT');
    await sleep(50);
  }
  await result;
}

/** Each activity so far: how it was scheduled, and how many attempts it took if it has ended. */
async function stepsOf(workflow: Workflow) {
  const events = (await workflow.runs()).flat();
  const starts = events.flatMap((event) => event.activityTaskStartedEventAttributes ?? []);
  return events.flatMap(({ eventId, activityTaskScheduledEventAttributes: step }) =>
    step
      ? {
          name: step.activityType.name,
          heartbeatTimeoutS: Number(step.heartbeatTimeout.seconds),
          priority: step.priority?.priorityKey ?? 0,
          attempts: starts.find(({ scheduledEventId }) => scheduledEventId.equals(eventId))?.attempt,
        }
      : [],
  );
}

test.concurrent(
  'with Temporal 3 s away in each direction, Pawl starts and rolls a pod, and is never Stuck',
  withInstallation(async (installation) => {
    const { address } = await delayed(3_000);
    const rollout = await Rollout.create(installation, { replicas: 1, settle: false });
    await rollout.roll();
    await installation.start('run', [], { TEMPORAL_ADDRESS: address });
    await eventually(async () => expect(rollout.deleted).toEqual([0]), SLOW_MS);
    await rollout.finished();
    expect(await rollout.workflow.activities()).not.toContain('reportFailure');
  }),
);

test.concurrent(
  'a worker that runs for a tenth of the time finishes every pass, and makes nothing Stuck',
  withInstallation(async (installation) => {
    const namespace = await createNamespace();
    const names = Array.from({ length: 60 }, (_, index) => `set-${index}`);
    await Promise.all(names.map((name) => createZonalSet(kube, { namespace, name, replicas: 0 })));
    const [worker] = await Promise.all([installation.start('worker'), installation.start('watcher')]);
    await starving(worker, async () => {
      for (const name of names) {
        const metadata = { namespace, name, labels: installation.labels };
        await kube.create(ZoneAwareUpdates, { metadata, spec: { statefulset: name, maxUnavailable: 1 } });
      }
      for (const name of names) {
        const workflow = new Workflow(temporal, `${installation.name}/zoneawareupdate/${namespace}/${name}`);
        await eventually(
          async () => expect((await workflow.handle.describe()).memo.state).toBe('Settled'),
          SLOW_MS,
        );
        expect(await workflow.activities()).not.toContain('reportFailure');
      }
    });
  }),
);

describe('on a worker that keeps up', () => {
  const site = (async () => {
    const api = await apiProxy();
    const installation = new Installation([], { KUBECONFIG: api.kubeconfig });
    await installation.start('run');
    return { api, create: () => Rollout.create(installation, { replicas: 1 }) };
  })();

  test.concurrent('a 403 is tried once in a pass, and the next pass goes behind live work', async () => {
    const { api, create } = await site;
    const rollout = await create();
    const deletion = new RegExp(`^DELETE .*/${rollout.namespace}/`);
    const allow = api.intercept(deletion, ({ refuse }) => refuse(403, 'forbidden'));
    await rollout.roll();
    await rollout.workflow.reaches('Stuck', /forbidden$/);
    // Only a timer can begin the pass after this one.
    await rollout.workflow.idle();
    allow();
    await rollout.finished();

    const deletes = (await stepsOf(rollout.workflow)).filter(({ name }) => name === 'deleteBatch');
    expect(deletes.map(({ attempts }) => attempts)).toEqual(deletes.map(() => 1));
    expect([deletes[0].priority, deletes.at(-1).priority]).toEqual([0, 4]);
  });

  test.concurrent('a step gets more time after each lost worker, and is Stuck after the fifth', async () => {
    const { api, create } = await site;
    const { workflow, namespace } = await create();
    await workflow.idle();
    const before = (await stepsOf(workflow)).length;
    const allow = api.intercept(new RegExp(`^GET .*/${namespace}/statefulsets/`), () => undefined);
    await workflow.handle.signal('reconcile');
    // Real losses would take minutes, so the test reports them as an overdue attempt does.
    const overdue = ApplicationFailure.nonRetryable('too late', 'Overdue');
    for (let losses = 0; losses < 5; losses++) {
      await eventually(async () => {
        const { memo, raw } = await workflow.handle.describe();
        expect(memo.state).not.toBe('Stuck');
        const [{ activityId }] = raw.pendingActivities;
        await temporal.client.activity.fail({ workflowId: workflow.id, activityId }, overdue);
      });
    }
    await workflow.reaches('Stuck', /^Cannot plan the next batch: its worker stopped answering 5 times/);
    allow();
    await workflow.handle.signal('retry');
    await workflow.reaches('Settled');

    const timeouts = (await stepsOf(workflow))
      .slice(before)
      .map(({ heartbeatTimeoutS }) => heartbeatTimeoutS);
    expect(timeouts.slice(0, 6)).toEqual([5, 10, 20, 40, 80, 5]);
  });
});
