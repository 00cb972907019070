// Times Pawl's evaluations in report mode: a real worker, and Temporal with a server's default settings.
import { setTimeout as sleep } from 'node:timers/promises';
import { Temporal } from '../dist/clients/temporal/connection.js';
import { V1 } from '../dist/controllers/provisioner/domain/resource.js';
import { NO_CLOUD, temporalEnv, withoutVariables } from '../dist/sandbox/sandbox.js';
import { startTemporal } from '../dist/sandbox/temporal.js';
import { POOL_SPEC } from './provisioner-cluster.js';
import { cpuSeconds, rested } from './provisioner-cpu.js';
import { median, PAWL } from './support/rig.js';

const RUNS = 3;
const NO_BUDGET = [{ nodes: '0' }];

const secondsOf = ({ eventTime }) => Number(eventTime.seconds) + eventTime.nanos / 1e9;

/** From a pass's signal to the end of its last step, less the wait before validation. */
function passSeconds(events) {
  const last = (kind) => events.findLast((event) => event[`${kind}EventAttributes`]);
  const [signal, woke] = [last('workflowExecutionSignaled'), last('timerFired')];
  const slept = woke && events[Number(woke.timerFiredEventAttributes.startedEventId) - 1];
  const waited = woke && secondsOf(slept) > secondsOf(signal) ? secondsOf(woke) - secondsOf(slept) : 0;
  return secondsOf(last('activityTaskCompleted')) - secondsOf(signal) - waited;
}

/** Call this before the cluster is filled: the watcher is needed only to start the workflows. */
export async function startPawl(workspace, api) {
  const server = await startTemporal(workspace, { untuned: true });
  const temporal = new Temporal({ namespace: 'default', connection: { address: server.address } });
  const workflow = temporal.client.workflow.getHandle('bench/consolidation');
  const env = {
    ...withoutVariables('PAWL_', 'OTEL_'),
    ...NO_CLOUD,
    ...temporalEnv(server.address),
    KUBECONFIG: api.kubeconfig,
    PAWL_CLUSTER_NAME: 'bench',
    PAWL_CONTROLLERS: 'provisioner',
    PAWL_LISTEN: '127.0.0.1:0',
    PAWL_CONSOLIDATION_INTERVAL: '100ms',
    PAWL_CONSOLIDATION_VALIDATION: '100ms',
  };
  const watcher = workspace.start('watcher', [...PAWL, 'watcher'], env);
  await watcher.until(() => workflow.describe(), workspace.signal);
  await watcher.stop();

  let worker;
  function idle() {
    return worker.until(async () => {
      // A query costs the worker CPU, so there are few of them.
      await sleep(500);
      const status = await workflow.query('status');
      return status.lastPass && !status.requested && !status.currentPass && status;
    }, workspace.signal);
  }

  async function passWith(budgets) {
    await api.kube.patch(V1.pools, { name: 'default' }, { spec: { disruption: { budgets } } });
    const spent = () => cpuSeconds(worker.pid, server.daemon.pid);
    const before = spent();
    await workflow.signal('reconcile');
    const { reason } = await idle();
    const cpu = spent() - before;
    return { cpu, seconds: passSeconds((await workflow.fetchHistory()).events), reason };
  }

  return {
    name: 'Pawl',
    async measure() {
      worker ??= workspace.start('worker', [...PAWL, 'worker'], env);
      await idle();
      await rested([worker, ...api.daemons]);
      const passes = [];
      while (passes.length < RUNS) {
        // Pawl does not validate a recommendation twice, so a pass with no budget withdraws the last one.
        await passWith(NO_BUDGET);
        passes.push(await passWith(POOL_SPEC.disruption.budgets));
      }
      const { reason } = passes.at(-1);
      const found = /^Would remove (\d+)|^Nothing to remove/.exec(reason);
      if (!found) throw new Error(`Pawl reached no decision: ${reason}`);
      return {
        seconds: median(passes.map(({ seconds }) => seconds)),
        cpu: median(passes.map(({ cpu }) => cpu)),
        removed: Number(found[1] ?? 0),
      };
    },
    stop: () => Promise.all([temporal.close(), worker.stop(), server.daemon.stop()]),
  };
}
