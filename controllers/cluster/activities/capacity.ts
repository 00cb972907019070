/** Reads a Cluster's node pools, and tells which components cannot grow or move yet. */
import type { Nodegroup } from '@aws-sdk/client-eks';
import { allOf, messageOf } from 'pawl';
import { NodeGroups } from '../clients/eks.ts';
import { SLOTS, type Slot } from '../domain/blueprint.ts';
import { waitFor, type Wait } from '../domain/graph.ts';
import { NodePools, type NodePool } from '../domain/kinds.ts';
import { chooseSlot, slotOfPod, type Destination } from '../domain/moves.ts';
import { assertOurs, ownOrAbsent } from '../domain/names.ts';
import { whyGroupLacksNodes, whyNodePoolLacksNodes } from '../domain/pool-health.ts';
import { needsArmToleration, nodePoolOf, poolsOf, type Pool, type Shape } from '../domain/pools.ts';
import type { GcpAccount } from '../domain/references.ts';
import { COMPONENTS, type CloudPlaneSpec, type Component, type PerComponent } from '../domain/schema.ts';
import { differs, type Pair } from './objects.ts';
import type { Survey } from './survey.ts';

export function nodeGroups({ aws, planeSpec, means }: Survey): NodeGroups {
  return new NodeGroups(aws, (planeSpec as CloudPlaneSpec).name, means.nonce ?? '');
}

/** A pool, with its EKS node group or its Crossplane NodePool if that exists. */
export interface Found {
  pool: Pool;
  group?: Nodegroup;
  nodePool?: NodePool;
}

/** Refuses a pool that has the expected name but is not this Cluster's. */
async function readPool(survey: Survey, pool: Pool): Promise<Found> {
  const { names, means, planeSpec } = survey;
  if (planeSpec.provider !== 'eks')
    return { pool, nodePool: ownOrAbsent(names, NodePools, await means.control.get(NodePools, pool)) };
  const group = await nodeGroups(survey).get(pool.name);
  if (group) assertOurs(names, `Node group ${pool.name}`, group.tags ?? {});
  return { pool, group };
}

function shapeOf({ group, nodePool }: Found): Shape | undefined {
  if (group) return { machineType: group.instanceTypes?.[0], rootDiskGiB: group.diskSize };
  const { machineType, diskSizeGb } = nodePool?.spec.forProvider.config ?? {};
  return nodePool && { machineType, rootDiskGiB: diskSizeGb };
}

/** One component's pools. */
export interface Fleet {
  slot: Slot;
  /** The pools that the spec asks for. There are none while pools of an earlier change are in their slot. */
  wanted: Found[];
  /** Pools of another shape that pods still use. They grow with the database, since a new pod may start there. */
  leaving: Found[];
  /** Pools of another shape that no pod uses, and that the operator will give to none. */
  unused: Found[];
}

async function findFleet(survey: Survey, component: Component): Promise<Fleet> {
  const inSlot = (slot: Slot): Promise<Found[]> =>
    allOf(
      poolsOf(survey, slot).flatMap((pool) => (pool.component === component ? readPool(survey, pool) : [])),
    );
  const [a = [], b = []] = await allOf(SLOTS.map(inSlot));
  const shapes = { a: a.flatMap((each) => shapeOf(each) ?? []), b: b.flatMap((each) => shapeOf(each) ?? []) };
  const named = (await survey.liveDatabase())[component]?.placement?.slot;
  const { slot, blocked } = chooseSlot(survey.cluster.spec[component], shapes, named);
  const others = [...a, ...b].flatMap((each) => {
    const shape = shapeOf(each);
    return shape && (blocked || each.pool.slot !== slot) ? { ...each, pool: { ...each.pool, ...shape } } : [];
  });
  const used = others.length > 0 ? [named, ...(await survey.pods())[component].map(slotOfPod)] : [];
  return {
    slot,
    wanted: blocked ? [] : { a, b }[slot],
    leaving: others.filter(({ pool }) => used.includes(pool.slot)),
    unused: others.filter(({ pool }) => !used.includes(pool.slot)),
  };
}

/** Read once for each survey, because several tasks ask and AWS limits requests. */
const fleetsRead = new WeakMap<Survey, Partial<PerComponent<Promise<Fleet>>>>();

function readFleet(survey: Survey, component: Component): Promise<Fleet> {
  const read = fleetsRead.get(survey) ?? {};
  fleetsRead.set(survey, read);
  return (read[component] ??= findFleet(survey, component));
}

function pooled(survey: Survey): Component[] {
  return COMPONENTS.filter((each) => poolsOf(survey).some(({ component }) => component === each));
}

export function readFleets(survey: Survey): Promise<Fleet[]> {
  return allOf(pooled(survey).map((component) => readFleet(survey, component)));
}

export function nodePoolPair(
  { names, planeSpec, inputs }: Survey,
  { pool, nodePool }: Found,
): Pair<NodePool> {
  const site = {
    names,
    planeSpec: planeSpec as CloudPlaneSpec,
    account: inputs.account?.spec.gcp as GcpAccount,
  };
  return { desired: nodePoolOf(pool, site, nodePool), live: nodePool };
}

function whyLacking(survey: Survey, pools: Found[]): string | undefined {
  if (pools.length === 0)
    return 'the pools of an earlier change must go first; if that change is stuck, set the machine type back';
  return pools
    .map((each) =>
      survey.planeSpec.provider === 'eks'
        ? whyGroupLacksNodes(each.pool, each.group)
        : whyNodePoolLacksNodes(each.pool, each.nodePool, differs(nodePoolPair(survey, each))),
    )
    .find(Boolean);
}

export interface Capacity {
  /** The components whose pools lack the nodes that the spec needs, or whose pools could not be read. */
  lacking: Partial<PerComponent<Wait>>;
  destinations: Partial<PerComponent<Destination>>;
}

/** It never fails, so that a cloud which does not answer holds back only what needs new nodes. */
export async function readCapacity(survey: Survey): Promise<Capacity> {
  const capacity: Capacity = { lacking: {}, destinations: {} };
  async function read(component: Component): Promise<void> {
    let why;
    try {
      const { slot, wanted, leaving } = await readFleet(survey, component);
      const lacking = whyLacking(survey, wanted);
      capacity.destinations[component] = { slot, arm: needsArmToleration(survey, component), lacking };
      why = lacking ?? whyLacking(survey, [...wanted, ...leaving]);
    } catch (error) {
      survey.means.signal.throwIfAborted();
      why = messageOf(error);
    }
    if (why) capacity.lacking[component] = waitFor('NodePoolsNotReady', why);
  }
  await allOf(pooled(survey).map(read));
  return capacity;
}
