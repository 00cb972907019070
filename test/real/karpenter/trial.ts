// Puts one of Pawl's simulations to the real scheduler, and then puts the cluster back as it was.
import { readCluster, readPools } from '../../../controllers/provisioner/activities/read.ts';
import { setTaint } from '../../../controllers/provisioner/activities/taint.ts';
import { assess } from '../../../controllers/provisioner/domain/assessment.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { finish, REPORT } from '../../support/karpenter-objects.ts';
import { kube } from '../../support/stack.ts';
import { place } from './clusters.ts';
import { pinOf } from './stack.ts';

export async function assessLive() {
  const [listed, pools] = await Promise.all([readCluster(kube), readPools(kube, REPORT, undefined)]);
  return finish(assess({ ...listed, pools, seen: { since: 0, stirred: [] }, now: Date.now() }, REPORT));
}

/** Creates a pod's replacement. Resolves with its node, or with undefined if the scheduler finds none. */
async function schedule({ metadata: { namespace, name, labels }, spec }, leaving, onto?) {
  const pin = onto && { name: 'pin', image: 'pin', resources: { limits: { [pinOf(onto)]: '1' } } };
  const containers = [...spec.containers, ...(pin ? [pin] : [])];
  const { metadata } = await kube.create(Pods, {
    metadata: { namespace, name, labels },
    spec: { ...spec, containers, nodeName: undefined },
  });
  const node = await eventually(async () => {
    const pod = await kube.get(Pods, metadata);
    expect(
      pod.spec.nodeName ?? pod.status.conditions?.find(({ reason }) => reason === 'Unschedulable'),
    ).toBeDefined();
    // A first refusal may be from before the scheduler saw the last trial's taint go.
    if (onto) expect([pod.spec.nodeName, pod.status]).toEqual([onto.name, expect.anything()]);
    return pod.spec.nodeName;
  });
  if (node !== leaving) return node;
  // The scheduler had not yet seen the taint.
  await kube.delete(Pods, metadata, 0);
  return schedule({ metadata, spec }, leaving, onto);
}

/** Where Pawl and the scheduler put each pod of a node that goes. A pod that fits nowhere comes last, with no node. */
export async function trial({ cluster, simulation }, pool, node: string) {
  const { moves, stuck } = finish(simulation.without(cluster.nodes.filter(({ name }) => name === node)));
  const residents = (await pool.pods()).filter(({ spec }) => spec.nodeName === node);
  const names = residents.map(({ metadata }) => metadata.name);
  async function clear() {
    for (const { metadata } of await pool.pods())
      if (names.includes(metadata.name)) await kube.delete(Pods, metadata, 0);
  }

  await setTaint(kube, node, true);
  await clear();
  const [pawl, scheduler] = [[], []];
  for (const { pod, to } of [...moves, ...(stuck ? [{ pod: stuck.pod }] : [])]) {
    pawl.push([pod.name, to?.name]);
    scheduler.push([pod.name, await schedule(residents[names.indexOf(pod.name)], node, to)]);
  }
  await clear();
  await place(pool, residents);
  await setTaint(kube, node, false);
  return { pawl, scheduler };
}
