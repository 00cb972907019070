// What evaluating a large cluster costs a real worker. Run `npm run setup` first. Linux only.
// Arguments name clusters by shape and nodes, each with 30 pods: `node bench/provisioner.js packed-5000`.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { onInterrupt } from '../dist/cli/interrupt.js';
import { Temporal } from '../dist/clients/temporal/connection.js';
import { writeKubeconfig } from '../dist/sandbox/control-plane.js';
import { packageRoot } from '../dist/clients/package-root.js';
import { temporalEnv } from '../dist/sandbox/sandbox.js';
import { startTemporal } from '../dist/sandbox/temporal.js';
import { inWorkspace } from '../dist/sandbox/workspace.js';
import { serveCluster } from './provisioner-cluster.js';
import { childrenCpuSeconds, cpuSeconds } from './provisioner-cpu.js';

const CLUSTERS =
  process.argv.length > 2 ? process.argv.slice(2) : ['packed-100', 'packed-1000', 'loose-100', 'loose-1000'];
const PAWL = `${packageRoot}/bin/pawl.js`;

const peakMiB = (pid) =>
  Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);
const round = (seconds) => Number(seconds.toFixed(2));

async function measure(workspace, temporal, address, cluster, run) {
  const [shape, nodes] = cluster.split('-');
  const name = `${cluster}-${run}`;
  const api = await serveCluster(Number(nodes), shape);
  const env = {
    ...temporalEnv(address),
    KUBECONFIG: await writeKubeconfig(workspace.path(name), api),
    PAWL_CLUSTER_NAME: name,
    PAWL_CONTROLLERS: 'provisioner',
    PAWL_LISTEN: '127.0.0.1:0',
    PAWL_CONSOLIDATION_INTERVAL: '100ms',
    PAWL_CONSOLIDATION_VALIDATION: '100ms',
  };
  async function start(role) {
    const daemon = workspace.start(role, [process.execPath, PAWL, role], env);
    await daemon.until(async () => daemon.output.includes('"ready"'));
    return {
      daemon,
      pid: daemon.pid,
      ...JSON.parse(daemon.output.split('\n').find((line) => line.includes('"listening"'))),
    };
  }
  const handle = (id) => temporal.client.workflow.getHandle(`${name}/${id}`);
  const consolidation = handle('consolidation');
  async function idle() {
    for (;;) {
      const status = await consolidation.query('status').catch(() => undefined);
      if (status?.lastPass && !status.requested && !status.currentPass) return status;
      await sleep(500);
    }
  }

  // The watcher only starts the workflows. Its first evaluation is measured, and any later ones are left to finish.
  const worker = await start('worker');
  const [idleMiB, before] = [peakMiB(worker.pid), cpuSeconds(worker.pid)];
  await fetch(`${worker.url}/metrics`);
  const watcher = await start('watcher');
  const steps = async () => (await consolidation.fetchHistory().catch(() => ({ events: [] }))).events;
  const completed = (events) => events.filter((event) => event.activityTaskCompletedEventAttributes).length;
  // The first step removes stray taints, and the second is the evaluation.
  while (completed(await steps()) < 2) await sleep(50);
  const first = cpuSeconds(worker.pid) - before;
  await watcher.daemon.until(() => handle('nodepool/other').describe());
  await watcher.daemon.stop();
  const { reason } = await idle();

  const again = cpuSeconds(worker.pid);
  await consolidation.signal('reconcile');
  await idle();
  const later = cpuSeconds(worker.pid) - again;
  const peak = peakMiB(worker.pid);
  const stall = /^nodejs_eventloop_lag_max_seconds (.*)/m.exec(
    await (await fetch(`${worker.url}/metrics`)).text(),
  )[1];

  await consolidation.signal('reconcile');
  await handle('nodepool/other').signal('reconcile');
  await idle();
  const { lastPass } = await handle('nodepool/other').query('status');

  const cliBefore = childrenCpuSeconds();
  await promisify(execFile)(process.execPath, [PAWL, 'consolidation'], {
    env: { ...process.env, ...env },
    maxBuffer: 2 ** 26,
  });
  const cli = childrenCpuSeconds() - cliBefore;
  const events = await steps();
  await worker.daemon.stop();
  api.close();
  return {
    cluster,
    'first, CPU s': round(first),
    'later, CPU s': round(later),
    'idle MiB': idleMiB,
    'peak MiB': peak,
    'longest stall ms': Math.round(stall * 1000),
    'other pass ms': Date.parse(lastPass.endedAt) - Date.parse(lastPass.startedAt),
    'retried steps': events.filter((event) => event.activityTaskStartedEventAttributes?.attempt > 1).length,
    'largest payload B': Math.max(
      ...events.map(
        (event) => event.activityTaskCompletedEventAttributes?.result.payloads[0].data.length ?? 0,
      ),
    ),
    'CLI, CPU s': round(cli),
    outcome: reason.slice(0, 32),
  };
}

await inWorkspace(onInterrupt(), async (workspace) => {
  const { address } = await startTemporal(workspace);
  const temporal = new Temporal({ namespace: 'default', connection: { address } });
  const rows = [];
  for (const cluster of CLUSTERS)
    rows.push(await measure(workspace, temporal, address, cluster, rows.length));
  console.table(rows);
  await temporal.close();
});
process.exit();
