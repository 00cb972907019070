/** Copies some keys of a Secret beside the Cluster to the data plane. */
import { objectName, Secrets, shortHash, type Secret } from 'pawl';
import { inNamespace, owned } from '../domain/compare.ts';
import { failure, type Failure } from '../domain/graph.ts';
import { ownOrAbsent } from '../domain/names.ts';
import { applyDiffering } from './objects.ts';
import type { Survey } from './survey.ts';
import type { Write } from './task.ts';

interface Source {
  /** The field of the spec that names it. */
  field: string;
  name: string;
  keys: string[];
}

/** The failure is retried, since a Secret is often applied just after its Cluster, and nothing watches it. */
export async function readSource(
  { cluster, means }: Survey,
  { field, name, keys }: Source,
): Promise<Secret | Failure> {
  const key = { namespace: cluster.metadata.namespace, name };
  const secret = await means.control.get(Secrets, key);
  const missing = keys.filter((each) => !secret?.data?.[each]);
  if (secret && missing.length === 0) return secret;
  const fault = secret ? `has no ${missing.join(' or ')}` : 'does not exist';
  return failure('SecretMissing', `${field} names ${objectName(Secrets, key)}, which ${fault}`, false);
}

export interface Copy {
  writes: Write[];
  /** What is wrong with the source. An earlier copy is left as it is. */
  problem?: Failure;
  /** Changes with the values. Absent if there is no copy, and none can be made. */
  digest?: string;
}

export async function copying(survey: Survey, source: Source, name: string, type?: string): Promise<Copy> {
  const { names, plane } = survey;
  const key = inNamespace(names, name);
  const [found, copy] = await Promise.all([readSource(survey, source), plane.get(Secrets, key)]);
  const live = ownOrAbsent(names, Secrets, copy);
  const dataOf = (secret: Secret): object =>
    Object.fromEntries(source.keys.map((each) => [each, secret.data?.[each]]));
  const digestOf = (secret: Secret): string => shortHash(JSON.stringify([names.id, dataOf(secret)]));
  if ('state' in found) return { writes: [], problem: found, digest: live && digestOf(live) };
  const desired = owned(names, Secrets, key, { type, data: dataOf(found) });
  return { writes: applyDiffering(plane, [{ desired, live }]), digest: digestOf(found) };
}
