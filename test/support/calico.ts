// Calico's data as tests write it.
import { addressAt, parseNetwork } from '../../controllers/calico-node/domain/address.ts';
import {
  affinityName,
  blockName,
  handleName,
  ORIGINAL,
} from '../../controllers/calico-node/domain/resource.ts';

const FIRST_SEQUENCE = 1766000000000000001n;

export const podOwner = (handle, node, pod, namespace = 'default') => ({
  handle_id: handle,
  secondary: { node, namespace, pod },
});

export const tunnelOwner = (node, type = 'vxlanTunnelAddress') => ({
  handle_id: `${type.toLowerCase()}-${node}`,
  secondary: { node, type },
});

/** As the CNI records a KubeVirt machine that runs on `node`. */
export const machineOwner = (node, name, namespace = 'default') => ({
  handle_id: `k8s-pod-network.vmi.${namespace}.${name}`,
  secondary: {
    node,
    namespace,
    pod: `virt-launcher-${name}-${node}`,
    'vmi-name': name,
    'vmi-uid': `${name}-instance`,
    'vm-uid': name,
  },
});

/** A block in which each of `owners` has taken the next address. */
export function blockSpec(cidr, node, owners = []) {
  const ordinals = [...Array(parseNetwork(cidr).size).keys()];
  return {
    cidr,
    ...(node && { affinity: `host:${node}` }),
    strictAffinity: false,
    deleted: false,
    allocations: ordinals.map((ordinal) => (ordinal < owners.length ? ordinal : null)),
    unallocated: ordinals.slice(owners.length),
    attributes: owners,
    sequenceNumber: FIRST_SEQUENCE + BigInt(owners.length),
    sequenceNumberForAllocation: Object.fromEntries(owners.map((_, at) => [at, FIRST_SEQUENCE + BigInt(at)])),
  };
}

/** One datastore's IPAM data, by CIDR and handle id. */
export class Ipam {
  constructor(public store) {}

  block = (cidr) => this.store.get('block', blockName(this.store.type, cidr));
  handle = (id) => this.store.get('handle', handleName(this.store.type, id));
  affinity = (node, cidr) => this.store.get('affinity', affinityName(this.store.type, node, cidr));

  /** The addresses that are allocated in a block. */
  async addresses(cidr) {
    const slots = (await this.block(cidr))?.spec.allocations ?? [];
    return slots.flatMap((slot, ordinal) => (slot === null ? [] : addressAt(parseNetwork(cidr), ordinal)));
  }

  async addHandle(id, block) {
    const found = await this.handle(id);
    const spec = { ...(this.store.type === 'kubernetes' && { handleID: id }), deleted: false };
    if (found)
      return this.store.update('handle', {
        ...found,
        spec: { ...spec, block: { ...found.spec.block, ...block } },
      });
    return this.store.create('handle', {
      metadata: { name: handleName(this.store.type, id) },
      spec: { ...spec, block },
    });
  }

  addAffinity(node, cidr) {
    const spec = {
      node,
      cidr,
      state: 'confirmed',
      deleted: this.store.group === ORIGINAL ? 'false' : false,
    };
    return this.store.create('affinity', {
      metadata: { name: affinityName(this.store.type, node, cidr) },
      spec,
    });
  }

  /** A block with its handles and its affinity. */
  async addBlock(cidr, node, owners = [], changes = {}) {
    const ids = owners.map(({ handle_id }) => handle_id).filter(Boolean);
    await Promise.all(
      [...new Set(ids)].map((id) => this.addHandle(id, { [cidr]: ids.filter((each) => each === id).length })),
    );
    const spec = { ...blockSpec(cidr, node, owners), ...changes };
    await this.store.create('block', { metadata: { name: blockName(this.store.type, cidr) }, spec });
    if (node) await this.addAffinity(node, cidr);
  }

  /** Creates an object, or replaces the spec of one that exists. */
  async put(kind, name, spec, metadata = {}) {
    const found = await this.store.get(kind, name);
    if (!found) return this.store.create(kind, { metadata: { name, ...metadata }, spec });
    return this.store.update(kind, { ...found, metadata: { ...found.metadata, ...metadata }, spec });
  }
}
