/**
 * Stands in for the IPAM of Calico's CNI plugin: the same writes in the same order, each one conditional. It shares
 * no logic with the controller, so that the two check each other.
 */
import { Conflict, type Datastore } from '../clients/datastore.ts';
import { addressAt, parseNetwork } from '../domain/address.ts';
import { affinityName, blockName, handleName, isFlagged, ORIGINAL, withSpec } from '../domain/resource.ts';
import type { Kind, Stored } from '../domain/resource.ts';

interface BlockSpec {
  affinity?: string | null;
  allocations: (number | null)[];
  unallocated: number[];
  attributes: { handle_id?: string; secondary?: object }[];
  sequenceNumber: bigint;
  sequenceNumberForAllocation: Record<string, bigint>;
}

export interface Request {
  /** The block to take an address from. If the block does not exist yet, `secondary.node` claims it. */
  cidr: string;
  handle: string;
  secondary: { node: string } & Record<string, string>;
}

async function retrying<T>(work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
    }
  }
}

const specOf = (block: Stored): BlockSpec => structuredClone(block.spec) as BlockSpec;

export class SimulatedIpam {
  constructor(private readonly store: Datastore) {}

  /** Returns the address, or nothing if the block is full. */
  assign({ cidr, handle, secondary }: Request): Promise<string | undefined> {
    return retrying(async () => {
      const block = await this.claim(secondary.node, cidr);
      const spec = specOf(block);
      const [ordinal, network] = [spec.unallocated.shift(), parseNetwork(cidr)];
      if (ordinal === undefined || !network) return undefined;
      spec.allocations[ordinal] = spec.attributes.push({ handle_id: handle, secondary }) - 1;
      spec.sequenceNumberForAllocation[ordinal] = spec.sequenceNumber;

      await this.#count(handle, cidr, 1);
      await this.#write(block, spec).catch(async (error: unknown) => {
        await this.#count(handle, cidr, -1);
        throw error;
      });
      return addressAt(network, ordinal);
    });
  }

  async release(handle: string): Promise<void> {
    const stored = await this.#get('handle', handleName(this.store.type, handle));
    for (const cidr of Object.keys(countsOf(stored))) {
      const freed = await retrying(() => this.#free(handle, cidr));
      if (freed > 0) await this.#count(handle, cidr, -freed);
    }
  }

  /** Returns the block. A missing block is created for `node`, and another node's block is borrowed from. */
  async claim(node: string, cidr: string): Promise<Stored> {
    const { store } = this;
    const names = { affinity: affinityName(store.type, node, cidr), block: blockName(store.type, cidr) };
    const affinity = await this.#get('affinity', names.affinity);
    const block = await this.#get('block', names.block);
    const confirmed = (affinity?.spec as { state?: string } | undefined)?.state === 'confirmed';
    if (block && (confirmed || specOf(block).affinity !== `host:${node}`)) return block;

    const spec = { node, cidr, state: 'pending', deleted: store.group === ORIGINAL ? 'false' : false };
    const pending = await (affinity
      ? store.update('affinity', { ...affinity, spec })
      : store.create('affinity', { metadata: { name: names.affinity }, spec }));
    // Writing the block makes any release of the block start again.
    const claimed = await (block
      ? this.#write(block, specOf(block))
      : store.create('block', { metadata: { name: names.block }, spec: newBlock(node, cidr) }));
    await store.update('affinity', withSpec(pending, { state: 'confirmed' }));
    return claimed;
  }

  async #free(handle: string, cidr: string): Promise<number> {
    const block = await this.#get('block', blockName(this.store.type, cidr));
    if (!block) return 0;
    const spec = specOf(block);
    const owners = spec.allocations.map((index) => (index === null ? undefined : spec.attributes[index]));
    const freed = owners.flatMap((owner, ordinal) => (owner?.handle_id === handle ? [ordinal] : []));
    if (freed.length === 0) return 0;
    spec.attributes = spec.attributes.filter(({ handle_id }) => handle_id !== handle);
    spec.allocations = owners.map((owner, ordinal) =>
      owner && !freed.includes(ordinal) ? spec.attributes.indexOf(owner) : null,
    );
    // The plugin leaves a freed address's sequence number in the block.
    spec.unallocated.push(...freed);
    await (spec.affinity || spec.attributes.length > 0
      ? this.#write(block, spec)
      : this.store.delete('block', block));
    return freed.length;
  }

  #count(id: string, cidr: string, change: number): Promise<unknown> {
    const name = handleName(this.store.type, id);
    return retrying(async () => {
      const handle = await this.#get('handle', name);
      const counts = { ...countsOf(handle), [cidr]: (countsOf(handle)[cidr] ?? 0) + change };
      const block = Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0));
      if (Object.keys(block).length === 0) return handle && this.#deleteHandle(handle);
      if (handle) return this.store.update('handle', withSpec(handle, { block }));
      const spec = { ...(this.store.type === 'kubernetes' && { handleID: id }), block, deleted: false };
      return this.store.create('handle', { metadata: { name }, spec });
    });
  }

  /** In Kubernetes the plugin flags a handle first, so other clients can see the handle half deleted. */
  async #deleteHandle(handle: Stored): Promise<void> {
    const { store } = this;
    const last =
      store.type === 'kubernetes'
        ? await store.update('handle', withSpec(handle, { deleted: true }))
        : handle;
    await store.delete('handle', last);
  }

  #write(block: Stored, spec: BlockSpec): Promise<Stored> {
    return this.store.update('block', withSpec(block, { ...spec, sequenceNumber: spec.sequenceNumber + 1n }));
  }

  async #get(kind: Kind, name: string): Promise<Stored | undefined> {
    const object = await this.store.get(kind, name);
    if (!object || !isFlagged(object)) return object;
    await this.store.delete(kind, object);
    return undefined;
  }
}

function countsOf(handle: Stored | undefined): Record<string, number> {
  return (handle?.spec as { block: Record<string, number> } | undefined)?.block ?? {};
}

function newBlock(node: string, cidr: string): object {
  const ordinals = [...Array<null>(parseNetwork(cidr)?.size ?? 0).keys()];
  return {
    cidr,
    affinity: `host:${node}`,
    strictAffinity: false,
    deleted: false,
    allocations: ordinals.map(() => null),
    unallocated: ordinals,
    attributes: [],
    sequenceNumber: BigInt(Date.now()) * 1_000_000n + 1n,
    sequenceNumberForAllocation: {},
  };
}
