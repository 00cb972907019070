/**
 * When to take a backup and when to delete one. Pawl schedules them itself, since operator v2 does not carry out a
 * BackupSchedule. Every decision follows from the Backup objects, so a lost status changes none.
 */
import { Cron } from 'croner';
import { isDeleting, shortHash, type Desired } from 'pawl';
import type { BackupSpec } from './backup-schema.ts';
import type { Blueprint } from './blueprint.ts';
import { isComplete, jobSpec, locationOf, reportOf, timeOfTso, whyFailed, withTag } from './br.ts';
import { inNamespace, owned } from './compare.ts';
import type { BrObject } from './kinds.ts';
import { BACKUP_REQUEST } from './names.ts';
import { operatorOf } from './operators.ts';
import { Refusal } from './refusal.ts';
import type { Cluster } from './resource.ts';
import { GROUP } from './schema.ts';

export const HOUR_MS = 3_600_000;
export const START_LIMIT_MS = 15 * 60_000;
const RUN_LIMIT_MS = 24 * HOUR_MS;
/** Failed backups are kept for their Jobs' logs. */
const FAILURES_KEPT = 3;
export const LOG = 'log';

/** Annotations on a Backup, which say what it was made for. */
const NOTES = {
  askedAt: `${GROUP}/asked-at`,
  version: `${GROUP}/version`,
  target: `${GROUP}/target`,
  request: BACKUP_REQUEST,
  guards: `${GROUP}/guards`,
  era: `${GROUP}/after-loss`,
};

export interface Purpose {
  kind: 'scheduled' | 'requested' | 'upgrade' | 'deletion';
  /** The step that waits for this backup. */
  guards?: string;
}

export interface Attempt {
  object: BrObject;
  name: string;
  /** Each backup's is one higher than the last one's. */
  number: number;
  state: 'running' | 'good' | 'failed';
  failure?: string;
  location: string;
  askedAt: number;
  /** The moment whose data it holds. */
  time: number;
  endedAt: number;
  version?: string;
  target?: string;
  request?: string;
  guards?: string;
  era?: string;
}

export function askedAtOf({ metadata }: BrObject): number {
  return Date.parse(metadata.annotations?.[NOTES.askedAt] ?? '') || Date.parse(metadata.creationTimestamp);
}

/** Neither operator gives up on a Job that never starts or never ends, and it would hold up every later backup. */
function whyTooSlow(object: BrObject, ageMs: number): string | undefined {
  if (reportOf(object, 'Running'))
    return ageMs > RUN_LIMIT_MS ? 'it has not ended after 24 hours' : undefined;
  const hint = reportOf(object, 'Scheduled')
    ? 'see its Job’s pod'
    : 'the operator has made no Job, and operator v1 makes none until every replica is ready';
  const why = reportOf(object, 'RetryFailed') ?? hint;
  return ageMs > START_LIMIT_MS ? `it has not started after 15 minutes: ${why}` : undefined;
}

/** The full backups, newest first. */
export function attemptsOf(objects: BrObject[], now: number): Attempt[] {
  const attempts = objects.flatMap((object): Attempt[] => {
    const { name, annotations = {} } = object.metadata;
    const number = Number(/-(\d+)$/.exec(name)?.[1]);
    if (!number) return [];
    const askedAt = askedAtOf(object);
    const good = isComplete(object);
    const failure = good ? undefined : (whyFailed(object) ?? whyTooSlow(object, now - askedAt));
    const attempt: Attempt = {
      object,
      name,
      number,
      state: good ? 'good' : failure ? 'failed' : 'running',
      failure,
      location: locationOf(object),
      askedAt,
      time: timeOfTso(object.status?.commitTs) ?? askedAt,
      endedAt: Date.parse(object.status?.timeCompleted ?? '') || askedAt,
      version: annotations[NOTES.version],
      target: annotations[NOTES.target],
      request: annotations[NOTES.request],
      guards: annotations[NOTES.guards],
      era: annotations[NOTES.era],
    };
    return [attempt];
  });
  return attempts.sort((a, b) => b.number - a.number);
}

/** Its files are being deleted, or are about to be. */
export function isDoomed({ object }: Attempt): boolean {
  return object.spec.cleanPolicy === 'Delete' || isDeleting(object);
}

export function goodOnes(attempts: Attempt[]): Attempt[] {
  return attempts.filter((each) => each.state === 'good' && !isDoomed(each));
}

/** An accepted loss of data begins a new era: the backups from before it are of another database. */
export function eraOf({ status }: Cluster, [newest]: Attempt[]): string | undefined {
  return status?.acceptedLoss ?? newest?.era;
}

export function nextSlot(schedule: string, after: number): number {
  try {
    const next = new Cron(schedule, { utcOffset: 0 }).nextRun(new Date(after));
    if (next) return next.getTime();
  } catch {
    // Reported below, in the same words as a schedule that never comes.
  }
  throw new Refusal(
    'Invalid',
    'spec.backup.schedule must be five cron fields that occur, such as "0 3 * * *"',
  );
}

export function requestOf({ metadata }: Cluster): string | undefined {
  return metadata.annotations?.[BACKUP_REQUEST]?.slice(0, 63) || undefined;
}

/** Any backup that begins after a request answers it. */
export function isRequested(cluster: Cluster, [newest]: Attempt[]): boolean {
  const request = requestOf(cluster);
  return request !== undefined && request !== newest?.request;
}

/** The place and the log that a backup is for. One is due if the last was elsewhere, or before this log began. */
export function targetOf({ location, endpoint, pointInTime }: BackupSpec, log: BrObject | undefined): string {
  const began = pointInTime ? log?.status?.commitTs : undefined;
  return `${shortHash(JSON.stringify([location, endpoint]))}/${began ?? ''}`;
}

/** Slots that were missed give one backup. A failure is tried again after an hour. */
export function nextScheduled(spec: BackupSpec, [newest]: Attempt[], target: string): number {
  const slot = nextSlot(spec.schedule, newest?.askedAt ?? 0);
  if (!newest?.target?.startsWith(target)) return 0;
  return newest.state === 'failed' ? Math.min(slot, newest.askedAt + HOUR_MS) : slot;
}

/**
 * A good backup expires once a later good one is `keepDays` old, so that every moment since then stays covered. The
 * newest good backup of each era therefore never expires, however long backups have been failing.
 */
export function expired(attempts: Attempt[], keepDays: number, now: number): Attempt[] {
  return attempts.filter((each, index) => {
    const later = attempts.slice(0, index).filter((other) => !isDoomed(other));
    if (each.state === 'good')
      return goodOnes(later).some(
        ({ era, time }) => era === each.era && time <= now - keepDays * 24 * HOUR_MS,
      );
    const failures = later.filter(({ state }) => state === 'failed');
    return each.state === 'failed' && (goodOnes(later).length > 0 || failures.length >= FAILURES_KEPT);
  });
}

/** The folder that holds all of a Cluster's backups. */
function folderOf({ cluster, names }: Blueprint, { location }: BackupSpec): string {
  return `${location.replace(/\/$/, '')}/${cluster.metadata.name}-${names.id}`;
}

interface Occasion {
  name: string;
  version: string;
  now: number;
  /** Used while deleting, when no ConfigRevision is read. */
  lastImage?: string;
  notes?: Partial<Record<keyof typeof NOTES, string>>;
}

/** The time in the folder's name keeps a Backup that is made again from sharing the files of the first. */
export function backupOf(blueprint: Blueprint, backup: BackupSpec, occasion: Occasion): Desired {
  const { cluster, names } = blueprint;
  const { name, version, now, lastImage } = occasion;
  const askedAt = new Date(now).toISOString();
  const folder = `${folderOf(blueprint, backup)}/${askedAt.replace(/[-:]|\.\d+/g, '')}-${name}`;
  const job = jobSpec(blueprint, 'backup', backup, folder);
  const spec = {
    ...job,
    toolImage: withTag(job.toolImage ?? lastImage, version),
    backupMode: name === LOG ? 'log' : 'snapshot',
    // Deleting the object, the namespace or the Cluster must never delete the files.
    cleanPolicy: 'Retain',
  };
  const notes = Object.entries({ askedAt, version, ...occasion.notes }).filter(([, value]) => value);
  const annotations = Object.fromEntries(notes.map(([key, value]) => [NOTES[key as 'askedAt'], value]));
  return owned(names, operatorOf(cluster).backups, { ...inNamespace(names, name), annotations }, { spec });
}

/** Changes when the log must begin again, since TiKV keeps the place and the credentials that it began with. */
export function logTargetOf(spec: BackupSpec, secrets: string, era: string | undefined): string {
  const { location, endpoint, region, projectId } = spec;
  return shortHash(JSON.stringify([location, endpoint, region, projectId, secrets, era]));
}

export function isLogOutdated(log: BrObject, target: string, now: number): boolean {
  const neverStarted = !log.status?.commitTs && now - askedAtOf(log) > HOUR_MS;
  return neverStarted || log.metadata.annotations?.[NOTES.target] !== target;
}

/** The timestamp up to which the log can be cut, because no kept backup is older. */
export function truncationOf(log: BrObject, kept: Attempt[]): string | undefined {
  const oldest = kept.at(-1)?.object.status?.commitTs;
  const [until, began] = [timeOfTso(oldest), timeOfTso(log.status?.commitTs)];
  if (until === undefined || began === undefined) return undefined;
  return until > Math.max(began, timeOfTso(log.spec.logTruncateUntil) ?? 0) ? oldest : undefined;
}
