// Many settled ZoneAwareUpdates: a first start, doing nothing, and a restart.
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import {
  Namespaces,
  Nodes,
  Pods,
  ServiceAccounts,
  StatefulSets,
  ZONE_LABEL,
} from '../dist/domain/kubernetes.js';
import { ZoneAwareUpdates } from '../dist/controllers/zone-aware-update/domain/resource.js';
import { emptyWorkflows } from './support/floor.js';
import { inParallel, median, PAWL, range, timed, until } from './support/rig.js';

const PER_NAMESPACE = 100;
const IDLE_MS = 45_000;
const CHANGES = 9;
const NODE = 'node-1';
/** Above this size, the floor and the commands are not measured. */
const LARGE = 5000;

const keyOf = (index) => ({ namespace: `team-${Math.floor(index / PER_NAMESPACE)}`, name: `set-${index}-a` });
const podOf = (key) => ({ ...key, name: `${key.name}-0` });

/** A StatefulSet with one ready pod, as Kubernetes would leave it. Its own controllers would take far longer. */
async function createSet(kube, key) {
  const [labels, revision] = [{ app: key.name }, `${key.name}-5d9c7b6f8`];
  const pod = { nodeName: NODE, containers: [{ name: 'app', image: 'app:v1' }] };
  const set = await kube.create(StatefulSets, {
    metadata: key,
    spec: {
      ...{ replicas: 1, updateStrategy: { type: 'OnDelete' }, selector: { matchLabels: labels } },
      template: { metadata: { labels }, spec: pod },
    },
  });
  const owner = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: key.name, uid: set.metadata.uid };
  const metadata = {
    ...podOf(key),
    labels: { ...labels, 'controller-revision-hash': revision },
    ownerReferences: [{ ...owner, controller: true }],
  };
  const ready = { type: 'Ready', status: 'True', lastTransitionTime: set.metadata.creationTimestamp };
  await kube.patchStatus(Pods, await kube.create(Pods, { metadata, spec: pod }), {
    phase: 'Running',
    conditions: [ready],
  });
  await kube.patchStatus(StatefulSets, set, {
    ...{ observedGeneration: 1, replicas: 1, readyReplicas: 1 },
    ...{ currentRevision: revision, updateRevision: revision },
  });
}

/** The controller settles one resource, and the rest get a copy of the status that it wrote. */
async function createSettled(rig, keys) {
  const { kube } = rig;
  await kube.create(Nodes, { metadata: { name: NODE, labels: { [ZONE_LABEL]: 'us-east-1a' } } });
  await inParallel([...new Set(keys.map(({ namespace }) => namespace))], async (namespace) => {
    await kube.create(Namespaces, { metadata: { name: namespace } });
    await kube.create(ServiceAccounts, { metadata: { namespace, name: 'default' } });
  });
  const create = async (key) => {
    await createSet(kube, key);
    return kube.create(ZoneAwareUpdates, {
      metadata: key,
      spec: { statefulset: key.name, maxUnavailable: 1 },
    });
  };
  const [first, ...rest] = keys;
  await create(first);
  const running = await rig.start();
  await rig.quiet();
  await running.stop();
  const model = JSON.stringify((await kube.get(ZoneAwareUpdates, first)).status);
  await inParallel(rest, async (key) => {
    await kube.patchStatus(
      ZoneAwareUpdates,
      await create(key),
      JSON.parse(model.replaceAll(first.name, key.name)),
    );
  });
}

/** Gives a StatefulSet a new revision. Returns a check for the deletion of its pod. */
async function revise(kube, key) {
  await kube.patch(StatefulSets, key, { status: { updateRevision: `${key.name}-new` } }, 'status');
  return async () => (await kube.get(Pods, podOf(key))).metadata.deletionTimestamp;
}

/** The median time from a new revision to its pod's deletion. */
async function changeEach({ kube }, keys) {
  const times = [];
  for (const key of keys) {
    times.push(await timed(async () => until(await revise(kube, key), 5)));
    await sleep(500);
  }
  return median(times);
}

async function firstStart(rig, keys) {
  await createSettled(rig, keys);
  await rig.rested();
  const floorMs = keys.length > LARGE ? undefined : await emptyWorkflows(rig, keys.length);
  await rig.rested();
  const { readyAt, lastRequestAt, ...spent } = await rig.metered(
    async () => (await rig.start(), { readyAt: Date.now() }),
  );
  return { name: `First start on ${keys.length}`, ms: lastRequestAt - readyAt, floorMs, ...spent };
}

async function idleAndRestart(rig, keys) {
  await rig.rested();
  const idle = await rig.metered(() => sleep(IDLE_MS));
  const resting = { name: `Those idle for ${IDLE_MS / 1000} s`, ...idle, peakMiB: rig.running.nowMiB() };
  const floorMs = await changeEach(rig, keys.slice(0, CHANGES));
  await rig.quiet();
  await rig.running.stop();

  const [missed, ...late] = keys.slice(-CHANGES - 1).reverse();
  const caughtUp = await revise(rig.kube, missed);
  const restart = await rig.metered(async () => {
    const { readyMs } = await rig.start();
    const ms = await changeEach(rig, late);
    await until(caughtUp, 250);
    return { ms, readyMs };
  });
  const changed = [...keys.slice(0, CHANGES), missed, ...late].map(({ name }) => name);
  const stray = restart.urls.filter(
    (url) => /\bset-\d+-a/.test(url) && !changed.some((name) => url.includes(name)),
  );
  const note = `ready in ${(restart.readyMs / 1000).toFixed(1)} s; ${stray.length} requests for unchanged ones; the change made while down was acted on`;
  return [resting, { name: 'Restart on those: a change meanwhile', floorMs, note, ...restart }];
}

async function commands(rig, keys) {
  const env = { ...process.env, ...rig.env };
  async function timeOf(line) {
    await rig.rested();
    const times = [];
    while (times.length < 5)
      times.push(
        await timed(() =>
          promisify(execFile)(PAWL[0], [PAWL[1], ...line.split(' ')], { env, maxBuffer: 2 ** 26 }),
        ),
      );
    return median(times);
  }
  return [
    { name: '`pawl get` of one', ms: await timeOf(`get zau/${keys[0].name} -n ${keys[0].namespace}`) },
    { name: `\`pawl get -A\` of ${keys.length}`, ms: await timeOf('get -A') },
  ];
}

const fleetOf = (count) => ({
  controller: 'zone-aware-update',
  bare: true,
  async run(rig) {
    const keys = range(count).map(keyOf);
    const rows = [await firstStart(rig, keys), ...(await idleAndRestart(rig, keys))];
    return rig.command || count > LARGE ? rows : [...rows, ...(await commands(rig, keys))];
  },
});

export const [smallFleet, largeFleet, hugeFleet] = [500, LARGE, 50_000].map(fleetOf);
