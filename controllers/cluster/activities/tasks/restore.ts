/** Fills a new database from a backup. The Service needs this task, so no client sees the database before its end. */
import { objectName, Services } from 'pawl';
import { isRestoring } from '../../domain/backup-health.ts';
import type { RestoreSpec } from '../../domain/backup-schema.ts';
import { isComplete, reportOf, RESTORE, restoreOf, whyFailed } from '../../domain/br.ts';
import { inNamespace } from '../../domain/compare.ts';
import { failure, READY, waitFor, type Verdict } from '../../domain/graph.ts';
import type { BrObject } from '../../domain/kinds.ts';
import { ownOrAbsent } from '../../domain/names.ts';
import { Refusal } from '../../domain/refusal.ts';
import { SQL_SERVICE } from '../../domain/service.ts';
import { prepareJobs, runningVersion } from '../backup-jobs.ts';
import { creating } from '../objects.ts';
import { whyNotAtRest } from '../sizing.ts';
import type { Survey } from '../survey.ts';
import type { Task, Write } from '../task.ts';

function verdictOn(survey: Survey, object: BrObject): Verdict {
  const why = whyFailed(object);
  survey.learn({ restore: why ? 'Failed' : 'Running' });
  if (why) {
    const fix = `delete ${objectName(survey.operator.restores, object.metadata)} on the data plane to try again`;
    return failure('RestoreFailed', `the restore failed; ${fix}: ${why}`, true);
  }
  const { step, progress = 0 } = object.status?.progresses?.at(-1) ?? {};
  const state = step ? `${step} is at ${Math.floor(progress)}%` : (object.status?.phase ?? 'not started');
  const retried = object.status?.phase === 'RetryFailed' && reportOf(object, 'RetryFailed');
  return waitFor('Restoring', `the restore is under way: ${retried || state}`);
}

async function check(survey: Survey, spec: RestoreSpec): Promise<Write[] | Verdict> {
  const { names, operator, plane } = survey;
  const [found, service] = await Promise.all([
    plane.get(operator.restores, inNamespace(names, RESTORE)),
    plane.get(Services, inNamespace(names, SQL_SERVICE)),
  ]);
  const object = ownOrAbsent(names, operator.restores, found);
  // With a Service, clients may have written since. So a lost status and a deleted Restore start no second restore.
  if (object ? isComplete(object) : ownOrAbsent(names, Services, service)) {
    survey.learn({ restore: 'Complete' });
    return READY;
  }
  if (Date.parse(spec.pointInTime?.time ?? '') > Date.now())
    throw new Refusal('Invalid', 'spec.restore.pointInTime.time is in the future: create the Cluster again');

  const { writes, problem, digest } = await prepareJobs(survey, 'restore', spec);
  if (writes.length > 0) return writes;
  if (object) return verdictOn(survey, object);
  survey.learn({ restore: 'Pending' });
  if (problem && !digest) return problem;
  const why = await whyNotAtRest(survey);
  if (why) return waitFor('DatabaseNotReady', why);
  return [creating(plane, restoreOf(survey, spec, await runningVersion(survey)))];
}

export const restore: Task = {
  applies: ({ cluster }) => isRestoring(cluster),
  check: (survey) => check(survey, survey.cluster.spec.restore as RestoreSpec),
  // A Restore has no finalizer, and goes with the namespace.
  destroy: () => Promise.resolve([]),
};
