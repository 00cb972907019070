// How much memory the watcher needs for each pod, and how long a process takes to be ready.
import { setTimeout as sleep } from 'node:timers/promises';
import { Namespaces, Pods, ServiceAccounts } from '../dist/domain/kubernetes.js';
import { inParallel, median, range } from './support/rig.js';

const namespace = 'pods';

/** A pod of about 2 KiB as JSON. A StatefulSet owns it, so the watcher caches it. */
function podOf(index) {
  const set = `set-${Math.floor(index / 10)}`;
  const owner = {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    name: set,
    uid: set.padEnd(36, '0'),
    controller: true,
  };
  const labels = { app: set, 'controller-revision-hash': `${set}-5d9c7b6f8` };
  const env = range(5).map((each) => ({ name: `SETTING_${each}`, value: 'a value of ordinary length' }));
  return {
    metadata: { namespace, name: `${set}-${index % 10}`, labels, ownerReferences: [owner] },
    spec: { nodeName: `node-${index % 1000}`, containers: [{ name: 'app', image: 'app:v1', env }] },
  };
}

export const pods = {
  controller: 'zone-aware-update',
  bare: true,
  async run(rig) {
    await rig.kube.create(Namespaces, { metadata: { name: namespace } });
    await rig.kube.create(ServiceAccounts, { metadata: { namespace, name: 'default' } });
    const rows = [];
    let created = 0;
    for (const count of [0, 5000, 50_000]) {
      await inParallel(
        range(count).slice(created),
        async (index) => void (await rig.kube.create(Pods, podOf(index))),
      );
      created = count;
      const { watcher, ...spent } = await rig.metered(async () => ({ watcher: await rig.start('watcher') }));
      // Long enough for Node to free the memory that the list used.
      await sleep(20_000);
      const held = watcher.nowMiB();
      const note =
        count > 0 ? `${(((held - rows[0].held) * 1024) / count).toFixed(1)} KiB a pod at rest` : undefined;
      rows.push({ name: `Watcher to ready over ${count} pods`, ms: watcher.readyMs, held, note, ...spent });
      await watcher.stop();
    }
    return rows;
  },
};

export const startUp = {
  controller: 'zone-aware-update',
  async run(rig) {
    const runs = [];
    while (runs.length < 5) {
      const running = await rig.start();
      runs.push({ ms: running.readyMs, peakMiB: running.peakMiB() });
      await running.stop();
    }
    return [
      {
        name: '`pawl run` to ready',
        ms: median(runs.map(({ ms }) => ms)),
        peakMiB: median(runs.map(({ peakMiB }) => peakMiB)),
      },
    ];
  },
};
