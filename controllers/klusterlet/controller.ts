import {
  ClusterRoles,
  ConfigMaps,
  Crds,
  defineController,
  defineReconciler,
  Deployments,
  Namespaces,
  Nodes,
  Roles,
  Secrets,
} from 'pawl';
import { klusterletSteps } from './activities/steps.ts';
import { AppliedWorks, ClusterClaims } from './domain/agent-crds.ts';
import { isPawls } from './domain/phase.ts';
import { RBAC_TYPES } from './domain/rbac.ts';
import { FINALIZER, Klusterlets } from './domain/resource.ts';
import { settings } from './domain/settings.ts';
import { watch } from './watch.ts';

/** Server-side apply needs `create` as well as `patch` to make an object. */
const MANAGE = ['get', 'list', 'create', 'patch', 'delete'];

export const klusterlet = defineController({
  name: 'klusterlet',
  reconcilers: [defineReconciler({ resource: Klusterlets, steps: klusterletSteps, watch })],
  finalizers: [{ type: Klusterlets, name: FINALIZER, where: isPawls }],
  permissions: () => [
    ...[Namespaces, Secrets, Deployments, ...RBAC_TYPES].map((type) => ({ type, verbs: MANAGE })),
    // These verbs let the worker grant the agents permissions that it does not hold itself.
    ...[ClusterRoles, Roles].map((type) => ({ type, verbs: ['escalate', 'bind'] })),
    { type: ConfigMaps, verbs: ['list', 'create', 'patch', 'delete'] },
    { type: Crds, verbs: ['get', 'create', 'patch'] },
    { type: Nodes, verbs: ['list'] },
    { type: AppliedWorks, verbs: ['list', 'patch'] },
    { type: ClusterClaims, verbs: ['list'] },
  ],
  settings,
  demo: { play: async (stage) => (await import('./sandbox/demo.ts')).klusterletScene(stage) },
  workflows: new URL('./workflow.js', import.meta.url),
});
