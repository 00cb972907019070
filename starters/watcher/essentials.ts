import { inspect } from 'node:util';
import { approvalCause, approvalOf } from '../../domain/approval.ts';
import { shortHash } from '../../domain/identity.ts';
import type { Key, KubeObject, Labels } from '../../domain/kubernetes.ts';
import { showsUnsettled, type CommonStatus } from '../../domain/report.ts';
import { isSuspended } from '../../domain/suspension.ts';

/** A change to any of these interrupts a running step. A virtual resource has only its name and suspension. */
export interface Essentials extends Key {
  uid?: string;
  generation?: number;
  deleting?: boolean;
  suspended?: boolean;
  approval?: ReturnType<typeof approvalOf>;
  /** The Suspensions that cover it, so that its reason follows them. */
  coveredBy?: Set<unknown>;
}

/** What the watcher keeps of a resource's own object. Labels count only through the Suspensions that select them. */
export interface Kept extends Essentials {
  labels?: Labels;
  /** Its conditions do not say that this generation is Settled. */
  unsettled?: boolean;
  /** Kept only if Pawl writes the resource's status. */
  resourceVersion?: string;
}

export function essentials(object: KubeObject & { status?: CommonStatus }, readOnly: boolean): Kept {
  const { namespace, name, uid, generation, deletionTimestamp, labels, resourceVersion } = object.metadata;
  return {
    namespace,
    name,
    uid,
    generation,
    labels,
    unsettled: showsUnsettled(object.status, generation),
    resourceVersion: readOnly ? undefined : resourceVersion,
    deleting: !!deletionTimestamp,
    suspended: isSuspended(object),
    approval: approvalOf(object),
  };
}

/** Has `inspect` print a whole value, with keys and sets sorted. JSON would lose sets and depend on the keys' order. */
const WHOLE = {
  sorted: true,
  compact: false,
  customInspect: false,
  depth: null,
  maxArrayLength: null,
  maxStringLength: null,
};

/** A hash of all that the watcher knows of a resource. It is the same in every process. */
export function restingDigestOf(resource: Essentials, own: Kept | undefined, digest: unknown): string {
  return shortHash(inspect([resource, own?.resourceVersion, own?.unsettled, digest], WHOLE));
}

/** What has happened to a resource's own object, in words. A virtual resource has none, so another object is the cause. */
export function ownChange(before: Essentials | undefined, after: Essentials | undefined): string | undefined {
  if (!(before ?? after)?.uid) return undefined;
  if (after && after.uid !== before?.uid) return 'its creation';
  if (!after || after.deleting !== before?.deleting) return 'its deletion';
  if (after.suspended !== before?.suspended)
    return after.suspended ? 'its suspension' : 'the end of its suspension';
  if (after.approval && after.approval.gate !== before?.approval?.gate)
    return approvalCause(after.approval.by);
  return after.generation === before?.generation ? undefined : 'an edit of its spec';
}
