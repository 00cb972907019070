/** Pawl's finalizers, taints and labels, which would hold up deletions, scheduling and other controllers once Pawl is gone. */
import pRetry from 'p-retry';
import type { Kube } from '../../clients/kubernetes/client.ts';
import { hasCode, unlessAbsent } from '../../clients/kubernetes/transport.ts';
import { titleOf } from '../../domain/identity.ts';
import { labelOf, Nodes, type KubeObject, type ResourceType } from '../../domain/kubernetes.ts';
import type { Scope } from '../../domain/lifecycle.ts';
import type { Controller } from '../../starters/controller.ts';

export interface Cleanup {
  /** Completes "Would ...". */
  what: string;
  run(): Promise<unknown>;
}

/** One kind of finalizer, taint or label on one kind of object. */
export interface Leftover {
  type: ResourceType;
  noun: string;
  /** Whether `--selector` chooses among these objects, as it does among a controller's own resources. */
  selectable: boolean;
  /** The names of Pawl's finalizers, taints or labels on an object, and a patch that removes only those. */
  find(object: KubeObject): { names: string[]; patch: { metadata?: object; spec?: object } };
}

type Node = KubeObject & { spec?: { taints?: { key: string }[] } };

export function leftoversOf({ reconcilers, finalizers, taints = [], labels = [] }: Controller): Leftover[] {
  const onObjects = finalizers.map((finalizer): Leftover => {
    const { type, name } = finalizer;
    const named = (each: string): boolean => (typeof name === 'string' ? each === name : name.test(each));
    return {
      type,
      noun: 'finalizer',
      selectable: reconcilers.some(({ resource }) => resource === type),
      find(object) {
        const all = object.metadata.finalizers ?? [];
        const names = finalizer.where?.(object) === false ? [] : all.filter(named);
        return { names, patch: { metadata: { finalizers: all.filter((each) => !names.includes(each)) } } };
      },
    };
  });
  const onNodes = taints.map((taint): Leftover => ({
    type: Nodes,
    noun: 'taint',
    selectable: false,
    find: ({ spec: { taints: all = [] } = {} }: Node) => ({
      names: all.some(({ key }) => key === taint) ? [taint] : [],
      patch: { spec: { taints: all.filter(({ key }) => key !== taint) } },
    }),
  }));
  const labelled = labels.map(({ type, name }): Leftover => ({
    type,
    noun: 'label',
    selectable: reconcilers.some(({ resource }) => resource === type),
    find: ({ metadata }) => ({
      names: labelOf(metadata.labels ?? {}, name) === undefined ? [] : [name],
      patch: { metadata: { labels: { [name]: null } } },
    }),
  }));
  return [...onObjects, ...onNodes, ...labelled];
}

/** A patch replaces the whole list, so it carries the resourceVersion and is retried after a conflict. */
function remove(kube: Kube, leftover: Leftover, { metadata }: KubeObject): Promise<void> {
  async function attempt(): Promise<void> {
    const live = await kube.get(leftover.type, metadata);
    if (!live) return;
    const { names, patch } = leftover.find(live);
    const conditional = { ...patch.metadata, resourceVersion: live.metadata.resourceVersion };
    if (names.length > 0)
      await kube.patch(leftover.type, metadata, { ...patch, metadata: conditional }).catch(unlessAbsent);
  }
  return pRetry(attempt, { retries: 5, minTimeout: 50, shouldRetry: ({ error }) => hasCode(error, 409) });
}

export async function cleanupsFor(
  kube: Kube,
  leftover: Leftover,
  { namespace, selector }: Scope,
): Promise<Cleanup[]> {
  const cleanups: Cleanup[] = [];
  const selection = { namespace, labelSelector: leftover.selectable ? selector : undefined };
  const listing = kube.each(leftover.type, selection, (object) => {
    const { names } = leftover.find(object);
    if (names.length === 0) return;
    const { metadata } = object;
    const cutShort = leftover.noun === 'finalizer' && metadata.deletionTimestamp;
    const warning = cutShort ? ', which is being deleted: its clean-up will not finish' : '';
    cleanups.push({
      what: `remove the ${leftover.noun} ${names.join(', ')} from ${titleOf(leftover.type.kind, metadata)}${warning}`,
      run: () => remove(kube, leftover, { metadata }),
    });
  });
  await listing.catch(unlessAbsent);
  return cleanups;
}
