import { FIELD_MANAGER } from 'pawl';
import { whyUnsupported } from './features.ts';
import { FINALIZER, HOSTED_FINALIZER, type Klusterlet } from './resource.ts';

/** `released` means that the Klusterlet is being deleted, and that only other operators' finalizers are left. */
export function phaseOf(
  klusterlet: Klusterlet,
): 'new' | 'installed' | 'unsupported' | 'removing' | 'released' {
  const { deletionTimestamp, finalizers = [] } = klusterlet.metadata;
  const held = finalizers.includes(FINALIZER);
  if (deletionTimestamp) return held || finalizers.includes(HOSTED_FINALIZER) ? 'removing' : 'released';
  if (whyUnsupported(klusterlet)) return 'unsupported';
  return held ? 'installed' : 'new';
}

/** Whether the finalizers are Pawl's. Upstream's operator uses the same names, so Pawl must have written to the Klusterlet. */
export function isPawls({ metadata: { managedFields = [] } }: Klusterlet): boolean {
  return managedFields.some(({ manager }) => manager === FIELD_MANAGER);
}
