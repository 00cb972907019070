/** Carries out a set of changes, concurrently. All are tried, and a failure names each object and its cause. */
import type { Kube } from '../clients/kubernetes/client.ts';
import { hasCode } from '../clients/kubernetes/transport.ts';
import { messageOf } from '../domain/errors.ts';
import type { KubeObject } from '../domain/kubernetes.ts';
import { changedNames, claimContent, type Changes, type Desired, type Live } from '../domain/objects.ts';

/** Thrown when some of the changes could not be written. The others were. */
export class ApplyError extends AggregateError {
  constructor(readonly failures: { object: string; error: unknown }[]) {
    // A message has room for two failures, and the rest usually have the same cause.
    const shown = failures
      .slice(0, 2)
      .map(({ object, error }) => `${object}: ${messageOf(error).slice(0, 220)}`);
    super(
      failures.map(({ error }) => error),
      shown.join('; ') + (failures.length > 2 ? `; and ${failures.length - 2} more` : ''),
    );
  }
}

async function writeAsRead(
  kube: Kube,
  { type, metadata, content }: Desired,
  live: KubeObject | undefined,
): Promise<Live[]> {
  const { uid, resourceVersion } = live?.metadata ?? {};
  const object = { ...content, metadata: { ...metadata, uid, resourceVersion } };
  try {
    return [{ type, object: await (live ? kube.patch(type, metadata, object) : kube.create(type, object)) }];
  } catch (error) {
    if (hasCode(error, 409)) return [];
    throw error;
  }
}

/** Server-side apply. Given the `live` object, it also removes what other managers have added to its content. */
export async function applyObject(kube: Kube, desired: Desired, live?: KubeObject): Promise<Live> {
  const { type, metadata, content, mustRecreate } = desired;
  const write = async (): Promise<Live> => ({
    type,
    object: await kube.apply(type, { ...content, metadata }),
  });
  const managedFields = live && claimContent(desired, live);
  // With no version precondition, as a controller may be writing the object's status all the while.
  if (managedFields)
    await kube.patch(type, metadata, { metadata: { uid: live.metadata.uid, managedFields } });
  try {
    return await write();
  } catch (error) {
    const existing = mustRecreate && hasCode(error, 422) ? await kube.get(type, metadata) : undefined;
    if (!existing || !mustRecreate?.(existing)) throw error;
    await kube.delete(type, existing.metadata);
    return write();
  }
}

/** Returns the applied objects as they are now stored. */
export async function applyChanges(kube: Kube, changes: Changes): Promise<Live[]> {
  const applying = changes.apply.map(({ desired, live }): Promise<Live | Live[]> =>
    (desired.onlyAsRead ? writeAsRead : applyObject)(kube, desired, live),
  );
  const removing = changes.remove.map(({ type, object }) => kube.delete(type, object.metadata));
  const results = await Promise.allSettled([...applying, ...removing]);
  const failures = changedNames(changes).flatMap((object, index) => {
    const result = results[index];
    return result?.status === 'rejected' ? [{ object, error: result.reason as unknown }] : [];
  });
  if (failures.length > 0) throw new ApplyError(failures);
  return (await Promise.all(applying)).flat();
}
