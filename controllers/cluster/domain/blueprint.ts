import type { Names } from './names.ts';
import type { Cluster, Revision, Target } from './resource.ts';

/** Everything that decides what a Cluster's objects should be. */
export interface Blueprint {
  cluster: Cluster;
  names: Names;
  target: Target;
  /** Empty while deleting, which needs no revision. */
  revision: Revision['spec'];
}
