/** Fills a new database from a backup. The Service needs this task, so no client sees the database before its end. */
import { isDeleting, objectName, Services } from 'pawl';
import { isRestoring } from '../../domain/backup-health.ts';
import { isComplete, reportOf, RESTORE, restoreOf, whyFailed } from '../../domain/br.ts';
import { inNamespace } from '../../domain/compare.ts';
import { failure, READY, waitFor, type Verdict } from '../../domain/graph.ts';
import type { BrObject } from '../../domain/kinds.ts';
import { isOurs, ownOrAbsent, tagsOf } from '../../domain/names.ts';
import { Refusal } from '../../domain/refusal.ts';
import { SQL_SERVICE } from '../../domain/service.ts';
import { prepareJobs, releasing, runningVersion } from '../backup-jobs.ts';
import { creating, deleting, onPlane } from '../objects.ts';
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

/** Operator v2 keeps its finalizer on a Restore that has not ended, which would keep the namespace for ever. */
function discarding(survey: Survey, object: BrObject): Write[] {
  const live = { type: survey.operator.restores, object };
  return isDeleting(object) ? releasing(survey, live) : deleting(survey.plane, [live]);
}

async function check(survey: Survey): Promise<Write[] | Verdict> {
  const { cluster, names, operator, plane } = survey;
  const spec = cluster.spec.restore;
  const [found, service] = await Promise.all([
    plane.get(operator.restores, inNamespace(names, RESTORE)),
    plane.get(Services, inNamespace(names, SQL_SERVICE)),
  ]);
  const object = ownOrAbsent(names, operator.restores, found);
  // With a Service, clients may have written since. So a lost status and a deleted Restore start no second restore.
  const isOpen = ownOrAbsent(names, Services, service) !== undefined;
  if (!spec || !isRestoring(cluster) || (object ? isComplete(object) : isOpen)) {
    survey.learn({ restore: 'Complete' });
    // Operator v2 would run a complete Restore again if someone deleted its Job.
    const writes = object && isOpen ? discarding(survey, object) : [];
    return writes.length > 0 ? writes : READY;
  }
  const releases = object && isDeleting(object) ? discarding(survey, object) : [];
  if (releases.length > 0) return releases;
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

const applies = ({ cluster: { spec, status } }: Survey): boolean => Boolean(spec.restore ?? status?.restore);

export const restore: Task = {
  applies,
  check,
  destroy: onPlane(async (survey) => {
    const { names, operator, plane } = survey;
    const object = applies(survey) && (await plane.get(operator.restores, inNamespace(names, RESTORE)));
    return object && isOurs(names, tagsOf(object)) ? discarding(survey, object) : [];
  }),
};
