/** The writes to blocks, handles and affinities. Each write is conditional on the version that justified it. */
import { isDeepStrictEqual } from 'node:util';
import { eachOf } from 'pawl';
import { Conflict } from '../clients/datastore.ts';
import { allocationId, isEmpty, readBlock, withoutAffinity, withReleased } from '../domain/block.ts';
import type { Allocation, Block } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { lowered, type Lowering } from '../domain/handle.ts';
import { readNode } from '../domain/node.ts';
import { planNode } from '../domain/plan.ts';
import { excludes, poolOf, readPool } from '../domain/records.ts';
import { blockName, handleName, textField, withSpec, type Stored } from '../domain/resource.ts';
import type { Rules } from '../domain/rules.ts';
import { isOwnerless } from '../domain/verdict.ts';
import { readOne, untilWritten, type Context } from './context.ts';
import { affinityFor, survey, type Survey } from './survey.ts';

/** Releases `ordinals` and frees what has cooled down, in one write. Returns the block, or nothing if it was deleted. */
export async function writeReleased(
  context: Context,
  rules: Rules,
  stored: Stored,
  ordinals: number[],
): Promise<Block | undefined> {
  const next = withReleased(stored, ordinals, rules.cooldownMs, context.now());
  const block = readBlock(next);
  const unwanted = isEmpty(block) && !block.affine;
  await (unwanted ? context.store.delete('block', stored) : context.store.update('block', next));
  return unwanted ? undefined : block;
}

/**
 * Ends a node's claim to a block. `affinity` must have been read before `block`, and either may be missing.
 * A block that is in use keeps its affinity. With `force`, the block loses its affinity and keeps its addresses.
 */
export async function releaseAffinity(
  { store, log }: Context,
  { node, affinity, block }: { node: string; affinity?: Stored; block?: Stored },
  force = false,
): Promise<void> {
  const facts = block && readBlock(block);
  if (facts?.problem ?? affinity?.problem) return;
  if (!block || facts?.host !== node) return affinity && store.delete('affinity', affinity);
  if (!isEmpty(facts) && !force) return;

  // Once the affinity is pendingDeletion, the CNI must confirm it again before it allocates from the block.
  const pending =
    affinity && (await store.update('affinity', withSpec(affinity, { state: 'pendingDeletion' })));
  try {
    await (isEmpty(facts) ? store.delete('block', block) : store.update('block', withoutAffinity(block)));
  } catch (error) {
    const now = error instanceof Conflict ? await store.get('block', facts.name) : undefined;
    const kept = now && readBlock(now);
    // The CNI allocated first, so the node keeps the block. Calico advertises no route for a pendingDeletion affinity.
    if (pending && kept?.host === node && !isEmpty(kept))
      await store.update('affinity', withSpec(pending, { state: textField(affinity.spec, 'state') }));
    throw error;
  }
  if (pending) await store.delete('affinity', pending);
  log.info({ block: facts.cidr, node }, 'released a block');
}

/** Releases a block that was just emptied, if its pool no longer selects its node and Windows does not reserve it. */
export async function releaseIfDeselected(
  context: Context,
  rules: Rules,
  block: Block | undefined,
): Promise<void> {
  const unused = block && isEmpty(block) && block.reserved === 0;
  const known = unused ? poolOf(context.directory.pools.values(), block.cidr) : undefined;
  if (!block?.host || !known) return;
  const stored = await context.store.get('node', block.host);
  const node = stored && readNode(stored);
  if (!node || node.problem || !excludes(known, node.labels)) return;
  const found = await context.store.get('pool', known.name);
  const pool = found && readPool(found);
  if (!pool || !excludes(pool, node.labels)) return;

  const affinity = await readOne(context, rules, 'affinity', affinityFor(context, block.host, block.cidr));
  const fresh = await readOne(context, rules, 'block', block.name);
  await releaseAffinity(context, { node: block.host, affinity, block: fresh });
}

/** Takes the released addresses off their handles' counts. `blocks` holds each block after the release, by CIDR. */
async function lowerHandles(
  { store }: Context,
  { state, stored }: Survey,
  released: Allocation[],
  blocks: Map<string, Block | undefined>,
): Promise<void> {
  await eachOf(new Set(released.map(({ handle }) => handle)), async (id) => {
    const handle = stored.handle.get(handleName(store.type, id));
    if (!handle || state.unsure?.has(id)) return;
    const cidrs = released.filter((one) => one.handle === id).map(({ cidr }) => cidr);
    const lowerings = [...new Set(cidrs)].map((cidr): Lowering => ({
      cidr,
      released: cidrs.filter((one) => one === cidr).length,
      held: blocks.get(cidr)?.allocations.filter((one) => one.handle === id).length ?? 0,
    }));
    const next = lowered(handle, lowerings);
    if (!next) await store.delete('handle', handle);
    else if (!isDeepStrictEqual(next, handle)) await store.update('handle', next);
  });
}

/**
 * Releases the `claims` that live reads confirm as leaks once more, and returns the claims that are still allocated.
 * A claim that has already left its block has its handle lowered too, because an earlier attempt may have died between
 * the two writes.
 */
export function releaseAddresses(
  context: Context,
  clocks: Clocks,
  claims: Allocation[],
): Promise<Allocation[]> {
  return untilWritten(async () => {
    const found = await survey(context, { ipam: true, claims });
    const { state, stored } = found;
    if (state.rules.readOnly ?? state.rules.paused) return claims;

    const claimed = new Set(claims.map(allocationId));
    const confirmed = planNode(state, clocks, context.now()).addresses.filter((one) =>
      claimed.has(allocationId(one)),
    );
    const present = new Set(state.blocks.flatMap(({ allocations }) => allocations.map(allocationId)));
    const blocks = new Map<string, Block | undefined>(state.blocks.map((block) => [block.cidr, block]));
    const corrupt = new Set(state.blocks.filter(({ problem }) => problem).map(({ name }) => name));
    const freeAlready = claims.filter(
      (one) =>
        !present.has(allocationId(one)) &&
        !corrupt.has(blockName(context.store.type, one.cidr)) &&
        isOwnerless(state, one),
    );

    await eachOf(state.blocks, async ({ name, cidr, allocations }) => {
      const leaving = confirmed.filter((one) => allocations.includes(one));
      const block = stored.block.get(name);
      if (!block || leaving.length === 0) return;
      const ordinals = leaving.map(({ ordinal }) => ordinal);
      blocks.set(cidr, await writeReleased(context, state.rules, block, ordinals));
      for (const one of leaving) {
        context.log.info({ address: one.address, handle: one.handle, pod: one.pod }, 'released an address');
        context.reclaimed(one);
        present.delete(allocationId(one));
      }
    });
    const released = [...confirmed, ...freeAlready];
    await lowerHandles(context, found, released, blocks);
    for (const cidr of new Set(released.map((one) => one.cidr))) {
      const block = blocks.get(cidr);
      // A node that is gone has no labels for a pool to select.
      if (state.node || block?.host !== state.name) await releaseIfDeselected(context, state.rules, block);
    }
    return claims.filter((one) => present.has(allocationId(one)));
  });
}
