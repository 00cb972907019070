/** The writes to blocks and affinities. Each is conditional on the version that justified it. */
import { Conflict } from '../clients/datastore.ts';
import { isEmpty, readBlock, withoutAffinity, withReleased, type Block } from '../domain/block.ts';
import { readNode } from '../domain/node.ts';
import { poolOf, readPool, selects } from '../domain/records.ts';
import { textField, withSpec, type Stored } from '../domain/resource.ts';
import type { Rules } from '../domain/rules.ts';
import { affinityFor } from './survey.ts';
import { readOne, type World } from './world.ts';

/** Releases `ordinals` and frees what has cooled down, in one write. Returns the block unless that deleted it. */
export async function writeReleased(
  world: World,
  rules: Rules,
  stored: Stored,
  ordinals: number[],
): Promise<Block | undefined> {
  const next = withReleased(stored, ordinals, rules.cooldownMs, world.now());
  const block = readBlock(next);
  const unwanted = isEmpty(block) && !block.affine;
  await (unwanted ? world.store.delete('block', stored) : world.store.update('block', next));
  return unwanted ? undefined : block;
}

interface Claim {
  node: string;
  /** Read before `block`. Either may be missing. */
  affinity?: Stored;
  block?: Stored;
}

/** Ends a node's claim to a block. A block that is in use keeps its affinity, or with `force` only its addresses. */
export async function releaseAffinity(
  { store, log }: World,
  { node, affinity, block }: Claim,
  force = false,
): Promise<void> {
  const facts = block && readBlock(block);
  if (facts?.problem ?? affinity?.problem) return;
  if (!block || facts?.host !== node) return affinity && store.delete('affinity', affinity);
  if (!isEmpty(facts) && !force) return;

  // From here the CNI will not allocate through this affinity without confirming it again.
  const marked =
    affinity && (await store.update('affinity', withSpec(affinity, { state: 'pendingDeletion' })));
  try {
    await (isEmpty(facts) ? store.delete('block', block) : store.update('block', withoutAffinity(block)));
  } catch (error) {
    const now = error instanceof Conflict ? await store.get('block', facts.name) : undefined;
    const kept = now && readBlock(now);
    // The CNI got in first, so the node keeps the block. Left marked, its route would not be advertised.
    if (marked && kept?.host === node && !isEmpty(kept))
      await store.update('affinity', withSpec(marked, { state: textField(affinity.spec, 'state') }));
    throw error;
  }
  if (marked) await store.delete('affinity', marked);
  log.info({ block: facts.cidr, node }, 'released a block');
}

/** A block that has just been emptied goes at once if its pool no longer selects its node, unless Windows reserves it. */
export async function releaseIfDeselected(
  world: World,
  rules: Rules,
  block: Block | undefined,
): Promise<void> {
  const unused = block && isEmpty(block) && block.reserved === 0;
  const known = unused ? poolOf(world.directory.pools(), block.cidr) : undefined;
  if (!block?.host || !known) return;
  const stored = await world.store.get('node', block.host);
  const node = stored && readNode(stored);
  if (!node || node.problem || selects(known, node.labels)) return;
  const pool = await world.store.get('pool', known.name);
  if (!pool || selects(readPool(pool), node.labels)) return;

  const affinity = await readOne(world, rules, 'affinity', affinityFor(world, block.host, block.cidr));
  await releaseAffinity(world, {
    node: block.host,
    affinity,
    block: await readOne(world, rules, 'block', block.name),
  });
}
