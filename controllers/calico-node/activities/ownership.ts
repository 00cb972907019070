/** Ties an etcd to this cluster. */
import { eachOf, Pods, readClusterUid } from 'pawl';
import { allocationId, readBlock, type Allocation } from '../domain/block.ts';
import { bearsWitness, possibleWitnesses } from '../domain/ownership.ts';
import { podKey, readPod } from '../domain/pod.ts';
import { blockName, DEFAULT } from '../domain/resource.ts';
import { readRules, untilWritten, type World } from './world.ts';

async function isWitness({ kube }: World, allocation: Allocation): Promise<boolean> {
  const pod = allocation.pod === undefined ? undefined : await kube.get(Pods, podKey(allocation.pod));
  return bearsWitness(allocation, pod && readPod(pod));
}

/** An address that etcd and Kubernetes both give to the same pod. */
export async function findWitness(world: World): Promise<Allocation | undefined> {
  const candidates = possibleWitnesses(world.directory.blocks(), world.now());
  const verdicts = await eachOf(candidates, (candidate) => isWitness(world, candidate));
  return candidates[verdicts.indexOf(true)];
}

/** Only ever creates the record, so of two clusters one gets it. */
export function recordOwner(world: World, witness: Allocation | undefined): Promise<void> {
  const { store, log } = world;
  return untilWritten(async () => {
    if (!witness || !(await readRules(world)).mayRecordOwner) return;
    const block = await store.get('block', blockName(store.type, witness.cidr));
    const live =
      block && readBlock(block).allocations.find((one) => allocationId(one) === allocationId(witness));
    if (!live || !(await isWitness(world, live))) return;
    await store.create('owner', {
      metadata: { name: DEFAULT },
      spec: { uid: await readClusterUid(world.kube) },
    });
    log.info({ pod: live.pod, address: live.address }, 'recorded that etcd is this cluster’s');
  });
}
