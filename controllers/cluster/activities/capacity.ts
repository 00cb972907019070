/** Reads a Cluster's node pools, and tells which components cannot grow yet. */
import type { Nodegroup } from '@aws-sdk/client-eks';
import { allOf, messageOf } from 'pawl';
import { NodeGroups } from '../clients/eks.ts';
import { waitFor, type Wait } from '../domain/graph.ts';
import { NodePools, type NodePool } from '../domain/kinds.ts';
import { assertOurs } from '../domain/names.ts';
import { whyGroupLacksNodes, whyNodePoolLacksNodes } from '../domain/pool-health.ts';
import { nodePoolOf, poolsOf, type Pool } from '../domain/pools.ts';
import type { GcpAccount } from '../domain/references.ts';
import type { CloudPlaneSpec, PerComponent } from '../domain/schema.ts';
import { differs, pair, type Pair } from './objects.ts';
import type { Survey } from './survey.ts';

export function nodeGroups({ aws, planeSpec, means }: Survey): NodeGroups {
  return new NodeGroups(aws, (planeSpec as CloudPlaneSpec).name, means.nonce ?? '');
}

/** Read once for each survey, because the tasks `node-pools` and `database` both ask and AWS limits requests. */
const groupsRead = new WeakMap<Survey, Map<string, Promise<Nodegroup | undefined>>>();

/** Refuses a node group that has the expected name but is not this Cluster's. */
export async function readGroup(survey: Survey, { name }: Pool): Promise<Nodegroup | undefined> {
  const read = groupsRead.get(survey) ?? new Map<string, Promise<Nodegroup | undefined>>();
  groupsRead.set(survey, read.set(name, read.get(name) ?? nodeGroups(survey).get(name)));
  const group = await read.get(name);
  if (group) assertOurs(survey.names, `Node group ${name}`, group.tags ?? {});
  return group;
}

export async function readNodePool(survey: Survey, pool: Pool): Promise<Pair<NodePool>> {
  const { names, means, planeSpec, inputs } = survey;
  const site = {
    names,
    planeSpec: planeSpec as CloudPlaneSpec,
    account: inputs.account?.spec.gcp as GcpAccount,
  };
  const live = await means.control.get(NodePools, pool);
  return pair(names, nodePoolOf(pool, site, live), live);
}

async function whyLacking(survey: Survey, pool: Pool): Promise<string | undefined> {
  try {
    if (survey.planeSpec.provider === 'eks') return whyGroupLacksNodes(pool, await readGroup(survey, pool));
    const found = await readNodePool(survey, pool);
    return whyNodePoolLacksNodes(pool, found.live, differs(found));
  } catch (error) {
    survey.means.signal.throwIfAborted();
    return messageOf(error);
  }
}

/** The components whose pools lack the nodes that the spec needs, or whose pools could not be read. */
export async function poolsLacking(survey: Survey): Promise<Partial<PerComponent<Wait>>> {
  const found = await allOf(
    poolsOf(survey).map(async (pool) => ({ pool, why: await whyLacking(survey, pool) })),
  );
  const lacking: Partial<PerComponent<Wait>> = {};
  for (const { pool, why } of found) if (why) lacking[pool.component] ??= waitFor('NodePoolsNotReady', why);
  return lacking;
}
