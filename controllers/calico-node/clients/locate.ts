/** Reads the evidence of which API group holds Calico's data. */
import { eachOf, hasCode, unlessAbsent, type Kube, type ResourceType } from 'pawl';
import { MIGRATION, MIGRATION_KINDS, placeOf, type Evidence, type Place } from '../domain/place.ts';
import { CRDS, DEFAULT, NATIVE, NATIVE_CRDS, textField } from '../domain/resource.ts';
import type { ApiGroup, Stored } from '../domain/resource.ts';
import { readInformation } from '../domain/rules.ts';

/** What `locate` lists, and only in a cluster that has the CRDs of both groups. */
export const LOCATING_KINDS = [
  CRDS.information,
  CRDS.configuration,
  NATIVE_CRDS.information,
  // A permission covers every version of a kind.
  ...MIGRATION_KINDS.slice(0, 1),
];

/**
 * Calico's own API server also answers for the native group, with a view of the original group that has no blocks.
 * That server may be down for want of an address, so its 503 must not stop Pawl.
 */
function hasNativeCrds(kube: Kube, hasOriginal: boolean): Promise<boolean> {
  return kube.serves(NATIVE_CRDS.block).catch((error: unknown) => {
    if (!hasOriginal || !hasCode(error, 503)) throw error;
    return false;
  });
}

async function find(kube: Kube, type: ResourceType<Stored>, name: string): Promise<Stored | undefined> {
  return (await kube.list(type, { fieldSelector: `metadata.name=${name}` }).catch(unlessAbsent))?.[0];
}

async function lockOf(kube: Kube, type: ResourceType<Stored>): Promise<Evidence['native']> {
  const information = await find(kube, type, DEFAULT);
  return information && (readInformation(information).paused ? 'locked' : 'open');
}

async function migrationPhase(kube: Kube): Promise<string | undefined> {
  for (const type of MIGRATION_KINDS) {
    if (!(await kube.serves(type))) continue;
    const migration = await find(kube, type, MIGRATION);
    return migration && (textField(migration.status, 'phase') ?? 'Pending');
  }
  return undefined;
}

export async function locate(kube: Kube, given: ApiGroup | undefined): Promise<Place> {
  const hasOriginal = await kube.serves(CRDS.information);
  const hasNative = await hasNativeCrds(kube, hasOriginal);
  if (!hasOriginal) return placeOf(hasNative ? { native: 'open' } : {}, given);
  if (!hasNative) return placeOf({ original: 'open' }, given);

  const kinds = [CRDS.information, NATIVE_CRDS.information];
  const [original, native] = await eachOf(kinds, (type) => lockOf(kube, type));
  // The phase is read after the locks, because the migration unlocks the native group before it records its phase.
  const phase = original && native && (await migrationPhase(kube));
  const place = placeOf({ original, native, phase }, given);
  if (place.group !== NATIVE || !original) return place;
  return { ...place, formerStatus: (await find(kube, CRDS.configuration, DEFAULT))?.status };
}
