import { join } from 'node:path';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { packageRoot } from '../../clients/package-root.ts';
import { startTemporal } from '../../sandbox/temporal.ts';
import { exec, withInstallation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { connectTemporal, workspace } from '../support/stack.ts';

const fixture = (name) => join(packageRoot, 'test/fixtures', name);
const built = await exec(process.execPath, [
  '--input-type=module',
  '--eval',
  `import { writeFileSync } from 'node:fs';
   import { pathToFileURL } from 'node:url';
   import { buildBundle } from './dist/workers/bundle.js';
   const workflows = pathToFileURL(process.argv[1]);
   writeFileSync(process.argv[2], await buildBundle({ workflows, reconcilers: [] }));`,
  fixture('next-release-workflow.js'),
  workspace.path('next.bundle.js'),
]);
if (built.code !== 0) throw new Error(built.stderr);

const startNextRelease = (installation) =>
  installation.start('worker', [], { NEXT_WORKFLOWS: workspace.path('next.js') }, fixture('next-release.js'));

test.concurrent(
  'incompatible code takes over from a worker that died holding a workflow task',
  withInstallation(async (installation) => {
    // By default Temporal reports the workflow after five failed tasks, each of which takes 10 s to time out.
    const dynamicConfig = { 'system.numConsecutiveWorkflowTaskProblemsToTriggerSearchAttribute': 2 };
    const server = await startTemporal(workspace, { untuned: true, dynamicConfig });
    installation.env = { TEMPORAL_ADDRESS: server.address };
    installation.temporal = connectTemporal(server.address);
    const [old] = await Promise.all([
      installation.start('worker'),
      installation.start('watcher', ['--sweep-interval=1s']),
    ]);
    const rollout = await Rollout.create(installation, { replicas: 1 });
    await rollout.workflow.idle();
    await old.kill();
    await rollout.roll();

    // Taking the task and never answering is all that Temporal sees of a kill at the worst moment.
    const poll = {
      namespace: 'default',
      identity: 'doomed',
      taskQueue: { name: `${installation.name}/pawl-zone-aware-update` },
    };
    const task = await installation.temporal.call(
      ({ workflowService }) => workflowService.pollWorkflowTaskQueue(poll),
      60_000,
    );
    expect(task.workflowExecution.workflowId).toBe(rollout.workflow.id);

    await startNextRelease(installation);
    await rollout.finished();
    expect(rollout.deleted).toEqual([0]);
  }),
);

test.concurrent(
  'incompatible code takes over mid-rollout, and the old code takes over again after a rollback',
  withInstallation(async (installation) => {
    // With no sweep in the test's lifetime, the workflow's own retry policy has to do it.
    const api = await apiProxy();
    const [old] = await Promise.all([
      installation.start('worker', [], { KUBECONFIG: api.kubeconfig }),
      installation.start('watcher', ['--sweep-interval=1h']),
    ]);
    const rollout = await Rollout.create(installation, {
      replicas: 6,
      simulate: { [SIMULATE.startMs]: '700' },
    });
    const held = api.hold(/^DELETE .*\/web-3\b/);
    await rollout.roll();
    const firstDelete = await held;
    const stopped = old.daemon.stop('SIGTERM');
    await old.notReady(/stopping/);
    await firstDelete.pass();
    await stopped;

    const next = await startNextRelease(installation);
    await rollout.finished();
    expect(rollout.batches).toEqual([[3], [0], [4, 1], [5, 2]]);
    expect(await rollout.workflow.activities()).toEqual(expect.arrayContaining(['deleteBatch', 'replace']));

    await rollout.workflow.idle();
    await next.daemon.stop('SIGTERM');
    await installation.start('worker');
    await rollout.edit({ maxUnavailable: 0 });
    await rollout.workflow.reaches('Stuck', /Cannot plan the next batch/);
  }),
);

test.concurrent.each([
  ['a suspend signal', (handle) => handle.signal('suspend')],
  ['a cancellation', (handle) => handle.cancel()],
])('%s is honoured even though it is what fails the old run', (_, stop) =>
  withInstallation(async (installation) => {
    const [old] = await Promise.all([installation.start('worker'), installation.start('watcher')]);
    const rollout = await Rollout.create(installation, { replicas: 1 });
    await rollout.workflow.idle();
    await old.daemon.stop('SIGTERM');
    await stop(rollout.workflow.handle);
    await rollout.roll();

    await startNextRelease(installation);
    await rollout.workflow.reaches('Suspended');
    expect(await rollout.workflow.runs()).toHaveLength(2);
    await rollout.expectReplaced([]);
  })(),
);
