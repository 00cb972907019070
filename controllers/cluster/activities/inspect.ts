/** The step that checks every task, and then names the work to do or ends the pass. No other step concludes. */
import { isDeleting, oneLine, type Conclusion, type Gate, type Step } from 'pawl';
import { passSpans, type PassSpans } from '../clients/spans.ts';
import { frozenWarnings } from '../domain/features.ts';
import { TASK_NAMES, waitFor, type Due, type Obstacles, type TaskName, type Work } from '../domain/graph.ts';
import { phaseOf, type Cluster, type Status } from '../domain/resource.ts';
import type { ClusterSettings } from '../domain/settings.ts';
import {
  hasShrunk,
  newlyReady,
  outcomeAfter,
  outcomeOf,
  statusAfter,
  statusUnchecked,
  taskStatus,
} from '../domain/status.ts';
import { ignoredWarnings } from '../domain/storage.ts';
import type { Milestones } from './milestones.ts';
import { preflight } from './preflight.ts';
import type { Means, Survey } from './survey.ts';
import { checkTasks, nextToDestroy, type Finding, type Findings } from './walk.ts';

/** What every step is given. */
export interface Context extends Means {
  step: Step<Cluster>;
  settings: ClusterSettings;
  milestones: Milestones;
}

export async function inspect(
  context: Context,
  obstacles: Obstacles,
  passStartedAt: number,
): Promise<Work | Conclusion> {
  const spans = passSpans(context.step.resource, passStartedAt);
  const found = await findWork(context, obstacles, spans);
  if ('state' in found) spans.end(found.state === 'Stuck' ? found.reason : undefined);
  return found;
}

async function findWork(
  context: Context,
  obstacles: Obstacles,
  spans: PassSpans,
): Promise<Work | Conclusion> {
  const { step, settings } = context;
  const found = await preflight(step.resource, context);
  // Not through `conclude`, which would write the status and an Event.
  if (found.next === 'nothing') return { state: 'Waiting', cause: found.cause, reason: found.reason };
  if (found.next === 'report') {
    const outcome = {
      ...outcomeOf(found.obstacle, settings),
      ...(found.watched && { recheckMs: undefined }),
    };
    return step.conclude(outcome, statusUnchecked(step.resource, new Date()));
  }
  if (found.next !== 'tasks') return { chore: found.next };
  if (isDeleting(step.resource)) return inspectDeletion(context, obstacles, found.survey);
  const findings = await checkTasks(found.survey, { spans });
  for (const name of TASK_NAMES) findings[name] = afterTry(findings[name], obstacles[name]);
  return reportOn(context, found.survey, findings);
}

/** If a task was tried in this pass and still has work, reports why that try failed. */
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

/** An approval is copied to the status, where the tasks read it, and the pass checks again. */
async function askPerson(
  { step, settings }: Context,
  gate: Gate,
  status: Status,
): Promise<Work | Conclusion> {
  const waiting = await step.awaitApproval(gate, status);
  // The database is still watched meanwhile, and a backup that succeeds ends the wait too.
  if (waiting) return { ...waiting, wakeInMs: settings.tidbPoll };
  await step.record({ ...status, waived: gate.revision });
  return { direction: 'ensure', tasks: [] };
}

async function reportOn(context: Context, survey: Survey, findings: Findings): Promise<Work | Conclusion> {
  const { step, settings, milestones } = context;
  const tasks = TASK_NAMES.flatMap((name) => dueOf(name, findings[name]));
  const work: Work = { direction: 'ensure', generation: step.resource.metadata.generation, tasks };
  // Try a failed read again before reporting it.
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
    const { verdict } = findings.database;
    if (tasks.length === 0 && verdict.state === 'Waiting' && verdict.gate)
      return askPerson(context, verdict.gate, status);
    if (tasks.length === 0 && !hasShrunk(cluster, findings))
      return step.conclude(outcomeAfter(cluster, findings, settings), status);
    await step.record(status);
    return work;
  });
}

async function inspectDeletion(
  context: Context,
  obstacles: Obstacles,
  survey: Survey,
): Promise<Work | Conclusion> {
  const { step, settings, planes } = context;
  const { resource } = step;
  const [last] = resource.status?.tasks ?? [];
  const settled =
    Date.now() >= Date.parse(resource.metadata.deletionTimestamp ?? '') + settings.tidbSettleTime;
  const next = await nextToDestroy(survey, last?.state === 'Waiting' ? last.name : undefined);
  if (!next && !settled) {
    // A cloud may still carry out a create that was sent before the deletion, or be slow to list the result.
    const wait = waitFor('Deleting', 'Nothing is left; looking once more after tidbSettleTime');
    return step.conclude(outcomeOf(wait, settings), { ...statusUnchecked(resource, new Date()), tasks: [] });
  }
  if (!next) {
    // From here on the data plane is not needed, so its Network or Secret can go before the Cluster does.
    await step.record({ provisioned: false, tasks: [] });
    if (survey.inputs.address) planes.release(survey.inputs.address);
    return { direction: 'destroy', tasks: [] };
  }

  const finding = afterTry(next, obstacles[next.name]);
  const { verdict } = finding;
  const status = {
    ...survey.facts,
    ...statusUnchecked(resource, new Date()),
    tasks: [taskStatus(next.name, verdict)],
  };
  const tasks = dueOf(next.name, finding);
  if (verdict.state === 'Ready' || tasks.length > 0) {
    if (!finding.unread) await step.record(status);
    return { direction: 'destroy', generation: resource.metadata.generation, tasks };
  }
  if (verdict.state === 'Waiting' && verdict.gate) return askPerson(context, verdict.gate, status);
  if (next.name === 'access') await step.event('Warning', 'CannotNewEnvProvider', verdict.message);
  const obstacle = { ...verdict, message: `${next.name}: ${verdict.message}` };
  return step.conclude(outcomeOf(obstacle, settings), status);
}
