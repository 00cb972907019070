// The lifecycle loop with a real watcher and worker. test/workflows has what needs neither.
import { replaceRun } from '../../clients/temporal/workflows.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { eventually } from '../support/eventually.ts';
import { Installation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { createNamespace, kube, temporal } from '../support/stack.ts';
import { Workflow } from '../support/workflow.ts';

const SUSPENDED = 'pawl.dev/suspended';

const api = await apiProxy();
const installation = new Installation(['--sweep-interval=1s'], { KUBECONFIG: api.kubeconfig });
await installation.start('run');
const create = () => Rollout.create(installation, { replicas: 1 });
const annotation = async (rollout) => (await rollout.update()).metadata.annotations?.[SUSPENDED];
const closed = ({ response }) => eventually(() => expect(response.destroyed).toBe(true));

describe('signals', () => {
  test.concurrent('retry aborts a hanging request and starts afresh, and so does an edit', async () => {
    const rollout = await create();
    const { workflow } = rollout;
    async function interrupt(change) {
      await workflow.idle();
      const held = api.hold(new RegExp(`^GET .*/${rollout.namespace}/statefulsets/`));
      await workflow.handle.signal('reconcile');
      const request = await held;
      await change();
      await closed(request);
    }
    await interrupt(() => workflow.handle.signal('retry'));
    expect(await workflow.idle()).toMatchObject({ state: 'Settled', failures: 0 });
    await interrupt(() => rollout.edit({ statefulset: 'other' }));
    await workflow.reaches('Waiting', /StatefulSet other/);
    const events = (await workflow.runs()).flat();
    expect(events.filter((event) => event.activityTaskCancelRequestedEventAttributes)).toHaveLength(2);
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
});

describe('a workflow', () => {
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
        // Until a pass over the new resource has ended, a suspend could be meant for the old one.
        expect((await rollout.workflow.idle()).state).toBe('Settled');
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

  test.concurrent('that was started under another selector is replaced', async () => {
    const { workflow } = await create();
    const { runId, taskQueue, memo } = await workflow.handle.describe();
    const target = { ...memo.target, scope: { selector: `installation in (${installation.name})` } };
    await replaceRun(
      temporal,
      { clusterName: installation.name, taskQueue, target, searchAttributes: true },
      runId,
    );
    await eventually(async () => expect((await workflow.handle.describe()).memo.target).toEqual(memo.target));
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
