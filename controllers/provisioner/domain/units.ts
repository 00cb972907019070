/** Sums of resources, and text that cannot be read. */
import { divideUp, parseQuantity } from 'pawl';

/** CPU in thousandths, and everything else in whole units, as the scheduler counts them. */
export type Resources = Map<string, bigint>;
export type ResourceList = Record<string, string | number>;

/** Text that is not what its field must hold. It blocks the object that it is on, and nothing else. */
export class Unparsable extends Error {
  constructor(field: string, value: unknown, expected: string) {
    super(`${field} is ${JSON.stringify(value ?? null).slice(0, 60)}, which is not ${expected}`);
  }
}

/** In billionths, so that a sum is rounded once, by `rounded`. */
export function parseResources(what: string, list: ResourceList = {}): Resources {
  const amounts: Resources = new Map();
  for (const [name, quantity] of Object.entries(list)) {
    const amount = parseQuantity(quantity);
    if (amount === undefined)
      throw new Unparsable(`${what} ${name}`, quantity, 'a quantity such as 500m or 2Gi');
    amounts.set(name, amount);
  }
  return amounts;
}

export function rounded(billionths: Resources): Resources {
  const amounts: Resources = new Map();
  for (const [name, amount] of billionths)
    if (amount > 0n) amounts.set(name, divideUp(amount, name === 'cpu' ? 1_000_000n : 1_000_000_000n));
  return amounts;
}

export function add(total: Resources, more: Resources): Resources {
  for (const [name, amount] of more) total.set(name, (total.get(name) ?? 0n) + amount);
  return total;
}

export function subtract(total: Resources, less: Resources): Resources {
  for (const [name, amount] of less) total.set(name, (total.get(name) ?? 0n) - amount);
  return total;
}

/** Makes each amount in `total` at least that in `floor`. */
export function raise(total: Resources, floor: Resources): Resources {
  for (const [name, amount] of floor) if (amount > (total.get(name) ?? 0n)) total.set(name, amount);
  return total;
}

/** The first resource of which `free` has too little. */
export function lacking(free: Resources, requests: Resources): string | undefined {
  for (const [name, amount] of requests) if (amount > (free.get(name) ?? 0n)) return name;
  return undefined;
}

/** A timestamp in milliseconds, or nothing if it is absent or not one. */
export function parseTime(text: string | undefined): number | undefined {
  return (text && Date.parse(text)) || undefined;
}
