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
import { AppliedWorks, ClusterClaims, ClusterProperties } from './domain/agent-crds.ts';
import { isPawls } from './domain/phase.ts';
import { NetworkPolicies } from './domain/policies.ts';
import { RBAC_TYPES } from './domain/rbac.ts';
import { FINALIZER, HOSTED_FINALIZER, Klusterlets } from './domain/resource.ts';
import { settings } from './domain/settings.ts';
import { watch } from './watch.ts';

/** Server-side apply needs `create` as well as `patch` to make an object. */
const MANAGE = ['get', 'list', 'create', 'patch', 'delete'];

export const klusterlet = defineController({
  name: 'klusterlet',
  reconcilers: [
    defineReconciler({ resource: Klusterlets, version: 'built-in', steps: klusterletSteps, watch }),
  ],
  finalizers: [FINALIZER, HOSTED_FINALIZER].map((name) => ({ type: Klusterlets, name, where: isPawls })),
  permissions: () => [
    ...[Namespaces, Secrets, Deployments, ...RBAC_TYPES].map((type) => ({ type, verbs: MANAGE })),
    // These verbs let the worker grant the agents permissions that it does not hold itself.
    ...[ClusterRoles, Roles].map((type) => ({ type, verbs: ['escalate', 'bind'] })),
    ...[ConfigMaps, NetworkPolicies].map((type) => ({ type, verbs: ['list', 'create', 'patch', 'delete'] })),
    { type: Crds, verbs: ['get', 'create', 'patch'] },
    { type: Nodes, verbs: ['list'] },
    { type: AppliedWorks, verbs: ['list', 'patch'] },
    ...[ClusterClaims, ClusterProperties].map((type) => ({ type, verbs: ['list'] })),
  ],
  settings,
  demo: { play: async (stage) => (await import('./sandbox/demo.ts')).klusterletScene(stage) },
  workflows: new URL('./workflow.js', import.meta.url),
});
