import {
  Claims,
  ConfigMaps,
  Crds,
  Namespaces,
  Pods,
  Secrets,
  Services,
  Volumes,
  type Permission,
} from 'pawl';
import {
  attributesClasses,
  Budgets,
  CoreClusters,
  GROUPS,
  PriorityClasses,
  StorageClasses,
  TidbClusters,
} from './kinds.ts';

/** Server-side apply needs `create` as well as `patch` to make an object. */
const APPLY = ['get', 'create', 'patch'];
const REMOVED = [Namespaces, Services, PriorityClasses, TidbClusters, CoreClusters, ...Object.values(GROUPS)];

/** What Pawl must be allowed on a data plane. */
export const DATA_PLANE_ACCESS: Permission[] = [
  ...[Secrets, ConfigMaps].map((type) => ({ type, verbs: APPLY })),
  ...REMOVED.map((type) => ({ type, verbs: [...APPLY, 'delete'] })),
  ...[Budgets, StorageClasses, attributesClasses('v1')].map((type) => ({
    type,
    verbs: [...APPLY, 'list', 'delete'],
  })),
  { type: Services, subresource: 'proxy', verbs: ['get', 'create'] },
  { type: Volumes, verbs: ['list', 'patch'] },
  { type: Claims, verbs: ['list', 'delete'] },
  { type: Pods, verbs: ['list'] },
  { type: Crds, verbs: ['get'] },
];
