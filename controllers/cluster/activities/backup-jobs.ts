/** Reads and makes the operator's Backup objects, and what their Jobs need. */
import { apiGroup, objectName, RoleBindings, type Live } from 'pawl';
import type { BackupSpec, Bucket } from '../domain/backup-schema.ts';
import {
  attemptsOf,
  backupOf,
  eraOf,
  LOG,
  requestOf,
  targetOf,
  type Attempt,
  type Purpose,
} from '../domain/backups.ts';
import { credentialKeys, credentialsName, jobAccessOf, type Use } from '../domain/br.ts';
import { versionOf } from '../domain/holds.ts';
import type { BrObject } from '../domain/kinds.ts';
import { ID, isOurs, tagsOf } from '../domain/names.ts';
import { Refusal } from '../domain/refusal.ts';
import { copying, type Copy } from './copies.ts';
import { applyDiffering, creating, readPairs } from './objects.ts';
import type { Survey } from './survey.ts';
import { later, write, type Write } from './task.ts';

export interface Backups {
  objects: BrObject[];
  attempts: Attempt[];
  log?: BrObject;
}

/** A Backup that a person made by hand has no owner tags, and is left alone. */
export async function readBackups({ names, operator, plane }: Survey): Promise<Backups> {
  const selection = { namespace: names.namespace, labelSelector: `${ID}=${names.id}` };
  const served = await plane.serves(operator.backups);
  const listed = served ? await plane.list(operator.backups, selection) : [];
  const objects = listed.filter((each) => isOurs(names, tagsOf(each)));
  const log = objects.find(({ metadata }) => metadata.name === LOG);
  return { objects, log, attempts: attemptsOf(objects, Date.now()) };
}

/** Without a `digest`, no Job could reach the bucket. */
export async function prepareJobs(survey: Survey, use: Use, bucket: Bucket): Promise<Copy> {
  const { names, operator, plane } = survey;
  const type = use === 'backup' ? operator.backups : operator.restores;
  if (!(await plane.serves(type))) {
    const fix = `install the CRD ${type.plural}.${apiGroup(type)} on the data plane`;
    throw new Refusal('Invalid', `spec.${use} needs all of ${operator.name}: ${fix}`);
  }
  const pairs = await readPairs(plane, names, jobAccessOf(survey));
  // The API server checks a RoleBinding against its Role, which must exist by then.
  const writes = pairs.flatMap((each) => {
    const apply = applyDiffering(plane, [each]);
    return each.desired.type === RoleBindings ? apply.map(later) : apply;
  });
  if (!bucket.secretName) return { writes, digest: 'none' };
  const source = { field: `spec.${use}.secretName`, name: bucket.secretName, keys: credentialKeys(bucket) };
  const copy = await copying(survey, source, credentialsName(use));
  return { ...copy, writes: [...writes, ...copy.writes] };
}

export async function runningVersion(survey: Survey): Promise<string> {
  return versionOf(await survey.liveDatabase()) ?? survey.cluster.spec.version;
}

/** The name follows from the last backup's, so two attempts at this write make one backup. */
export async function backingUp(
  survey: Survey,
  spec: BackupSpec,
  { attempts, log }: Backups,
  { kind, guards }: Purpose,
): Promise<Write> {
  const { cluster, plane } = survey;
  const [newest] = attempts;
  const desired = backupOf(survey, spec, {
    name: `${kind}-${(newest?.number ?? 0) + 1}`,
    version: await runningVersion(survey),
    now: Date.now(),
    lastImage: kind === 'deletion' ? newest?.object.spec.toolImage : undefined,
    notes: {
      guards,
      request: requestOf(cluster),
      target: targetOf(spec, log),
      era: eraOf(cluster, attempts),
    },
  });
  return creating(plane, desired);
}

/** Removes the operator's finalizer from a Backup or a Restore that has it, and sets `spec` in the same write. */
export function releasing({ operator, plane }: Survey, { type, object }: Live, spec?: object): Write[] {
  const { uid, finalizers = [] } = object.metadata;
  if (!finalizers.includes(operator.backupFinalizer)) return [];
  const metadata = { uid, finalizers: finalizers.filter((each) => each !== operator.backupFinalizer) };
  const what = `release ${objectName(type, object.metadata)}`;
  return [write(what, () => plane.patch(type, object.metadata, { metadata, spec }))];
}
