/**
 * Whether operator v1 has carried out a change that restarts pods. Its status does not say which spec it describes, so
 * the stale status of a stopped operator looks like success.
 */
import { parseQuantity, shortHash, type KubeObject } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { podSettings } from './pods.ts';
import type { Template } from './resource.ts';
import type { Component } from './schema.ts';
import { parseToml } from './toml.ts';

/** A StatefulSet's label on its pods. Operator v2 needs no such check, since it reports `observedGeneration`. */
const REVISION = 'controller-revision-hash';

/** Gives the same result for two spellings of one value, since the operator restarts no pod for those. */
function canonical(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return String(value);
  return Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, each]) => [key, canonical(each)]);
}

export function templateHash(blueprint: Blueprint, component: Component): string {
  const { image, resources, config } = podSettings(blueprint, component, {});
  const amounts = [resources.cpu, resources.memory].map(parseQuantity);
  return shortHash(JSON.stringify(canonical([image, amounts, parseToml(config)]))).slice(0, 16);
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
