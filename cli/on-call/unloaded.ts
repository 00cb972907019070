/** Kinds whose controller this command has not loaded. Their workflows say enough about them. */
import type { Kube } from '../../clients/kubernetes/client.ts';
import type { Temporal } from '../../clients/temporal/connection.ts';
import { IS_RUNNING, listRuns } from '../../clients/temporal/workflows.ts';
import { queueOwner, taskQueue, workflowId } from '../../domain/identity.ts';
import { SINGLETON, type Key, type ResourceType } from '../../domain/kubernetes.ts';
import type { Running } from '../../domain/sweep.ts';
import { oneLine } from '../../domain/text.ts';
import type { Kind } from './resources.ts';

/** A workflow does not hold its kind's API group, so `apiVersion` is empty and `plural` is a guess. */
export function kindOfRun({ taskQueue: queue, memo: { target } }: Running): Kind {
  const kind = oneLine(target.kind);
  const type: ResourceType = {
    apiVersion: '',
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: target.namespace !== undefined,
    virtual: target.virtual && (target.name ? 'named' : 'singleton'),
  };
  return { controller: { name: queueOwner(queue)?.controllerName ?? '' }, type };
}

/** The kinds that a word may be the singular or the plural of. */
function singularsOf(spelling: string): string[] {
  const word = /^[a-z][a-z\d]{0,62}(?=\.|$)/.exec(spelling.toLowerCase())?.[0];
  if (!word) return [];
  return [
    ...new Set([word, word.replace(/s$/, ''), word.replace(/es$/, ''), word.replace(/ies$/, 'y')]),
  ].filter(Boolean);
}

/**
 * Looks for a workflow of that kind in one cluster, running or not, or else for a running one in any cluster. The kind
 * then also answers to `spelling`.
 */
export async function findUnloaded(
  temporal: Temporal,
  spelling: string,
  clusterName?: string,
): Promise<Kind | undefined> {
  const kinds = singularsOf(spelling);
  if (kinds.length === 0) return undefined;
  const ids = kinds.map((kind) => workflowId(clusterName ?? '', kind, SINGLETON));
  const byId = ids.flatMap((id) => [`WorkflowId = "${id}"`, `WorkflowId STARTS_WITH "${id}/"`]).join(' OR ');
  const runs = await (clusterName === undefined
    ? listRuns(temporal, IS_RUNNING)
    : listRuns(temporal, `TaskQueue STARTS_WITH "${taskQueue(clusterName, '')}" AND (${byId})`, 1));
  const found = runs.map(kindOfRun).find(({ type }) => kinds.includes(type.kind.toLowerCase()));
  return found && { ...found, type: { ...found.type, plural: spelling.toLowerCase() } };
}

interface Discovery {
  groups?: { preferredVersion: { groupVersion: string } }[];
  resources?: { name: string; kind: string }[];
}

/** Each served kind of this name that has the object, with the object's uid. Discovery needs no permission. */
export async function servedAs(
  kube: Kube,
  type: ResourceType,
  key: Key,
): Promise<{ type: ResourceType; uid: string }[]> {
  const read = (path: string): Promise<Discovery> => kube.getPath(path) as Promise<Discovery>;
  const versions = [
    'v1',
    ...((await read('/apis')).groups ?? []).map((each) => each.preferredVersion.groupVersion),
  ];
  const found = versions.map(async (apiVersion) => {
    // An aggregated API that is down must not hide the others.
    const { resources } = await read(apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`).catch(
      (): Discovery => ({}),
    );
    const plural = resources?.find(({ kind, name }) => kind === type.kind && !name.includes('/'))?.name;
    const served = plural && { ...type, apiVersion, plural };
    const live = served && (await kube.getMetadata(served, key));
    return live ? [{ type: served, uid: live.metadata.uid }] : [];
  });
  return (await Promise.all(found)).flat();
}
