/** Whether a Cluster's backups can be relied on. It needs only the status, so the watcher can ask with no worker up. */
import type { BackupStatus } from './backup-schema.ts';
import type { Problem } from './graph.ts';
import type { Cluster } from './resource.ts';

export const BACKED_UP = 'BackedUp';

export function backupProblem(status: BackupStatus | undefined, now: number): Problem | undefined {
  const { failure, overdueAt = '', lastGood } = status ?? {};
  if (failure || !(now > Date.parse(overdueAt))) return failure;
  return { reason: 'BackupOverdue', message: `The last good backup is from ${lastGood?.time ?? 'long ago'}` };
}

/** Until then the database is empty or half filled, so it has no endpoint and no backups. */
export function isRestoring({ spec, status }: Cluster): boolean {
  return spec.restore !== undefined && status?.restore !== 'Complete';
}
