/** What the status says of a Cluster's backups. */
import { iso, toSecond } from 'pawl';
import type { BackupSpec, BackupStatus } from './backup-schema.ts';
import {
  askedAtOf,
  goodOnes,
  HOUR_MS,
  nextSlot,
  requestOf,
  START_LIMIT_MS,
  type Attempt,
} from './backups.ts';
import { locationOf, reportOf, timeOfTso } from './br.ts';
import type { Problem } from './graph.ts';
import type { BrObject } from './kinds.ts';
import type { Cluster } from './resource.ts';

const LISTED = 30;
/** TiKV flushes the log every 3 minutes, and the operator reads the checkpoint every minute. */
const LOG_LAG_MS = 15 * 60_000;

const stamp = (time: number): string => toSecond(iso(time));

function checkpointOf({ status }: BrObject): number | undefined {
  return timeOfTso(status?.logCheckpointTs) ?? timeOfTso(status?.commitTs);
}

export function logProblem(log: BrObject, now: number): Problem | undefined {
  const { phase = 'not started' } = log.status ?? {};
  const checkpoint = checkpointOf(log);
  if (now - Date.parse(log.metadata.deletionTimestamp ?? '') > START_LIMIT_MS)
    return { reason: 'LogBackupFailed', message: 'The old log backup has not stopped: see the Job stop-log' };
  const isLate = checkpoint === undefined && now - askedAtOf(log) > START_LIMIT_MS;
  if (isLate || ['Failed', 'RetryFailed', 'Invalid', 'Paused', 'Stopped'].includes(phase)) {
    const why = reportOf(log, phase, 'RetryFailed');
    return { reason: 'LogBackupFailed', message: `The log backup is ${phase}${why ? `: ${why}` : ''}` };
  }
  if (checkpoint === undefined || now - checkpoint <= LOG_LAG_MS) return undefined;
  return { reason: 'LogBackupBehind', message: `The log backup has nothing after ${stamp(checkpoint)}` };
}

/** A restore to a point in time needs a full backup from after the log began. */
function windowOf(log: BrObject, good: Attempt[]): BackupStatus['pointInTime'] {
  const began = timeOfTso(log.status?.commitTs) ?? Infinity;
  const [first, to = 0] = [good.findLast(({ time }) => time >= began), checkpointOf(log)];
  const from = Math.ceil((first?.time ?? Infinity) / 1000) * 1000;
  return { log: locationOf(log), ...(from <= to && { from: stamp(from), to: stamp(to) }) };
}

export function backupRequestOf(cluster: Cluster, attempts: Attempt[]): BackupStatus['request'] {
  const request = requestOf(cluster);
  if (request === undefined) return undefined;
  const answer = attempts.find((each) => each.request === request && each.state !== 'running');
  if (!answer) return { id: request };
  return { id: request, ...(answer.failure ? { failure: answer.failure } : { location: answer.location }) };
}

interface Findings {
  attempts: Attempt[];
  log?: BrObject;
  nextAt: number;
}

export function backupStatusOf(
  cluster: Cluster,
  spec: BackupSpec,
  found: Findings,
  now: number,
): BackupStatus {
  const { attempts, log, nextAt } = found;
  const good = goodOnes(attempts);
  const recent = good
    .slice(0, LISTED)
    .map(({ location, time, version }) => ({ location, time: stamp(time), version }));
  const [last] = good;
  const ended = attempts.find(({ state }) => state !== 'running');
  const failure = ended?.failure && {
    reason: 'BackupFailed',
    message: `Backup ${ended.name} failed: ${ended.failure}`,
  };
  // The next backup gets an hour, and twice as long as the last one took.
  const overdueAt =
    last && nextSlot(spec.schedule, last.askedAt) + HOUR_MS + 2 * Math.max(0, last.endedAt - last.askedAt);
  return {
    lastGood: recent[0],
    recent,
    pointInTime: log && windowOf(log, good),
    running: attempts.find(({ state }) => state === 'running')?.name,
    nextAt: nextAt > now ? stamp(nextAt) : undefined,
    overdueAt: overdueAt === undefined ? undefined : stamp(overdueAt),
    failure: failure || (log && logProblem(log, now)),
    request: backupRequestOf(cluster, attempts),
  };
}
