/** The step that looks at everything, and either names the work that is due or ends the pass. It alone reports. */
import { isDeleting, oneLine, type Conclusion, type Step } from 'pawl';
import type { PassSpans } from '../clients/spans.ts';
import { frozenWarnings } from '../domain/features.ts';
import { TASK_NAMES, waitFor, type Due, type Obstacles, type TaskName, type Work } from '../domain/graph.ts';
import { phaseOf, type Cluster, type Status } from '../domain/resource.ts';
import {
  hasShrunk,
  newlyReady,
  outcomeAfter,
  outcomeOf,
  statusAfter,
  statusUnchecked,
  taskStatus,
  type Pacing,
} from '../domain/status.ts';
import { ignoredWarnings } from '../domain/storage.ts';
import type { Milestones } from './milestones.ts';
import { preflight } from './preflight.ts';
import type { Means, Survey } from './survey.ts';
import { checkTasks, nextToDestroy, type Finding } from './walk.ts';

interface Inspection {
  step: Step<Cluster>;
  obstacles: Obstacles;
  pacing: Pacing;
  milestones: Milestones;
  spans: PassSpans;
}

export async function inspect(inspection: Inspection, means: Means): Promise<Work | Conclusion> {
  const { step, pacing } = inspection;
  const found = await preflight(step.resource, means);
  switch (found.next) {
    case 'nothing':
      // Not `conclude`, which would write the status and an Event.
      return { state: 'Waiting', cause: found.cause, reason: found.reason };
    case 'report': {
      const outcome = {
        ...outcomeOf(found.obstacle, pacing),
        ...(found.watched && { recheckMs: undefined }),
      };
      return step.conclude(outcome, statusUnchecked(step.resource, new Date()));
    }
    case 'chore':
      return { chore: found.chore };
    case 'tasks':
      return (isDeleting(step.resource) ? inspectRemains : inspectTasks)(inspection, found.survey);
  }
}

/** A task that still has work after it was tried in this pass takes the verdict of that try. */
function afterTry(finding: Finding, obstacle: Obstacles[TaskName]): Finding {
  return obstacle && (finding.unread || finding.writes.length > 0)
    ? { verdict: obstacle, writes: [] }
    : finding;
}

function dueOf(name: TaskName, { verdict, writes, unread }: Finding): Due[] {
  if (verdict.state === 'Ready' || (!unread && writes.length === 0)) return [];
  return [{ name, message: oneLine(verdict.message), writes: !unread }];
}

async function announceWarnings(step: Step<Cluster>, survey: Survey, access: Finding): Promise<Status> {
  const { warnings: before, tasks } = step.resource.status ?? {};
  const warnings = [...frozenWarnings(survey.cluster), ...ignoredWarnings(survey), ...survey.warnings];
  const news: { reason: string; message: string }[] = warnings.filter(
    ({ message }) => !before?.some((each) => each.message === message),
  );
  if (access.verdict.state === 'Failed' && tasks?.[0]?.message !== oneLine(access.verdict.message)) {
    news.push({ reason: 'CannotNewEnvProvider', message: access.verdict.message });
  }
  await Promise.all(news.map(({ reason, message }) => step.event('Warning', reason, message)));
  return warnings.length > 0 || before ? { warnings } : {};
}

async function announceUnusedVolumes(step: Step<Cluster>, { facts }: Survey): Promise<void> {
  const known = step.resource.status?.unusedVolumes ?? [];
  const news = (facts.unusedVolumes ?? []).filter((name) => !known.includes(name));
  if (news.length === 0) return;
  const message = `Kept PersistentVolumes that the database does not use: ${news.join(', ')}`;
  await step.event('Normal', 'VolumesUnused', message);
}

async function inspectTasks(inspection: Inspection, survey: Survey): Promise<Work | Conclusion> {
  const { step, obstacles, pacing, milestones, spans } = inspection;
  const findings = await checkTasks(survey, { spans });
  for (const name of TASK_NAMES) findings[name] = afterTry(findings[name], obstacles[name]);
  const tasks = TASK_NAMES.flatMap((name) => dueOf(name, findings[name]));
  const work: Work = { direction: 'ensure', generation: step.resource.metadata.generation, tasks };
  // A read that failed once is not news yet.
  if (tasks.length > 0 && !tasks.some(({ writes }) => writes)) return work;

  await announceUnusedVolumes(step, survey);
  const { cluster } = survey;
  const status = {
    ...survey.facts,
    ...statusAfter(cluster, findings, new Date()),
    ...(await announceWarnings(step, survey, findings.access)),
  };
  const passed = phaseOf(cluster) === 'Creating' ? newlyReady(cluster, findings) : [];
  return milestones.passing(step, passed, async () => {
    if (tasks.length === 0 && !hasShrunk(cluster, findings)) {
      return step.conclude(outcomeAfter(cluster, findings, pacing), status);
    }
    await step.record(status);
    return work;
  });
}

async function inspectRemains(
  { step, obstacles, pacing }: Inspection,
  survey: Survey,
): Promise<Work | Conclusion> {
  const { resource } = step;
  const [last] = resource.status?.tasks ?? [];
  const settled =
    Date.now() >=
    Date.parse(resource.metadata.deletionTimestamp ?? '') + survey.means.settings.tidbSettleTime;
  const next = await nextToDestroy(survey, last?.state === 'Waiting' ? last.name : undefined);
  if (!next && !settled) {
    // The deletion may have cut a create short, which a cloud can still carry out, or be slow to show.
    const wait = waitFor('Deleting', 'Nothing is left; looking once more after tidbSettleTime');
    return step.conclude(outcomeOf(wait, pacing), { ...statusUnchecked(resource, new Date()), tasks: [] });
  }
  if (!next) {
    // From here on the data plane is not needed, so its Network or Secret can go before the Cluster does.
    await step.record({ provisioned: false, tasks: [] } satisfies Status);
    if (survey.inputs.address) survey.means.planes.release(survey.inputs.address);
    return { direction: 'destroy', tasks: [] };
  }

  const finding = afterTry(next, obstacles[next.name]);
  const { verdict } = finding;
  const status = { ...statusUnchecked(resource, new Date()), tasks: [taskStatus(next.name, verdict)] };
  const tasks = dueOf(next.name, finding);
  if (verdict.state === 'Ready' || tasks.length > 0) {
    if (!finding.unread) await step.record(status);
    return { direction: 'destroy', generation: resource.metadata.generation, tasks };
  }
  if (next.name === 'access') await step.event('Warning', 'CannotNewEnvProvider', verdict.message);
  return step.conclude(
    outcomeOf({ ...verdict, message: `${next.name}: ${verdict.message}` }, pacing),
    status,
  );
}
