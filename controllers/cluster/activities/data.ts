/** Checks that the database's data exists before Pawl makes anything that would replace it. */
import { isDeleting, Namespaces, type KubeObject } from 'pawl';
import { DataClaims, STORED } from '../domain/claims.ts';
import {
  hasServed,
  holdingsOf,
  isAccepted,
  lossRefusal,
  lostComponents,
  type Holdings,
} from '../domain/data-loss.ts';
import { isRestored } from '../domain/names.ts';
import { isRetained } from '../domain/storage.ts';
import type { Survey } from './survey.ts';
import { ourVolumes } from './volumes.ts';

interface Data {
  namespace?: KubeObject;
  held: Holdings;
  /** Data is lost, and a person has decided to go on without it. */
  abandoned: boolean;
}

/** A restored Cluster has no status. It had data if a volume is left that no deletion has retained. */
async function hadData(survey: Survey): Promise<boolean> {
  if (hasServed(survey.cluster)) return true;
  return isRestored(survey.cluster) && !(await ourVolumes(survey)).every(isRetained);
}

/** Refuses with `DataLost` if the data is gone and nobody has accepted that. */
export async function assertDataIntact(survey: Survey): Promise<Data> {
  const { cluster, names, plane, place } = survey;
  const [namespace, claims, [root]] = await Promise.all([
    plane.get(Namespaces, { name: names.namespace }),
    plane.list(DataClaims, { namespace: names.namespace }),
    survey.operatorObjects(),
  ]);
  const standing = namespace !== undefined && !isDeleting(namespace);
  const held = holdingsOf(standing ? claims : []);
  const lost = lostComponents(cluster, held, standing && root !== undefined);
  if (lost.length === 0 || !(await hadData(survey))) return { namespace, held, abandoned: false };
  if (isAccepted(cluster, place.planeUid)) return { namespace, held, abandoned: true };
  const whose = lost.length === STORED.length ? 'the database' : lost.join();
  const deleted = `namespace ${names.namespace} was deleted`;
  throw lossRefusal(cluster, standing ? `no claim holds a volume that ${whose} had` : deleted);
}
