/**
 * Whether operator v1 has carried out a change that restarts pods. Its status does not say which spec it describes, so
 * the stale status of a stopped operator looks like success.
 */
import { parseQuantity, shortHash, type KubeObject } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { podSettings } from './pods.ts';
import type { Template } from './resource.ts';
import type { Component } from './schema.ts';
import { isTable, parseToml, type Table } from './toml.ts';

/** A StatefulSet's label on its pods. Operator v2 needs no such check, since it reports `observedGeneration`. */
const REVISION = 'controller-revision-hash';

/** Gives the same result for two spellings of one value, since the operator restarts no pod for those. */
function canonical(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return String(value);
  return Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, each]) => [key, canonical(each)]);
}

/** The operator overwrites the first two of TiDB's settings, and gives the last this value if it has none. */
function isOperatorsOwn(name: string, value: unknown): boolean {
  if (name === 'log.file.max-backups') return value === 3n;
  return name === 'initialize-sql-file' || name === 'security.auth-token-jwks';
}

/** Leaves out what makes no difference to the file that the operator gives TiDB. */
function effective(table: Table, prefix = ''): Table {
  const entries = Object.entries(table).flatMap(([key, value]): [string, unknown][] => {
    if (!isTable(value)) return isOperatorsOwn(prefix + key, value) ? [] : [[key, value]];
    const rest = effective(value, `${prefix}${key}.`);
    return Object.keys(rest).length > 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(entries);
}

export function templateHash(blueprint: Blueprint, component: Component): string {
  const { image, resources, config, certificate } = podSettings(blueprint, component, {});
  const amounts = [resources.cpu, resources.memory].map(parseQuantity);
  const hashOf = (table: Table): string =>
    shortHash(
      JSON.stringify(canonical([image, amounts, table, ...(certificate ? [certificate] : [])])),
    ).slice(0, 16);
  const given = parseToml(config);
  const whole = hashOf(given);
  // A stored hash may be of TiDB's whole configuration, and it still describes the same pods.
  const stored = blueprint.cluster.status?.db?.templates?.[component]?.hash;
  return component !== 'tidb' || whole === stored ? whole : hashOf(effective(given));
}

/** The pods that are as they were before the last change. */
export function notRestarted(recorded: Template | undefined, hash: string, pods: KubeObject[]): string[] {
  if (!recorded || recorded.hash === hash) return [];
  return pods
    .filter(({ metadata }) => metadata.labels?.[REVISION] === recorded.revision)
    .map(({ metadata }) => metadata.name);
}

/** Which revision the pods have for this template, once they all have the same. */
export function templateAfter(
  recorded: Template | undefined,
  hash: string,
  pods: KubeObject[],
): Template | undefined {
  const [revision, ...others] = new Set(pods.map(({ metadata }) => metadata.labels?.[REVISION]));
  const settled = revision && others.length === 0 && notRestarted(recorded, hash, pods).length === 0;
  return settled ? { hash, revision } : recorded;
}
