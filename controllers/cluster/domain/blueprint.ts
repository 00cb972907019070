import type { Names } from './names.ts';
import type { RevisionSpec } from './references.ts';
import type { Cluster } from './resource.ts';
import type { PlaneSpec } from './schema.ts';

/** Everything that decides what a Cluster's objects should be. */
export interface Blueprint {
  cluster: Cluster;
  names: Names;
  planeSpec: PlaneSpec;
  /** Empty while deleting, which needs no revision. */
  revision: RevisionSpec;
}
