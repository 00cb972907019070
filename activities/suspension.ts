/** Finds out whether a resource is suspended, and stores the `suspend` and `resume` signals in Kubernetes. */
import { listSuspensions, resumeVirtual, suspendVirtual } from '../clients/kubernetes/suspensions.ts';
import type { KubeObject } from '../domain/kubernetes.ts';
import type { Conclusion, PendingIntent } from '../domain/lifecycle.ts';
import { SUSPENDED } from '../domain/report.ts';
import { changedSince, isSuspended, stillApplies, suspensionPatch } from '../domain/suspension.ts';
import { covers, coversOnly, suspensionText } from '../domain/suspension-kind.ts';
import { pendingIntent, read, virtualObject, type Attempt } from './attempt.ts';

/** How the pass ends if the resource is suspended. */
export async function findSuspension(
  { kube, type, call }: Attempt,
  resource: KubeObject,
): Promise<Conclusion | undefined> {
  if (!type.virtual) return isSuspended(resource) ? SUSPENDED : undefined;
  const covering = (await listSuspensions(kube)).filter((each) => covers(each, call.target));
  return covering.length > 0
    ? { ...SUSPENDED, details: covering.slice(0, 10).map(suspensionText) }
    : undefined;
}

export async function storeAnnotation(attempt: Attempt): Promise<void> {
  const pending = await pendingIntent(attempt);
  const resource = pending && (await read(attempt));
  if (!resource || !stillApplies(pending, resource, attempt.call.reported?.uid)) return;
  const metadata = {
    resourceVersion: resource.metadata.resourceVersion,
    ...suspensionPatch(pending.intent, new Date(pending.at)),
  };
  await attempt.kube.patch(attempt.type, resource.metadata, { metadata });
  attempt.log.info({ by: pending.by }, pending.intent === 'suspend' ? 'suspended' : 'resumed');
}

/** Carries out a `resume`. A `suspend` is only returned, so that it holds the workflow even if it cannot be stored. */
export async function recallVirtual(attempt: Attempt): Promise<PendingIntent | undefined> {
  const pending = await pendingIntent(attempt);
  if (pending?.intent === 'suspend') return pending;
  if (pending) {
    const left = await resumeVirtual(attempt.kube, attempt.call.target, (each) =>
      changedSince(each, pending.at),
    );
    attempt.log.info(
      { by: pending.by },
      left.length > 0 ? 'not resumed: a newer or wider Suspension stands' : 'resumed',
    );
  }
  // Workers of release 0.1.0 do not read Suspensions, so during an upgrade the workflow itself must hold back steps.
  const suspended = await findSuspension(attempt, virtualObject(attempt.call.target));
  return suspended ? { intent: 'suspend', at: Date.now(), stored: true } : pending;
}

export async function storeVirtual(
  { kube, call: { target }, log }: Attempt,
  { at, by }: PendingIntent,
): Promise<void> {
  if ((await listSuspensions(kube)).some((each) => coversOnly(each, target))) return;
  await suspendVirtual(kube, target, by, new Date(at));
  log.info({ by }, 'suspended');
}
