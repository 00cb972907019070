/** Takes backups when they are due, runs the log backup, and deletes what has expired. */
import { isDeleting, objectName, some } from 'pawl';
import type { BackupSpec } from '../../domain/backup-schema.ts';
import { backupStatusOf, logProblem } from '../../domain/backup-status.ts';
import {
  backupOf,
  eraOf,
  expired,
  goodOnes,
  HOUR_MS,
  isDoomed,
  isLogOutdated,
  isRequested,
  LOG,
  logTargetOf,
  nextScheduled,
  targetOf,
  truncationOf,
  type Attempt,
  type Purpose,
} from '../../domain/backups.ts';
import { withTag } from '../../domain/br.ts';
import { READY, waitFor, type Verdict } from '../../domain/graph.ts';
import type { BrObject } from '../../domain/kinds.ts';
import { guardOf, isWaived, needsLastBackup, standingOf } from '../../domain/last-backup.ts';
import {
  backingUp,
  prepareJobs,
  readBackups,
  releasing,
  runningVersion,
  type Backups,
} from '../backup-jobs.ts';
import { creating, deleting, onPlane } from '../objects.ts';
import { decide, whyNotAtRest } from '../sizing.ts';
import type { Survey } from '../survey.ts';
import { thenWait, write, type Removal, type Task, type Write } from '../task.ts';

/** How long a deletion waits for the operator to stop the log backup. */
const STOP_LIMIT_MS = 5 * 60_000;

/** The operator deletes the files only under this policy, and v1 adds no finalizer to a Backup that has ended. */
function expiring({ operator, plane }: Survey, { object: { metadata } }: Attempt): Write {
  const finalizers = [...new Set([...(metadata.finalizers ?? []), operator.backupFinalizer])];
  const patch = { metadata: { uid: metadata.uid, finalizers }, spec: { cleanPolicy: 'Delete' } };
  return write(`delete ${objectName(operator.backups, metadata)} and its files`, async () => {
    await plane.patch(operator.backups, metadata, patch);
    await plane.delete(operator.backups, metadata);
  });
}

function stoppingLog({ operator, plane }: Survey, log: BrObject | undefined): Write[] {
  return log ? deleting(plane, [{ type: operator.backups, object: log }]) : [];
}

async function keepingLog(
  survey: Survey,
  spec: BackupSpec,
  { log, attempts }: Backups,
  credentials: string,
): Promise<Write[]> {
  const { cluster, operator, plane } = survey;
  const era = eraOf(cluster, attempts);
  const [target, now] = [logTargetOf(spec, credentials, era), Date.now()];
  if (!spec.pointInTime || (log && isLogOutdated(log, target, now))) return stoppingLog(survey, log);
  const version = await runningVersion(survey);
  if (!log) {
    const occasion = { name: LOG, version, now, notes: { target } };
    const starting = waitFor('BackingUp', 'the log backup is starting');
    return [thenWait(creating(plane, backupOf(survey, spec, occasion)), starting)];
  }
  const logTruncateUntil = truncationOf(
    log,
    goodOnes(attempts).filter((each) => each.era === era),
  );
  // The Jobs that cut or stop the log need a BR of the database's version, which an upgrade changes.
  const toolImage = withTag(log.spec.toolImage, version);
  if (isDeleting(log) || (!logTruncateUntil && toolImage === log.spec.toolImage)) return [];
  const patch = { metadata: { uid: log.metadata.uid }, spec: { logTruncateUntil, toolImage } };
  const what = `${logTruncateUntil ? 'truncate' : 'update'} ${objectName(operator.backups, log.metadata)}`;
  return [write(what, () => plane.patch(operator.backups, log.metadata, patch))];
}

async function duePurpose(
  survey: Survey,
  attempts: Attempt[],
  onSchedule: boolean,
): Promise<Purpose | undefined> {
  const { cluster } = survey;
  if (attempts.some(({ state }) => state === 'running')) return undefined;
  const guard = guardOf(cluster, 'upgrade');
  if (needsLastBackup(cluster) && !isWaived(cluster, guard) && (await decide(survey)).beginsUpgrade) {
    const standing = standingOf(cluster, guard, attempts, Date.now());
    if ('due' in standing && standing.due) return guard;
  }
  if (isRequested(cluster, attempts)) return { kind: 'requested' };
  return onSchedule ? { kind: 'scheduled' } : undefined;
}

function warnOfLeftovers({ warnings }: Survey, attempts: Attempt[], now: number): void {
  const left = attempts.filter(
    ({ object }) => now - Date.parse(object.metadata.deletionTimestamp ?? '') > HOUR_MS,
  );
  if (left.length === 0) return;
  const message = `The operator has not deleted the files of ${some(left.map(({ name }) => name))}: see its clean- Jobs`;
  warnings.push({ reason: 'BackupNotDeleted', message });
}

async function check(survey: Survey, spec: BackupSpec): Promise<Write[] | Verdict> {
  const { cluster } = survey;
  const found = await readBackups(survey);
  const { attempts, log } = found;
  const now = Date.now();
  const nextAt = nextScheduled(spec, attempts, targetOf(spec, log));
  const backup = backupStatusOf(cluster, spec, { attempts, log, nextAt }, now);
  survey.learn({ backup });
  warnOfLeftovers(survey, attempts, now);

  const { writes: preparing, problem, digest } = await prepareJobs(survey, 'backup', spec);
  if (preparing.length > 0) return preparing;
  if (!digest) return problem ?? READY;
  const hasRun = cluster.status?.served ?? cluster.status?.db?.version;
  const unborn = attempts.length === 0 && !hasRun && (await whyNotAtRest(survey));
  if (unborn) return problem ?? waitFor('DatabaseNotReady', unborn);

  const logWrites = await keepingLog(survey, spec, found, digest);
  // A full backup is of use to the log only if it is taken after the log has begun.
  const logBegins =
    spec.pointInTime && (!log || (!logProblem(log, now) && (isDeleting(log) || !log.status?.commitTs)));
  const purpose = await duePurpose(survey, attempts, nextAt <= now && !logBegins);
  const doomed = new Set([...expired(attempts, spec.keepDays, now), ...attempts.filter(isDoomed)]);
  const writes = [
    ...logWrites,
    ...(purpose ? [await backingUp(survey, spec, found, purpose)] : []),
    ...[...doomed].filter(({ object }) => !isDeleting(object)).map((each) => expiring(survey, each)),
  ];
  if (writes.length > 0) return writes;
  // A backup that is under way or has failed is no fault in the Cluster's spec, so it leaves the Cluster Synced.
  return problem ?? { state: 'Ready', recheckAt: backup.running || logBegins ? now : nextAt };
}

/** The backups that were taken stay in the bucket. */
async function stop(survey: Survey): Promise<Write[] | Verdict> {
  const { objects, log } = await readBackups(survey);
  const writes = stoppingLog(survey, log);
  // While the status is there, a deletion of the Cluster removes the finalizers that are left.
  if (writes.length === 0) survey.learn({ backup: objects.some(isDeleting) ? {} : undefined });
  return writes.length > 0 ? writes : READY;
}

/** An operator's finalizer needs the database and a new Job, so one that stayed would keep the namespace for ever. */
async function release(survey: Survey): Promise<Removal> {
  const { cluster, operator } = survey;
  const { objects, log } = await readBackups(survey);
  if (log && !isDeleting(log)) return stoppingLog(survey, log);
  // PD stores the log's task, and would take it up again for a Cluster that reuses the volumes.
  const stopping = Date.now() - Date.parse(log?.metadata.deletionTimestamp ?? '') < STOP_LIMIT_MS;
  if (stopping && cluster.status?.dataRetention !== 'Delete')
    return waitFor('Deleting', 'waiting for the log backup to stop');
  return objects.flatMap((object) =>
    releasing(survey, { type: operator.backups, object }, { cleanPolicy: 'Retain' }),
  );
}

const applies = ({ cluster: { spec, status } }: Survey): boolean => Boolean(spec.backup ?? status?.backup);

export const backups: Task = {
  applies,
  check: (survey) => (survey.cluster.spec.backup ? check(survey, survey.cluster.spec.backup) : stop(survey)),
  // Only a Cluster with backups needs the permission to list them.
  destroy: onPlane(async (survey) => (applies(survey) ? release(survey) : [])),
};
