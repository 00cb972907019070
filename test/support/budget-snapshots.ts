// Budget states built by hand, for testing decisions without a cluster.
import { budgetFacts } from '../../controllers/zone-disruption-budget/domain/snapshot.ts';
import { tally } from '../../controllers/zone-disruption-budget/domain/tally.ts';
import { NOW, snapshot } from './snapshots.ts';

export const labels = { app: 'web' };
export const selector = { matchLabels: labels };
export const webSet = { name: 'web', replicas: 12, firstOrdinal: 0, selector, labels };

export function budget(spec = {}, status = undefined, name = 'web') {
  return budgetFacts({ metadata: { name }, spec: { selector, maxUnavailable: '20%', ...spec }, status });
}

/**
 * Twelve ready pods in zones a, b and c, and a budget that counted them. In `pods`, an ordinal maps to what has changed
 * since, or to null if the pod is missing.
 */
export function counted({ spec = {}, status = {}, pods = {}, sets = [webSet], name = 'web' } = {}) {
  const podsWith = (changes) =>
    snapshot({ pods: changes }).pods.map((pod) => ({ set: 'web', labels, ...pod }));
  const before = tally({ now: NOW, budget: budget(spec), sets: [webSet], pods: podsWith({}) }).status;
  return { now: NOW, budget: budget(spec, { ...before, ...status }, name), sets, pods: podsWith(pods) };
}
