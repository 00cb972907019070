// One cluster with a node for each case in which Pawl, on purpose, keeps more than Karpenter does.
import { KINDS } from '../../../controllers/provisioner/domain/facts.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { kube } from '../../support/stack.ts';
import { openFrozen, place } from './clusters.ts';
import { HOSTNAME, OPT_OUT } from './pool.ts';

/** By claim, Karpenter's verdict and Pawl's. */
export const DIFFERENCES = {
  'cases-bare': ['Fits', 'BarePod'],
  'cases-cheap': ['Empty', 'Fits'],
  'cases-old-node-opt-out': ['Fits', 'OptOut'],
  'cases-old-pod-opt-out': ['Fits', 'OptOut'],
  // These two are no differences, but the random clusters lack them.
  'cases-daemon': ['Empty', 'Empty'],
  'cases-room': ['OptOut', 'OptOut'],
};

export async function buildDifferences() {
  const pool = await openFrozen('cases');
  const annotations = {
    'cases-room': OPT_OUT,
    'cases-old-node-opt-out': { 'karpenter.sh/do-not-consolidate': 'true' },
  };
  const launch = async (claim) => [claim, await pool.launch(claim, { annotations: annotations[claim] })];
  const nodes = new Map(await Promise.all(Object.keys(DIFFERENCES).map(launch)));
  function podOn(name, annotations = {}) {
    const { metadata, spec } = pool.template(name, '100m', annotations);
    return {
      metadata: { ...metadata, namespace: pool.name, name },
      spec: { ...spec, nodeName: nodes.get(name) },
    };
  }
  await place(pool, [
    podOn('cases-cheap', { 'controller.kubernetes.io/pod-deletion-cost': '-200000000' }),
    podOn('cases-old-node-opt-out'),
    podOn('cases-old-pod-opt-out', { 'karpenter.sh/do-not-evict': 'true' }),
  ]);
  await kube.create(Pods, podOn('cases-bare'));

  // No DaemonSet controller runs here, so the test creates the pod.
  const daemon = podOn('cases-daemon');
  const { namespace, name, labels } = daemon.metadata;
  const template = {
    metadata: { labels },
    spec: { ...daemon.spec, nodeName: undefined, nodeSelector: { [HOSTNAME]: name } },
  };
  const { metadata } = await kube.create(KINDS.daemonSets.type, {
    metadata: { namespace, name },
    spec: { selector: { matchLabels: labels }, template },
  });
  daemon.metadata.ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'DaemonSet', name, uid: metadata.uid, controller: true },
  ];
  await kube.create(Pods, daemon);
  return pool;
}
