// How long the API server takes to answer an eviction, without the budget's webhook and with it.
import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { createZonalSet } from '../dist/controllers/zone-aware-update/sandbox/stateful-set.js';
import { zoneDisruptionBudget } from '../dist/controllers/zone-disruption-budget/controller.js';
import { ZoneDisruptionBudgets } from '../dist/controllers/zone-disruption-budget/domain/resource.js';
import { isReady, Namespaces, Pods, StatefulSets } from '../dist/domain/kubernetes.js';
import { registerWebhooks } from '../dist/sandbox/webhooks.js';
import { median, range, timed, until } from './support/rig.js';

const SAMPLES = 200;
const WARM_UP = 10;
/** The gap between evictions. The API server can hold a list for up to 100 ms when it closely follows another. */
const PAUSE_MS = 120;
const namespace = 'evictions';

const p99 = (times) => times.toSorted((a, b) => a - b)[Math.ceil(times.length * 0.99) - 1];

async function createSet(kube, name, replicas) {
  await createZonalSet(kube, { namespace, name, replicas });
  await until(
    async () => (await kube.get(StatefulSets, { namespace, name })).status.readyReplicas === replicas,
    250,
  );
}

function createBudget(kube, name, maxUnavailable) {
  const spec = { selector: { matchLabels: { app: name } }, maxUnavailable };
  return kube.create(ZoneDisruptionBudgets, { metadata: { namespace, name }, spec });
}

/** Evicts a set's first pod again and again, each time once its replacement is ready. */
async function evictions(kube, set, { refused = false } = {}) {
  const times = [];
  let last;
  for (const index of range(WARM_UP + SAMPLES)) {
    const { metadata } = await until(async () => {
      const pod = await kube.get(Pods, { namespace, name: `${set}-0` });
      return pod && isReady(pod) && (refused || pod.metadata.uid !== last) && pod;
    });
    last = metadata.uid;
    await sleep(PAUSE_MS);
    let code = 201;
    const ms = await timed(() => kube.evict(metadata).catch((error) => (code = error.code)));
    if (code !== (refused ? 429 : 201)) throw new Error(`evicting ${metadata.name} gave ${code}`);
    if (index >= WARM_UP) times.push(ms);
  }
  return times;
}

export const evictionAnswers = {
  controller: zoneDisruptionBudget.name,
  async run(rig) {
    const { kube } = rig;
    await kube.create(Namespaces, { metadata: { name: namespace } });
    await createSet(kube, 'small', 12);
    const plain = await evictions(kube, 'small');
    const row = (name, times) => ({
      name: `${name}: p99`,
      ms: p99(times),
      floorMs: p99(plain),
      note: `median ${median(times).toFixed(1)} ms, against ${median(plain).toFixed(1)} ms; load ${loadavg()[0].toFixed(1)}`,
    });

    await rig.start();
    Object.assign(rig.env, await registerWebhooks(kube, [zoneDisruptionBudget]));
    await rig.start('webhook');
    await rig.quiet();
    const rows = [row('Evicting a pod that no budget covers', await evictions(kube, 'small'))];
    await createBudget(kube, 'small', 2);
    rows.push(row('Evicting under a budget of 12 pods', await evictions(kube, 'small')));
    await createSet(kube, 'large', 300);
    await createBudget(kube, 'large', 0);
    await rig.quiet();
    return [
      ...rows,
      row('A refusal under a budget of 300 pods', await evictions(kube, 'large', { refused: true })),
    ];
  },
};
