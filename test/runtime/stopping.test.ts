// How a virtual resource is suspended, and how a pass that cannot end is stopped.
import { readFileSync } from 'node:fs';
import { Suspensions } from '../../domain/suspension-kind.ts';
import { eventually } from '../support/eventually.ts';
import { lampSite } from '../support/lamp.ts';
import { pawl } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { kube, workspace } from '../support/stack.ts';

const api = await apiProxy();
const { installation, createLamp } = await lampSite({ KUBECONFIG: api.kubeconfig });
const running = await installation.start('run');

const suspension = (name) => kube.get(Suspensions, { name: `lamp.${name}` });

async function lit(name) {
  const lamp = await createLamp(name);
  await lamp.workflow.reaches('Settled');
  await lamp.workflow.idle();
  return lamp;
}

/** Terminates the workflow, and waits until its successor has ended a pass. */
async function lose({ workflow }) {
  const { runId } = await workflow.handle.describe();
  await workflow.handle.terminate();
  await eventually(async () => expect((await workflow.handle.describe()).runId).not.toBe(runId));
  return workflow.idle();
}

describe('the suspension of a virtual resource', () => {
  test.each([
    ['signalled', (handle) => handle.signal('suspend')],
    ['cancelled', (handle) => handle.cancel()],
  ])('is stored when %s, each time, and outlives the workflow', async (name, stop) => {
    const lamp = await lit(name);
    const { workflow } = lamp;
    await stop(workflow.handle);
    await workflow.reaches('Suspended');
    await workflow.handle.signal('resume');
    await workflow.reaches('Settled');
    expect([await suspension(name), await lamp.light()]).toEqual([undefined, 'on']);

    await stop(workflow.handle);
    await workflow.reaches('Suspended');
    expect((await suspension(name)).spec).toEqual({ kind: 'Lamp', name, by: expect.stringContaining('@') });
    expect(running.logs).toContainEqual(expect.objectContaining({ resource: name, msg: 'suspended' }));
    expect([(await lose(lamp)).state, await lamp.light()]).toEqual(['Suspended', 'off']);

    await kube.delete(Suspensions, (await suspension(name)).metadata);
    await workflow.reaches('Settled');
    expect(await lamp.light()).toBe('on');
  });

  test('outlives a reset of the workflow, which repeats an earlier resume', async () => {
    const { workflow } = await lit('reset');
    await workflow.handle.signal('resume');
    await workflow.idle();
    await kube.create(Suspensions, {
      metadata: { name: 'lamp.reset' },
      spec: { kind: 'Lamp', name: 'reset' },
    });
    await workflow.reaches('Suspended');

    const { runId } = await workflow.handle.describe();
    const [events] = await workflow.runs();
    await workflow.temporal.client.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: workflow.id, runId },
      workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
      requestId: runId,
    });
    expect((await workflow.idle()).state).toBe('Suspended');
    expect(await workflow.signals()).toContain('resume');
    expect(await suspension('reset')).toBeDefined();
  });

  test('can be made with kubectl alone, under any name', async () => {
    const lamp = await lit('by-hand');
    const spec = { kind: 'lamp', name: 'by-hand', by: 'ana', reason: 'it hums' };
    await kube.create(Suspensions, { metadata: { name: 'hum' }, spec });
    await lamp.workflow.reaches('Suspended');
    expect((await lamp.workflow.idle()).details).toEqual(['Suspension hum, by ana: it hums']);
    expect(await lamp.light()).toBe('off');

    await lamp.workflow.handle.signal('resume');
    await lamp.workflow.reaches('Settled');
    expect(await kube.get(Suspensions, { name: 'hum' })).toBeUndefined();
  });

  test('holds while it cannot be stored, and says how to install the kind', async () => {
    const lamp = await lit('early');
    const install = api.intercept(/^(GET|POST) .*\/suspensions(?!.*watch)/, ({ refuse }) =>
      refuse(404, 'not found'),
    );
    await lamp.workflow.handle.signal('suspend');
    await lamp.workflow.reaches('Stuck', /^Cannot store the suspension: .*pawl crds/);
    expect(await lamp.light()).toBe('off');

    install();
    await lamp.workflow.handle.signal('retry');
    await lamp.workflow.reaches('Suspended');
    expect([(await suspension('early')).spec.name, await lamp.light()]).toEqual(['early', 'off']);
  });

  test('that cannot be read stops every step, unless the kind is not installed', async () => {
    const allow = api.intercept(/^GET .*\/suspensions(?!.*watch)/, ({ refuse }) => refuse(403, 'forbidden'));
    const lamp = await createLamp('blind');
    await lamp.workflow.reaches('Stuck', /forbidden/);
    expect(await lamp.light()).toBeUndefined();

    const install = api.intercept(/^GET \/apis\/pawl\.dev\/v1alpha1$/, ({ refuse }) =>
      refuse(404, 'not found'),
    );
    await lamp.workflow.handle.signal('retry');
    await lamp.workflow.reaches('Settled');
    allow();
    install();
  });
});

test('a pass whose step cures nothing is Stuck after a few rounds, even if it catches every error', async () => {
  const lamp = await createLamp('loose', { colour: 'red', contact: 'loose' });
  await lamp.workflow.reaches('Stuck', /^Cannot tighten the bulb: nothing has changed after 6 tries/);
  const [events] = await lamp.workflow.runs();
  expect(events.findIndex((event) => event.timerStartedEventAttributes)).toBeLessThan(150);
  await lamp.edit({ contact: null });
  await lamp.workflow.reaches('Settled');
  // The watcher's signal did not end the backoff, since in a fight it would follow every write.
  expect((await lamp.workflow.runs()).flat().filter((event) => event.timerCanceledEventAttributes)).toEqual(
    [],
  );
});

test.each([
  ['lamp.js', 'finish: (step) =>', 'reportFailure: (step) =>', /step of its own named reportFailure/],
  ['lamp-workflow.js', 'const Switchboard', 'const switchboard', /export const Switchboard = lifecycle/],
])('a slip in %s is refused at the start: %s', async (file, from, to, message) => {
  const prefix = file.length;
  for (const each of ['lamp.js', 'lamp-workflow.js']) {
    const source = readFileSync(workspace.path(each), 'utf8').replace('./lamp-', `./${prefix}lamp-`);
    await workspace.write(prefix + each, each === file ? source.replace(from, to) : source);
  }
  const args = ['worker', `--load=${workspace.path(`${prefix}lamp.js`)}`, '--listen=127.0.0.1:0'];
  expect(await pawl([...args, `--cluster-name=${installation.name}`])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});
