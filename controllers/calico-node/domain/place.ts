/**
 * Which of Calico's two API groups holds the cluster's data.
 *
 * Calico's migration locks both groups, copies every object to the native group and unlocks only that group. If it has
 * to copy again, any object that differs between the groups stops it with the cluster locked. So Pawl writes to neither
 * group until the migration has converged.
 */
import { resourceType, type ResourceType } from 'pawl';
import { DEFAULT, NATIVE, ORIGINAL, type ApiGroup, type Stored } from './resource.ts';

/** Calico 3.32 has only the second version. */
export const MIGRATION_KINDS: ResourceType<Stored>[] = ['v1', 'v1beta1'].map((version) =>
  resourceType(
    `migration.projectcalico.org/${version}`,
    'DatastoreMigration',
    'datastoremigrations',
    'Cluster',
  ),
);
/** Calico ignores a DatastoreMigration of any other name. */
export const MIGRATION = 'v1-to-v3';

/** From these phases, Calico copies nothing more and cannot go back. */
const CONVERGED = ['Converged', 'Complete'];

export interface Evidence {
  /** Each is absent if its group has no ClusterInformation. */
  original?: 'locked' | 'open';
  native?: 'locked' | 'open';
  /** The phase of the DatastoreMigration, if there is one. */
  phase?: string;
}

export interface Place {
  group: ApiGroup;
  /** Why neither group may be written, and whether a person has to act. */
  hold?: { why: string; stuck: boolean };
  /** The status of the configuration that a migration left behind. The migration does not copy it. */
  formerStatus?: unknown;
}

const BOTH_OPEN =
  `both ${ORIGINAL} and ${NATIVE} have a ClusterInformation ${DEFAULT} that may be in use: ` +
  'set calicoApiGroup to the group that calico-node uses';

/** `given` is the setting. It settles a doubt, but never sends Pawl to a copy that Calico does not use. */
export function placeOf({ original, native, phase }: Evidence, given: ApiGroup | undefined): Place {
  const only = (group: ApiGroup): Place => {
    const why = `calicoApiGroup is ${given ?? ''}, but Calico’s data is in ${group}: correct or unset it`;
    return given && given !== group ? { group, hold: { why, stuck: true } } : { group };
  };
  if (!original) return native ? only(NATIVE) : { group: given ?? ORIGINAL };
  if (!native) return only(ORIGINAL);
  if (phase !== undefined && !CONVERGED.includes(phase)) {
    const why = `Calico is migrating to ${NATIVE} (DatastoreMigration ${MIGRATION} is ${phase})`;
    return { group: ORIGINAL, hold: { why, stuck: false } };
  }
  if (original === 'locked') return native === 'open' ? only(NATIVE) : { group: given ?? NATIVE };
  // A migration that was abandoned can leave its lock behind.
  if (native === 'locked' && phase === undefined) return only(ORIGINAL);
  return given ? { group: given } : { group: ORIGINAL, hold: { why: BOTH_OPEN, stuck: true } };
}
