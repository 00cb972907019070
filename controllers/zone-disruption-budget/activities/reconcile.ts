import { hasCode, PermanentError, type Conclusion, type Step } from 'pawl';
import { SHARED_LABEL, ZoneDisruptionBudgets, type ZoneDisruptionBudget } from '../domain/resource.ts';
import { budgetFacts } from '../domain/snapshot.ts';
import { outcomeOf, tally } from '../domain/tally.ts';
import { Observer } from './observe.ts';

/** Every eviction writes the status too, so during a drain a conflict is no failure. */
const MAX_CONFLICTS = 20;

const observer = new Observer();

async function recount(step: Step<ZoneDisruptionBudget>): Promise<Conclusion> {
  if (!budgetFacts(step.resource).shared) {
    const { metadata } = step.resource;
    const patch = { metadata: { uid: metadata.uid, labels: { [SHARED_LABEL]: 'true' } } };
    await step.kube.patch(ZoneDisruptionBudgets, metadata, patch);
    await step.reread();
  }
  const budget = budgetFacts(step.resource);
  if (budget.problem) throw new PermanentError(budget.problem);
  const counted = tally(await observer.observe(step.kube, budget));
  // Under upstream's CRD, Pawl writes the generation only if it is asked to.
  const status = { ...counted.status, observedGeneration: step.resource.metadata.generation };
  return step.conclude(outcomeOf(counted, Date.now()), status);
}

/** Brings the status in line with the pods. It is written only if nobody has reserved a pod since it was read. */
export async function reconcile(step: Step<ZoneDisruptionBudget>): Promise<Conclusion> {
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await recount(step);
    } catch (error) {
      if (!hasCode(error, 409) || conflicts === MAX_CONFLICTS) throw error;
      await step.reread();
    }
  }
}
