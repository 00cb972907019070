import { FIELD_MANAGER, hasFinalizer } from 'pawl';
import { whyUnsupported } from './features.ts';
import { FINALIZER, HOSTED_FINALIZER, type Klusterlet } from './resource.ts';

/** The namespaces where its agents were last applied, which an edit to the spec does not change at once. */
export function installedIn({ status }: Klusterlet): string[] {
  return [...new Set(status?.generations?.map(({ namespace }) => namespace))];
}

/** Upstream runs hosted agents in a namespace of the Klusterlet's name, and reaches into another cluster for them. */
export function isHostedByUpstream(klusterlet: Klusterlet): boolean {
  const { metadata, spec } = klusterlet;
  const ranHere = installedIn(klusterlet).some((namespace) => namespace !== metadata.name);
  return (
    hasFinalizer(klusterlet, HOSTED_FINALIZER) || (!!spec?.deployOption?.mode?.endsWith('Hosted') && !ranHere)
  );
}

/** What may be done now. `released` is a deletion that is not Pawl's to finish. */
export function phaseOf(
  klusterlet: Klusterlet,
): 'new' | 'installed' | 'unsupported' | 'removing' | 'released' {
  const { deletionTimestamp, finalizers = [] } = klusterlet.metadata;
  const held = finalizers.includes(FINALIZER);
  if (deletionTimestamp) return held && !isHostedByUpstream(klusterlet) ? 'removing' : 'released';
  if (whyUnsupported(klusterlet)) return 'unsupported';
  return held ? 'installed' : 'new';
}

/** Upstream's operator uses the same finalizer, so it is Pawl's only on a Klusterlet that Pawl has written to. */
export function isPawls(klusterlet: Klusterlet): boolean {
  const { managedFields = [] } = klusterlet.metadata;
  return !isHostedByUpstream(klusterlet) && managedFields.some(({ manager }) => manager === FIELD_MANAGER);
}
