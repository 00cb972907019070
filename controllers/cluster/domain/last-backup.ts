/** The backup that must be good before an upgrade begins, or before a deletion destroys the data. */
import { isRestoring } from './backup-health.ts';
import { HOUR_MS, isDoomed, isRequested, type Attempt, type Purpose } from './backups.ts';
import { hasServed } from './data-loss.ts';
import { waitFor, type Wait } from './graph.ts';
import { isRestored } from './names.ts';
import type { Cluster } from './resource.ts';

export interface Guard extends Purpose {
  guards: string;
  /** Completes "Awaits approval to ...". */
  action: string;
}

/** With the generation in it, an edit that may have cured a failure gets a new try, and needs a new approval. */
export function guardOf({ metadata, spec }: Cluster, kind: 'upgrade' | 'deletion'): Guard {
  const step = kind === 'upgrade' ? `upgrade to ${spec.version}` : 'delete the data';
  const guards = `${step}, generation ${metadata.generation ?? 0}`;
  return { kind, guards, action: `${step} without a last backup` };
}

/** A Cluster that was made from a saved manifest has no status to say whether it holds data. */
export function needsLastBackup(cluster: Cluster): boolean {
  const mayHoldData = hasServed(cluster) || isRestored(cluster);
  return cluster.spec.backup !== undefined && mayHoldData && !isRestoring(cluster);
}

/** Removing `spec.backup` after the deletion began waives nothing. */
export function awaitsLastBackup(cluster: Cluster): boolean {
  const { dataRetention, lastBackup, lastBackupDue = false } = cluster.status ?? {};
  return dataRetention === 'Delete' && !lastBackup && (lastBackupDue || needsLastBackup(cluster));
}

export function isWaived({ status }: Cluster, { guards }: Guard): boolean {
  return status?.waived === guards;
}

export function waitForPerson({ action, guards }: Guard, why: string): Wait {
  return { ...waitFor('LastBackupFailed', why), gate: { action, revision: guards } };
}

export type Standing = { good: Attempt } | { wait: Wait; due: boolean };

/** `due` asks for a new backup. A failure is tried again after an hour, or on request, while a person decides. */
export function standingOf(cluster: Cluster, guard: Guard, attempts: Attempt[], now: number): Standing {
  const own = attempts.filter((each) => each.guards === guard.guards && !isDoomed(each));
  const ended = own.find(({ state }) => state !== 'running');
  // Clients go on writing until an upgrade begins, so its backup must be recent.
  const isFresh = ({ endedAt }: Attempt): boolean => guard.kind === 'deletion' || now - endedAt < HOUR_MS;
  if (ended?.state === 'good' && isFresh(ended)) return { good: ended };

  const running = attempts.find(({ state }) => state === 'running');
  if (ended?.failure) {
    const retry = isRequested(cluster, attempts) || now - ended.askedAt >= HOUR_MS;
    const wait = waitForPerson(guard, `the last backup, ${ended.name}, failed: ${ended.failure}`);
    return { wait, due: retry && !running };
  }
  const what = running ? `backup ${running.name} to end` : 'a last backup';
  return { wait: waitFor('BackingUp', `waiting for ${what}`), due: !running };
}
