// How a workflow continues, ends and comes back.
import { ZoneAwareUpdates } from '../../../controllers/zone-aware-update/domain/resource.ts';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { createNamespace, kube, temporal } from '../../support/stack.ts';
import { Workflow } from '../../support/workflow.ts';
import { annotation, api, create, installation } from './site.ts';

describe('a workflow', () => {
  test.concurrent('loses no signal across continue-as-new, and keeps its histories short', async () => {
    const rollout = await create({ simulate: { [SIMULATE.startMs]: '100' } });
    const { workflow } = rollout;
    const flood = () =>
      Promise.all(
        Array.from({ length: 25 }, () =>
          temporal.call(() => workflow.handle.signal('reconcile'), 60_000).catch(() => undefined),
        ),
      );
    let suspended = false;
    while ((await workflow.runs()).length < 3) {
      // Each round's intent is sent in the thick of a flood, so some rounds race the end of a run.
      suspended = !suspended;
      await Promise.all([
        flood(),
        eventually(() => workflow.handle.signal(suspended ? 'suspend' : 'resume')),
        flood(),
      ]);
      expect((await workflow.idle()).state).toBe(suspended ? 'Suspended' : 'Settled');
    }

    const runs = await workflow.runs();
    expect(Math.max(...runs.map((events) => events.length))).toBeLessThan(1000);
    // Without the retry policy, a continued run could not survive an upgrade.
    expect(runs.at(-1)[0].workflowExecutionStartedEventAttributes.retryPolicy).toBeTruthy();
    expect((await workflow.handle.describe()).searchAttributes.PawlName).toEqual(['web']);
  });

  test.concurrent('carries its state, its since-when and an unstored suspend into the next run', async () => {
    const rollout = await create({ spec: { maxUnavailable: 0 }, settle: false });
    const { workflow } = rollout;
    const { since } = await workflow.reaches('Stuck');
    await workflow.idle();
    const hang = api.intercept(new RegExp(`^GET .*/${rollout.namespace}/zoneawareupdates`), () => undefined);
    const store = api.hold(new RegExp(`^PATCH .*/${rollout.namespace}/zoneawareupdates/web$`));
    // With a step hanging, these fill the history, and the suspend is what ends the run.
    while ((await workflow.handle.describe()).historyLength <= 500) {
      await workflow.flood();
    }
    await workflow.handle.signal('suspend');
    hang();

    const request = await store;
    const { memo, searchAttributes, historyLength } = await workflow.handle.describe();
    expect(historyLength).toBeLessThan(100);
    expect([memo.state, memo.since, searchAttributes.PawlState]).toEqual(['Stuck', since, ['Stuck']]);
    await request.pass();
    await workflow.reaches('Suspended');
  });

  test.concurrent('does not end over a signal that arrives as it finds its resource gone', async () => {
    const rollout = await create();
    await rollout.workflow.idle();
    const { runId } = await rollout.workflow.handle.describe();
    const held = api.hold(new RegExp(`^GET .*/${rollout.namespace}/zoneawareupdates`));
    await rollout.workflow.handle.signal('reconcile');
    const request = await held;
    await rollout.workflow.handle.signal('reconcile');
    request.response.end(JSON.stringify({ metadata: {}, items: [] }));
    await rollout.workflow.idle();
    expect(await rollout.workflow.handle.describe()).toMatchObject({ runId, status: { name: 'RUNNING' } });
  });

  test.concurrent(
    'ends with its resource, and a recreated name inherits nothing however soon it comes',
    async () => {
      const rollout = await create();
      for (let round = 0; round < 6; round++) {
        await rollout.workflow.handle.signal('suspend');
        await eventually(async () => expect(await annotation(rollout)).toBe('true'));
        await rollout.remove();
        if (round % 2) await rollout.workflow.ended();
        await rollout.createUpdate('web');
        await eventually(async () => expect((await rollout.status())?.updateRevision).toBeDefined());
        await rollout.workflow.reaches('Settled');
      }
      await rollout.remove();
      await rollout.workflow.ended();
      expect(rollout.deleted).toEqual([]);
    },
  );

  test.concurrent('comes back after it is terminated, with no change to its resource', async () => {
    const { workflow } = await create();
    const { runId } = await workflow.handle.describe();
    await workflow.handle.terminate();
    await eventually(async () => expect((await workflow.handle.describe()).runId).not.toBe(runId));
    await workflow.reaches('Settled');
  });

  test.concurrent('lets go of a resource that leaves the selector', async () => {
    const rollout = await create();
    await rollout.patch({ metadata: { labels: null } });
    await rollout.roll();
    await rollout.workflow.ended();
    await rollout.expectReplaced([]);
  });

  test.concurrent(
    'for the longest name has an id that fits, and is found by its search attributes',
    async () => {
      const namespace = await createNamespace();
      const name = 'n'.repeat(253);
      await kube.create(ZoneAwareUpdates, { metadata: { namespace, name, labels: installation.labels } });
      const query = `PawlCluster="${installation.name}" AND PawlKind="ZoneAwareUpdate" AND PawlNamespace="${namespace}" AND PawlName="${name}" AND PawlState="Stuck"`;
      const { workflowId } = await eventually(async () => {
        const { value } = await temporal.client.workflow.list({ query })[Symbol.asyncIterator]().next();
        expect(value).toBeDefined();
        return value;
      });
      expect(workflowId).toHaveLength(255);
      await new Workflow(temporal, workflowId).reaches('Stuck', /spec\.statefulset is missing/);
    },
  );
});
