/** Reads what consolidation needs from the API server, keeping only the facts of each page. */
import {
  allOf,
  eachOf,
  hasCode,
  unlessAbsent,
  type Key,
  type Kube,
  type KubeObject,
  type Selection,
  type Step,
} from 'pawl';
import {
  CapacityBuffers,
  holderOf,
  placeholdersOf,
  type BufferObject,
  type Buffers,
} from '../domain/buffers.ts';
import { KINDS, type ClaimFacts, type Kind, type Listed } from '../domain/facts.ts';
import type { PodFacts } from '../domain/pod.ts';
import { readPool, type Pool, type Rules } from '../domain/pool.ts';
import { GENERATIONS } from '../domain/resource.ts';

export async function readKind<F>(kube: Kube, kind: Kind<F>, selection: Selection = {}): Promise<F[]> {
  const facts: F[] = [];
  const listed = kube.each(kind.type, selection, (object) => facts.push(kind.facts(object)));
  await (kind.optional ? listed.catch(unlessAbsent) : listed);
  return facts;
}

export async function readKinds(read: (kind: Kind<Key>) => Promise<unknown[]>): Promise<Listed> {
  const lists = await allOf(Object.entries(KINDS).map(async ([name, kind]) => [name, await read(kind)]));
  return Object.fromEntries(lists) as Listed;
}

export function readCluster(kube: Kube): Promise<Listed> {
  return readKinds((kind) => readKind(kube, kind));
}

/** With no node name, lists the pods that have no node. */
export function readPodsOn(kube: Kube, node = ''): Promise<PodFacts[]> {
  return readKind(kube, KINDS.pods, { fieldSelector: `spec.nodeName=${node}` });
}

export async function readClaims(kube: Kube): Promise<ClaimFacts[]> {
  return (await allOf([readKind(kube, KINDS.nodeClaims), readKind(kube, KINDS.machines)])).flat();
}

/** Most clusters have no buffers, so a role that may not list them is reported and stops nothing. */
export async function readBuffers(kube: Kube): Promise<Buffers> {
  let buffers: BufferObject[];
  try {
    buffers = (await kube.list(CapacityBuffers).catch(unlessAbsent)) ?? [];
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return {
      placeholders: [],
      problems: ['Listing CapacityBuffers is forbidden, so no room is kept for them'],
    };
  }
  const placeholders = await eachOf(buffers, async (buffer) => {
    const holder = holderOf(buffer);
    return holder ? placeholdersOf(buffer, await kube.get(holder.type, holder.key)) : [];
  });
  return { placeholders: placeholders.flat(), problems: [] };
}

/** Pools are few and decide whether Pawl may act, so they are never cached. */
export async function readPools(
  kube: Kube,
  rules: Rules,
  labelSelector: string | undefined,
  step?: Step<KubeObject>,
): Promise<Pool[]> {
  const lists = GENERATIONS.map((generation) => {
    const kind: Kind<Pool> = {
      type: generation.pools,
      optional: true,
      facts: (pool) => readPool(generation, pool, rules, step?.isSuspended(generation.pools, pool)),
    };
    return readKind(kube, kind, { labelSelector });
  });
  return (await allOf(lists)).flat();
}
