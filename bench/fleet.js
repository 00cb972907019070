// Many settled ZoneAwareUpdates: a first start, doing nothing, and a restart.
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Namespaces, Pods, StatefulSets } from '../dist/domain/kubernetes.js';
import { ZoneAwareUpdates } from '../dist/controllers/zone-aware-update/domain/resource.js';
import { setImage } from '../dist/controllers/zone-aware-update/sandbox/stateful-set.js';
import { emptyWorkflows } from './support/floor.js';
import { inParallel, median, PAWL, range, timed, until } from './support/rig.js';

const PER_NAMESPACE = 100;
const IDLE_MS = 45_000;
const CHANGES = 9;

const keyOf = (index) => ({ namespace: `team-${Math.floor(index / PER_NAMESPACE)}`, name: `set-${index}-a` });

function setOf(metadata) {
  const labels = { app: metadata.name };
  const pod = { nodeName: 'us-east-1a-1', containers: [{ name: 'app', image: 'app:v1' }] };
  const spec = { replicas: 1, updateStrategy: { type: 'OnDelete' }, selector: { matchLabels: labels } };
  return { metadata, spec: { ...spec, template: { metadata: { labels }, spec: pod } } };
}

/** The controller settles one resource, and the rest get a copy of the status that it wrote. */
async function createSettled(rig, keys) {
  const { kube } = rig;
  await inParallel([...new Set(keys.map(({ namespace }) => namespace))], (name) =>
    kube.create(Namespaces, { metadata: { name } }),
  );
  await inParallel(keys, (key) => kube.create(StatefulSets, setOf(key)));
  const revisions = await inParallel(keys, async (key) => {
    const ready = async () =>
      ((set) => set.status.readyReplicas === 1 && set)(await kube.get(StatefulSets, key));
    return (await until(ready, 1000)).status.updateRevision;
  });
  const create = (key) =>
    kube.create(ZoneAwareUpdates, { metadata: key, spec: { statefulset: key.name, maxUnavailable: 1 } });
  const [first, ...rest] = keys;
  await create(first);
  const running = await rig.start();
  await rig.quiet();
  await running.stop();
  const model = JSON.stringify((await kube.get(ZoneAwareUpdates, first)).status);
  await inParallel([...rest.entries()], async ([index, key]) => {
    const status = model.replaceAll(revisions[0], revisions[index + 1]).replaceAll(first.name, key.name);
    await kube.patchStatus(ZoneAwareUpdates, await create(key), JSON.parse(status));
  });
}

async function replaced(kube, key, change) {
  const pod = { ...key, name: `${key.name}-0` };
  const { uid } = (await kube.get(Pods, pod)).metadata;
  await change();
  return async () => {
    const { metadata } = (await kube.get(Pods, pod)) ?? {};
    return metadata?.uid !== uid || metadata.deletionTimestamp;
  };
}

/** The median time from a new image to its pod's deletion. */
async function changeEach({ kube }, keys) {
  const times = [];
  for (const key of keys) {
    times.push(
      await timed(async () => until(await replaced(kube, key, () => setImage(kube, key, 'app:v2')), 20)),
    );
    await sleep(500);
  }
  return median(times);
}

async function firstStart(rig, keys) {
  await createSettled(rig, keys);
  await rig.rested();
  const floorMs = await emptyWorkflows(rig, keys.length);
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

  // These are from the end of the list, so the restart's backlog reaches them last.
  const [missed, ...late] = keys.slice(-CHANGES - 1).reverse();
  const caughtUp = await replaced(rig.kube, missed, () => setImage(rig.kube, missed, 'app:v2'));
  const restart = await rig.metered(async () => {
    await rig.start();
    const ms = await changeEach(rig, late);
    await until(caughtUp, 250);
    return { ms };
  });
  const changed = [missed, ...late].map(({ name }) => name);
  const stray = restart.writes.filter(
    ({ url }) => !url.endsWith('/events') && !changed.some((name) => url.includes(name)),
  );
  const note = `${stray.length} writes to settled ones; the change made while down was acted on`;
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
  async run(rig) {
    const keys = range(count).map(keyOf);
    const rows = [await firstStart(rig, keys), ...(await idleAndRestart(rig, keys))];
    return rig.command ? rows : [...rows, ...(await commands(rig, keys))];
  },
});

export const [smallFleet, largeFleet] = [fleetOf(500), fleetOf(5000)];
