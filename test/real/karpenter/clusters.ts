// Seeded random clusters, on nodes that Karpenter launches. Each is a pool with a namespace of its own.
import fc from 'fast-check';
import { eachOf } from '../../../clients/async.ts';
import { KINDS } from '../../../controllers/provisioner/domain/facts.ts';
import { CORDON_TAINT } from '../../../controllers/provisioner/domain/resource.ts';
import { isReady, Nodes, Pods, resourceType } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { objectsOf, randomCluster } from '../../support/random-cluster.ts';
import { kube } from '../../support/stack.ts';
import { HOSTNAME, OPT_OUT, Pool } from './pool.ts';
import { instanceType, oneOf } from './stack.ts';

const ReplicaSets = resourceType('apps/v1', 'ReplicaSet', 'replicasets');
const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';

const ALL_BUT_EMPTY = [{ nodes: '100%' }, { nodes: '0', reasons: ['Empty'] }];

/** Karpenter may neither remove an empty node nor launch a node, so a pod with no room stays Pending. */
export async function openFrozen(name, { budgets = ALL_BUT_EMPTY, requirements = [] } = {}) {
  const pool = new Pool(name);
  await pool.open({ consolidateAfter: '0s', budgets }, { requirements, limits: { cpu: '0' } });
  return pool;
}

/** Creates pods on their nodes, so that the seed decides where they are. No controller here runs their owner. */
export async function place(pool, pods) {
  for (const { metadata, spec } of pods) {
    const { name, labels, annotations } = metadata;
    const ownerReferences = [
      { apiVersion: 'example.com/v1', kind: 'App', name, uid: name, controller: true },
    ];
    await kube.create(Pods, {
      metadata: {
        namespace: pool.name,
        name,
        labels: { ...labels, pod: name },
        annotations,
        ownerReferences,
      },
      spec,
    });
  }
  await eventually(async () => expect((await pool.pods()).every(isReady)).toBe(true));
}

/** Gives each pod a ReplicaSet, which replaces the pod if it is evicted. */
export async function adopt(pool) {
  const pods = await pool.pods();
  for (const { metadata } of pods) await kube.patch(Pods, metadata, { metadata: { ownerReferences: null } });
  for (const { metadata, spec } of pods) {
    const { namespace, name, labels } = metadata;
    const template = { metadata: { labels }, spec: { ...spec, nodeName: undefined } };
    const selector = { matchLabels: { pod: name } };
    await kube.create(ReplicaSets, {
      metadata: { namespace, name },
      spec: { replicas: 1, selector, template },
    });
  }
  await eventually(async () =>
    expect((await pool.pods()).map(({ metadata }) => metadata.ownerReferences && metadata.name)).toEqual(
      pods.map(({ metadata }) => metadata.name),
    ),
  );
}

const annotate = (type, key, annotations) => kube.patch(type, key, { metadata: { annotations } });
const only = ({ name }) => ({ pod: name });

/** What may be added to a cluster, given one of its pods and that pod's node. */
const TWISTS = {
  none: () => undefined,
  nodeOptOut: (pool, pod, node) => annotate(Nodes, node, OPT_OUT),
  cordon: (pool, pod, node) => cordon(node),
  podOptOut: (pool, pod) => annotate(Pods, pod, OPT_OUT),
  invalidOptOut: (pool, pod) => annotate(Pods, pod, { [DO_NOT_DISRUPT]: '1d' }),
  runningOptOut: (pool, pod) => optOutFor(pod, '1.5h'),
  endedOptOut: (pool, pod) => optOutFor(pod, '59m'),
  spentPdb: (pool, pod) => pool.protect('spent', only(pod), { minAvailable: 1 }),
  openPdb: (pool, pod) => pool.protect('open', only(pod), { minAvailable: 0 }),
  twoPdbs: (pool, pod) =>
    eachOf(['one', 'two'], (name) => pool.protect(name, only(pod), { minAvailable: 0 })),
};

/** Karpenter goes by the taint, which the node controller would add. That controller does not run here. */
async function cordon(node) {
  const { taints = [] } = (await kube.get(Nodes, node)).spec;
  await kube.patch(Nodes, node, { spec: { unschedulable: true, taints: [...taints, CORDON_TAINT] } });
}

/** The pod started an hour ago. */
async function optOutFor(pod, duration) {
  await kube.patch(Pods, pod, { status: { startTime: new Date(Date.now() - 3_600_000) } }, 'status');
  await annotate(Pods, pod, { [DO_NOT_DISRUPT]: duration });
}

async function build(id, { nodes: given, pods }, twist) {
  // As in a real pool, each node has a zone, and Karpenter knows the zones.
  const nodes = given.map((node) => ({ ...node, zone: node.zone ?? 'x' }));
  const zones = oneOf(`${id}.example.com/zone`, ...new Set(nodes.map(({ zone }) => zone)));
  const pool = await openFrozen(id, { requirements: [zones] });
  const text = JSON.stringify(objectsOf(id, { nodes, pods }));
  const objects = JSON.parse(text.replaceAll(`${id}.example.com/host`, HOSTNAME));
  const names = new Map();
  await eachOf([...objects.nodes.entries()], async ([n, { metadata, spec }]) => {
    const labels = { ...metadata.labels, [HOSTNAME]: undefined };
    const type = instanceType(nodes[n].cpu, nodes[n].slots);
    const name = await pool.launch(metadata.name, { labels, type, taints: spec.taints });
    names.set(metadata.name, name);
    await kube.create(KINDS.csiNodes.type, { ...objects.csiNodes[n], metadata: { name } });
  });
  for (const kind of ['volumes', 'volumeClaims'])
    for (const object of objects[kind]) await kube.create(KINDS[kind].type, object);

  for (const [n, { spec }] of objects.pods.entries()) {
    spec.nodeName = names.get(spec.nodeName);
    // Both programs order pods of one size by their random uids, so no two pods get the same size.
    spec.containers.push({
      name: 'order',
      image: 'app:v1',
      resources: { requests: { memory: `${n + 1}Mi` } },
    });
  }
  await place(pool, objects.pods);
  const [{ metadata, spec }] = objects.pods;
  await TWISTS[twist](pool, metadata, { name: spec.nodeName });
  return pool;
}

export function buildClusters(seed: number, count: number) {
  const twists = Object.keys(TWISTS);
  const clusters = fc.sample(randomCluster, { seed, numRuns: count, unbiased: true });
  return eachOf([...clusters.entries()], ([n, cluster]) =>
    build(`c${n}`, cluster, twists[n % twists.length]),
  );
}
