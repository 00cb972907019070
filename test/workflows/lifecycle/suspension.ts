// How `suspend` and `resume` reach Kubernetes.
import { replaceRun } from '../../../clients/temporal/workflows.ts';
import { Suspensions } from '../../../domain/suspension-kind.ts';
import { eventually } from '../../support/eventually.ts';
import { pawlInProcess } from '../../support/in-process-cli.ts';
import { kube, temporal } from '../../support/stack.ts';
import { hostedLamp, hostedResource } from './hosted.ts';
import { CLUSTER, newQueue, startWorker } from './worker.ts';

const suspension = ({ name }) => kube.get(Suspensions, { name: `lamp.${name}` });

async function lit() {
  const lamp = await hostedLamp();
  await lamp.workflow.start();
  expect((await lamp.workflow.idle()).state).toBe('Settled');
  return lamp;
}

test.concurrent(
  'the last of suspend and resume wins, also when all arrive before the first workflow task',
  async () => {
    const taskQueue = newQueue();
    const { workflow } = await hostedResource(undefined, { taskQueue });
    await workflow.start();
    await workflow.reaches('Progressing', /for a worker/);
    for (const signal of ['suspend', 'resume', 'nonsense', 'suspend']) await workflow.signal(signal);
    await startWorker(taskQueue);
    await workflow.reaches('Suspended');
  },
);

test.concurrent.each([
  ['in its own run', false],
  ['in a run that was then replaced', true],
])(
  'a signal that waited for a worker %s yields to a newer annotation, and does not pass to a recreated name',
  async (_, replaced) => {
    const SUSPENDED = { 'pawl.dev/suspended': 'true' };
    const taskQueue = newQueue();
    const stop = await startWorker(taskQueue, { maxCachedWorkflows: 0 });
    const all = await Promise.all([1, 2, 3].map(() => hostedResource(undefined, { taskQueue })));
    const [annotated, recreated, again] = all;
    const states = () => Promise.all(all.map(async ({ workflow }) => (await workflow.idle()).state));
    await again.annotate(SUSPENDED);
    await Promise.all(all.map(({ workflow }) => workflow.start()));
    expect(await states()).toEqual(['Settled', 'Settled', 'Suspended']);

    await stop();
    await annotated.workflow.signal('resume');
    await recreated.workflow.signal('suspend');
    await again.workflow.signal('resume');
    // Kubernetes keeps times to the second.
    const second = Math.ceil(Date.now() / 1000) * 1000;
    await eventually(() => expect(Date.now()).toBeGreaterThan(second));
    await annotated.annotate(SUSPENDED);
    await recreated.recreate();
    // Suspending once more counts too, even when the workflow cannot be told.
    await pawlInProcess(['suspend', 'zau/web', '-n', again.namespace, '--cluster-name=mistaken']);
    for (const { workflow } of replaced ? all : []) {
      const start = { clusterName: CLUSTER, taskQueue, target: workflow.target, searchAttributes: true };
      await replaceRun(temporal, start, await workflow.runId());
    }

    await startWorker(taskQueue);
    expect(await states()).toEqual(['Suspended', 'Settled', 'Suspended']);
  },
);

describe('the suspension of a virtual resource', () => {
  test.concurrent.each([
    ['signalled', (handle) => handle.signal('suspend')],
    ['cancelled', (handle) => handle.cancel()],
  ])('is stored when %s, each time, and outlives the workflow', async (_, stop) => {
    const lamp = await lit();
    const { workflow, name } = lamp;
    await stop(workflow.handle);
    await workflow.reaches('Suspended');
    await workflow.signal('resume');
    await workflow.reaches('Settled');
    expect([await suspension(lamp), await lamp.light()]).toEqual([undefined, 'on']);

    await stop(workflow.handle);
    await workflow.reaches('Suspended');
    expect((await suspension(lamp)).spec).toEqual({ kind: 'Lamp', name, by: expect.stringContaining('@') });
    expect(lamp.logs).toContainEqual(expect.objectContaining({ resource: name, msg: 'suspended' }));
    await workflow.handle.terminate();
    await workflow.start();
    expect([(await workflow.idle()).state, await lamp.light()]).toEqual(['Suspended', 'off']);

    await kube.delete(Suspensions, (await suspension(lamp)).metadata);
    expect([(await workflow.reconciled()).state, await lamp.light()]).toEqual(['Settled', 'on']);
  });

  test.concurrent('outlives a reset of the workflow, which repeats an earlier resume', async () => {
    const lamp = await lit();
    const { workflow, name } = lamp;
    await workflow.signal('resume');
    await workflow.idle();
    await kube.create(Suspensions, { metadata: { name: `lamp.${name}` }, spec: { kind: 'Lamp', name } });
    expect((await workflow.reconciled()).state).toBe('Suspended');

    const runId = await workflow.runId();
    const [events] = await workflow.runs();
    await workflow.temporal.client.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: workflow.id, runId },
      workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
      requestId: runId,
    });
    expect((await workflow.idle()).state).toBe('Suspended');
    expect(await workflow.signals()).toContain('resume');
    expect(await suspension(lamp)).toBeDefined();
  });

  test.concurrent('holds while it cannot be stored, and says how to install the kind', async () => {
    const lamp = await lit();
    const install = lamp.api.intercept(/\/suspensions/, ({ refuse }) => refuse(404, 'not found'));
    await lamp.workflow.signal('suspend');
    await lamp.workflow.reaches('Stuck', /^Cannot store the suspension: .*pawl crds/);
    expect(await lamp.light()).toBe('off');

    install();
    await lamp.workflow.signal('retry');
    await lamp.workflow.reaches('Suspended');
    expect([(await suspension(lamp)).spec.name, await lamp.light()]).toEqual([lamp.name, 'off']);
  });

  test.concurrent('that cannot be read stops every step, unless the kind is not installed', async () => {
    const { workflow, api, light } = await hostedLamp();
    api.intercept(/^GET .*\/suspensions/, ({ refuse }) => refuse(403, 'forbidden'));
    await workflow.start();
    await workflow.reaches('Stuck', /forbidden/);
    expect(await light()).toBeUndefined();

    api.intercept(/^GET \/apis\/pawl\.dev\/v1alpha1$/, ({ refuse }) => refuse(404, 'not found'));
    await workflow.signal('retry');
    await workflow.reaches('Settled');
  });
});
