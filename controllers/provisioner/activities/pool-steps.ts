import { isDeleting, SINGLETON, type Conclusion, type KubeObject, type Step } from 'pawl';
import { Consolidations } from '../domain/resource.ts';

export const poolSteps = {
  /** Running workflows have this name in their histories, and would not replay with another. */
  async markCluster(step: Step<KubeObject>): Promise<Conclusion> {
    if (isDeleting(step.resource)) {
      const reason = 'It is being deleted, so its nodes are left alone';
      return step.conclude({ state: 'Settled', cause: 'Deleting', reason });
    }
    await step.wake(Consolidations, SINGLETON);
    const reason = 'Asked for an evaluation of the cluster';
    return step.conclude({ state: 'Settled', cause: 'Requested', reason });
  },
};
