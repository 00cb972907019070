import { isDeleting, isSuspended, isTrue, type FieldChange } from 'pawl';
import { phaseOf, type Cluster } from './resource.ts';

export interface Rehearsal {
  result: 'passed' | 'failed' | 'skipped';
  /** What this release would write. */
  writes: string[];
  /** For each of the `writes` that updates a Kubernetes object, what it would change. */
  fields: Record<string, FieldChange[]>;
  /** What it would wait for or fail on, or why the Cluster was skipped. */
  problems: string[];
}

/** A write can be blamed on the release only if the Cluster is Synced, so the others are skipped. */
export function whySkipped(cluster: Cluster): string | undefined {
  const { metadata, spec, status } = cluster;
  if (spec.paused) return 'it is paused';
  if (isSuspended(cluster)) return 'it is suspended';
  if (isDeleting(cluster)) return 'it is being deleted';
  if (phaseOf(cluster) !== 'Running') return `it is in phase ${phaseOf(cluster)}`;
  const synced = isTrue(status?.conditions, 'Synced') && status?.observedGeneration === metadata.generation;
  return synced ? undefined : 'it is not Synced';
}
