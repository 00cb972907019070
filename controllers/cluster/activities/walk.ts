/** Checks the tasks, in the order of creation or of destruction. It writes nothing. */
import { hasCode, messageOf, some } from 'pawl';
import { CloudError } from '../clients/cloud-error.ts';
import { NO_SPANS, type PassSpans } from '../clients/spans.ts';
import {
  failure,
  NEEDS,
  READY,
  TASK_NAMES,
  taskFailure,
  waitFor,
  type Failure,
  type TaskName,
  type Verdict,
} from '../domain/graph.ts';
import { Refusal } from '../domain/refusal.ts';
import type { TaskResult } from '../domain/status.ts';
import type { Survey } from './survey.ts';
import type { Task, Write } from './task.ts';
import { access } from './tasks/access.ts';
import { backups } from './tasks/backups.ts';
import { credentials } from './tasks/credentials.ts';
import { database } from './tasks/database.ts';
import { disruptionBudgets } from './tasks/disruption-budgets.ts';
import { kmsKey } from './tasks/kms-key.ts';
import { lastBackup } from './tasks/last-backup.ts';
import { namespace } from './tasks/namespace.ts';
import { nodePools } from './tasks/node-pools.ts';
import { oldPools } from './tasks/old-pools.ts';
import { pdHealth } from './tasks/pd-health.ts';
import { pdSettings } from './tasks/pd-settings.ts';
import { podAccess } from './tasks/pod-access.ts';
import { priorityClass } from './tasks/priority-class.ts';
import { restore } from './tasks/restore.ts';
import { reuse } from './tasks/reuse.ts';
import { securityGroup } from './tasks/security-group.ts';
import { service } from './tasks/service.ts';
import { storage } from './tasks/storage.ts';
import { storeReplacement } from './tasks/store-replacement.ts';
import { tls } from './tasks/tls.ts';
import { volumes } from './tasks/volumes.ts';

export const TASKS: Record<TaskName, Task> = {
  access,
  reuse,
  namespace,
  'security-group': securityGroup,
  'kms-key': kmsKey,
  storage,
  'priority-class': priorityClass,
  'node-pools': nodePools,
  credentials,
  tls,
  'pod-access': podAccess,
  database,
  'disruption-budgets': disruptionBudgets,
  'pd-health': pdHealth,
  'pd-settings': pdSettings,
  'old-pools': oldPools,
  'store-replacement': storeReplacement,
  restore,
  backups,
  'last-backup': lastBackup,
  service,
  volumes,
};

export interface Finding extends TaskResult {
  writes: Write[];
  /** A read failed in a way that another try may cure. */
  unread?: true;
}

export type Findings = Record<TaskName, Finding>;

export function failureOf(error: unknown): Failure {
  if (error instanceof Refusal) return failure(error.reason, error.message, true);
  const permanent = hasCode(error, 400, 403, 422) || (error instanceof CloudError && error.permanent);
  return taskFailure(messageOf(error), permanent);
}

async function find(survey: Survey, look: () => Promise<Write[] | Verdict>): Promise<Finding> {
  try {
    const found = await look();
    if (!Array.isArray(found)) return { verdict: found, writes: [] };
    const work = some(found.map(({ what }) => what));
    return { verdict: work ? waitFor('Progressing', `about to ${work}`) : READY, writes: found };
  } catch (error) {
    survey.means.signal.throwIfAborted();
    const verdict = failureOf(error);
    return { verdict, writes: [], ...(!verdict.permanent && { unread: true }) };
  }
}

interface WalkOptions {
  spans?: PassSpans;
  /** Checks a task even if a task that it needs has writes outstanding. A dry run sets this. */
  pastWrites?: boolean;
}

/** Each task is checked as soon as those that it needs are found ready. */
export async function checkTasks(
  survey: Survey,
  { spans = NO_SPANS, pastWrites = false }: WalkOptions = {},
): Promise<Findings> {
  const started = new Map<TaskName, Promise<Finding>>();
  const visit = (name: TaskName): Promise<Finding> => {
    const finding = started.get(name) ?? check(name);
    started.set(name, finding);
    return finding;
  };

  async function check(name: TaskName): Promise<Finding> {
    if (!TASKS[name].applies(survey)) return { verdict: READY, writes: [], skipped: true };
    const needs = await Promise.all(NEEDS[name].map(async (need) => ({ need, ...(await visit(need)) })));
    const unmet = needs.filter(
      ({ verdict, writes }) => verdict.state !== 'Ready' && !(pastWrites && writes.length),
    );
    if (unmet.length === 0) return find(survey, () => spans.task(name, () => TASKS[name].check(survey)));
    const verdict = waitFor('Blocked', `needs ${unmet.map(({ need }) => need).join(', ')}`);
    return { verdict, writes: [], skipped: true };
  }

  const findings = await Promise.all(TASK_NAMES.map(async (name) => [name, await visit(name)]));
  return Object.fromEntries(findings) as Findings;
}

/**
 * The first task, in reverse order, that has anything left or cannot be read. While the `awaited` task is still waiting
 * for something to go, the others are not checked, since nothing would be done about them.
 */
export async function nextToDestroy(
  survey: Survey,
  awaited?: TaskName,
): Promise<(Finding & { name: TaskName }) | undefined> {
  const connected = await find(survey, () => survey.connect().then(() => READY));
  if (connected.verdict !== READY) return { ...connected, name: 'access' };
  if (awaited) {
    const finding = await find(survey, () => TASKS[awaited].destroy(survey));
    if (finding.verdict.state === 'Waiting' && finding.writes.length === 0)
      return { ...finding, name: awaited };
  }
  for (const name of TASK_NAMES.toReversed()) {
    const finding = await find(survey, () => TASKS[name].destroy(survey));
    if (finding.verdict.state !== 'Ready') return { ...finding, name };
  }
  return undefined;
}
