import { defineController, defineReconciler, Nodes, Pods, StatefulSets } from 'pawl';
import { rolloutSteps } from './activities/steps.ts';
import { Budgets } from './domain/budget.ts';
import { ZoneAwareUpdates } from './domain/resource.ts';
import { settings } from './domain/settings.ts';
import { watch } from './watch.ts';

export const zoneAwareUpdate = defineController({
  name: 'zone-aware-update',
  reconcilers: [defineReconciler({ resource: ZoneAwareUpdates, steps: rolloutSteps, watch })],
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
    async play(stage) {
      await (await import('./sandbox/demo.ts')).rolloutScene(stage);
      stage.freeze();
      stage.say();
      await (await import('./sandbox/demo-on-call.ts')).onCallScene(stage);
    },
  },
  workflows: new URL('./workflow.js', import.meta.url),
});
