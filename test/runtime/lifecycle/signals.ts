// What each signal does to a pass.
import { eventually } from '../../support/eventually.ts';
import { withInstallation } from '../../support/pawl.ts';
import { Rollout } from '../../support/rollout.ts';
import { annotation, api, create, readOfSet, SUSPENDED } from './site.ts';

const closed = ({ response }) => eventually(() => expect(response.destroyed).toBe(true), 15_000);

describe('signals', () => {
  test.concurrent('reconcile lets a running step finish, then causes one more pass', async () => {
    const rollout = await create();
    const { workflow } = rollout;
    await workflow.idle();
    const before = (await workflow.activities()).length;
    const held = api.hold(readOfSet(rollout));
    await workflow.handle.signal('reconcile');
    const request = await held;
    for (let i = 0; i < 5; i++) await workflow.handle.signal('reconcile');
    expect(await workflow.handle.query('status')).toMatchObject({
      requested: true,
      currentPass: { step: 'plan the next batch' },
    });

    await request.pass();
    await workflow.idle();
    expect((await workflow.activities()).length - before).toBe(2);
    expect(
      (await workflow.runs()).flat().some((event) => event.activityTaskCancelRequestedEventAttributes),
    ).toBe(false);
  });

  test.concurrent('retry aborts a hanging request and starts afresh', async () => {
    const rollout = await create();
    const held = api.hold(readOfSet(rollout));
    await rollout.workflow.handle.signal('reconcile');
    const request = await held;
    await rollout.workflow.handle.signal('retry');
    await closed(request);
    expect(await rollout.workflow.idle()).toMatchObject({ state: 'Settled', failures: 0 });
    expect(
      (await rollout.workflow.runs()).flat().some((event) => event.activityTaskCanceledEventAttributes),
    ).toBe(true);
  });

  test.concurrent('an edit interrupts a hanging step', async () => {
    const rollout = await create();
    const held = api.hold(readOfSet(rollout));
    await rollout.workflow.handle.signal('reconcile');
    const request = await held;
    await rollout.edit({ statefulset: 'other' });
    await closed(request);
    await rollout.workflow.reaches('Waiting', /StatefulSet other/);
  });

  test.concurrent.each([
    ['suspend', (handle) => handle.signal('suspend')],
    ['a cancellation', (handle) => handle.cancel()],
  ])('%s stops a delete in flight, is stored, and outlives the workflow', async (_, stop) => {
    const rollout = await create();
    const held = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/`));
    await rollout.roll();
    const request = await held;
    await stop(rollout.workflow.handle);
    await closed(request);
    await rollout.workflow.reaches('Suspended');
    expect(await annotation(rollout)).toBe('true');

    await rollout.workflow.handle.terminate();
    await rollout.workflow.reaches('Suspended');
    await rollout.workflow.handle.signal('retry');
    expect((await rollout.workflow.idle()).state).toBe('Suspended');
    await rollout.expectReplaced([]);

    await rollout.workflow.handle.signal('resume');
    await rollout.finished();
    expect(await annotation(rollout)).toBeUndefined();
  });

  test.concurrent('the annotation alone suspends and resumes', async () => {
    const rollout = await create();
    await rollout.annotate({ [SUSPENDED]: 'true' });
    await rollout.roll();
    await rollout.workflow.reaches('Suspended');
    await rollout.workflow.reconciled();
    await rollout.expectReplaced([]);
    await rollout.annotate({ [SUSPENDED]: null });
    await rollout.finished();
  });

  test.concurrent(
    'the last of suspend and resume wins, also when all arrive before the first workflow task',
    withInstallation(async (own) => {
      await own.start('watcher');
      const rollout = await Rollout.create(own, { replicas: 1, settle: false });
      await rollout.workflow.reaches('Progressing', /for a worker/);
      for (const signal of ['suspend', 'resume', 'nonsense', 'suspend'])
        await rollout.workflow.handle.signal(signal);
      await own.start('worker');
      await rollout.workflow.reaches('Suspended');
    }),
  );
});

test.concurrent(
  'a signal that waited for a worker yields to a newer annotation, and does not pass to a recreated name',
  withInstallation(async (own) => {
    const [worker, watcher] = await Promise.all([own.start('worker'), own.start('watcher')]);
    const [annotated, recreated, again] = await Promise.all(
      [1, 2, 3].map(() => Rollout.create(own, { replicas: 1 })),
    );
    await Promise.all([annotated.workflow.idle(), recreated.workflow.idle()]);
    await again.annotate({ [SUSPENDED]: 'true' });
    await again.workflow.reaches('Suspended');
    await worker.kill();
    await again.workflow.handle.signal('resume');
    await Promise.all([
      annotated.workflow.handle.signal('resume'),
      recreated.workflow.handle.signal('suspend'),
    ]);
    // Kubernetes keeps times to the second.
    const second = Math.ceil(Date.now() / 1000) * 1000;
    await eventually(() => expect(Date.now()).toBeGreaterThan(second));
    await annotated.annotate({ [SUSPENDED]: 'true' });
    await annotated.roll();
    await recreated.remove();
    await recreated.createUpdate('web');

    // Suspending once more counts too, even when the workflow cannot be told.
    await own.cli(`suspend zau/web -n ${again.namespace}`, { PAWL_CLUSTER_NAME: 'mistaken' });
    // A watcher with another scope replaces the runs, and must pass their signals on with their first times.
    const { runId } = await annotated.workflow.handle.describe();
    await watcher.kill();
    const scope = [`--selector=installation in (${own.name})`, '--sweep-interval=1s'];
    await own.start('watcher', scope);
    await eventually(async () => expect((await annotated.workflow.handle.describe()).runId).not.toBe(runId));

    await own.start('worker', scope);
    await again.workflow.reaches('Suspended');
    expect((await again.workflow.idle()).state).toBe('Suspended');
    expect((await annotated.workflow.idle()).state).toBe('Suspended');
    expect((await recreated.workflow.idle()).state).toBe('Settled');
    await annotated.expectReplaced([]);
  }),
);
