/**
 * Objects that Pawl shares with an operator. An operator fills in defaults and rewrites values, such as 1000m as 1, so
 * only Pawl's fields are compared, and by value.
 */
import { fieldOf, parseQuantity, shortHash, type Desired, type Key, type ResourceType } from 'pawl';
import { ID, OWNER, type Names } from './names.ts';
import { GROUP } from './schema.ts';
import { parseToml } from './toml.ts';

/** A hash of what was last applied. It changes when Pawl stops setting a field, which `covers` cannot see. */
const APPLIED = `${GROUP}/applied`;

function isEmpty(value: unknown): boolean {
  return typeof value === 'object' && value !== null
    ? Object.values(value).every(isEmpty)
    : !value && value !== 0;
}

function coversToml(live: string, wanted: string): boolean {
  try {
    return covers(parseToml(live), parseToml(wanted));
  } catch {
    // The wanted text was parsed when it was built, so the live text is the broken one.
    return false;
  }
}

/** Whether `live` has every value that `wanted` has. It may have more fields. */
export function covers(live: unknown, wanted: unknown, field = ''): boolean {
  if (wanted === undefined || live === wanted) return true;
  if (live === undefined || live === null) return isEmpty(wanted);
  if (Array.isArray(wanted)) {
    if (!Array.isArray(live)) return false;
    // Others may add objects to a list, but one more string, such as a source range, changes its meaning.
    return wanted.every((item) => typeof item === 'object')
      ? wanted.every((item) => live.some((each) => covers(each, item)))
      : live.length === wanted.length && wanted.every((item, index) => covers(live[index], item));
  }
  if (typeof wanted === 'object' && wanted !== null) {
    const fields = live as Record<string, unknown>;
    return Object.entries(wanted).every(([name, value]) => covers(fields[name], value, name));
  }
  if (field === 'config' && typeof live === 'string' && typeof wanted === 'string')
    return coversToml(live, wanted);
  const amount = ['cpu', 'memory', 'storage'].includes(field) ? parseQuantity(wanted) : undefined;
  return amount !== undefined && amount === parseQuantity(live);
}

type Metadata = Desired['metadata'] & { ownerReferences?: object[] };

/** A desired object with this Cluster's owner tags. */
export function owned(
  names: Names,
  type: ResourceType,
  metadata: Metadata,
  content: Record<string, unknown> = {},
): Desired {
  const applied = shortHash(JSON.stringify([metadata.labels, metadata.annotations, content]));
  return {
    type,
    metadata: withOwnerTags(names, {
      ...metadata,
      annotations: { ...metadata.annotations, [APPLIED]: applied },
    }),
    content,
    contentMatches: (live) =>
      Object.entries(content).every(([name, value]) => covers(fieldOf(live, name), value)),
  };
}

export function withOwnerTags(names: Names, metadata: Metadata): Metadata {
  return {
    ...metadata,
    labels: { ...metadata.labels, [ID]: names.id },
    annotations: { ...metadata.annotations, [OWNER]: names.owner },
  };
}

/** An object in the Cluster's namespace on the data plane. */
export function inNamespace({ namespace }: Names, name: string): Key {
  return { namespace, name };
}
