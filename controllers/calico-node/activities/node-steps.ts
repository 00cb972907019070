/** The steps of one node's workflow. Each reads the node's state afresh, and plans again before it writes. */
import { eachOf } from 'pawl';
import type { Allocation } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { withLabels } from '../domain/node.ts';
import { nodeOutcome } from '../domain/outcome.ts';
import { isForgotten, planNode, tasksOf, type NodePlan, type NodeTask } from '../domain/plan.ts';
import { readDependant } from '../domain/records.ts';
import { blockName, type Kind, type Stored } from '../domain/resource.ts';
import { releaseAddresses } from './addresses.ts';
import { releaseAffinity, releaseIfDeselected, writeReleased } from './blocks.ts';
import { survey, type Survey } from './survey.ts';
import { readAll, readRules, untilWritten, type Inspection, type World } from './world.ts';

/** Claims travel in a payload. The next round takes the rest. */
const MAX_CLAIMS = 250;

export interface NodeWork {
  tasks: NodeTask[];
  claims: Allocation[];
}

/** Nothing if the node has left no trace. `refused` are claims that a release turned down, to learn why. */
export async function inspect(
  world: World,
  name: string,
  before: Clocks,
  refused: Allocation[],
): Promise<Inspection<NodeWork> | undefined> {
  const { state } = await survey(world, name, { ipam: true, endpoints: true, claims: refused });
  if (isForgotten(state)) return undefined;
  const now = world.now();
  const plan = planNode(state, before, now);
  const tasks = state.rules.readOnly ? [] : tasksOf(plan);
  if (tasks.length === 0) return { clocks: plan.clocks, outcome: nodeOutcome(plan, state.rules, now) };
  return { clocks: plan.clocks, work: { tasks, claims: plan.addresses.slice(0, MAX_CLAIMS) } };
}

function carryOut<T>(
  world: World,
  name: string,
  extent: Parameters<typeof survey>[2] & { clocks?: Clocks },
  write: (plan: NodePlan, found: Survey) => Promise<T>,
): Promise<T | undefined> {
  return untilWritten(async () => {
    const found = await survey(world, name, extent);
    if (found.state.rules.readOnly) return undefined;
    return write(planNode(found.state, extent.clocks ?? {}, world.now()), found);
  });
}

function releaseClaim(world: World, { state, stored }: Survey, cidr: string, force: boolean): Promise<void> {
  const affinity = state.affinities.find((one) => one.cidr === cidr);
  if (affinity?.problem) return Promise.resolve();
  const name = state.blocks.find((one) => one.cidr === cidr)?.name ?? blockName(world.store.type, cidr);
  const block = stored.block.get(name);
  return releaseAffinity(
    world,
    { node: state.name, affinity: affinity && stored.affinity.get(affinity.name), block },
    force,
  );
}

export async function freeCooledAddresses(world: World, name: string): Promise<void> {
  await carryOut(world, name, { ipam: true }, ({ cooled }, { state: { rules }, stored }) =>
    eachOf(cooled, async (block) => {
      const object = stored.block.get(block.name);
      if (object) await releaseIfDeselected(world, rules, await writeReleased(world, rules, object, []));
    }),
  );
}

export async function releaseBlocks(world: World, name: string, clocks: Clocks): Promise<void> {
  for (let more: boolean | undefined = true; more;) {
    more = await carryOut(
      world,
      name,
      { ipam: true, clocks },
      async ({ presence, addresses, blocks }, found) => {
        // A lost node's blocks go after its addresses. A living node's are counted again after each.
        const lost = presence === 'gone';
        if (lost && addresses.length > 0) return false;
        await eachOf(lost ? blocks : blocks.slice(0, 1), (cidr) => releaseClaim(world, found, cidr, false));
        return !lost && blocks.length > 1;
      },
    );
  }
}

/** Returns the claims that were refused, or nothing if the node has left no trace. */
export async function reclaimNode(
  given: World,
  name: string,
  clocks: Clocks,
  claims: Allocation[],
): Promise<Allocation[] | undefined> {
  const world = { ...given, rules: await readRules(given) };
  const refused = claims.length > 0 ? await releaseAddresses(world, name, clocks, claims) : [];
  await releaseBlocks(world, name, clocks);
  const { state } = await survey(world, name, { ipam: true, endpoints: true });
  return isForgotten(state) ? undefined : refused;
}

/**
 * For etcd. The Node goes last, so that a failure on the way leaves the reason to try again. It waits for the
 * node's addresses, but not for those that a release has `refused` and would refuse again.
 */
export async function deleteNode(
  world: World,
  name: string,
  clocks: Clocks,
  refused: Allocation[],
): Promise<void> {
  const { store, directory, log } = world;
  const deleteAll = (kind: Kind, objects: Iterable<Stored>): Promise<unknown> =>
    eachOf(
      [...objects].filter(({ problem }) => !problem),
      (object) => store.delete(kind, object),
    );
  const onNode = (objects: Map<string, Stored>): Stored[] =>
    [...objects.values()].filter((object) => readDependant(object).node === name);

  const extent = { ipam: true, endpoints: true, clocks, claims: refused };
  await carryOut(world, name, extent, async (plan, found) => {
    const { state, stored, node } = found;
    if (!plan.deleteNode || !node || plan.addresses.length > 0) return;
    const read = (kind: Kind, ...names: string[]): Promise<Map<string, Stored>> =>
      readAll(world, state.rules, kind, names);

    await deleteAll('workload', stored.workload.values());
    const claimed = [...state.affinities, ...state.blocks.filter(({ host }) => host === name)];
    await eachOf(new Set(claimed.map(({ cidr }) => cidr)), (cidr) => releaseClaim(world, found, cidr, true));
    await deleteAll('affinity', (await read('affinity', name)).values());
    await deleteAll(
      'peer',
      onNode(await read('peer', ...directory.dependantsOf('peer', name).map((peer) => peer.name))),
    );
    for (const kind of ['felixConfiguration', 'bgpConfiguration'] as const)
      await deleteAll(kind, (await read(kind, `node.${name}`)).values());
    await deleteAll('endpoint', onNode(stored.endpoint));
    await store.delete('node', node);
    log.info({ node: name }, 'deleted a Calico Node');
  });
}

export async function syncLabels(world: World, name: string): Promise<void> {
  await carryOut(world, name, {}, async ({ labels }, { node }) => {
    if (!labels || !node) return;
    await world.store.update('node', withLabels(node, labels));
    if (labels.forgetful)
      world.log.warn({ node: name }, 'replaced a corrupt record of synced labels, and removed none');
  });
}

export async function syncEndpoints(world: World, node: string): Promise<void> {
  const { store } = world;
  await carryOut(world, node, { endpoints: true }, async ({ endpoints }, { stored }) => {
    // Those that are wanted first: a host with no endpoint has no policy.
    await eachOf(endpoints, async (change) => {
      if (change.action === 'delete') return;
      const { spec, ...metadata } = change.content;
      const before = stored.endpoint.get(change.name);
      if (before)
        await store.update('endpoint', { ...before, metadata: { ...before.metadata, ...metadata }, spec });
      else await store.create('endpoint', { metadata: { name: change.name, ...metadata }, spec });
    });
    await eachOf(endpoints, async ({ action, name }) => {
      const before = stored.endpoint.get(name);
      if (action === 'delete' && before) await store.delete('endpoint', before);
    });
  });
}
