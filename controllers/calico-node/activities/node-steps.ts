/** Every function exported here is a step of a node's workflow. Each reads the node's state live and plans again. */
import { eachOf, type Conclusion, type Key } from 'pawl';
import type { Allocation } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { withLabels } from '../domain/node.ts';
import { nodeOutcome } from '../domain/outcome.ts';
import { isForgotten, planNode, tasksOf, type NodePlan, type NodeTask } from '../domain/plan.ts';
import { readDependant } from '../domain/records.ts';
import { blockName, type Kind, type Stored } from '../domain/resource.ts';
import { readAll, readRules, untilWritten, type Context } from './context.ts';
import { releaseAddresses, releaseAffinity, releaseIfDeselected, writeReleased } from './release.ts';
import { survey, type Extent, type Survey } from './survey.ts';

export { releaseAddresses };

/** Claims are the addresses to release. They travel in a payload, so the rest wait for the next round. */
const MAX_CLAIMS = 250;

type Inspection = { clocks: Clocks } & ({ tasks: NodeTask[]; claims: Allocation[] } | Conclusion);

/**
 * `refused` are the claims that a release turned down. Their handles are read, so that the plan can say why.
 * `deserted` is the watcher's forecast. It saves reading each pod twice, since the release reads them all live.
 */
export async function inspect(
  context: Context,
  before: Clocks,
  refused: Allocation[],
  deserted = false,
): Promise<Inspection> {
  const { state } = await survey(context, { ipam: true, endpoints: true, claims: refused, deserted });
  if (isForgotten(state)) return context.step.gone();
  const now = context.now();
  const plan = planNode(state, before, now);
  const tasks = state.rules.readOnly ? [] : tasksOf(plan);
  if (tasks.length > 0) return { clocks: plan.clocks, tasks, claims: plan.addresses.slice(0, MAX_CLAIMS) };
  if (deserted) return inspect(context, before, refused);
  return { clocks: plan.clocks, ...(await context.step.conclude(nodeOutcome(plan, state.rules, now))) };
}

function carryOut<T>(
  context: Context,
  extent: Extent & { clocks?: Clocks },
  write: (plan: NodePlan, found: Survey) => Promise<T>,
): Promise<T | undefined> {
  return untilWritten(async () => {
    const found = await survey(context, extent);
    if (found.state.rules.readOnly) return undefined;
    return write(planNode(found.state, extent.clocks ?? {}, context.now()), found);
  });
}

function releaseClaim(
  context: Context,
  { state, stored }: Survey,
  cidr: string,
  force: boolean,
): Promise<void> {
  const affinity = state.affinities.find((one) => one.cidr === cidr);
  if (affinity?.problem) return Promise.resolve();
  const name = state.blocks.find((one) => one.cidr === cidr)?.name ?? blockName(context.store.type, cidr);
  const claim = { node: state.name, affinity: affinity && stored.affinity.get(affinity.name) };
  return releaseAffinity(context, { ...claim, block: stored.block.get(name) }, force);
}

export async function freeCooledAddresses(context: Context): Promise<void> {
  await carryOut(context, { ipam: true }, ({ cooled }, { state: { rules }, stored }) =>
    eachOf(cooled, async (block) => {
      const object = stored.block.get(block.name);
      if (object) await releaseIfDeselected(context, rules, await writeReleased(context, rules, object, []));
    }),
  );
}

export async function releaseBlocks(context: Context, clocks: Clocks): Promise<void> {
  for (let more: boolean | undefined = true; more;) {
    more = await carryOut(context, { ipam: true, clocks }, async ({ presence, addresses, blocks }, found) => {
      // A lost node's blocks go after its addresses. A living node must keep one block, so it loses one a round.
      const lost = presence === 'gone';
      if (lost && addresses.length > 0) return false;
      await eachOf(lost ? blocks : blocks.slice(0, 1), (cidr) => releaseClaim(context, found, cidr, false));
      return !lost && blocks.length > 1;
    });
  }
}

/** Returns the claims that were refused. Ends the workflow if nothing of the node is left. */
export async function reclaimNode(
  given: Context,
  clocks: Clocks,
  claims: Allocation[],
): Promise<Allocation[]> {
  const context = { ...given, rules: await readRules(given) };
  const refused = claims.length > 0 ? await releaseAddresses(context, clocks, claims) : [];
  await releaseBlocks(context, clocks);
  const { state } = await survey(context, { ipam: true, endpoints: true });
  return isForgotten(state) ? context.step.gone() : refused;
}

/**
 * Deletes a node's data from etcd. The Calico Node goes last, so that after a failure the next pass still finds the
 * work. The step waits for the node's leaks to be released, except the leaks that a release has `refused`.
 */
export async function deleteNode(context: Context, clocks: Clocks, refused: Allocation[]): Promise<void> {
  const { name } = context.step.resource.metadata;
  const { store, directory, log } = context;
  const deleteAll = (kind: Kind, objects: Iterable<Stored>): Promise<unknown> =>
    eachOf(
      [...objects].filter(({ problem }) => !problem),
      (object) => store.delete(kind, object),
    );
  const onNode = (objects: Map<string, Stored>): Stored[] =>
    [...objects.values()].filter((object) => readDependant(object).node === name);

  const extent = { ipam: true, endpoints: true, clocks, claims: refused };
  await carryOut(context, extent, async (plan, found) => {
    const { state, stored, node } = found;
    if (!plan.deleteNode || !node || plan.addresses.length > 0) return;
    const read = (kind: Kind, ...names: (string | Key)[]): Promise<Map<string, Stored>> =>
      readAll(context, state.rules, kind, names);

    await deleteAll('workload', stored.workload.values());
    const claimed = [...state.affinities, ...state.blocks.filter(({ host }) => host === name)];
    await eachOf(new Set(claimed.map(({ cidr }) => cidr)), (cidr) =>
      releaseClaim(context, found, cidr, true),
    );
    await deleteAll('affinity', (await read('affinity', name)).values());
    await deleteAll('peer', onNode(await read('peer', ...(directory.peersOf?.(name) ?? []))));
    for (const kind of ['felixConfiguration', 'bgpConfiguration'] as const)
      await deleteAll(kind, (await read(kind, `node.${name}`)).values());
    await deleteAll('endpoint', onNode(stored.endpoint));
    await store.delete('node', node);
    log.info({ node: name }, 'deleted a Calico Node');
  });
}

export async function syncLabels(context: Context): Promise<void> {
  await carryOut(context, {}, async ({ labels }, { state, node }) => {
    if (!labels || !node) return;
    await context.store.update('node', withLabels(node, labels));
    if (labels.wasCorrupt)
      context.log.warn({ node: state.name }, 'replaced a corrupt record of synced labels, and removed none');
  });
}

export async function syncEndpoints(context: Context): Promise<void> {
  const { store } = context;
  await carryOut(context, { endpoints: true }, async ({ endpoints }, { stored }) => {
    // Create and update before deleting, because no policy protects a host that has no endpoint.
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
