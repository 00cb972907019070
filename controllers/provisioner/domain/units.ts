/** Sums of resource quantities, and the error for a field that cannot be parsed. */
import { divideUp, parseQuantity } from 'pawl';

/** CPU in thousandths, and everything else in whole units, as the scheduler counts them. */
export type Resources = Map<string, bigint>;
export type ResourceList = Record<string, string | number>;

/** A field with an invalid value. It affects only the object that has the field. */
export class Unparsable extends Error {}

export function unparsable(field: string, value: unknown, expected: string): Unparsable {
  return new Unparsable(
    `${field} is ${JSON.stringify(value ?? null).slice(0, 60)}, which is not ${expected}`,
  );
}

/** The result of `parse`, or the message of the `Unparsable` that it throws. */
export function tryParse<T extends object>(parse: () => T): T | string {
  try {
    return parse();
  } catch (error) {
    if (error instanceof Unparsable) return error.message;
    throw error;
  }
}

export function ignored(field: string, value: unknown, expected: string): string {
  return `${unparsable(field, value, expected).message}, so it is ignored`;
}

/** In billionths, so that a sum is rounded once, by `rounded`. */
export function parseResources(what: string, list: ResourceList = {}): Resources {
  const amounts: Resources = new Map();
  for (const [name, quantity] of Object.entries(list)) {
    const amount = parseQuantity(quantity);
    if (amount === undefined) throw unparsable(`${what} ${name}`, quantity, 'a quantity such as 500m or 2Gi');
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

/** A timestamp in milliseconds, or undefined if the text is absent or invalid. */
export function parseTime(text: string | undefined): number | undefined {
  return (text && Date.parse(text)) || undefined;
}
