/** Only a deletion runs this task: after the endpoint has closed, so that the backup has every write. */
import { isDeleting, Namespaces } from 'pawl';
import { backupRequestOf } from '../../domain/backup-status.ts';
import { READY } from '../../domain/graph.ts';
import { awaitsLastBackup, guardOf, isWaived, standingOf, waitForPerson } from '../../domain/last-backup.ts';
import { isOurs, tagsOf } from '../../domain/names.ts';
import { Clusters } from '../../domain/resource.ts';
import { backingUp, prepareJobs, readBackups } from '../backup-jobs.ts';
import { onPlane } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { write, type Removal, type Task, type Write } from '../task.ts';

/** Later checks find no database, and must not take that for a failure of the backup. */
function recording({ cluster, means }: Survey, lastBackup: string): Write {
  return write('record the last backup', async () => {
    await means.announce('LastBackup', `The last backup before the deletion is: ${lastBackup}`);
    await means.control.patchStatus(Clusters, cluster, { lastBackup });
  });
}

async function hasDatabase(survey: Survey): Promise<boolean> {
  const { names, plane } = survey;
  const objects = [
    await plane.get(Namespaces, { name: names.namespace }),
    ...(await survey.operatorObjects()),
  ];
  return objects.every((each) => each && !isDeleting(each) && isOurs(names, tagsOf(each)));
}

async function takeLast(survey: Survey): Promise<Removal> {
  const { cluster } = survey;
  const spec = cluster.spec.backup;
  survey.learn({ endpoint: '' });
  const guard = guardOf(cluster, 'deletion');
  if (isWaived(cluster, guard)) return [recording(survey, 'none, as approved')];
  if (!spec) return waitForPerson(guard, 'spec.backup was removed after the deletion began');
  const found = await readBackups(survey);
  const request = backupRequestOf(cluster, found.attempts);
  if (request) survey.learn({ backup: { ...cluster.status?.backup, request } });
  const standing = standingOf(cluster, guard, found.attempts, Date.now());
  if ('good' in standing) return [recording(survey, standing.good.location)];
  if (!(await hasDatabase(survey))) return waitForPerson(guard, 'there is no database to back up');
  if (!standing.due) return standing.wait;

  const { writes, problem, digest } = await prepareJobs(survey, 'backup', spec);
  if (problem && !digest) return waitForPerson(guard, problem.message);
  return writes.length > 0 ? writes : [await backingUp(survey, spec, found, guard)];
}

export const lastBackup: Task = {
  applies: () => false,
  check: () => Promise.resolve(READY),
  destroy: onPlane(async (survey) => (awaitsLastBackup(survey.cluster) ? takeLast(survey) : [])),
};
