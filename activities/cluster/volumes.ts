/** A deleted Cluster's PersistentVolumes: the only data that Pawl ever destroys. */
import { marked } from '../../domain/cluster/compare.ts';
import { isOurs, tagsOf } from '../../domain/cluster/names.ts';
import type { Retention } from '../../domain/cluster/resource.ts';
import { isOurVolume } from '../../domain/cluster/storage.ts';
import { Claims, Volumes, type Volume } from '../../domain/kubernetes.ts';
import { awaitAbsence, deleting, namespaceIsAnothers } from './objects.ts';
import type { Survey } from './survey.ts';
import { later, write, type Removal, type Write } from './task.ts';

export async function ourVolumes(survey: Survey): Promise<Volume[]> {
  const found: Volume[] = [];
  await survey.plane.each(Volumes, {}, (volume) => {
    if (isOurVolume(survey.names, volume)) found.push(volume);
  });
  return found;
}

/** Only on the version that was read: a Released volume may since have been bound to someone else's claim. */
function patching({ plane }: Survey, { metadata }: Volume, policy: Retention, marks: object = {}): Write {
  const patch = {
    metadata: { ...marks, resourceVersion: metadata.resourceVersion },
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

function retaining(survey: Survey, volumes: Volume[]): Write[] {
  const { cluster, names, means } = survey;
  const due = volumes.filter(
    (volume) => !isOurs(names, tagsOf(volume)) || volume.spec.persistentVolumeReclaimPolicy !== 'Retain',
  );
  if (due.length === 0) return [];
  const key = cluster.status?.kms?.arn;
  const kept = volumes.map(({ metadata }) => metadata.name).join(', ');
  const message = `Kept ${key ? `key ${key} and ` : ''}the PersistentVolumes with id ${names.id}: ${kept}`;
  return [
    // First, because once the volumes are marked nothing would bring a lost Event back.
    write('announce the retained data', () => means.announce('DataRetained', message)),
    ...due.map((volume) =>
      later(patching(survey, volume, 'Retain', marked(names, { name: volume.metadata.name }))),
    ),
  ];
}

export async function disposeOfVolumes(survey: Survey): Promise<Removal> {
  const { cluster, names, plane } = survey;
  if (await namespaceIsAnothers(survey)) return [];
  const volumes = await ourVolumes(survey);
  if (cluster.status?.dataRetention !== 'Delete') return retaining(survey, volumes);

  const claims = (await plane.list(Claims, { namespace: names.namespace })).map((object) => ({
    type: Claims,
    object,
  }));
  const writes = [...settingPolicy(survey, volumes, 'Delete'), ...deleting(plane, claims).map(later)];
  return writes.length > 0 ? writes : awaitAbsence(volumes.map((object) => ({ type: Volumes, object })));
}
