/** A reconciler: one kind of resource, the code that drives it, and the changes that wake it. */
import { reconcileSteps, type Reconcile } from '../activities/reconcile.ts';
import type { AnySteps, Steps, Tools } from '../activities/step.ts';
import { UsageError } from '../domain/errors.ts';
import type { KubeObject, ResourceType } from '../domain/kubernetes.ts';
import type { Settings, Values } from '../domain/settings.ts';
import { watchingOwned } from './watch-owned.ts';
import type { Digester, Watches } from './watches.ts';

interface Common<T extends KubeObject, V> {
  /** The kind that gets one workflow per resource. */
  resource: ResourceType<T>;
  /** The kind belongs to another controller, so Pawl writes no status and no Events on it. */
  readOnly?: boolean;
  /** The kinds that `step.apply` may write. Pawl watches them and asks for the permissions. */
  owns?: ResourceType[];
  /**
   * Names your build, such as its commit or image digest. With it, a restart gives no pass to a resource whose digest
   * is unchanged. So it must change with your code, and with any file or variable that the code reads besides settings.
   */
  version?: string;
  /** Wakes the workflow for changes to other objects. The resource and the objects that it owns always wake it. */
  watch?: (watches: Watches, settings: V) => Digester;
}

interface OwnWorkflow<T extends KubeObject, V> {
  /** The activities of your own workflow. Called once in each worker, so it may import their code then. */
  steps: (settings: V, tools: Tools) => Steps<T> | Promise<Steps<T>>;
}

/** `V` is the values of the settings that it reads. */
type Declaration<T extends KubeObject, V> = Common<T, V> &
  ((Reconcile<T, V> & { steps?: never }) | (OwnWorkflow<T, V> & { reconcile?: never; finalize?: never }));

/** A reconciler as the runtime sees it, whichever way it was declared. */
export interface Reconciler<V = Values<Settings>> extends Common<KubeObject, V> {
  /** Also true for a virtual resource, which has no object to write to. */
  readOnly: boolean;
  owns: ResourceType[];
  /** It has `steps`, so the controller's `workflows` module exports its workflow. */
  hasWorkflow: boolean;
  /** It has `finalize`, so Pawl puts a finalizer on each resource. */
  finalizes: boolean;
  steps: (settings: V, tools: Tools, finalizer: string) => AnySteps | Promise<AnySteps>;
}

/** JavaScript callers can combine the fields in ways that the type forbids. */
function problemWith<T extends KubeObject, V>(
  declared: Common<T, V> & Partial<Reconcile<T, V> & OwnWorkflow<T, V>>,
): string | undefined {
  const { resource, readOnly, owns = [], steps, reconcile, finalize } = declared;
  if (!steps === !reconcile) return 'needs either reconcile or steps';
  if (finalize && !reconcile) return 'has steps, so it calls setFinalizer itself: remove finalize';
  if (finalize && (readOnly || resource.virtual))
    return 'cannot put a finalizer on a read-only or virtual resource: remove finalize';
  if (owns.length > 0 && resource.virtual)
    return 'is virtual, so it has no object to be an owner: remove owns';
  const wider = owns.find(({ namespaced }) => resource.namespaced && !namespaced);
  return (
    wider &&
    `is namespaced, so Kubernetes does not let it own a ${wider.kind}: write that with step.kube, and delete it in finalize`
  );
}

/**
 * Says how one kind of resource is driven: by one `reconcile` function, or by `steps` and a workflow.
 *
 * @example
 * const reconciler = defineReconciler({
 *   resource: Sites,
 *   owns: [ConfigMaps],
 *   async reconcile(step) {
 *     const { metadata, spec } = step.resource;
 *     await step.apply([{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: { image: spec.image } }]);
 *     return step.conclude({ state: 'Settled', cause: 'Written', reason: 'The ConfigMap is up to date' });
 *   },
 * });
 */
export function defineReconciler<T extends KubeObject, V>(declared: Declaration<T, V>): Reconciler<V> {
  const { resource, readOnly = false, owns = [], version, watch } = declared;
  const problem = problemWith(declared);
  if (problem) throw new UsageError(`the reconciler of ${resource.kind} ${problem}`);
  return {
    resource,
    readOnly: readOnly || resource.virtual !== undefined,
    owns,
    version,
    hasWorkflow: declared.steps !== undefined,
    finalizes: declared.finalize !== undefined,
    steps: (settings, tools, finalizer) =>
      declared.steps ? declared.steps(settings, tools) : reconcileSteps(declared, settings, finalizer),
    watch:
      owns.length > 0
        ? (watches, settings) => watchingOwned(watches, resource, owns, watch?.(watches, settings))
        : watch,
  };
}
