/** Turns the tasks' verdicts into the status and the pass's outcome. */
import { isDeleting, oneLine, setConditions, toSecond, type Condition, type Outcome } from 'pawl';
import { BACKED_UP, backupProblem, isRestoring } from './backup-health.ts';
import { TASK_NAMES, type Failure, type Problem, type TaskName, type Verdict, type Wait } from './graph.ts';
import { sizeOf } from './holds.ts';
import { phaseOf, type Cluster, type Phase, type Status, type TaskStatus } from './resource.ts';
import { COMPONENTS } from './schema.ts';
import type { ClusterSettings } from './settings.ts';

export interface TaskResult {
  verdict: Verdict;
  /** The task was not checked: it does not apply to this Cluster, or a task that it needs is not ready. */
  skipped?: true;
}

type Results = Record<TaskName, TaskResult>;

type Pacing = Pick<ClusterSettings, 'tidbResync' | 'tidbPoll' | 'tidbDeadline'>;

const LONG_WAITS = ['BackingUp', 'Restoring', 'Moving', 'ReplacingStore'];

function allReady(results: Results): boolean {
  return TASK_NAMES.every((name) => results[name].verdict.state === 'Ready');
}

/** The database matches the spec, even if another task is not ready, such as for a degraded node group. */
function isReached(results: Results): boolean {
  return results.database.verdict.state === 'Ready' && results['pd-health'].verdict.state === 'Ready';
}

/** A fault never changes the phase. */
function nextPhase(cluster: Cluster, synced: boolean): Phase {
  if (synced) return 'Running';
  const edited = cluster.status?.syncedGeneration !== cluster.metadata.generation;
  return phaseOf(cluster) === 'Running' && edited && !isDeleting(cluster) ? 'Modifying' : phaseOf(cluster);
}

type Reading = Omit<Condition, 'type'>;

interface Readings {
  ready: Reading;
  degraded: Reading;
}

function backedUp({ status }: Cluster, now: Date, task?: Verdict): Reading {
  const blocked = task?.state === 'Failed' ? { reason: 'BackupBlocked', message: task.message } : undefined;
  const problem = backupProblem(status?.backup, now.getTime()) ?? blocked;
  if (problem) return reading('False', problem);
  const time = status?.backup?.lastGood?.time;
  return time
    ? { status: 'True', reason: 'BackupRecent', message: `The last good backup is from ${time}` }
    : { status: 'Unknown', reason: 'NoBackupYet', message: 'The first backup has not ended yet' };
}

function withReadings(
  cluster: Cluster,
  { ready, degraded }: Readings,
  now: Date,
  backups?: Verdict,
): Condition[] {
  const { metadata, spec, status } = cluster;
  const conditions = [
    { type: 'Ready', ...ready },
    { type: 'Degraded', ...degraded },
    ...(spec.backup ? [{ type: BACKED_UP, ...backedUp(cluster, now, backups) }] : []),
  ];
  const kept = (status?.conditions ?? []).filter(({ type }) => spec.backup ?? type !== BACKED_UP);
  return setConditions(kept, conditions, metadata.generation ?? 0, now);
}

function reading(status: Reading['status'], { reason, message }: Problem): Reading {
  return { status, reason, message: oneLine(message) };
}

function hasRun(cluster: Cluster): boolean {
  return ['Running', 'Modifying'].includes(phaseOf(cluster));
}

/** A database that has served may still be serving, even if Pawl cannot look. */
function unchecked(cluster: Cluster): Readings {
  const phase = phaseOf(cluster);
  const both: Reading = hasRun(cluster)
    ? { status: 'Unknown', reason: 'NotChecked', message: 'The database cannot be checked; Synced says why' }
    : { status: 'False', reason: phase, message: `The Cluster is in phase ${phase}` };
  return { ready: both, degraded: both };
}

function readiness(cluster: Cluster, outage: Problem | undefined, doubt: Problem | undefined): Reading {
  const endpoint = cluster.status?.endpoint;
  if (outage) return reading('False', outage);
  if (doubt) return reading(hasRun(cluster) ? 'Unknown' : 'False', doubt);
  return endpoint
    ? { status: 'True', reason: 'Available', message: `The database serves at ${endpoint}` }
    : { status: 'False', reason: 'ServiceNotReady', message: 'The Service has no address yet' };
}

function degradation(cluster: Cluster, faults: Problem[], doubt: Problem | undefined): Reading {
  const [first] = faults;
  if (first) return reading('True', { ...first, message: faults.map(({ message }) => message).join('; ') });
  if (doubt) return reading(hasRun(cluster) ? 'Unknown' : 'False', doubt);
  return { status: 'False', reason: 'Healthy', message: 'Every replica of PD, TiKV and TiDB works' };
}

function readingsOf(cluster: Cluster, results: Results): Readings {
  const home = results.namespace.verdict;
  if (home.state !== 'Ready' && home.cause === 'DataLost') {
    const loss = { reason: home.cause, message: home.message };
    return { ready: reading('False', loss), degraded: reading('True', loss) };
  }
  if (isRestoring(cluster)) {
    const { verdict } = results.restore;
    const reason = cluster.status?.restore === 'Failed' ? 'RestoreFailed' : 'Restoring';
    const message = verdict.state === 'Ready' ? 'The restore has not ended' : verdict.message;
    return { ...unchecked(cluster), ready: reading('False', { reason, message }) };
  }
  const { health } = results['pd-health'].verdict;
  if (!health) return unchecked(cluster);
  const { outage, doubt, faults } = health;
  const ready = readiness(cluster, outage, doubt);
  // Replicas that have yet to start for the first time are not lost.
  if (outage && !hasRun(cluster)) return { ...unchecked(cluster), ready };
  return { ready, degraded: degradation(cluster, outage && faults.length === 0 ? [outage] : faults, doubt) };
}

export function taskStatus(name: TaskName, verdict: Verdict, firstReadyAt?: string): TaskStatus {
  return {
    name,
    state: verdict.state,
    ...(verdict.state !== 'Ready' && { message: oneLine(verdict.message) }),
    ...(firstReadyAt && { firstReadyAt }),
  };
}

function firstReadyAt({ status }: Cluster, task: TaskName): string | undefined {
  return status?.tasks?.find(({ name }) => name === task)?.firstReadyAt;
}

/** The tasks that apply to this Cluster and are ready for the first time. */
export function newlyReady(cluster: Cluster, results: Results): TaskName[] {
  return TASK_NAMES.filter(
    (name) =>
      !results[name].skipped && results[name].verdict.state === 'Ready' && !firstReadyAt(cluster, name),
  );
}

/** The database has become smaller than the recorded size. Its pools shrink only after the record is updated. */
export function hasShrunk({ spec, status }: Cluster, results: Results): boolean {
  const recorded = status?.db?.replicas;
  return (
    isReached(results) &&
    COMPONENTS.some((each) => (recorded?.[each] ?? 0) > sizeOf(spec, status).replicas[each])
  );
}

/** For a pass that ends without looking at the tasks. */
export function statusUnchecked(cluster: Cluster, now: Date): Status {
  return { phase: nextPhase(cluster, false), conditions: withReadings(cluster, unchecked(cluster), now) };
}

export function statusAfter(cluster: Cluster, results: Results, now: Date): Status {
  const { metadata, spec, status } = cluster;
  const fresh = newlyReady(cluster, results);
  const synced = allReady(results) && !hasShrunk(cluster, results);
  const readings = readingsOf(cluster, results);
  // Clients may connect even if Pawl cannot reach PD.
  const serves =
    readings.ready.status === 'True' || (status?.endpoint && results.database.verdict.state === 'Ready');
  return {
    phase: nextPhase(cluster, synced),
    conditions: withReadings(cluster, readings, now, results.backups.verdict),
    tasks: TASK_NAMES.map((name) => {
      const since = fresh.includes(name) ? toSecond(now.toISOString()) : firstReadyAt(cluster, name);
      return taskStatus(name, results[name].verdict, since);
    }),
    // Every task that writes to the data plane or the cloud needs `access`.
    ...(results.access.verdict.state === 'Ready' && { provisioned: true }),
    ...(serves && { served: true }),
    ...(isReached(results) && { db: { ...status?.db, ...sizeOf(spec, status) } }),
    ...(synced && { syncedGeneration: metadata.generation }),
  };
}

export function outcomeOf(obstacle: Wait | Failure, pacing: Pacing): Outcome {
  const report = { cause: obstacle.cause, reason: oneLine(obstacle.message) };
  if (obstacle.state === 'Waiting') {
    // These take longer the more data there is.
    const deadlineMs = LONG_WAITS.includes(obstacle.cause) ? 24 * pacing.tidbDeadline : pacing.tidbDeadline;
    return { ...report, state: 'Waiting', recheckMs: pacing.tidbPoll, deadlineMs };
  }
  const retry = obstacle.permanent ? { recheckMs: pacing.tidbResync } : { backOff: true as const };
  return { ...report, state: 'Stuck', ...retry };
}

/** The time until a ready task has work, if that is sooner than the resync. */
function restMs(results: Results, { tidbPoll, tidbResync }: Pacing, now: number): number {
  const times = Object.values(results).map(({ verdict }) =>
    verdict.state === 'Ready' ? (verdict.recheckAt ?? Infinity) : Infinity,
  );
  return Math.min(tidbResync, Math.max(tidbPoll, Math.min(...times) - now));
}

export function outcomeAfter({ spec }: Cluster, results: Results, pacing: Pacing, now = Date.now()): Outcome {
  const recheckMs = restMs(results, pacing, now);
  const details = TASK_NAMES.map((name) => {
    const { verdict, skipped } = results[name];
    if (verdict.state === 'Ready') return `${name}: ${skipped ? 'does not apply' : 'ready'}`;
    return `${name}: ${verdict.message}`;
  });
  const obstacles = TASK_NAMES.flatMap((name) => {
    const { verdict, skipped } = results[name];
    return verdict.state === 'Ready' || skipped ? [] : { ...verdict, message: `${name}: ${verdict.message}` };
  });
  const failures = obstacles.filter((each) => each.state === 'Failed');
  // A store that is being replaced is why the other tasks wait.
  const replacing = obstacles.find(({ cause }) => ['ReplacingStore', 'ReplacementBlocked'].includes(cause));
  const gravest = failures.find(({ permanent }) => permanent) ?? failures[0] ?? replacing ?? obstacles[0];
  if (!gravest) {
    const reason = `TiDB ${spec.version} is running, and every task is ready`;
    return { state: 'Settled', cause: 'ReconcileSuccess', reason, recheckMs, details };
  }
  // A task that is stuck must not slow the others down.
  const waits = obstacles.some(({ state }) => state === 'Waiting');
  const retries = failures.some(({ permanent }) => !permanent);
  return {
    ...outcomeOf(gravest, { ...pacing, tidbResync: recheckMs }),
    ...(waits && { recheckMs: pacing.tidbPoll }),
    ...(retries && { backOff: true }),
    details,
  };
}
