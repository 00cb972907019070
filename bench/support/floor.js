// What Temporal alone costs, with a worker in a process of its own as Pawl's is.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Temporal } from '../../dist/clients/temporal/connection.js';
import { inParallel, median, PAWL, range, until } from './rig.js';

async function withFloor({ workspace, address, env }, work) {
  const script = fileURLToPath(new URL('floor-worker.js', import.meta.url));
  const worker = workspace.start('floor', [PAWL[0], script], env);
  await worker.until(async () => worker.output.includes('ready'));
  const temporal = new Temporal({ namespace: 'default', connection: { address } });
  const signal = (workflowId) =>
    temporal.client.workflow.signalWithStart('Floor', { workflowId, taskQueue: 'floor', signal: 'go' });
  const ran = () => [...worker.output.matchAll(/^ran (\d+)$/gm)].map(([, time]) => Number(time));
  const result = await work(signal, ran);
  await Promise.all([worker.stop(), temporal.close()]);
  return result;
}

/** The median time from a signal to its activity, on a workflow that is already running. */
export function signalToActivity(rig, rounds = 40) {
  return withFloor(rig, async (signal, ran) => {
    const delays = [];
    for (const round of range(rounds)) {
      const sentAt = Date.now();
      await signal('floor/latency');
      delays.push((await until(() => ran()[round])) - sentAt);
      await sleep(150);
    }
    return median(delays);
  });
}

/** The time to start `count` workflows and run one empty activity in each. */
export function emptyWorkflows(rig, count) {
  return withFloor(rig, async (signal, ran) => {
    const startedAt = Date.now();
    await inParallel(range(count), (index) => signal(`floor/${index}`));
    return (await until(() => ran()[count - 1], 250)) - startedAt;
  });
}
