/** Shows a resource's state in the workflow's memo, search attributes and current details. */
import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { AWAITS_APPROVAL } from '../domain/report.ts';
import type { Memo, Progress, ReasonColumn, Report, State, Status, Target } from '../domain/lifecycle.ts';
import { REASON_ATTRIBUTE, reasonInColumn, searchAttributesOf } from '../domain/search-attributes.ts';
import { toMarkdown, toSecond } from '../domain/text.ts';

const STATE_ATTRIBUTE = { name: 'PawlState', type: 'KEYWORD' } as const;

export type Shown = Omit<Memo, 'target' | 'release' | 'restingDigest'>;

/** Reads the memo, which a new run inherits. So the shown state need not be part of the carried state. */
export function shown(): Shown {
  const {
    state = 'Progressing',
    reason = '',
    since = '',
    progress,
  } = (workflowInfo().memo ?? {}) as Partial<Memo>;
  return { state, reason, since, progress };
}

/**
 * Upserts only what changes, since each upsert is a billed action. The last `progress` stays unless another is given,
 * and null removes it.
 */
export function show(
  report: Report & { progress?: Progress | null; release?: string },
  column: ReasonColumn | undefined,
): void {
  const { state, reason, progress, release } = report;
  const renewed = release !== undefined && release !== (workflowInfo().memo?.release ?? '');
  const before = shown();
  const moved = progress !== undefined && progress?.text !== before.progress?.text;
  const since = state === before.state ? {} : { state, since: new Date().toISOString() };
  if (state !== before.state || reason !== before.reason || moved || renewed)
    upsertMemo({
      ...since,
      reason,
      ...(moved && { progress }),
      ...(renewed && { release }),
      ...(workflowInfo().memo?.restingDigest !== undefined && { restingDigest: null }),
    });

  // Upserting an unregistered attribute would fail every workflow task, so a run that started without one skips it.
  const { typedSearchAttributes: indexed } = workflowInfo();
  // An empty text clears it. Temporal would keep the null that the SDK sends for a removal.
  const why = column ? reasonInColumn(report, column) : '';
  const updates = [
    ...([undefined, state].includes(indexed.get(STATE_ATTRIBUTE) as State)
      ? []
      : [{ key: STATE_ATTRIBUTE, value: state }]),
    ...(why === (indexed.get(REASON_ATTRIBUTE) ?? '') ? [] : [{ key: REASON_ATTRIBUTE, value: why }]),
  ];
  if (updates.length > 0) upsertSearchAttributes(updates);
}

/** Stores the digest at which the resource rests, or with none, removes it. */
export function showRest(restingDigest?: string): void {
  if (restingDigest !== workflowInfo().memo?.restingDigest)
    upsertMemo({ restingDigest: restingDigest ?? null });
}

/** Gives a run that started without search attributes its own, once a watcher's signal says that they exist. */
export function addSearchAttributes(target: Target, clusterName: unknown): void {
  if (typeof clusterName !== 'string' || workflowInfo().typedSearchAttributes.get(STATE_ATTRIBUTE)) return;
  upsertSearchAttributes(searchAttributesOf(clusterName, target, shown().state));
}

/** A step's or a timer's label in the timeline. Temporal allows 400 bytes. */
export function label(text: string): string {
  return toMarkdown(text.length > 120 ? `${text.slice(0, 119)}…` : text);
}

export function showDetails(status: Status): void {
  const { state, reason, since, progress, details = [], failures, currentPass, nextPassAt } = status;
  const lines = [
    `**${state}** since ${toSecond(since)}`,
    toMarkdown(reason),
    progress && `**Progress:** ${toMarkdown(progress.text)}`,
    details.map((line) => `- ${toMarkdown(line)}`).join('\n'),
    currentPass?.step && `**Running:** ${toMarkdown(currentPass.step)}`,
    failures > 0 && `**Failed passes in a row:** ${failures}`,
    nextPassAt && `**Next pass:** ${toSecond(nextPassAt)}`,
    state === 'Stuck' && 'Once the cause is fixed: More Actions → Send a Signal → `retry`',
    reason.startsWith(AWAITS_APPROVAL) && 'To go on: More Actions → Send a Signal → `approve`',
    state === 'Suspended' &&
      'To carry on: More Actions → Send a Signal → `resume`, or after a freeze `pawl unfreeze`',
  ];
  setCurrentDetails(lines.filter(Boolean).join('\n\n'));
}
