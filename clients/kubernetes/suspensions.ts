/** Reads and writes the `Suspension` objects. */
import type { Key } from '../../domain/kubernetes.ts';
import { suspensionPatch, type Note } from '../../domain/suspension.ts';
import {
  covers,
  coversOnly,
  NOT_INSTALLED,
  suspensionOf,
  Suspensions,
  type Covered,
  type Suspension,
} from '../../domain/suspension-kind.ts';
import type { Kube } from './client.ts';
import { hasCode, unlessAbsent } from './transport.ts';

/** A missing permission gives 403 whether or not the kind is installed, so after a 403 discovery decides. */
async function isNotInstalled(kube: Kube, error: unknown): Promise<boolean> {
  return hasCode(error, 404) || (hasCode(error, 403) && !(await kube.serves(Suspensions)));
}

export async function listSuspensions(kube: Kube): Promise<Suspension[]> {
  return kube.list(Suspensions).catch(async (error: unknown) => {
    if (await isNotInstalled(kube, error)) return [];
    throw error;
  });
}

export async function createSuspension(
  kube: Kube,
  suspension: Pick<Suspension, 'spec'> & { metadata: Key },
): Promise<void> {
  await kube.create(Suspensions, suspension).catch(async (error: unknown) => {
    throw (await isNotInstalled(kube, error)) ? new Error(NOT_INSTALLED, { cause: error }) : error;
  });
}

/** Suspending again updates the existing Suspension, so that it overrides a `resume` that was sent in between. */
export async function suspendVirtual(
  kube: Kube,
  resource: Covered,
  note: Note,
  at = new Date(),
): Promise<void> {
  const stamp = suspensionPatch('suspend', at);
  const { metadata, spec } = suspensionOf(resource, note);
  try {
    await createSuspension(kube, { metadata: { ...metadata, ...stamp }, spec });
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
    const existing = await kube.get(Suspensions, metadata);
    const problem = `the Suspension ${metadata.name} covers something else: give it another name`;
    if (!existing || !coversOnly(existing, resource)) throw new Error(problem, { cause: error });
    await kube.patch(Suspensions, metadata, {
      metadata: stamp,
      spec: { ...spec, reason: spec.reason ?? null },
    });
  }
}

/** Deletes the Suspensions that cover this resource alone, unless `keep` says so. Returns the rest that cover it. */
export async function resumeVirtual(
  kube: Kube,
  resource: Covered,
  keep: (suspension: Suspension) => boolean = () => false,
): Promise<Suspension[]> {
  const covering = (await listSuspensions(kube)).filter((each) => covers(each, resource));
  const ended = covering.filter((each) => coversOnly(each, resource) && !keep(each));
  for (const each of ended) await kube.deleteUnchanged(Suspensions, each).catch(unlessAbsent);
  return covering.filter((each) => !ended.includes(each));
}
