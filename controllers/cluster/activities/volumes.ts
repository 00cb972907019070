/** A Cluster's PersistentVolumes: the only data that Pawl ever destroys. */
import { Claims, Volumes, type Volume } from 'pawl';
import { isRestoring } from '../domain/backup-health.ts';
import { STORED } from '../domain/claims.ts';
import { withOwnerTags } from '../domain/compare.ts';
import { freshId, isOurs, tagsOf } from '../domain/names.ts';
import type { Cluster, Retention } from '../domain/resource.ts';
import { isOurVolume, isRetained, RETAINED, TAKEN_BY } from '../domain/storage.ts';
import { awaitAbsence, deleting, namespaceIsAnothers } from './objects.ts';
import type { Survey } from './survey.ts';
import { later, write, type Removal, type Write } from './task.ts';

/** Every volume that was claimed in the Cluster's namespace, whoever's it is. */
export async function volumesInNamespace({ names, plane }: Survey): Promise<Volume[]> {
  const found: Volume[] = [];
  await plane.each(Volumes, {}, (volume) => {
    if (volume.spec.claimRef?.namespace === names.namespace) found.push(volume);
  });
  return found;
}

export async function takenVolumes(survey: Survey): Promise<Volume[]> {
  const volumes = await volumesInNamespace(survey);
  return volumes.filter(({ metadata }) => metadata.annotations?.[TAKEN_BY] === survey.names.id);
}

export async function ourVolumes(survey: Survey): Promise<Volume[]> {
  const { spec, status } = survey.cluster;
  // Anyone can name another Cluster's namespace in `spec.reuse`, so that alone makes no volume ours.
  if (spec.reuse && !status?.reuse) return takenVolumes(survey);
  return (await volumesInNamespace(survey)).filter((volume) => isOurVolume(survey.names, volume));
}

/** What a Cluster that reuses the volume must know. A volume that was retained before keeps its first notes. */
function notesOn(cluster: Cluster, volume: Volume): Record<string, string> {
  const { metadata, status } = cluster;
  const version = status?.db?.startedVersion ?? status?.db?.version;
  if (isRetained(volume)) return {};
  return {
    [RETAINED.password]: `${metadata.name}-root-${freshId({ metadata })}`,
    ...(version && { [RETAINED.version]: version }),
    ...(status?.unusedVolumes?.includes(volume.metadata.name) && { [RETAINED.unused]: 'true' }),
    ...(isRestoring(cluster) && { [RETAINED.incomplete]: 'true' }),
  };
}

/** Patches only the version that was read, since a Released volume may by now be bound to another claim. */
function patching({ plane }: Survey, { metadata }: Volume, policy: Retention, tags: object = {}): Write {
  const patch = {
    metadata: { ...tags, resourceVersion: metadata.resourceVersion },
    spec: { persistentVolumeReclaimPolicy: policy },
  };
  return write(`set PersistentVolume ${metadata.name} to ${policy}`, () =>
    plane.patch(Volumes, metadata, patch),
  );
}

export function settingPolicy(survey: Survey, volumes: Volume[], policy: Retention): Write[] {
  return volumes
    .filter(({ spec }) => spec.persistentVolumeReclaimPolicy !== policy)
    .map((volume) => patching(survey, volume, policy));
}

export function retaining(survey: Survey, volumes: Volume[]): Write[] {
  const { cluster, names, means } = survey;
  const due = volumes.filter(
    (volume) => !isOurs(names, tagsOf(volume)) || volume.spec.persistentVolumeReclaimPolicy !== 'Retain',
  );
  if (due.length === 0) return [];
  const key = cluster.status?.kms?.arn;
  const kept = volumes.map(({ metadata }) => metadata.name).join(', ');
  const first = cluster.spec.reuse ?? { name: cluster.metadata.name, id: names.id };
  const reuse = isRestoring(cluster)
    ? 'which hold a restore that did not end'
    : `for spec.reuse with name ${first.name} and id ${first.id}`;
  const message = `Kept ${key ? `key ${key} and ` : ''}the PersistentVolumes with id ${names.id}, ${reuse}: ${kept}`;
  const tags = (volume: Volume): object => {
    const annotations = { [RETAINED.by]: freshId(cluster), ...notesOn(cluster, volume) };
    return withOwnerTags(names, { name: volume.metadata.name, annotations });
  };
  return [
    // The Event comes first. Once the volumes are tagged, a retry would not send it.
    write('announce the retained data', () => means.announce('DataRetained', message)),
    ...due.map((volume) => later(patching(survey, volume, 'Retain', tags(volume)))),
  ];
}

export async function disposeOfVolumes(survey: Survey): Promise<Removal> {
  const { cluster, names, plane } = survey;
  const volumes = await ourVolumes(survey);
  if (await namespaceIsAnothers(survey)) {
    // Only the recorded volumes are known to be ours. They are retained, since someone else may use them by now.
    const recorded = STORED.flatMap((component) => cluster.status?.data?.[component] ?? []);
    const known = volumes.filter(({ metadata }) => recorded.includes(metadata.name));
    return retaining(survey, known);
  }
  if (cluster.status?.dataRetention !== 'Delete') return retaining(survey, volumes);

  const listed = await plane.list(Claims, { namespace: names.namespace });
  const claims = listed.map((object) => ({ type: Claims, object }));
  const own = volumes.filter((volume) => !isRetained(volume));
  const writes = [
    ...settingPolicy(survey, own, 'Delete'),
    ...settingPolicy(survey, volumes.filter(isRetained), 'Retain'),
    ...deleting(plane, claims).map(later),
  ];
  return writes.length > 0 ? writes : awaitAbsence(own.map((object) => ({ type: Volumes, object })));
}

/** Whether data that needs the root password will outlast the Cluster. Call it before `disposeOfVolumes`. */
export async function leavesData(survey: Survey): Promise<boolean> {
  const { cluster, planeIsGone } = survey;
  // With the Kubernetes cluster gone, its disks could not be deleted, whatever the retention.
  if (planeIsGone) return true;
  // A restore brings back root's password too.
  if (cluster.status?.backup?.lastGood ?? cluster.status?.lastBackup) return true;
  const volumes = await ourVolumes(survey);
  if (cluster.status?.dataRetention !== 'Delete' || (await namespaceIsAnothers(survey)))
    return volumes.length > 0;
  return volumes.some(({ metadata }) => metadata.annotations?.[RETAINED.by] === freshId(cluster));
}
