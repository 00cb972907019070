/** Disruption budgets, so that drains take one pod of a component at a time. */
import type { Desired, Labels, LabelSelector } from 'pawl';
import { inNamespace, owned } from './compare.ts';
import { Budgets, type Budget } from './kinds.ts';
import type { Names } from './names.ts';
import { DATABASE } from './operator.ts';
import type { Component } from './schema.ts';

/**
 * Uses `minAvailable`, because Kubernetes works `maxUnavailable` out from the scale of each pod's owner. The owners of
 * operator v2's pods have no scale, so every eviction would be refused.
 */
export function budgetOf(names: Names, component: Component, podLabels: Labels, pods: number): Desired {
  const spec = {
    selector: { matchLabels: podLabels },
    minAvailable: pods - 1,
    // TiDB holds no data, so an unhealthy TiDB pod need not hold up a drain.
    unhealthyPodEvictionPolicy: component === 'tidb' ? 'AlwaysAllow' : undefined,
  };
  return owned(names, Budgets, inNamespace(names, `${DATABASE}-${component}`), { spec });
}

function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const value = labels[key];
      const found = value !== undefined && (values?.length ? values.includes(value) : true);
      return found === (operator === 'In' || operator === 'Exists');
    })
  );
}

/** Kubernetes refuses to evict a pod that has two budgets, so Pawl's gives way to anyone else's. */
export function isCovered(others: Budget[], podLabels: Labels[]): boolean {
  return others.some(
    ({ spec: { selector } }) => selector && podLabels.some((each) => selects(selector, each)),
  );
}
