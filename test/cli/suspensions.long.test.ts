// Suspending a virtual resource. Its cluster is this file's own, and the shared one stands for another on the same Temporal.
import { copyFileSync } from 'node:fs';
import { SUSPENSION_CRD, Suspensions } from '../../domain/suspension-kind.ts';
import { startApiServer, writeKubeconfig } from '../../sandbox/control-plane.ts';
import { grant } from '../../sandbox/rbac.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { policyRule, watcherPermissions, workerPermissions } from '../../starters/permissions.ts';
import lampController from '../fixtures/lamp.js';
import { eventually } from '../support/eventually.ts';
import { fixtureBundle } from '../support/fixture-bundle.ts';
import { cliInProcess } from '../support/in-process-cli.ts';
import { lampSite } from '../support/lamp.ts';
import { apiProxy, tcpProxy } from '../support/proxies.ts';
import { kube as otherKube, sandbox, workspace } from '../support/stack.ts';

const [plane, bundle] = await Promise.all([startApiServer(workspace), fixtureBundle()]);
const { kube } = plane;
copyFileSync(bundle, workspace.path('lamp-workflow.bundle.js'));

// Each role has the permissions that the chart would give it, and no others.
await grant(kube, 'pawl-watcher', watcherPermissions(lampController, { lampNamespace: '' }).map(policyRule));
await grant(kube, 'pawl-worker', workerPermissions(lampController).map(policyRule));
const api = await apiProxy(plane.admin, (agent) => agent.replace('/', '-'));
const { installation, createLamp, cli: asProcess } = await lampSite({ KUBECONFIG: api.kubeconfig }, kube);
await installation.start('run');
const lamp = await createLamp('hall');
const { workflow } = lamp;
await workflow.reaches('Settled');

const closed = await tcpProxy(sandbox.address);
closed.down();
const NO_TEMPORAL = { TEMPORAL_ADDRESS: closed.address };
const NO_KUBECONFIG = { KUBECONFIG: '', KUBERNETES_SERVICE_HOST: '', HOME: '/nonexistent' };
const cli = (line, env = {}) =>
  cliInProcess(installation, line, { ...installation.env, KUBECONFIG: plane.kubeconfig, ...env });
const fails = (code, text) => ({ code, stderr: expect.stringMatching(text) });
const stored = async () => (await kube.list(Suspensions)).map(({ metadata }) => metadata.name);
const sentByCli = async () =>
  (await workflow.runs())
    .flat()
    .flatMap(({ workflowExecutionSignaledEventAttributes: signal }) =>
      signal?.identity.startsWith('pawl-cli') ? signal.signalName : [],
    );

/** Temporal keeps a signal out of the history while a workflow task runs, and answers a query only after that. */
const allSentByCli = () => workflow.idle().then(sentByCli);

/** Every pass that is let through turns the light on. */
async function expectHeld() {
  await workflow.reconciled();
  expect(await lamp.light()).toBe('off');
}

async function resumed() {
  await workflow.reaches('Settled');
  expect(await lamp.light()).toBe('on');
}

afterAll(() => installation.stop());

test('where the kind is not installed, suspend says how to install it, and the workflow holds until resumed', async () => {
  await eventually(async () => expect((await cli('get lamp')).stdout).toContain('hall'));
  expect(await cli('suspend lamp/hall')).toMatchObject(fails(1, /pawl: only the workflow holds.*pawl crds/));
  await workflow.reaches('Stuck', /not installed/);
  await expectHeld();
  expect(await cli('resume lamp/hall', NO_TEMPORAL)).toMatchObject({
    stdout: '',
    ...fails(1, /cannot be asked/),
  });
  expect(await cli('resume lamp/hall')).toEqual({ code: 0, stdout: 'Resumed Lamp hall\n', stderr: '' });
  await resumed();
});

describe('with the kind installed', () => {
  beforeAll(() => installCrds(kube, [SUSPENSION_CRD]));

  test('a mistyped name is refused, short of --force', async () => {
    for (const command of ['suspend', 'resume'])
      expect(await cli(`${command} lamp/hal`)).toMatchObject(fails(1, /hal has no workflow/));
    expect(await stored()).toEqual([]);
    expect((await cli('suspend lamp/hal --force')).code).toBe(0);
    expect(await stored()).toEqual(['lamp.hal']);
    expect((await cli('resume lamp/hal')).code).toBe(0);
  });

  test('with no kubeconfig, the worker stores the signal', async () => {
    expect((await asProcess('suspend lamp/hall', NO_KUBECONFIG)).code).toBe(0);
    expect(await stored()).toEqual(['lamp.hall']);
    expect((await cli('resume lamp/hall', { KUBECONFIG: 'mistyped.yaml' })).code).toBe(1);
    expect(await stored()).toEqual(['lamp.hall']);
    expect((await asProcess('resume lamp/hall', NO_KUBECONFIG)).code).toBe(0);
    expect(await stored()).toEqual([]);
  });

  test('resume fails while a Suspension of the whole kind holds the resource', async () => {
    const { metadata } = await kube.create(Suspensions, {
      metadata: { name: 'all' },
      spec: { kind: 'Lamp' },
    });
    await cli('suspend lamp/hall');
    expect(await cli('resume lamp/hall')).toMatchObject({
      stdout: '',
      ...fails(1, /still suspended.*kubectl delete suspensions\.pawl\.dev all/),
    });
    expect(await stored()).toEqual(['all']);
    await kube.delete(Suspensions, metadata);
  });

  test('no command reaches the workflow through another cluster’s kubeconfig, or a named one that cannot be checked', async () => {
    await cli('suspend lamp/hall');
    await workflow.reaches('Suspended');
    const before = await allSentByCli();
    const [stranger, down] = await Promise.all([
      writeKubeconfig(workspace.path('stranger'), { ...sandbox.admin, as: 'stranger' }),
      writeKubeconfig(workspace.path('down'), { server: `http://${closed.address}` }),
    ]);
    const lines = ['resume', 'suspend', 'retry', 'reconcile'].map((command) => `${command} lamp/hall`);
    for (const line of [...lines, 'suspend lamp/hall2 --force', 'uninstall --yes'])
      expect(await cli(line, { KUBECONFIG: sandbox.kubeconfig })).toMatchObject(fails(2, /another cluster/));
    for (const [line, env] of [
      [`resume lamp/hall --kubeconfig ${stranger}`],
      [`retry lamp/hall --kubeconfig ${down}`],
      ['resume lamp/hall', { KUBECONFIG: stranger }],
    ])
      expect(await cli(line, env)).toMatchObject(
        fails(1, /could reach another cluster.*temporal workflow signal/),
      );
    expect([await allSentByCli(), await stored()]).toEqual([before, ['lamp.hall']]);
    for (const name of ['lamp.hall', 'lamp.hall2'])
      expect(await otherKube.get(Suspensions, { name })).toBeUndefined();

    // These two need only Temporal.
    expect(await cli('retry lamp/hall', { KUBECONFIG: down })).toMatchObject(fails(0, /Warning: going by/));
    expect((await asProcess('reconcile lamp/hall', NO_KUBECONFIG)).code).toBe(0);
    expect(await allSentByCli()).toEqual([...before, 'retry', 'reconcile']);
    await cli('resume lamp/hall');
    await resumed();
  });

  test('a suspension made with Temporal down outlasts termination and cancellation', async () => {
    expect(await cli('suspend lamp/hall', NO_TEMPORAL)).toMatchObject(fails(0, /Stored as a Suspension/));
    await workflow.reaches('Suspended');
    for (const end of ['terminate', 'cancel']) {
      const { runId } = await workflow.handle.describe();
      await workflow.handle[end]();
      await eventually(async () => expect((await workflow.handle.describe()).runId).not.toBe(runId));
      await workflow.reaches('Suspended');
      await expectHeld();
    }
    const [{ spec }] = await kube.list(Suspensions);
    expect(spec.by).not.toMatch(/^pawl-cli/);
    expect((await cli('describe lamp/hall')).stdout).toContain(`by ${spec.by}`);

    expect((await cli('resume lamp/hall', NO_TEMPORAL)).code).toBe(0);
    await resumed();
  });

  test('a suspension can be made with kubectl alone, under any name', async () => {
    const spec = { kind: 'lamp', name: 'hall', by: 'ana', reason: 'it hums' };
    await kube.create(Suspensions, { metadata: { name: 'hum' }, spec });
    await workflow.reaches('Suspended');
    expect((await workflow.idle()).details).toEqual(['Suspension hum, by ana: it hums']);
    expect(await lamp.light()).toBe('off');

    await workflow.handle.signal('resume');
    await resumed();
    expect(await stored()).toEqual([]);
  });

  test('with the signals off, resume ends a suspension that the workflow had not stored, and suspend works', async () => {
    const allow = api.intercept(/^POST .*\/suspensions/, ({ refuse }) => refuse(403, 'not now'));
    await workflow.handle.signal('suspend');
    await workflow.reaches('Stuck', /not now/);
    await Promise.all(installation.processes.map(({ daemon }) => daemon.stop('SIGTERM')));
    await installation.start('run', ['--suspend-signals=false']);
    await expectHeld();

    // The worker's attempt to store it waits until the command has sent its signal.
    const before = (await sentByCli()).length;
    allow();
    api.intercept(/^POST .*\/suspensions/, async ({ pass }) => {
      await eventually(async () => expect((await sentByCli()).length).toBeGreaterThan(before));
      await pass();
    });
    expect(await cli('resume lamp/hall')).toMatchObject({ code: 0, stderr: '' });
    await resumed();

    expect((await cli('suspend lamp/hall')).code).toBe(0);
    await workflow.reaches('Suspended');
  });
});
