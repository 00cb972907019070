import { defineController, defineReconciler, Pods } from 'pawl';
import { READS } from './activities/observe.ts';
import { reconcile } from './activities/reconcile.ts';
import { SHARED_LABEL, ZoneDisruptionBudgets } from './domain/resource.ts';
import { watch } from './watch.ts';

export const zoneDisruptionBudget = defineController({
  name: 'zone-disruption-budget',
  // Upstream may still drive the budgets of a cluster in which Pawl drives the rollouts.
  optIn: true,
  reconcilers: [defineReconciler({ resource: ZoneDisruptionBudgets, version: 'built-in', reconcile, watch })],
  permissions: () => READS,
  labels: [{ type: ZoneDisruptionBudgets, name: SHARED_LABEL }],
  webhooks: [
    {
      name: 'eviction',
      resource: Pods,
      subresource: 'eviction',
      operations: ['CREATE'],
      permissions: [
        ...READS,
        { type: Pods, verbs: ['get'] },
        { type: ZoneDisruptionBudgets, verbs: ['get', 'list', 'patch'] },
        { type: ZoneDisruptionBudgets, subresource: 'status', verbs: ['patch'] },
      ],
      start: async (_, tools) => (await import('./webhook/evictions.ts')).startEvictions(tools),
    },
  ],
});
