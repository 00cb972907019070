import { defineController, defineReconciler, Nodes, Pods, StatefulSets } from 'pawl';
import { rolloutSteps } from './activities/steps.ts';
import { Budgets } from './domain/budget.ts';
import { ZoneAwareUpdates } from './domain/resource.ts';
import { settings } from './domain/settings.ts';
import { watch } from './watch.ts';

export const zoneAwareUpdate = defineController({
  name: 'zone-aware-update',
  reconcilers: [
    defineReconciler({ resource: ZoneAwareUpdates, version: 'built-in', steps: rolloutSteps, watch }),
  ],
  permissions: () => [
    { type: StatefulSets, verbs: ['get'] },
    { type: StatefulSets, subresource: 'status', verbs: ['patch'] },
    { type: Pods, verbs: ['list', 'delete'] },
    { type: Nodes, verbs: ['get'] },
    { type: Budgets, verbs: ['list'], ifServed: true },
    { type: Budgets, subresource: 'status', verbs: ['patch'], ifServed: true },
  ],
  settings,
  demo: {
    play: async (stage) => (await import('./sandbox/demo.ts')).rolloutScene(stage),
    next: {
      'pawl describe zau/web': 'a second rollout, which waits for your approval',
      'pawl approve zau/web --until-settled': 'let it finish',
      'pawl describe zau/typo': 'a stuck resource, which Temporal UI shows too',
    },
  },
  workflows: new URL('./workflow.js', import.meta.url),
});
