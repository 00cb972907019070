// The simulation against the real kube-scheduler. SCHEDULER_CLUSTERS=500 makes a longer run of it.
import fc from 'fast-check';
import { readCluster } from '../../controllers/provisioner/activities/read.ts';
import { setTaint } from '../../controllers/provisioner/activities/taint.ts';
import { eachOf } from '../../clients/async.ts';
import { Pods } from '../../domain/kubernetes.ts';
import { assess } from '../../controllers/provisioner/domain/assessment.ts';
import { KINDS } from '../../controllers/provisioner/domain/facts.ts';
import { startApiServer, startScheduler } from '../../sandbox/control-plane.ts';
import { eventually } from '../support/eventually.ts';
import { finish, ownedBy, REPORT } from '../support/karpenter-objects.ts';
import { objectsOf, randomCluster } from '../support/random-cluster.ts';
import { workspace } from '../support/stack.ts';

const CLUSTERS = Number(process.env.SCHEDULER_CLUSTERS ?? 40);

const plane = await startApiServer(workspace, {
  'disable-admission-plugins': 'TaintNodesByCondition,StorageObjectInUseProtection,ServiceAccount',
});
const { kube } = plane;

/** Creates an evicted pod's replacement, and resolves with its node, or with why the scheduler finds none. */
async function schedule({ metadata, spec }, onto?: string) {
  const pin = { name: 'pin', image: 'pin', resources: { limits: { [`example.com/${onto}`]: '1' } } };
  const containers = onto ? [...spec.containers, pin] : spec.containers;
  const pod = await kube.create(Pods, {
    metadata: { ...metadata, name: `${metadata.name}-new` },
    spec: { ...spec, containers, nodeName: undefined },
  });
  return eventually(async () => {
    const { spec, status } = await kube.get(Pods, pod.metadata);
    const verdict = status.conditions?.find(({ type }) => type === 'PodScheduled');
    expect(verdict).toBeDefined();
    return spec.nodeName ?? verdict.message;
  });
}

test('the scheduler accepts each placement, and also finds no node for a pod that does not fit', async () => {
  const clusters = fc
    .sample(randomCluster, { seed: 7, numRuns: CLUSTERS, unbiased: true })
    .map((each, n) => objectsOf(`c${n}`, each));
  for (const kind of Object.keys(clusters[0])) {
    await eachOf(
      clusters.flatMap((objects) => objects[kind]),
      (object) => {
        if (kind === 'pods')
          object.metadata.ownerReferences = ownedBy('ReplicaSet').map((owner) => ({
            ...owner,
            apiVersion: 'apps/v1',
          }));
        return kube.create(KINDS[kind].type, object);
      },
    );
  }
  const snapshot = {
    ...(await readCluster(kube)),
    pools: [],
    seen: { since: 0, stirred: [] },
    now: Date.now(),
  };
  // The scheduler refuses no pod for a preference.
  const { cluster, simulation } = finish(assess(snapshot, { ...REPORT, ignorePreferences: true }));

  // Of each cluster's nodes and pairs of nodes, the removal that gets furthest.
  const removals = clusters.map((objects) => {
    const nodes = cluster.nodes.filter(
      ({ labels }) => labels.cluster === objects.namespaces[0].metadata.name,
    );
    const choices = nodes.flatMap((node, n) => [[node], ...nodes.slice(n + 1).map((other) => [node, other])]);
    const trials = choices.map((leaving) => ({ leaving, ...finish(simulation.without(leaving)) }));
    const object = (name) => objects.pods.find(({ metadata }) => metadata.name === name);
    return { ...trials.sort((a, b) => b.moves.length - a.moves.length)[0], object };
  });
  const leaving = removals.flatMap((removal) => removal.leaving);
  await eachOf(leaving, ({ name }) => setTaint(kube, name, true));
  await eachOf(
    leaving.flatMap(({ pods }) => pods),
    (pod) => kube.delete(Pods, pod, 0),
  );

  // Only now, so that its first verdict on a pod is not from before the evictions.
  await startScheduler(workspace, plane);
  await Promise.all(
    removals.map(async ({ moves, misfit, object }) => {
      for (const { pod, to } of moves) expect(await schedule(object(pod.name), to.name)).toBe(to.name);
      if (misfit)
        expect([misfit, await schedule(object(/\/(\S+)/.exec(misfit)[1]))]).toEqual([
          misfit,
          expect.stringMatching(/^0\/\d+ nodes are available/),
        ]);
    }),
  );

  const placed = removals.flatMap(({ moves }) => moves.map(({ pod }) => pod.needs));
  for (const constraint of ['ports', 'volumeClaims', 'affinity', 'antiAffinity', 'spread'])
    expect([constraint, placed.filter((needs) => needs[constraint].length > 0).length > 5]).toEqual([
      constraint,
      true,
    ]);
  expect(placed.length).toBeGreaterThan(2 * CLUSTERS);
  expect(removals.filter(({ misfit }) => misfit).length).toBeGreaterThan(CLUSTERS / 10);
});
