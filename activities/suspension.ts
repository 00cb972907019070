/** Stores the `suspend` and `resume` signals in Kubernetes. */
import { listSuspensions, resumeVirtual, suspendVirtual } from '../clients/kubernetes/suspensions.ts';
import type { PendingIntent } from '../domain/lifecycle.ts';
import { changedSince, stillApplies, suspensionPatch } from '../domain/suspension.ts';
import { covers, coversOnly } from '../domain/suspension-kind.ts';
import { pendingIntent, read, type Attempt } from './attempt.ts';

export async function storeAnnotation(attempt: Attempt): Promise<void> {
  const pending = await pendingIntent(attempt);
  const resource = pending && (await read(attempt));
  if (!resource || !stillApplies(pending, resource, attempt.call.reported?.uid)) return;
  const metadata = {
    resourceVersion: resource.metadata.resourceVersion,
    ...suspensionPatch(pending.intent, new Date(pending.at), pending),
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
  const suspended = (await listSuspensions(attempt.kube)).some((each) => covers(each, attempt.call.target));
  return suspended ? { intent: 'suspend', at: Date.now(), stored: true } : pending;
}

export async function storeVirtual(
  { kube, call: { target }, log }: Attempt,
  { at, by }: PendingIntent,
): Promise<void> {
  if ((await listSuspensions(kube)).some((each) => coversOnly(each, target))) return;
  await suspendVirtual(kube, target, { by }, new Date(at));
  log.info({ by }, 'suspended');
}
