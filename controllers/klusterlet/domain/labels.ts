/** The labels that a Klusterlet puts on its objects. */
import { FIELD_MANAGER, toApply, type Changes, type Desired, type KubeObject, type Live } from 'pawl';
import { AGENT_NAMESPACE_LABEL, CREATED_BY, type Klusterlet } from './resource.ts';

/** These labels select pods or say who owns an object, so a Klusterlet's own values for them are not copied. */
function isReserved(key: string): boolean {
  return (
    ['app', AGENT_NAMESPACE_LABEL, 'pawl.dev/owner'].includes(key) ||
    key.startsWith('open-cluster-management.io')
  );
}

export function labelsOf({ metadata, options }: Klusterlet): Record<string, string> {
  const synced = Object.entries((options?.syncLabels && metadata.labels) || {});
  return { ...Object.fromEntries(synced.filter(([key]) => !isReserved(key))), [CREATED_BY]: metadata.name };
}

/** Whether Pawl once applied a label or annotation that it no longer wants. The next apply removes it. */
function hasLeftover({ metadata }: Desired, live: KubeObject): boolean {
  const applied = live.metadata.managedFields?.find(
    ({ manager, operation }) => manager === FIELD_MANAGER && operation === 'Apply',
  )?.fieldsV1 as { 'f:metadata'?: Record<string, object | undefined> } | undefined;
  return (['labels', 'annotations'] as const).some((field) =>
    Object.keys(applied?.['f:metadata']?.[`f:${field}`] ?? {})
      .flatMap((key) => /^f:(.*)/.exec(key)?.[1] ?? [])
      // Of the Klusterlets that share the add-on namespace, only one whose agents run there asks for this label.
      .some((key) => key !== AGENT_NAMESPACE_LABEL && metadata[field]?.[key] === undefined),
  );
}

/** Like `toApply`, and also takes off a label that has been removed from the Klusterlet. */
export function toSync(desired: Desired[], live: Live[]): Changes {
  const strict = (each: Desired): Desired => ({
    ...each,
    contentMatches: (object) =>
      !hasLeftover(each, object) && toApply([each], [{ type: each.type, object }]).apply.length === 0,
  });
  return toApply(desired.map(strict), live);
}
