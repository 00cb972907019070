/** The two steps of a reconciler that has `reconcile` and no workflow of its own. */
import { hasFinalizer, isDeleting, type KubeObject, type ResourceType } from '../domain/kubernetes.ts';
import { isConclusion, type Conclusion } from '../domain/lifecycle.ts';
import { setFinalizer } from './finalizer.ts';
import type { Step } from './step.ts';

export interface Reconcile<T extends KubeObject, V> {
  /**
   * Brings the world in line with `step.resource`, and returns what `step.conclude` returns. It can run again from
   * its start at any point, and may take 2 minutes. It never runs for a resource that is being deleted.
   */
  reconcile: (step: Step<T>, settings: V) => Promise<Conclusion>;
  /**
   * Cleans up what Kubernetes will not, before a deleted resource goes. It may run more than once, and for a resource
   * that `reconcile` never finished or whose spec is invalid. To wait, return a Waiting conclusion with `recheckMs`.
   */
  finalize?: (step: Step<T>, settings: V) => Promise<unknown>;
}

export type ReconcileSteps<T extends KubeObject = KubeObject> = {
  reconcile(step: Step<T>): Promise<Conclusion | 'finalize'>;
  finalize(step: Step<T>): Promise<Conclusion>;
};

const DELETING = {
  state: 'Waiting',
  cause: 'Deleting',
  reason: 'It is being deleted, and waits for the finalizers of other controllers',
} as const;

const NOT_DELETED = {
  state: 'Waiting',
  cause: 'NotDeleted',
  reason: 'It is not being deleted, so nothing was cleaned up',
  recheckMs: 1_000,
} as const;

export function reconcileSteps<T extends KubeObject, V>(
  { resource: type, reconcile, finalize }: Reconcile<T, V> & { resource: ResourceType<T> },
  settings: V,
  finalizer: string,
): ReconcileSteps<T> {
  return {
    async reconcile(step) {
      if (finalize && !isDeleting(step.resource) && !hasFinalizer(step.resource, finalizer)) {
        // First, so that no crash can leave something behind that nothing will clean up.
        await setFinalizer(step.kube, type, step.resource, finalizer, true);
        await step.reread();
      }
      if (!isDeleting(step.resource)) return reconcile(step, settings);
      // Even without `finalize`, since an earlier version of the controller may have had one.
      return hasFinalizer(step.resource, finalizer) ? 'finalize' : step.conclude(DELETING);
    },

    async finalize(step) {
      // A restore of etcd can undo the deletion between the step that saw it and this one.
      if (!isDeleting(step.resource)) return step.conclude(NOT_DELETED);
      if (hasFinalizer(step.resource, finalizer)) {
        const result = await finalize?.(step, settings);
        if (isConclusion(result) && result.state !== 'Settled') return result;
        await step.reread();
        await setFinalizer(step.kube, type, step.resource, finalizer, false);
        await step.reread();
      }
      return step.conclude(DELETING);
    },
  };
}
