// How soon a rollout takes its next step, alone and among many.
import { follow } from '../dist/clients/kubernetes/follow.js';
import { isReady, Namespaces, Pods, StatefulSets } from '../dist/domain/kubernetes.js';
import { ZoneAwareUpdates } from '../dist/controllers/zone-aware-update/domain/resource.js';
import { SIMULATE } from '../dist/sandbox/kubelet.js';
import { createZonalSet, setImage } from '../dist/controllers/zone-aware-update/sandbox/stateful-set.js';
import { signalToActivity } from './support/floor.js';
import { inParallel, median, range, until } from './support/rig.js';

const namespace = 'rollouts';

/** Rolls each set once. Returns the times at which its own watch saw pods become ready and get deleted. */
async function roll(rig, { sets, replicas, maxUnavailable, startMs }) {
  const { kube, workspace } = rig;
  await kube.create(Namespaces, { metadata: { name: namespace } });
  const keys = range(sets).map((index) => ({ namespace, name: `set-${index}` }));
  await inParallel(keys, (key) => createZonalSet(kube, { ...key, replicas }));
  const whole = async () =>
    (await kube.list(StatefulSets, { namespace })).every(({ status }) => status.readyReplicas === replicas);
  await until(whole, 250);
  await rig.start();
  await inParallel(keys, (key) =>
    kube.create(ZoneAwareUpdates, { metadata: key, spec: { statefulset: key.name, maxUnavailable } }),
  );
  await rig.quiet();

  const [ready, deleted, down] = [new Map(), new Map(), new Map()];
  let mostDown = 0;
  function change(pod) {
    const seen = pod.metadata.deletionTimestamp
      ? deleted
      : isReady(pod) && pod.spec.containers[0].image === 'app:v2' && ready;
    if (!seen || seen.has(pod.metadata.uid)) return;
    seen.set(pod.metadata.uid, performance.now());
    const set = pod.metadata.labels.app;
    down.set(set, (down.get(set) ?? 0) + (seen === deleted ? 1 : -1));
    mostDown = Math.max(mostDown, down.get(set));
  }
  const options = { namespace, watchTimeoutMs: 600_000, signal: workspace.signal };
  await new Promise(
    (commit) => void follow(kube, Pods, options, { relist: () => ({ add: change, commit }), change }),
  );
  return rig.metered(async () => {
    const startedAt = performance.now();
    await inParallel(keys, (key) => setImage(kube, key, 'app:v2', { [SIMULATE.startMs]: String(startMs) }));
    await until(() => ready.size === sets * replicas, 50);
    const note = `at most ${mostDown} pods of a set down at once; maxUnavailable is ${maxUnavailable}`;
    return { startedAt, note, ready: [...ready.values()], deleted: [...deleted.values()] };
  });
}

export const latency = {
  controller: 'zone-aware-update',
  compared: true,
  async run(rig) {
    const { ready, deleted, ...spent } = await roll(rig, {
      sets: 1,
      replicas: 40,
      maxUnavailable: 1,
      startMs: 300,
    });
    // A pod that was deleted before the last one's replacement was ready has no delay to measure.
    const delays = deleted
      .slice(1)
      .map((at, index) => at - ready[index])
      .filter((ms) => ms > 0);
    return [
      {
        name: 'One rollout of 40 batches: last pod ready to next delete',
        ms: median(delays),
        floorMs: await signalToActivity(rig),
        ...spent,
      },
    ];
  },
};

export const rollouts = {
  controller: 'zone-aware-update',
  compared: true,
  async run(rig) {
    const { startedAt, ready, ...spent } = await roll(rig, {
      sets: 20,
      replicas: 12,
      maxUnavailable: 3,
      startMs: 2000,
    });
    return [
      { name: '20 rollouts of 12 pods at once', ms: ready.at(-1) - startedAt, floorMs: 7 * 2000, ...spent },
    ];
  },
};
