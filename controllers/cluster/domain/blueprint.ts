import type { Names } from './names.ts';
import type { RevisionSpec } from './references.ts';
import type { Cluster } from './resource.ts';
import type { PerComponent, PlaneSpec } from './schema.ts';

/** A component's pools have one of two sets of names, so that a new set can be made beside the old. */
export const SLOTS = ['a', 'b'] as const;
export type Slot = (typeof SLOTS)[number];

export interface Placement {
  slot: Slot;
  /** The pods tolerate GKE's taint on Arm nodes. */
  arm: boolean;
}

/** Everything that decides what a Cluster's objects should be. */
export interface Blueprint {
  cluster: Cluster;
  names: Names;
  planeSpec: PlaneSpec;
  /** Empty while deleting, which needs no revision. */
  revision: RevisionSpec;
  /** The pools that each component's pods are to use. The default is the first slot. */
  placements?: Partial<PerComponent<Placement>>;
  /** Pods are moving to other pools. */
  moving?: boolean;
  /** A hash of TiDB's certificate, if it is to have TLS. */
  certificate?: string;
}
