import { follow } from '../../clients/kubernetes/follow.ts';
import { isReady, Namespaces, Pods, StatefulSets } from '../../domain/kubernetes.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import {
  createZonalSet,
  setImage,
  zoneOfOrdinal,
} from '../../controllers/zone-aware-update/sandbox/stateful-set.ts';
import { chartProxy } from '../support/chart.ts';
import { Installation } from '../support/pawl.ts';
import { conditionsOf, deleteIfPresent } from '../support/objects.ts';
import { createNamespace, kube, workspace } from '../support/stack.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';

/** Batches of 1, 1, 2 and 1. */
const REPLICAS = 5;
const ORDINALS = Array.from({ length: REPLICAS }, (_, ordinal) => ordinal);
const imageOf = (pod) => pod.spec.containers[0].image;

/** Judges each deletion of a pod by a watch of its own, while `judging()`. */
function referee(namespace, judging, signal) {
  const [pods, doomed, broken] = [new Map(), new Set(), []];
  const isUp = (pod) => pod && isReady(pod) && !pod.metadata.deletionTimestamp;
  function change(pod, deleted) {
    const { name, uid, deletionTimestamp } = pod.metadata;
    pods.set(name, deleted ? undefined : pod);
    if (!(deleted || deletionTimestamp) || doomed.has(uid) || !doomed.add(uid) || !judging()) return;
    const down = ORDINALS.filter((ordinal) => !isUp(pods.get(`web-${ordinal}`)));
    if (new Set(down.map(zoneOfOrdinal)).size > 1) broken.push(`pods ${down} are down in two zones`);
    if (imageOf(pod) === 'app:v2') broken.push(`${name} was deleted although it was up to date`);
  }
  function relist() {
    const listed = [];
    function commit() {
      pods.clear();
      for (const pod of listed) pods.set(pod.metadata.name, pod);
      // A restore of etcd brings deleted pods back.
      for (const { metadata } of listed) if (!metadata.deletionTimestamp) doomed.delete(metadata.uid);
      for (const pod of listed) change(pod, false);
    }
    return { add: (pod) => listed.push(pod), commit };
  }
  void follow(kube, Pods, { namespace, watchTimeoutMs: 600_000, signal }, { relist, change });
  return broken;
}

async function stage(installation, namespace) {
  const key = { namespace: await createNamespace(namespace), name: 'web' };
  const closed = new AbortController();
  workspace.signal.addEventListener('abort', () => closed.abort());
  const pods = () => kube.list(Pods, { namespace });
  let alive = false;
  const isActive = async () =>
    ((found) => found && !found.metadata.deletionTimestamp)(await kube.get(Namespaces, { name: namespace }));
  const broken = referee(namespace, () => alive, closed.signal);

  async function runs(image) {
    const [{ status: set }, { status }] = await Promise.all(
      [StatefulSets, ZoneAwareUpdates].map((type) => kube.get(type, key)),
    );
    expect([set.readyReplicas, set.currentRevision]).toEqual([REPLICAS, set.updateRevision]);
    expect(status).toMatchObject({ currentRevision: set.updateRevision, updateStep: 0 });
    expect((await pods()).filter(isReady).map(imageOf)).toEqual(ORDINALS.map(() => image));
  }

  return {
    resource: { type: ZoneAwareUpdates, key },
    workflows: [`zoneawareupdate/${namespace}/web`],
    acts: [
      {
        name: 'create',
        async do() {
          alive = true;
          await createZonalSet(kube, { ...key, replicas: REPLICAS, simulate: { [SIMULATE.startMs]: '200' } });
          const metadata = { ...key, labels: installation.labels };
          await kube.create(ZoneAwareUpdates, { metadata, spec: { statefulset: 'web', maxUnavailable: 2 } });
        },
        done: () => runs('app:v1'),
      },
      { name: 'change the image', do: () => setImage(kube, key, 'app:v2'), done: () => runs('app:v2') },
    ],
    removal: {
      name: 'delete',
      async do() {
        alive = false;
        for (const type of [ZoneAwareUpdates, StatefulSets]) await deleteIfPresent(type, key);
      },
      done: async () => expect(await pods()).toEqual([]),
    },
    never: {
      'a pod is deleted that must stay': async () => broken.length > 0 && (await isActive()) && broken,
    },
    async state() {
      const { status } = (await kube.get(ZoneAwareUpdates, key)) ?? {};
      const { conditions, updateStep, deletedReplicas, oldReplicas = {}, pausedRollout } = status ?? {};
      const old = Object.values(oldReplicas).filter(Boolean);
      return {
        pods: (await pods()).map((pod) => [pod.metadata.name, imageOf(pod), isReady(pod)]),
        status: status && {
          conditions: conditionsOf(conditions),
          updateStep,
          deletedReplicas,
          old,
          pausedRollout,
        },
      };
    },
    edits: {
      statefulset: ['absent', 'web'],
      maxUnavailable: [1, '100%'],
      exponentialFactor: ['0', '3.5'],
      pauseRolloutAlarm: ['unreachable', 'another'],
      ignoreAlarm: [true, false],
      dryRun: [true, false],
    },
    bad: [{ maxUnavailable: 0 }, { maxUnavailable: '0%' }, { exponentialFactor: '0.5' }],
    namespace: { name: namespace, leaves: 'removed' },
    close: async () => (closed.abort(), deleteIfPresent(ZoneAwareUpdates, key)),
  };
}

faultTests({
  lanes: 12,
  keyWrites: [
    { act: 'change the image', write: /^DELETE pods\// },
    { act: 'change the image', write: /^DELETE pods\/web-1$/ },
  ],
  async prepare() {
    const installation = new Installation(['--rollout-gate-interval=1s']);
    return {
      installation,
      api: await chartProxy('zone-aware-update'),
      copy: (id) => stage(installation, id),
    };
  },
  guards: [
    {
      name: 'the uid precondition of a deletion',
      patches: WITHOUT.deletionUid,
      fault: 'late write',
      at: /: DELETE pods\/web-[14]$/,
      caught: /deleted although it was up to date/,
    },
    {
      name: 'the fence',
      patches: WITHOUT.fence,
      fault: 'frozen worker',
      at: /DELETE pods/,
      caught: /the thawed worker wrote: DELETE pods/,
    },
  ],
});
