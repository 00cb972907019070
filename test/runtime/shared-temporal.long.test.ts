import { status } from '@grpc/grpc-js';
import proto from '@temporalio/proto';
import { Temporal } from '../../clients/temporal/connection.ts';
import { replaceRun } from '../../clients/temporal/workflows.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { eventually } from '../support/eventually.ts';
import { exec, withInstallation } from '../support/pawl.ts';
import { Rollout } from '../support/rollout.ts';
import { sandbox, temporal, unique, workspace } from '../support/stack.ts';
import { temporalProxy } from '../support/temporal-proxy.ts';

const runOf = async ({ workflow }) => (await workflow.handle.describe()).runId;

/** Moves an installation to a new Temporal namespace, which has no search attributes. */
async function useNewNamespace(installation) {
  const namespace = unique('shared');
  await temporal.connection.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  installation.env = { TEMPORAL_NAMESPACE: namespace };
  installation.temporal = new Temporal({ namespace, connection: { address: sandbox.address } });
  workspace.signal.addEventListener('abort', () => void installation.temporal.close());
}

/** A way to Temporal on which `answer`, once set, stands in for the visibility store. */
async function visibilityProxy(answer?: number | Uint8Array) {
  let lists = 0;
  const { address } = await temporalProxy(sandbox.address, (method) => {
    const isList = method.endsWith('/ListWorkflowExecutions');
    lists += Number(isList);
    const down = typeof store.answer === 'number' && method.endsWith('/CountWorkflowExecutions');
    return isList || down ? store.answer : undefined;
  });
  const store = {
    answer,
    env: { TEMPORAL_ADDRESS: address },
    async sweeps(count: number) {
      const before = lists;
      await eventually(() => expect(lists).toBeGreaterThan(before + count));
    },
  };
  return store;
}

test.concurrent(
  'a watcher with a narrower scope replaces no run until the other watcher has gone, and then each run once',
  withInstallation(async (installation) => {
    installation.flags = ['--sweep-interval=500ms'];
    const [wide, worker] = await Promise.all([installation.start('watcher'), installation.start('worker')]);
    const rollouts = await Promise.all([1, 2].map(() => Rollout.create(installation, { replicas: 1 })));
    const [kept, released] = rollouts;
    const runs = await Promise.all(rollouts.map(runOf));
    const store = await visibilityProxy();
    const narrow = await installation.start('watcher', [`--namespace=${kept.namespace}`], store.env);
    const [doctor] = await Promise.all([installation.cli('doctor'), store.sweeps(3)]);
    expect(doctor.stdout).toMatch(/✗ Watchers .* differ in --namespace or --selector/);
    expect((await narrow.get('/readyz')).text).toContain('has another --namespace or --selector');
    expect(await Promise.all(rollouts.map(runOf))).toEqual(runs);

    // From here on, the list keeps showing the runs of the wider scope.
    const query = `TaskQueue = "${installation.name}/pawl-zone-aware-update"`;
    const list = await temporal.client.workflowService.listWorkflowExecutions({
      namespace: 'default',
      query,
    });
    expect(list.executions).toHaveLength(2);
    store.answer = proto.temporal.api.workflowservice.v1.ListWorkflowExecutionsResponse.encode(list).finish();
    await Promise.all([wide.kill(), worker.kill()]);
    await kept.workflow.handle.signal('suspend');
    await Promise.all([kept.roll(), released.roll()]);
    for (const [index, rollout] of rollouts.entries())
      await eventually(async () => expect(await runOf(rollout)).not.toBe(runs[index]));
    const { runId, memo, taskQueue } = await kept.workflow.handle.describe();
    // As a second watcher would, which described the old run at the same moment.
    await replaceRun(temporal, { clusterName: installation.name, taskQueue, target: memo.target }, runs[0]);

    await installation.start('worker');
    await Promise.all([kept.workflow.reaches('Suspended'), released.workflow.ended(), store.sweeps(3)]);
    expect(await runOf(kept)).toBe(runId);
    await kept.expectReplaced([]);
    await kept.workflow.handle.signal('resume');
    await kept.finished();
    await released.expectReplaced([]);
  }),
);

test.concurrent(
  'a first start terminates no workflow, though Temporal is slow to learn the search attributes',
  withInstallation(async (installation) => {
    await useNewNamespace(installation);
    const rollout = await Rollout.create(installation, { replicas: 1, settle: false });
    const names = ['web', 'a', 'b', 'c', 'd'];
    await Promise.all(names.slice(1).map((name) => rollout.createUpdate(name, { statefulset: name })));
    await installation.start('run', ['--sweep-interval=1s']);

    const count = async (query) => (await installation.temporal.client.workflow.count(query)).count;
    await eventually(async () =>
      expect(await count('PawlState IN ("Settled", "Waiting")')).toBe(names.length),
    );
    expect(await count()).toBe(names.length);
  }),
);

test.concurrent(
  'where search attributes are refused, Pawl works without them and prints a command that adds them',
  withInstallation(async (installation) => {
    await useNewNamespace(installation);
    const proxy = await temporalProxy(sandbox.address, (method) =>
      method.includes('OperatorService') ? status.PERMISSION_DENIED : undefined,
    );
    const pawl = await installation.start('run', ['--sweep-interval=1s'], {
      TEMPORAL_ADDRESS: proxy.address,
    });
    const rollout = await Rollout.create(installation, { replicas: 1 });
    await rollout.roll();
    await rollout.finished();
    const state = async () => (await rollout.workflow.handle.describe()).searchAttributes.PawlState;
    expect(await state()).toBeUndefined();
    const run = await runOf(rollout);

    const advice = pawl.logs.filter(({ msg }) => msg.includes('without search attributes'));
    expect(advice).toHaveLength(1);
    const args = advice[0].msg.split('with: temporal ')[1].split(' ');
    expect((await exec(await findProgram('temporal'), args)).code).toBe(0);
    await eventually(async () => expect(await state()).toEqual(['Settled']));
    expect(await runOf(rollout)).toBe(run);
  }),
);

test.concurrent(
  'with the visibility store down Pawl starts and works, and with it lagging the sweep signals nothing',
  withInstallation(async (installation) => {
    const store = await visibilityProxy(status.UNAVAILABLE);
    await installation.start('run', ['--sweep-interval=200ms'], store.env);
    const rollout = await Rollout.create(installation, { replicas: 1 });
    await rollout.roll();
    await rollout.finished();
    await rollout.workflow.handle.terminate();
    await rollout.workflow.reaches('Settled');

    // An empty list. The run began while the search attributes could not be checked, and now gets them.
    store.answer = new Uint8Array();
    await eventually(async () =>
      expect((await rollout.workflow.handle.describe()).searchAttributes.PawlState).toEqual(['Settled']),
    );
    await rollout.workflow.idle();
    // Enough to outlast the 5 s for which the sweep leaves a workflow that it has signalled.
    expect(await rollout.workflow.costOf(() => store.sweeps(30))).toMatchObject({ runs: 0, signals: 0 });
  }),
);

test.concurrent(
  'a throttled signal stays queued until Temporal takes it',
  withInstallation(async (installation) => {
    let refusals = 4;
    const proxy = await temporalProxy(sandbox.address, (method) =>
      method.includes('SignalWithStart') && refusals-- > 0 ? status.RESOURCE_EXHAUSTED : undefined,
    );
    await installation.start('run', ['--sweep-interval=1h'], { TEMPORAL_ADDRESS: proxy.address });
    const { workflow } = await Rollout.create(installation, { replicas: 1 });
    expect(refusals).toBeLessThan(0);
    expect(await workflow.signals()).toContain('retry');
  }),
);
