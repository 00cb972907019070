/** Shows a resource's state in the workflow's memo, search attributes and current details. */
import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { AWAITS_APPROVAL } from '../domain/report.ts';
import type { Memo, State, Status, Target } from '../domain/lifecycle.ts';
import { searchAttributesOf } from '../domain/search-attributes.ts';
import { toMarkdown, toSecond } from '../domain/text.ts';

const STATE_ATTRIBUTE = { name: 'PawlState', type: 'KEYWORD' } as const;

export type Shown = Omit<Memo, 'target'>;

/** Reads the memo, which a new run inherits. So the shown state need not be part of the carried state. */
export function shown(): Shown {
  const { state = 'Progressing', reason = '', since = '' } = (workflowInfo().memo ?? {}) as Partial<Memo>;
  return { state, reason, since };
}

/** Upserts only what changes, since each upsert is a billed action. */
export function show({ state, reason }: { state: State; reason: string }): void {
  const before = shown();
  if (state !== before.state) upsertMemo({ state, reason, since: new Date().toISOString() });
  else if (reason !== before.reason) upsertMemo({ reason });

  // Upserting an unregistered attribute would fail every workflow task, so a run that started without it skips this.
  const indexed = workflowInfo().typedSearchAttributes.get(STATE_ATTRIBUTE);
  if (indexed !== undefined && indexed !== state)
    upsertSearchAttributes([{ key: STATE_ATTRIBUTE, value: state }]);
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
  const { state, reason, since, details = [], failures, currentPass, nextPassAt } = status;
  const lines = [
    `**${state}** since ${toSecond(since)}`,
    toMarkdown(reason),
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
