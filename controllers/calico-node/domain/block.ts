/** Parses an IPAM block, and computes the block that is left when addresses are released. */
import { timeText, z } from 'pawl';
import { addressAt, parseNetwork, type Network } from './address.ts';
import { machineOf, type MachineOwner } from './machine.ts';
import { faultOf, field, isFlagged, textField, withSpec, type Stored } from './resource.ts';

/** Upstream's name for no node. It is not a valid name for a real node. */
export const UNKNOWN_NODE = 'unknown_node';

const WINDOWS_HANDLE = 'windows-reserved-ipam-handle';
const TUNNEL_TYPE = /^(ipip|vxlan|vxlanV6|wireguard|wireguardV6)TunnelAddress$/;

/** A 64-bit number that JSON parsing has rounded is not a safe integer, so this schema refuses it. */
const sequence = z.union([z.bigint().nonnegative(), z.int().nonnegative()]);
const attribute = z.looseObject({
  handle_id: z.string().nullish(),
  secondary: z.record(z.string(), z.string()).nullish(),
  alternateOwnerAttrs: z.record(z.string(), z.string()).nullish(),
  releasedAt: z.iso.datetime({ offset: true }).nullish(),
});
const schema = z.object({
  cidr: z.string(),
  affinity: z.string().nullish(),
  allocations: z.array(z.int().nonnegative().nullable()),
  unallocated: z.array(z.int().nonnegative()).nullish(),
  attributes: z.array(attribute).nullish(),
  sequenceNumber: sequence.nullish(),
  sequenceNumberForAllocation: z.record(z.string(), sequence).nullish(),
});
type Spec = z.infer<typeof schema>;
type Attribute = z.infer<typeof attribute>;

export interface Allocation extends Partial<MachineOwner> {
  cidr: string;
  ordinal: number;
  address: string;
  /** Empty if the address has no handle. */
  handle: string;
  /** The block's sequence number when the address was given out, as text. */
  sequence: string;
  node?: string;
  /** The node whose workflow looks after a stopped machine's address, which names no node. */
  keeper?: string;
  kind: 'pod' | 'tunnel' | 'machine' | 'other';
  /** `namespace/name`. */
  pod?: string;
  /** When the pod was given the address, by its node's clock. */
  givenAt?: number;
}

export interface Block {
  name: string;
  /** Empty only if the block is corrupt. */
  cidr: string;
  sequence: string;
  affine: boolean;
  /** The node that the block is affine to. */
  host?: string;
  /** Leaves out the addresses that Windows reserves. */
  allocations: Allocation[];
  /** How many addresses Windows reserves. A Windows node builds its network on such a block, even with no pod. */
  reserved: number;
  /** Addresses that were released and may not be given out again yet. */
  cooling: { ordinal: number; releasedAt: number }[];
  /** Every node and handle that the block mentions. A corrupt block gives as many as can be read. */
  nodes: string[];
  handles: string[];
  flagged: boolean;
  problem?: string;
}

/** Handles that were migrated from host-local IPAM have extra text after a carriage return. */
function handleOf(each: unknown): string {
  return textField(each, 'handle_id')?.split('\r')[0] ?? '';
}

function hostOf(spec: unknown): string | undefined {
  const affinity = textField(spec, 'affinity');
  // The oldest blocks in etcd have only `hostAffinity`.
  return affinity ? /^host:(.+)$/s.exec(affinity)?.[1] : textField(spec, 'hostAffinity');
}

/** Writing to a block that contradicts itself could give one address to two pods. */
function contradiction(
  { allocations, unallocated, attributes }: Spec,
  { size }: Network,
): string | undefined {
  if (allocations.length !== size) return `allocations has ${allocations.length} slots for ${size} addresses`;
  const dangling = allocations.findIndex((index) => index !== null && !attributes?.[index]);
  if (dangling >= 0) return `allocations.${dangling} points past the end of attributes`;
  const taken = unallocated?.find((ordinal) => allocations[ordinal] !== null);
  if (taken !== undefined) return `unallocated lists ${taken}, which is not free`;
  return new Set(unallocated).size < (unallocated?.length ?? 0) ? 'unallocated has a repeat' : undefined;
}

type Owner = Omit<Allocation, 'cidr' | 'ordinal' | 'address' | 'handle' | 'sequence'>;

function ownerOf(owner: Attribute, host: string | undefined): Owner {
  // The alternate attributes describe the other end of a virtual machine's migration.
  const sets = [owner.secondary ?? {}, owner.alternateOwnerAttrs ?? {}].filter(
    (set) => Object.keys(set).length > 0,
  );
  const { node, namespace, pod, type = '', timestamp = '' } = sets[0] ?? {};
  const where = { node: node || undefined };
  const machine = machineOf(handleOf(owner), sets);
  if (machine)
    return { ...where, ...machine, kind: 'machine', keeper: node ? undefined : (host ?? UNKNOWN_NODE) };
  if (sets.some((set) => 'vmi-name' in set)) return { ...where, kind: 'machine' };
  if (TUNNEL_TYPE.test(type)) return { ...where, kind: 'tunnel' };
  // The CNI writes the time as in "2026-03-02 10:00:00.5 +0000 UTC".
  const givenAt = Date.parse(`${timestamp.slice(0, 19).replace(' ', 'T')}Z`) || undefined;
  return namespace && pod
    ? { ...where, kind: 'pod', pod: `${namespace}/${pod}`, givenAt }
    : { ...where, kind: 'other' };
}

/** A corrupt block has a `problem` and no allocations. */
export function readBlock(stored: Stored): Block {
  const listed = field(stored.spec, 'attributes');
  const attributes: unknown[] = Array.isArray(listed) ? listed : [];
  const host = hostOf(stored.spec);
  const nodes = [host, ...attributes.map((each) => textField(field(each, 'secondary'), 'node'))];
  const block: Block = {
    name: stored.metadata.name,
    cidr: textField(stored.spec, 'cidr') ?? '',
    sequence: '0',
    host,
    affine: Boolean(host ?? textField(stored.spec, 'affinity')),
    allocations: [],
    reserved: 0,
    cooling: [],
    flagged: isFlagged(stored),
    nodes: [...new Set(nodes.filter((node) => node !== undefined))],
    handles: [...new Set(attributes.map(handleOf).filter(Boolean))],
  };
  const corrupt = (fault: string): Block => ({
    ...block,
    problem: `block ${block.cidr || block.name} is corrupt and is left untouched: ${fault}`,
  });

  const { data: spec, error } = schema.safeParse(stored.spec);
  if (error) return corrupt(stored.problem ?? faultOf(error));
  const network = parseNetwork(spec.cidr);
  if (!network) return corrupt('cidr is not valid');
  const fault = contradiction(spec, network);
  if (fault) return corrupt(fault);

  block.sequence = String(spec.sequenceNumber ?? 0);
  spec.allocations.forEach((index, ordinal) => {
    const owner = index === null ? undefined : spec.attributes?.[index];
    if (!owner) return;
    if (owner.releasedAt) block.cooling.push({ ordinal, releasedAt: Date.parse(owner.releasedAt) });
    else if (handleOf(owner).toLowerCase() === WINDOWS_HANDLE) block.reserved++;
    else {
      block.allocations.push({
        cidr: spec.cidr,
        ordinal,
        address: addressAt(network, ordinal),
        handle: handleOf(owner),
        sequence: String(spec.sequenceNumberForAllocation?.[ordinal] ?? 0),
        ...ownerOf(owner, host),
      });
    }
  });
  block.nodes = [...new Set([...block.nodes, ...block.allocations.flatMap((each) => keeperOf(each) ?? [])])];
  return block;
}

/** The node whose workflow may release the address. */
export function keeperOf({ keeper, node }: Allocation): string | undefined {
  return keeper ?? node;
}

export function podsOf({ pod, launchers = [] }: Allocation): string[] {
  return pod ? [pod] : launchers;
}

export function isEmpty({ allocations, cooling, problem }: Block): boolean {
  return !problem && allocations.length === 0 && cooling.length === 0;
}

/** Tells one allocation from any earlier or later allocation of the same address. */
export function allocationId({ address, handle, sequence: number }: Allocation): string {
  return `${address} ${handle} ${number}`;
}

/** When each address that is cooling down may be freed. The stored time is rounded down, so a second is added. */
export function cooledAt({ cooling }: Block, cooldownMs: number): number[] {
  return cooling.map(({ releasedAt }) => releasedAt + (cooldownMs && cooldownMs + 1000));
}

function nextVersion(stored: Stored, changes: object): Stored {
  const { sequenceNumber } = stored.spec as Spec;
  return withSpec(stored, { ...changes, sequenceNumber: BigInt(sequenceNumber ?? 0) + 1n });
}

/** The next version of a block that is not corrupt: `ordinals` released, and whatever has cooled down freed. */
export function withReleased(stored: Stored, ordinals: number[], cooldownMs: number, now: number): Stored {
  const spec = stored.spec as Spec;
  const block = readBlock(stored);
  const times = cooledAt(block, cooldownMs);
  const cooled = block.cooling
    .filter((_, at) => (times[at] ?? Infinity) <= now)
    .map(({ ordinal }) => ordinal);
  const [freed, cooling] = cooldownMs > 0 ? [cooled, ordinals] : [[...cooled, ...ordinals], []];

  const slots = [...spec.allocations];
  const attributes = [...(spec.attributes ?? []), { releasedAt: timeText(now) }];
  const sequences = new Map(Object.entries(spec.sequenceNumberForAllocation ?? {}));
  for (const ordinal of freed) {
    slots[ordinal] = null;
    sequences.delete(String(ordinal));
  }
  for (const ordinal of cooling) {
    slots[ordinal] = attributes.length - 1;
    sequences.set(String(ordinal), spec.sequenceNumber ?? 0);
  }

  const used = [...new Set(slots)].filter((index) => index !== null).sort((a, b) => a - b);
  const renumbered = new Map(used.map((index, position) => [index, position]));
  return nextVersion(stored, {
    allocations: slots.map((index) => (index === null ? null : renumbered.get(index))),
    unallocated: [...(spec.unallocated ?? []), ...freed],
    attributes: used.map((index) => attributes[index]),
    sequenceNumberForAllocation: Object.fromEntries(sequences),
  });
}

/** The time of the claim is spelled one way in Kubernetes and another in etcd. */
export function withoutAffinity(stored: Stored): Stored {
  const fields = ['affinity', 'hostAffinity', 'affinityClaimTime', 'affinity_claim_time'];
  return nextVersion(stored, Object.fromEntries(fields.map((name) => [name, undefined])));
}
