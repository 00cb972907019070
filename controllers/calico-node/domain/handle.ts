/** An IPAM handle: how many addresses one owner has in each block. */
import { z } from 'pawl';
import { faultOf, textField, withSpec, type Stored } from './resource.ts';

const schema = z.object({ block: z.record(z.string(), z.int()).nullish() });

export interface Handle {
  name: string;
  id: string;
  revision: string;
  counts: Record<string, number>;
  problem?: string;
}

export function readHandle({ metadata: { name, resourceVersion }, spec, problem }: Stored): Handle {
  const { data, error } = schema.safeParse(spec);
  const [id = ''] = (textField(spec, 'handleID') ?? name).split('\r');
  const handle = { name, id, revision: resourceVersion, counts: data?.block ?? {} };
  if (!error) return handle;
  return {
    ...handle,
    problem: `handle ${name} is corrupt and is left untouched: ${problem ?? faultOf(error)}`,
  };
}

/** How many of a handle's addresses one write released from a block, and how many the block still holds. */
export interface Lowering {
  cidr: string;
  released: number;
  held: number;
}

/** Lowers each count, but not below what its block still holds, so a repeat is harmless. Returns nothing if all are 0. */
export function lowered(stored: Stored, lowerings: Lowering[]): Stored | undefined {
  const counts = new Map(Object.entries(readHandle(stored).counts));
  for (const { cidr, released, held } of lowerings) {
    const count = counts.get(cidr);
    const left = Math.max((count ?? 0) - released, held);
    if (left <= 0) counts.delete(cidr);
    else if (count !== undefined) counts.set(cidr, left);
  }
  return counts.size > 0 ? withSpec(stored, { block: Object.fromEntries(counts) }) : undefined;
}
