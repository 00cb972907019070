import { isDeepStrictEqual } from 'node:util';
import { eachOf } from 'pawl';
import { allocationId, type Allocation, type Block } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { lowered, type Lowering } from '../domain/handle.ts';
import { planNode } from '../domain/plan.ts';
import { blockName, handleName } from '../domain/resource.ts';
import { isOwnerless } from '../domain/verdict.ts';
import { releaseIfDeselected, writeReleased } from './blocks.ts';
import { survey, type Survey } from './survey.ts';
import { untilWritten, type World } from './world.ts';

/** `blocks` are as they now stand, by CIDR. */
async function lowerHandles(
  { store }: World,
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
 * Releases those of `claims` that live reads confirm once more, and returns those that are still in their blocks.
 * A claim that has left its block may be the work of an attempt that died before the handle, so that is lowered too.
 */
export function releaseAddresses(
  world: World,
  node: string,
  clocks: Clocks,
  claims: Allocation[],
): Promise<Allocation[]> {
  return untilWritten(async () => {
    const found = await survey(world, node, { ipam: true, claims });
    const { state, stored } = found;
    if (state.rules.readOnly ?? state.rules.paused) return claims;

    const claimed = new Set(claims.map(allocationId));
    const confirmed = planNode(state, clocks, world.now()).addresses.filter((one) =>
      claimed.has(allocationId(one)),
    );
    const present = new Set(state.blocks.flatMap(({ allocations }) => allocations.map(allocationId)));
    const blocks = new Map<string, Block | undefined>(state.blocks.map((block) => [block.cidr, block]));
    const corrupt = new Set(state.blocks.filter(({ problem }) => problem).map(({ name }) => name));
    const freeAlready = claims.filter(
      (one) =>
        !present.has(allocationId(one)) &&
        !corrupt.has(blockName(world.store.type, one.cidr)) &&
        isOwnerless(state, one),
    );

    await eachOf(state.blocks, async ({ name, cidr, allocations }) => {
      const leaving = confirmed.filter((one) => allocations.includes(one));
      const block = stored.block.get(name);
      if (!block || leaving.length === 0) return;
      blocks.set(
        cidr,
        await writeReleased(
          world,
          state.rules,
          block,
          leaving.map(({ ordinal }) => ordinal),
        ),
      );
      for (const one of leaving) {
        world.log.info({ address: one.address, handle: one.handle, pod: one.pod }, 'released an address');
        world.reclaimed(one);
        present.delete(allocationId(one));
      }
    });
    const released = [...confirmed, ...freeAlready];
    await lowerHandles(world, found, released, blocks);
    for (const cidr of new Set(released.map((one) => one.cidr)))
      await releaseIfDeselected(world, state.rules, blocks.get(cidr));
    return claims.filter((one) => present.has(allocationId(one)));
  });
}
