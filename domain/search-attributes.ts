import type { ReasonColumn, Report, State, Target } from './lifecycle.ts';
import { oneLine } from './text.ts';

export const SEARCH_ATTRIBUTES = [
  'PawlCluster',
  'PawlKind',
  'PawlNamespace',
  'PawlName',
  'PawlState',
] as const;

/**
 * Apart from the others, which an administrator may have registered by hand. It is not Text: on PostgreSQL, Temporal
 * cannot store a Text with a colon or a quote, and then stops updating the workflow in its lists.
 */
export const REASON_ATTRIBUTE = { name: 'PawlReason', type: 'KEYWORD' } as const;

/** Temporal's SQL stores hold no longer keyword. */
const MAX_LENGTH = 255;

/** A workflow's search attributes, as Temporal's SDK takes them. */
export function searchAttributesOf(
  clusterName: string,
  { kind, namespace, name }: Target,
  state: State,
): { key: { name: string; type: 'KEYWORD' }; value: string }[] {
  const values: Record<(typeof SEARCH_ATTRIBUTES)[number], string | undefined> = {
    PawlCluster: clusterName,
    PawlKind: kind,
    PawlNamespace: namespace,
    PawlName: name,
    PawlState: state,
  };
  return Object.entries(values).flatMap(([attribute, value]) =>
    value ? [{ key: { name: attribute, type: 'KEYWORD' as const }, value: value.slice(0, MAX_LENGTH) }] : [],
  );
}

/** Only a resource that needs a person has a reason in the list, since each change of it is a billed action. */
export function reasonInColumn(report: Report, column: ReasonColumn): string {
  const needsPerson = ['Stuck', 'Suspended'].includes(report.state) || report.cause === 'AwaitingApproval';
  const text = column === 'reason' ? report.reason : report.cause;
  // PostgreSQL also refuses half of a surrogate pair.
  return needsPerson
    ? oneLine(text)
        .slice(0, MAX_LENGTH)
        .replace(/\p{Surrogate}/gu, '')
    : '';
}
