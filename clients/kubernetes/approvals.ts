/** Reads and stores a resource's last approval. */
import { approvalOf, approvalPatch, Approvals } from '../../domain/approval.ts';
import type { Key, KubeObject, ResourceType } from '../../domain/kubernetes.ts';
import { objectNameFor } from '../../domain/suspension-kind.ts';
import type { Kube } from './client.ts';

function keyOf({ kind }: ResourceType, { name }: Key): Key {
  return { name: objectNameFor({ kind, name }) };
}

export async function approvedGate(
  kube: Kube,
  type: ResourceType,
  resource: KubeObject,
): Promise<string | undefined> {
  if (!type.virtual) return approvalOf(resource)?.gate;
  if (!(await kube.serves(Approvals))) {
    throw new Error(
      `the gates of a ${type.kind} need the Approval kind: add Approvals to the controller’s crds, and install them`,
    );
  }
  return (await kube.get(Approvals, keyOf(type, resource.metadata)))?.spec.gate;
}

/** With a `uid` in the key, only that object is annotated. */
export function writeApproval(
  kube: Kube,
  type: ResourceType,
  key: Key & { uid?: string },
  spec: { gate: string; by: string },
): Promise<unknown> {
  if (type.virtual) return kube.apply(Approvals, { metadata: keyOf(type, key), spec });
  return kube.patch(type, key, { metadata: { uid: key.uid, ...approvalPatch(spec.gate, spec.by) } });
}
