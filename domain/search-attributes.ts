import type { State, Target } from './lifecycle.ts';

export const SEARCH_ATTRIBUTES = [
  'PawlCluster',
  'PawlKind',
  'PawlNamespace',
  'PawlName',
  'PawlState',
] as const;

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
