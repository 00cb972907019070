import { FIELD_MANAGER, hasFinalizer } from 'pawl';
import { whyUnsupported } from './features.ts';
import { FINALIZER, HOSTED_FINALIZER, type Klusterlet } from './resource.ts';

/** The namespaces where the agents were last applied. After an edit, they differ from the spec for a while. */
export function installedIn({ status }: Klusterlet): string[] {
  return [...new Set(status?.generations?.flatMap(({ namespace }) => namespace ?? []))];
}

/** Upstream runs hosted agents in a namespace with the Klusterlet's name. They manage another cluster. */
export function isHostedByUpstream(klusterlet: Klusterlet): boolean {
  const { metadata, spec } = klusterlet;
  const ranHere = installedIn(klusterlet).some((namespace) => namespace !== metadata.name);
  return (
    hasFinalizer(klusterlet, HOSTED_FINALIZER) || (!!spec?.deployOption?.mode?.endsWith('Hosted') && !ranHere)
  );
}

/** `released` means that the Klusterlet is being deleted, and that another operator must finish the deletion. */
export function phaseOf(
  klusterlet: Klusterlet,
): 'new' | 'installed' | 'unsupported' | 'removing' | 'released' {
  const { deletionTimestamp, finalizers = [] } = klusterlet.metadata;
  const held = finalizers.includes(FINALIZER);
  if (deletionTimestamp) return held && !isHostedByUpstream(klusterlet) ? 'removing' : 'released';
  if (whyUnsupported(klusterlet)) return 'unsupported';
  return held ? 'installed' : 'new';
}

/** Whether the finalizer is Pawl's. Upstream's operator uses the same name, so Pawl must have written to the Klusterlet. */
export function isPawls(klusterlet: Klusterlet): boolean {
  const { managedFields = [] } = klusterlet.metadata;
  return !isHostedByUpstream(klusterlet) && managedFields.some(({ manager }) => manager === FIELD_MANAGER);
}
