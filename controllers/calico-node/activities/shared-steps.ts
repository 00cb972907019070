/** The steps of the one workflow that looks after what belongs to no node. */
import { eachOf } from 'pawl';
import { Conflict } from '../clients/datastore.ts';
import { readBlock, type Allocation } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { DEFAULT_CONFIGURATION, readConfiguration } from '../domain/configuration.ts';
import { readEndpoint } from '../domain/endpoints.ts';
import type { Handle } from '../domain/handle.ts';
import { sharedOutcome, unownedOutcome } from '../domain/outcome.ts';
import { blockName, DEFAULT, type Stored } from '../domain/resource.ts';
import type { Rules } from '../domain/rules.ts';
import {
  isStray,
  needsMinding,
  planShared,
  sharedTasksOf,
  type SharedPlan,
  type SharedTask,
} from '../domain/shared-plan.ts';
import { writeReleased } from './blocks.ts';
import { findWitness } from './ownership.ts';
import {
  readAll,
  readOne,
  readOwnership,
  readRules,
  untilWritten,
  type Inspection,
  type World,
} from './world.ts';

export interface SharedMemory {
  clocks: Clocks;
  /** etcd's revision at the last compaction, which the next one compacts up to. */
  compaction?: { revision: string; at: number };
}

interface SharedSurvey {
  rules: Rules;
  plan: SharedPlan;
  blocks: Map<string, Stored>;
  endpoints: Map<string, Stored>;
}

/** Handles are too many to read live, so they come from the directory until one is due. */
async function surveyShared(world: World, clocks: Clocks): Promise<SharedSurvey> {
  const { directory, store } = world;
  const rules = await readRules(world);
  const blocks = await readAll(
    world,
    rules,
    'block',
    directory.blocksToMind().map(({ name }) => name),
  );
  const endpoints = await readAll(
    world,
    rules,
    'endpoint',
    directory.strayEndpoints().map(({ name }) => name),
  );
  const state = {
    ...{ rules, handles: directory.handles(), pools: directory.pools() },
    blockAt: (cidr: string) => directory.block(blockName(store.type, cidr)),
    isMentioned: (handle: string) => directory.blocksWith(handle).length > 0,
    blocks: [...blocks.values()].map(readBlock).filter(needsMinding),
    endpoints: [...endpoints.values()].map(readEndpoint).filter(isStray),
  };
  return { rules, blocks, endpoints, plan: planShared(state, clocks, world.now()) };
}

export interface SharedWork {
  tasks: (SharedTask | 'compact' | 'recordOwner')[];
  witness?: Allocation;
}

/** Nothing if there is no Calico here. Only the `first` look of a pass asks for a compaction, however short its period. */
export async function inspectShared(
  world: World,
  { clocks, compaction }: SharedMemory,
  first: boolean,
): Promise<Inspection<SharedWork> | undefined> {
  const now = world.now();
  const { rules, plan } = await surveyShared(world, clocks);
  if (!rules.installed) return undefined;
  if (rules.ownership.is !== 'ours') {
    const witness = rules.ownership.is === 'unproven' ? await findWitness(world) : undefined;
    if (!witness) return { clocks: plan.clocks, outcome: unownedOutcome(rules.ownership) };
    if (rules.mayRecordOwner) return { clocks: plan.clocks, work: { tasks: ['recordOwner'], witness } };
  }
  const compactAt = rules.compactionMs > 0 ? (compaction?.at ?? 0) + rules.compactionMs : Infinity;
  const tasks = [...sharedTasksOf(plan, rules), ...(first && compactAt <= now ? ['compact' as const] : [])];
  if (tasks.length > 0 && !rules.readOnly) return { clocks: plan.clocks, work: { tasks } };
  return { clocks: plan.clocks, outcome: sharedOutcome(plan, rules, now, Math.max(compactAt, now + 1)) };
}

export function publishConfiguration(world: World): Promise<void> {
  const { store, settings } = world;
  return untilWritten(async () => {
    if ((await readOwnership(world)).is !== 'ours') return;
    const found = await store.get('configuration', DEFAULT);
    const { readOnly, status } = readConfiguration(found, settings);
    if (readOnly) return;
    const stored = found ?? (await store.create('configuration', DEFAULT_CONFIGURATION));
    if (status) await store.updateStatus('configuration', { ...stored, status });
  });
}

async function deleteHandle(
  world: World,
  rules: Rules,
  { name, id, revision, counts }: Handle,
): Promise<void> {
  const handle = await readOne(world, rules, 'handle', name);
  if (handle?.metadata.resourceVersion !== revision) return;
  const names = Object.keys(counts).map((cidr) => blockName(world.store.type, cidr));
  const blocks = [...(await readAll(world, rules, 'block', names)).values()].map(readBlock);
  if (blocks.some(({ problem, handles }) => problem ?? handles.some((one) => one === id || one === name)))
    return;
  try {
    await world.store.delete('handle', handle);
    world.log.info({ handle: id }, 'deleted a handle that no block mentions');
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
  }
}

/** Returns the clocks that are still running. A handle that was spared starts afresh. */
export async function deleteHandles(world: World, clocks: Clocks): Promise<Clocks> {
  const began = world.now();
  const { rules, plan } = await surveyShared(world, clocks);
  if (rules.readOnly) return plan.clocks;
  await eachOf(plan.handles, (handle) => deleteHandle(world, rules, handle));
  return Object.fromEntries(Object.entries(plan.clocks).filter(([, since]) => since + rules.graceMs > began));
}

export function tidyBlocks(world: World): Promise<void> {
  return untilWritten(async () => {
    const { rules, plan, blocks } = await surveyShared(world, {});
    const cooled = rules.readOnly ? [] : plan.cooled.flatMap(({ name }) => blocks.get(name) ?? []);
    await eachOf(cooled, (block) => writeReleased(world, rules, block, []));
  });
}

export function deleteStrayEndpoints(world: World): Promise<void> {
  return untilWritten(async () => {
    const { rules, plan, endpoints } = await surveyShared(world, {});
    const strays = rules.readOnly ? [] : plan.strays.flatMap((name) => endpoints.get(name) ?? []);
    await eachOf(strays, (endpoint) => world.store.delete('endpoint', endpoint));
  });
}

/** Calico's own process does this for its etcd, so whoever replaces that process must. One period of history stays. */
export async function compact(
  world: World,
  last: SharedMemory['compaction'],
): Promise<SharedMemory['compaction']> {
  const { compactionMs } = await readRules(world);
  const revision = compactionMs > 0 ? await world.store.compact?.(last?.revision) : undefined;
  return revision === undefined ? undefined : { revision, at: world.now() };
}
