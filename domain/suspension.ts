/**
 * A suspension is stored in Kubernetes, usually as an annotation. The `suspend` and `resume` signals are requests to
 * change it, and cancelling the workflow is the same as `suspend`.
 */
import { FIELD_MANAGER, type KubeObject, type ResourceType } from './kubernetes.ts';
import type { Conclusion, PendingIntent, StepReply } from './lifecycle.ts';
import { SUSPENDED } from './report.ts';
import {
  byWhomAndWhy,
  covers,
  coversOnly,
  endOf,
  suspensionText,
  type Suspension,
} from './suspension-kind.ts';
import { oneLine } from './text.ts';
import type { Happening } from './timeline.ts';

const SUSPENDED_ANNOTATION = 'pawl.dev/suspended';
const SUSPENDED_AT = `${SUSPENDED_ANNOTATION}-at`;
const SUSPENDED_BY = `${SUSPENDED_ANNOTATION}-by`;
const SUSPENDED_REASON = `${SUSPENDED_ANNOTATION}-reason`;
/** Begins the reason of a resource that a freeze holds. */
export const FROZEN = 'Frozen';

/** Who suspended a resource, and why. */
export interface Note {
  by?: string;
  reason?: string;
}

export type Intent = PendingIntent['intent'];
type Verdict = PendingIntent | 'none' | 'inherited';

/** Any value but `false` suspends, so that a slip such as `True` or `yes` still stops Pawl. */
export function isSuspended({ metadata }: KubeObject): boolean {
  return !/^(false|False|FALSE|)$/.test(metadata.annotations?.[SUSPENDED_ANNOTATION] ?? '');
}

/**
 * The metadata of a merge patch that stores a `suspend` or `resume` sent `at` that time. With the time, a second
 * `suspend` is a change too, and so wins over a `resume` that was sent between the two.
 */
export function suspensionPatch(
  intent: Intent,
  at: Date,
  { by, reason }: Note = {},
): { annotations: Record<string, string | null> } {
  const suspend = intent === 'suspend';
  return {
    annotations: {
      [SUSPENDED_ANNOTATION]: suspend ? 'true' : null,
      [SUSPENDED_AT]: suspend ? at.toISOString() : null,
      [SUSPENDED_BY]: (suspend && by) || null,
      [SUSPENDED_REASON]: (suspend && reason) || null,
    },
  };
}

/** How a pass ends if its resource is suspended, by its annotation or by any of `suspensions`. */
export function suspensionIn(
  { kind, virtual }: Pick<ResourceType, 'kind' | 'virtual'>,
  resource: KubeObject,
  suspensions: Suspension[],
  now: number,
): Conclusion | undefined {
  const covered = { ...resource.metadata, kind };
  const covering = suspensions.filter((each) => covers(each, covered, now));
  const [longest] = covering.toSorted((a, b) => (endOf(a) < endOf(b) ? 1 : -1));
  const details = longest && covering.slice(0, 10).map(suspensionText);
  const told = (word: string, note: string): string => (note ? oneLine(word + note) : SUSPENDED.reason);

  if (isSuspended(resource)) {
    const { [SUSPENDED_BY]: by, [SUSPENDED_REASON]: reason } = resource.metadata.annotations ?? {};
    return { ...SUSPENDED, reason: told('Suspended', byWhomAndWhy({ by, reason })), details };
  }
  if (!longest) return undefined;
  const note = byWhomAndWhy(longest.spec);
  const reason = virtual && coversOnly(longest, covered) ? told('Suspended', note) : oneLine(FROZEN + note);
  return {
    ...SUSPENDED,
    reason,
    details,
    wakeInMs: endOf(longest) < Infinity ? endOf(longest) - now : undefined,
  };
}

/** The loop's own steps that store an intent, or look it up. */
const INTENT_STEPS = ['storeSuspension', 'recallSuspension', 'staySuspended'];

/** What is still to be stored once such a step has returned `result`. */
function leftAfter(step: string, result: unknown, before: Verdict): Verdict {
  if (step === 'staySuspended') {
    const reply = result as StepReply<unknown>;
    return reply.type === 'suspended' && !reply.stored ? before : 'none';
  }
  const recalled = result as PendingIntent | undefined;
  return recalled?.intent === 'suspend' && !recalled.stored ? recalled : 'none';
}

/** The run's last `suspend` or `resume` if it is not yet stored, or `inherited` if the previous run must be read. */
export function lastIntent(run: Happening[]): Verdict {
  let verdict: Verdict = 'none';
  let asking: { id: string; name: string } | undefined;
  for (const event of run) {
    if (event.type === 'signal' && event.name === 'resume' && event.repeated) {
      // A reset repeated this `resume` with a new time. Acting on it would undo every suspension made since it was
      // sent.
      verdict = 'none';
    } else if (event.type === 'run' && event.inheritsIntent) {
      verdict = 'inherited';
    } else if (event.type === 'run' && event.suspendedAt !== undefined) {
      verdict = { intent: 'suspend', at: event.suspendedAt };
    } else if (event.type === 'cancel') {
      verdict = { intent: 'suspend', at: event.at, by: event.from };
      asking = undefined;
    } else if (event.type === 'signal' && (event.name === 'suspend' || event.name === 'resume')) {
      verdict = { intent: event.name, at: event.firstSentAt ?? event.at, by: event.from };
      asking = undefined;
    } else if (event.type === 'step' && INTENT_STEPS.includes(event.name)) {
      asking = event;
    } else if (event.type === 'stepEnded' && event.id === asking?.id && event.outcome === 'Done') {
      verdict = leftAfter(asking.name, event.result, verdict);
    }
  }
  return verdict;
}

/**
 * Whether to store a signal that may have waited long for a worker. `knownUid` is the resource that the workflow
 * last saw. Kubernetes keeps times to the second, so that is how finely the order can be told.
 */
export function stillApplies(
  { intent, at }: PendingIntent,
  resource: KubeObject,
  knownUid?: string,
): boolean {
  const { uid, creationTimestamp } = resource.metadata;
  if (isSuspended(resource) === (intent === 'suspend')) return false;

  const margin = knownUid === undefined ? 0 : 1000;
  const sentToPredecessor = uid !== knownUid && Date.parse(creationTimestamp) + margin > at;
  return !sentToPredecessor && !(intent === 'resume' && changedSince(resource, at, SUSPENDED_ANNOTATION));
}

/**
 * Whether the object, or only its fields that begin with `field`, was written after a signal sent `at` that time.
 * A worker's write may land late, so it counts from the signal that it stored. Temporal restored from a backup
 * can deliver an earlier signal again.
 */
export function changedSince({ metadata }: KubeObject, at: number, field = ''): boolean {
  const { managedFields = [], annotations } = metadata;
  return managedFields.some(({ manager, time, fieldsV1 }) => {
    const writtenAt = manager === FIELD_MANAGER ? annotations?.[SUSPENDED_AT] : time;
    return Date.parse(writtenAt ?? '') > at && JSON.stringify(fieldsV1 ?? {}).includes(`"f:${field}`);
  });
}
