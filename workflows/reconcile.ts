import type { ReconcileSteps } from '../activities/reconcile.ts';
import { lifecycle } from './lifecycle.ts';

export * from './own.ts';

/** The workflow of every reconciler that has `reconcile`. Temporal runs the default export for any workflow type. */
export default lifecycle<ReconcileSteps>(async (pass) => {
  const next = await pass.look('reconcile').reconcile();
  return next === 'finalize' ? pass.look('finalize').finalize() : next;
});
