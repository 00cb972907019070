// A rollout beside many resources that are refused, and passes on a worker that is starved of CPU.
import { setTimeout as sleep } from 'node:timers/promises';
import { Events, isReady, Namespaces, Pods, resourceType } from '../dist/domain/kubernetes.js';
import { ZoneAwareUpdates } from '../dist/controllers/zone-aware-update/domain/resource.js';
import { createZonalSet, setImage } from '../dist/controllers/zone-aware-update/sandbox/stateful-set.js';
import { inParallel, median, range, timed, until } from './support/rig.js';

const controller = 'zone-aware-update';
const REFUSED = 300;
const STARVED = 60;
const REPLICAS = 4;
const ROLLOUTS = 5;

const RBAC = 'rbac.authorization.k8s.io';
const rbac = (kind, scope) => resourceType(`${RBAC}/v1`, kind, `${kind.toLowerCase()}s`, scope);

/** The controller may watch everything, but may get a StatefulSet only in this namespace. */
async function confineTo(rig, namespace) {
  const name = 'confined';
  const groups = ['', 'events.k8s.io', 'pawl.dev', ZoneAwareUpdates.apiVersion.split('/')[0]];
  const rules = [
    { apiGroups: ['*'], resources: ['*'], verbs: ['list', 'watch'] },
    { apiGroups: groups, resources: ['*'], verbs: ['*'] },
  ];
  const binding = (metadata, role) => ({
    metadata,
    subjects: [{ apiGroup: RBAC, kind: 'User', name }],
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
  });
  await rig.kube.create(rbac('ClusterRole', 'Cluster'), { metadata: { name }, rules });
  await rig.kube.create(rbac('ClusterRoleBinding', 'Cluster'), binding({ name }, name));
  await rig.kube.create(rbac('RoleBinding'), binding({ namespace, name }, 'cluster-admin'));
  await rig.actAs(name);
}

async function createNamespace({ kube }, namespace, count) {
  await kube.create(Namespaces, { metadata: { name: namespace } });
  return range(count).map((index) => ({ namespace, name: `set-${index}` }));
}

const createUpdate = ({ kube }, key) =>
  kube.create(ZoneAwareUpdates, { metadata: key, spec: { statefulset: key.name, maxUnavailable: 1 } });

/** How many of a namespace's ZoneAwareUpdates have this condition. */
async function countWith({ kube }, namespace, type) {
  const holds = (condition) => condition.type === type && condition.status === 'True';
  const updates = await kube.list(ZoneAwareUpdates, { namespace });
  return updates.filter(({ status }) => status?.conditions?.some(holds)).length;
}

function allRun({ kube }, { namespace }, image) {
  const runs = (pod) =>
    isReady(pod) && !pod.metadata.deletionTimestamp && pod.spec.containers[0].image === image;
  return until(async () => (await kube.list(Pods, { namespace })).filter(runs).length === REPLICAS, 50);
}

const roll = (rig, key, image) =>
  timed(() => setImage(rig.kube, key, image).then(() => allRun(rig, key, image)));

/** The rollouts are 5 s apart, so that they overlap several rounds of the other resources' retries. */
async function rollSeveralTimes(rig, key, tag) {
  const times = [];
  for (const index of range(ROLLOUTS)) {
    times.push(await roll(rig, key, `app:${tag}-${index}`));
    await sleep(5_000);
  }
  return times;
}

export const refused = {
  controller,
  async run(rig) {
    const [key] = await createNamespace(rig, 'live', 1);
    await confineTo(rig, key.namespace);
    await createZonalSet(rig.kube, { ...key, replicas: REPLICAS });
    await allRun(rig, key, 'app:v1');
    await rig.start();
    await createUpdate(rig, key);
    await rig.quiet();
    const floorMs = median(await rollSeveralTimes(rig, key, 'alone'));

    await inParallel(await createNamespace(rig, 'refused', REFUSED), (each) => createUpdate(rig, each));
    const amongNewMs = await roll(rig, key, 'app:among-new');
    await until(async () => (await countWith(rig, 'refused', 'Stalled')) === REFUSED, 1_000);
    const times = await rollSeveralTimes(rig, key, 'beside');
    return [
      {
        name: `A rollout beside ${REFUSED} resources that get 403, median of ${ROLLOUTS}`,
        ms: median(times),
        floorMs,
      },
      { name: 'The slowest of those', ms: Math.max(...times), floorMs },
      { name: `A rollout just after the ${REFUSED} are created`, ms: amongNewMs, floorMs },
    ];
  },
};

/** Lets a process run for a tenth of the time, in periods of 100 ms, as a container's CPU limit does. */
async function starve(pid, signal) {
  while (!signal.aborted) {
    process.kill(pid, 'SIGSTOP');
    await sleep(90);
    process.kill(pid, 'SIGCONT');
    await sleep(10);
  }
}

async function firstPasses(rig, namespace, { starvedPid }) {
  const keys = await createNamespace(rig, namespace, STARVED);
  await inParallel(keys, (key) => createZonalSet(rig.kube, { ...key, replicas: 0 }));
  await rig.rested();
  const ended = new AbortController();
  const starving = starvedPid && starve(starvedPid, ended.signal);
  const ms = await timed(async () => {
    await inParallel(keys, (key) => createUpdate(rig, key));
    await until(async () => (await countWith(rig, namespace, 'Ready')) === STARVED, 250);
  }).finally(() => ended.abort());
  await starving;
  return ms;
}

export const starved = {
  controller,
  async run(rig) {
    if (!rig.command) await rig.start('watcher');
    const { pid } = await rig.start('worker');
    const floorMs = await firstPasses(rig, 'fed', {});
    const ms = await firstPasses(rig, 'starved', { starvedPid: pid });
    const events = await rig.kube.list(Events, { namespace: 'starved', fieldSelector: 'type=Warning' });
    const name = `${STARVED} first passes on a worker that runs a tenth of the time`;
    return [{ name, ms, floorMs, note: `${events.length} Warning Events` }];
  },
};
