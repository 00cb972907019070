/** Every function exported here is a step of the workflow that looks after the data that belongs to no node. */
import { eachOf, Pods, readClusterUid, type Conclusion } from 'pawl';
import { Conflict } from '../clients/datastore.ts';
import { allocationId, readBlock, type Allocation } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { DEFAULT_CONFIGURATION } from '../domain/configuration.ts';
import { datastoreTasksOf, isStray, isUnclaimedWithWork, planDatastore } from '../domain/datastore-plan.ts';
import type { DatastorePlan, DatastoreTask } from '../domain/datastore-plan.ts';
import { readEndpoint } from '../domain/endpoints.ts';
import type { Handle } from '../domain/handle.ts';
import { datastoreOutcome, unownedOutcome } from '../domain/outcome.ts';
import { bearsWitness, possibleWitnesses } from '../domain/ownership.ts';
import { podKey, readPod } from '../domain/pod.ts';
import { blockName, DEFAULT, type Stored } from '../domain/resource.ts';
import type { Rules } from '../domain/rules.ts';
import { readAll, readOne, readRules, untilWritten, type Context } from './context.ts';
import { writeReleased } from './release.ts';

/** etcd's revision at the last compaction. The next compaction discards the history before that revision. */
type Compaction = { revision: string; at: number } | undefined;

export interface DatastoreMemory {
  clocks: Clocks;
  compaction?: Compaction;
}

interface DatastoreSurvey {
  rules: Rules;
  plan: DatastorePlan;
  blocks: Map<string, Stored>;
  endpoints: Map<string, Stored>;
}

interface Work {
  tasks: (DatastoreTask | 'compact' | 'recordOwner')[];
  witness?: Allocation;
}

/** There are too many handles to read live, so they come from the index. `deleteHandle` reads each again. */
async function survey(context: Context, clocks: Clocks): Promise<DatastoreSurvey> {
  const { directory, store } = context;
  const rules = await readRules(context);
  const blocks = await readAll(context, rules, 'block', directory.unclaimedBlocks());
  const endpoints = await readAll(context, rules, 'endpoint', directory.strayEndpoints());
  const state = {
    rules,
    handles: directory.handles.values(),
    pools: directory.pools.values(),
    blockAt: (cidr: string) => directory.blocks.get({ name: blockName(store.type, cidr) }),
    blocksWith: directory.blocksWith,
    blocks: [...blocks.values()].map(readBlock).filter(isUnclaimedWithWork),
    endpoints: [...endpoints.values()].map(readEndpoint).filter(isStray),
  };
  return { rules, blocks, endpoints, plan: planDatastore(state, clocks, context.now()) };
}

async function isWitness({ kube }: Context, allocation: Allocation): Promise<boolean> {
  const pod = allocation.pod === undefined ? undefined : await kube.get(Pods, podKey(allocation.pod));
  return bearsWitness(allocation, pod && readPod(pod));
}

/** Finds an address that etcd and Kubernetes both give to the same pod. */
async function findWitness(context: Context): Promise<Allocation | undefined> {
  const candidates = possibleWitnesses(context.directory.blocks.values(), context.now());
  const verdicts = await eachOf(candidates, (candidate) => isWitness(context, candidate));
  return candidates[verdicts.indexOf(true)];
}

/** Only the `first` look of a pass asks for a compaction, so that the pass ends however short the period is. */
export async function inspect(
  context: Context,
  memory: DatastoreMemory,
  first: boolean,
): Promise<{ clocks: Clocks } & (Work | Conclusion)> {
  const { step } = context;
  const now = context.now();
  const { rules, plan } = await survey(context, memory.clocks);
  const { clocks } = plan;
  if (!rules.installed) return step.gone();
  if (rules.ownership.is !== 'ours') {
    const witness = rules.ownership.is === 'unproven' ? await findWitness(context) : undefined;
    if (!witness) return { clocks, ...(await step.conclude(unownedOutcome(rules.ownership))) };
    if (rules.mayRecordOwner) return { clocks, tasks: ['recordOwner'], witness };
  }
  const compactAt = rules.compactionMs > 0 ? (memory.compaction?.at ?? 0) + rules.compactionMs : Infinity;
  const tasks: Work['tasks'] = datastoreTasksOf(plan, rules);
  if (first && compactAt <= now) tasks.push('compact');
  if (tasks.length > 0 && !rules.readOnly) return { clocks, tasks };
  const outcome = datastoreOutcome(plan, rules, now, Math.max(compactAt, now + 1));
  return { clocks, ...(await step.conclude(outcome)) };
}

/** Creates the owner record and never replaces it, so only one of two clusters can own an etcd. */
export function recordOwner(context: Context, witness: Allocation | undefined): Promise<void> {
  const { store, log } = context;
  return untilWritten(async () => {
    if (!witness || !(await readRules(context)).mayRecordOwner) return;
    const block = await store.get('block', blockName(store.type, witness.cidr));
    const live =
      block && readBlock(block).allocations.find((one) => allocationId(one) === allocationId(witness));
    if (!live || !(await isWitness(context, live))) return;
    const uid = await readClusterUid(context.kube);
    await store.create('owner', { metadata: { name: DEFAULT }, spec: { uid } });
    log.info({ pod: live.pod, address: live.address }, 'recorded that etcd is this cluster’s');
  });
}

export function publishConfiguration(context: Context): Promise<void> {
  const { store } = context;
  return untilWritten(async () => {
    // Read before the rules, so that the write fails if the rules came from a later version.
    const found = await store.get('configuration', DEFAULT);
    const { readOnly, status } = await readRules(context);
    if (readOnly) return;
    const stored = found ?? (await store.create('configuration', DEFAULT_CONFIGURATION));
    if (status) await store.updateStatus('configuration', { ...stored, status });
  });
}

async function deleteHandle(context: Context, rules: Rules, suspect: Handle): Promise<void> {
  const { name, id, revision, counts } = suspect;
  const handle = await readOne(context, rules, 'handle', name);
  if (handle?.metadata.resourceVersion !== revision) return;
  const names = Object.keys(counts).map((cidr) => blockName(context.store.type, cidr));
  const blocks = [...(await readAll(context, rules, 'block', names)).values()].map(readBlock);
  if (blocks.some(({ problem, handles }) => problem ?? handles.some((one) => one === id || one === name)))
    return;
  try {
    await context.store.delete('handle', handle);
    context.log.info({ handle: id }, 'deleted a handle that no block mentions');
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
  }
}

/** Returns the clocks that are still running. A handle that was due but not deleted gets a new grace period. */
export async function deleteHandles(context: Context, clocks: Clocks): Promise<Clocks> {
  const began = context.now();
  const { rules, plan } = await survey(context, clocks);
  if (rules.readOnly) return plan.clocks;
  await eachOf(plan.handles, (handle) => deleteHandle(context, rules, handle));
  return Object.fromEntries(Object.entries(plan.clocks).filter(([, since]) => since + rules.graceMs > began));
}

export function tidyBlocks(context: Context): Promise<void> {
  return untilWritten(async () => {
    const { rules, plan, blocks } = await survey(context, {});
    const cooled = rules.readOnly ? [] : plan.cooled.flatMap(({ name }) => blocks.get(name) ?? []);
    await eachOf(cooled, (block) => writeReleased(context, rules, block, []));
  });
}

export function deleteStrayEndpoints(context: Context): Promise<void> {
  return untilWritten(async () => {
    const { rules, plan, endpoints } = await survey(context, {});
    const strays = rules.readOnly ? [] : plan.strays.flatMap((name) => endpoints.get(name) ?? []);
    await eachOf(strays, (endpoint) => context.store.delete('endpoint', endpoint));
  });
}

/** calico-kube-controllers compacts Calico's etcd, so its replacement must too. One period of history is kept. */
export async function compact(context: Context, last: Compaction): Promise<Compaction> {
  const { compactionMs } = await readRules(context);
  const revision = compactionMs > 0 ? await context.store.compact?.(last?.revision) : undefined;
  return revision === undefined ? undefined : { revision, at: context.now() };
}
