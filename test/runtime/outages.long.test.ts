import { copyFileSync } from 'node:fs';
import { announce, listWatchers } from '../../clients/temporal/presence.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { startTemporal } from '../../sandbox/temporal.ts';
import { eventually } from '../support/eventually.ts';
import { withInstallation } from '../support/pawl.ts';
import { apiProxy, tcpProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { connectTemporal, sandbox, unique, workspace } from '../support/stack.ts';

const SLOW = { [SIMULATE.startMs]: '700' };
const SIX = [[3], [0], [4, 1], [5, 2]];

const portOf = ({ address }) => Number(address.split(':')[1]);

/** Copies a frozen server's database, and returns the copy's path. */
function backUp({ daemon, dbFile }) {
  const backup = `${dbFile}.backup`;
  process.kill(daemon.pid, 'SIGSTOP');
  for (const suffix of ['', '-wal']) copyFileSync(dbFile + suffix, backup + suffix);
  process.kill(daemon.pid, 'SIGCONT');
  return backup;
}

test.concurrent(
  'a rollout that began after Temporal’s backup moves once that is restored, and a plain restart costs no signal',
  withInstallation(async (installation) => {
    let server = await startTemporal(workspace, { untuned: true });
    const restart = async (dbFile) => {
      await server.daemon.stop('SIGKILL');
      server = await startTemporal(workspace, {
        untuned: true,
        port: portOf(server),
        dbFile,
      });
    };
    const api = await apiProxy();
    const env = { TEMPORAL_ADDRESS: server.address };
    installation.temporal = connectTemporal(server.address);
    // With no sweep in the test's lifetime, the watcher has to notice as Temporal comes back.
    const pawl = await installation.start('run', ['--sweep-interval=1h'], {
      ...env,
      KUBECONFIG: api.kubeconfig,
    });
    const rollout = await Rollout.create(installation, { replicas: 1 });
    await rollout.workflow.idle();
    const losses = () => pawl.logs.filter(({ msg }) => msg.includes('Temporal has lost signals'));

    const backup = backUp(server);
    // The pods stay as they are, so no later event can wake the workflow.
    const held = api.hold(/^DELETE /);
    await rollout.roll();
    await held;
    await restart(backup);
    await rollout.finished();
    // The worker can finish the rollout before the watcher has noticed the loss and sent its own signal.
    await eventually(() => expect(losses()).toHaveLength(1));
    const caughtUp = () =>
      eventually(async () =>
        expect((await installation.cli('doctor', env)).stdout).toContain('✓ Watchers for zone-aware-update'),
      );
    await caughtUp();
    await eventually(async () =>
      expect((await pawl.get('/metrics')).text).toContain('pawl_signal_queue_depth 0'),
    );

    await rollout.workflow.idle();
    // From the log, since the worker may still replace the run that it had cached, and with it the history.
    const signalled = () => pawl.logs.filter(({ msg }) => msg === 'signalled').length;
    const before = signalled();
    await restart(backup);
    await caughtUp();
    expect([losses().length, signalled()]).toEqual([1, before]);
    await server.daemon.stop();
  }),
);

test.concurrent(
  'a watcher’s poll fails when its connection breaks, though Temporal is back at once',
  async () => {
    const link = await tcpProxy(sandbox.address);
    const [temporal, clusterName] = [connectTemporal(link.address), unique('c')];
    const me = { id: 'i', name: 'n', cluster: 'c', scope: 's', controllers: ['x'], since: 1, behind: false };
    const poll = announce(temporal, clusterName, me, workspace.signal);
    await eventually(async () => expect(await listWatchers(temporal, clusterName)).toHaveLength(1));

    link.down();
    link.up();
    await expect(poll).rejects.toThrow(link.address);
    await expect(poll).rejects.not.toThrow('no answer');
  },
);

test.concurrent(
  'a worker that outlives a restore of Temporal drops no signal, though no watcher saw the restore',
  withInstallation(async (installation) => {
    const server = await startTemporal(workspace, { untuned: true });
    installation.env = { TEMPORAL_ADDRESS: server.address };
    installation.temporal = connectTemporal(server.address);
    const [watcher, worker] = await Promise.all([
      installation.start('watcher'),
      installation.start('worker'),
    ]);
    const rollouts = await Promise.all([1, 2].map(() => Rollout.create(installation, { replicas: 1 })));
    const [ahead, level] = rollouts.map(({ workflow }) => workflow);
    await watcher.kill();
    await Promise.all([ahead.idle(), level.idle()]);
    const { runId } = await level.handle.describe();
    // Temporal writes no task for an update that is rejected, which must not look like a loss.
    await expect(level.handle.executeUpdate('retry')).rejects.toThrow();

    const dbFile = backUp(server);
    for (let passes = 0; passes < 5; passes++) await ahead.reconciled();
    await server.daemon.stop('SIGKILL');
    const restored = await startTemporal(workspace, { untuned: true, port: portOf(server), dbFile });
    await eventually(() => ahead.handle.signal('suspend'));
    await ahead.reaches('Suspended');
    // The new run can be Suspended before the worker has heard that it began, and has logged so.
    await eventually(() =>
      expect(worker.logs.filter(({ msg }) => msg.startsWith('replacing a workflow'))).toHaveLength(1),
    );
    expect((await level.handle.describe()).runId).toBe(runId);
    await restored.daemon.stop();
  }),
);

test.concurrent(
  'a worker killed between two deletes of a batch, or before recording one, replaces no pod twice',
  withInstallation(async (installation) => {
    const api = await apiProxy();
    installation.env = { KUBECONFIG: api.kubeconfig };
    let [worker] = await Promise.all([installation.start('worker'), installation.start('watcher')]);
    const rollout = await Rollout.create(installation, { replicas: 6, simulate: SLOW });
    const crash = async () => {
      await worker.kill();
      worker = installation.launch('worker');
    };

    const midBatch = api.hold(/^DELETE .*\/web-1\b/);
    await rollout.roll();
    await midBatch;
    await eventually(() => expect(rollout.deleted).toContain(4));
    const lastBatch = api.hold(/^DELETE .*\/web-2\b/);
    await crash();

    const lastDelete = await lastBatch;
    const record = api.hold(/^PATCH .*zoneawareupdates/);
    await lastDelete.pass();
    await record;
    await crash();

    await rollout.finished();
    expect(rollout.deleted.toSorted()).toEqual([0, 1, 2, 3, 4, 5]);
    const recorded = api.seen(/^PATCH .*zoneawareupdates/).map(({ body }) => JSON.parse(body).status);
    expect(recorded.find(({ updateStep }) => updateStep === 3).deletedReplicas).toBe(2);
    expect(Math.max(...recorded.map(({ updateStep = 0 }) => updateStep))).toBe(4);
  }),
);

test.concurrent(
  'a watcher killed mid-rollout misses nothing that changed while it was down',
  withInstallation(async (installation) => {
    const api = await apiProxy();
    const [watcher] = await Promise.all([
      installation.start('watcher', ['--sweep-interval=1s']),
      installation.start('worker', [], { KUBECONFIG: api.kubeconfig }),
    ]);
    const [rollout, edited, removed, added] = await Promise.all([
      Rollout.create(installation, { replicas: 6, simulate: SLOW }),
      Rollout.create(installation, { replicas: 1 }),
      Rollout.create(installation, { replicas: 1 }),
      Rollout.create(installation, { replicas: 1, spec: null }),
    ]);
    const held = api.hold(/^DELETE .*\/web-3\b/);
    await rollout.roll();
    const firstDelete = await held;
    await watcher.kill();
    await firstDelete.pass();
    await Promise.all([
      edited.edit({ maxUnavailable: 0 }),
      removed.remove(),
      added.roll(),
      added.createUpdate('web'),
    ]);

    // Two at once are harmless.
    await Promise.all([1, 2].map(() => installation.start('watcher', ['--sweep-interval=1s'])));
    await Promise.all([
      rollout.finished(),
      edited.workflow.reaches('Stuck'),
      removed.workflow.ended(),
      added.finished(),
    ]);
    expect(rollout.batches).toEqual(SIX);
  }),
);

test.concurrent(
  'an unreachable Temporal is reported and retried, and changes made meanwhile are acted on',
  withInstallation(async (installation) => {
    const proxy = await tcpProxy(sandbox.address);
    proxy.down();
    // With no sweep in the test's lifetime, only the queue can deliver the change.
    const pawl = installation.launch('run', ['--sweep-interval=1h'], { TEMPORAL_ADDRESS: proxy.address });
    await pawl.notReady(/\[-\] temporal: Temporal at 127/);
    expect((await pawl.get('/healthz')).status).toBe(200);
    proxy.up();
    await pawl.ready();
    const rollout = await Rollout.create(installation);

    proxy.down();
    await rollout.roll();
    await pawl.notReady(/\[-\] temporal/);
    await eventually(async () =>
      expect((await pawl.get('/metrics')).text).toContain('pawl_signal_queue_depth 1'),
    );
    await eventually(() => expect(pawl.logs.map(({ msg }) => msg)).toContain('cannot signal yet'));
    await rollout.expectReplaced([]);
    proxy.up();
    await rollout.finished();
    await pawl.ready();
    expect(pawl.logs).toContainEqual(expect.objectContaining({ level: 'warn', part: 'temporal' }));
  }),
);

test.concurrent(
  'an unreachable API server is reported and retried, and changes made meanwhile are acted on',
  withInstallation(async (installation) => {
    const api = await apiProxy();
    const down = () => {
      const up = api.intercept(/./, ({ response }) => response.destroy());
      api.cut();
      return up;
    };
    let up = down();
    const pawl = installation.launch('run', [], { KUBECONFIG: api.kubeconfig });
    await pawl.notReady(/\[-\] kubernetes: GET http:\/\/127/);
    up();
    await pawl.ready();
    const rollout = await Rollout.create(installation);

    up = down();
    await rollout.roll();
    await pawl.notReady(/\[-\] watch pods/);
    up();
    await rollout.finished();
    await pawl.ready();
  }),
);

test.concurrent(
  'a rollout carries on from where it was when Temporal loses its whole database',
  withInstallation(async (installation) => {
    const first = await startTemporal(workspace, { untuned: true });
    const api = await apiProxy();
    installation.temporal = connectTemporal(first.address);
    await installation.start('run', ['--sweep-interval=1s'], {
      TEMPORAL_ADDRESS: first.address,
      KUBECONFIG: api.kubeconfig,
    });
    const rollout = await Rollout.create(installation, { replicas: 6, simulate: SLOW });
    const held = api.hold(/^DELETE .*\/web-0\b/);
    await rollout.roll();
    const request = await held;
    await first.daemon.stop();
    await request.pass();

    const second = await startTemporal(workspace, {
      untuned: true,
      port: portOf(first),
    });
    await rollout.finished();
    expect(rollout.batches).toEqual(SIX);
    await eventually(async () =>
      expect((await rollout.workflow.handle.describe()).searchAttributes.PawlState).toEqual(['Settled']),
    );
    await second.daemon.stop();
  }),
);

test.concurrent(
  'SIGTERM lets a running step finish, then exits 0',
  withInstallation(async (installation) => {
    const api = await apiProxy();
    const pawl = await installation.start('run', [], { KUBECONFIG: api.kubeconfig });
    const rollout = await Rollout.create(installation);
    const held = api.hold(/^DELETE /);
    await rollout.roll();
    const request = await held;
    const exited = pawl.daemon.stop('SIGTERM');
    await pawl.notReady(/stopping/);
    await request.pass();

    expect(await exited).toBe(0);
    expect((await rollout.status()).updateStep).toBe(1);
    expect(pawl.daemon.output.trim().split('\n')).toHaveLength(pawl.logs.length);
  }),
);
