/** Whether the claims are what the spec asks for. Neither operator's status says so. */
import { isDeleting, parseQuantity, some, type KubeObject } from 'pawl';
import { DEFER_DELETING, type DataClaim } from './claims.ts';

const bytes = (size: string | undefined): bigint => parseQuantity(size) ?? 0n;

function sizeOf({ spec, status }: DataClaim): string | undefined {
  return status?.capacity?.storage ?? spec.resources?.requests?.storage;
}

/** Operator v1 leaves the claim of a removed replica behind, and never grows it. */
export function isInUse(claim: KubeObject): boolean {
  return !isDeleting(claim) && claim.metadata.annotations?.[DEFER_DELETING] === undefined;
}

/** The capacity of the largest claim. `spec.storage.size` may be lowered as far as this. */
export function largestSize(claims: DataClaim[]): string | undefined {
  return claims
    .flatMap(({ status }) => status?.capacity?.storage ?? [])
    .sort((a, b) => Number(bytes(a) - bytes(b)))
    .at(-1);
}

function whyStillSmall({ spec, status }: DataClaim, size: string): string {
  if (bytes(spec.resources?.requests?.storage) < bytes(size)) {
    const storageClass = spec.storageClassName ? `StorageClass ${spec.storageClassName}` : 'its StorageClass';
    return `the operator has not asked for more, which needs allowVolumeExpansion in ${storageClass}`;
  }
  const said = (status?.conditions ?? []).filter((each) => each.status === 'True');
  return (
    some(said.map(({ type, message }) => message ?? type ?? '')) || 'its CSI driver has not grown it yet'
  );
}

export function whyNotModified(
  claims: DataClaim[],
  size: string,
  attributesClass?: string,
): string | undefined {
  const named = (found: DataClaim[]): string => some(found.map(({ metadata }) => metadata.name));
  const small = claims.filter((claim) => bytes(sizeOf(claim)) < bytes(size));
  if (small[0])
    return `${named(small)}: ${sizeOf(small[0]) ?? '0'}, not ${size}; ${whyStillSmall(small[0], size)}`;
  const untuned = claims.filter(
    ({ status }) => attributesClass && status?.currentVolumeAttributesClassName !== attributesClass,
  );
  if (!untuned[0]) return undefined;
  const state = untuned[0].status?.modifyVolumeStatus?.status ?? 'not begun';
  return `${named(untuned)}: the change to VolumeAttributesClass ${attributesClass ?? ''} is ${state}`;
}
