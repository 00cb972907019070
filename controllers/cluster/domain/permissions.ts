import {
  Claims,
  ConfigMaps,
  Crds,
  Events,
  Namespaces,
  Pods,
  RoleBindings,
  Roles,
  Secrets,
  ServiceAccounts,
  Services,
  Volumes,
  type Permission,
} from 'pawl';
import {
  attributesClasses,
  BR_V1,
  BR_V2,
  Budgets,
  CoreClusters,
  GROUPS,
  INSTANCES,
  PriorityClasses,
  StorageClasses,
  TidbClusters,
} from './kinds.ts';

/** Server-side apply needs `create` as well as `patch` to make an object. */
const APPLY = ['get', 'create', 'patch'];
const REMOVED = [Namespaces, Services, PriorityClasses, TidbClusters, CoreClusters, ...Object.values(GROUPS)];

/** What Pawl must be allowed on a data plane. */
export const DATA_PLANE_ACCESS: Permission[] = [
  ...[Secrets, ConfigMaps, ServiceAccounts, Roles, RoleBindings].map((type) => ({ type, verbs: APPLY })),
  ...REMOVED.map((type) => ({ type, verbs: [...APPLY, 'delete'] })),
  ...[Budgets, StorageClasses, attributesClasses('v1')].map((type) => ({
    type,
    verbs: [...APPLY, 'list', 'delete'],
  })),
  { type: Services, subresource: 'proxy', verbs: ['get', 'create'] },
  { type: Volumes, verbs: ['list', 'patch'] },
  { type: Claims, verbs: ['get', 'list', 'create', 'delete'] },
  { type: Pods, verbs: ['list', 'delete'] },
  { type: INSTANCES.pd, verbs: [...APPLY, 'list'] },
  { type: INSTANCES.tikv, verbs: [...APPLY, 'list', 'delete'] },
  // Pawl can grant the backup Jobs only what it has itself, which explains `watch`, `update` and Events.
  ...[BR_V1, BR_V2].flatMap(({ backups, restores }) => [
    ...[backups, restores].map((type) => ({ type, verbs: [...APPLY, 'list', 'watch', 'update', 'delete'] })),
    ...[backups, restores].map((type) => ({ type, subresource: 'status', verbs: ['update'] })),
  ]),
  { type: Events, verbs: ['create', 'patch'] },
  { type: Crds, verbs: ['get'] },
];
