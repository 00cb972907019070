import {
  allOf,
  controllerOf,
  hasCode,
  isDeleting,
  isFinished,
  isReady,
  Pods,
  selectorText,
  type Kube,
} from 'pawl';
import {
  budgetFacts,
  Budgets,
  checkedAgainst,
  coveredBy,
  reservation,
  SHARED_BUDGETS,
  type BudgetFacts,
} from '../domain/budget.ts';
import type { Snapshot, ZonedPod } from '../domain/snapshot.ts';

/** There are none if the kind is not installed, or under a role that was written for rollouts alone. */
export async function readBudgets(kube: Kube, namespace?: string): Promise<BudgetFacts[]> {
  const budgets = await kube
    .list(Budgets, { namespace, labelSelector: SHARED_BUDGETS })
    .catch((error: unknown) => {
      if (!hasCode(error, 403, 404)) throw error;
      return [];
    });
  return budgets.flatMap((budget) => budgetFacts(budget) ?? []);
}

/** The budgets that cover any of `pods`, each checked against all of its own pods, which other StatefulSets may own. */
export function checkBudgets(kube: Kube, budgets: BudgetFacts[], pods: ZonedPod[]): Promise<BudgetFacts[]> {
  const covering = budgets.filter((budget) => coveredBy(budget, pods).length > 0);
  return allOf(
    covering.map(async (budget) => {
      const all = await kube.list(Pods, {
        namespace: budget.namespace,
        labelSelector: selectorText(budget.selector),
      });
      // The budget does not count a pod that has ended for good, such as a Job's.
      const counted = all.filter((pod) => !isFinished(pod) || controllerOf(pod)?.kind === 'StatefulSet');
      return checkedAgainst(
        budget,
        counted.map((pod) => ({ name: pod.metadata.name, up: isReady(pod) && !isDeleting(pod) })),
      );
    }),
  );
}

/** Reserves ready pods in each budget that covers them. Returns false if a budget has changed since `snapshot`. */
export async function reserve(
  kube: Kube,
  { budgets = [] }: Snapshot,
  zone: string,
  pods: ZonedPod[],
): Promise<boolean> {
  // In the same order as evictions, so that neither can hold a budget that the other needs.
  for (const budget of budgets.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const status = reservation(budget, zone, pods, Date.now());
    try {
      if (status)
        await kube.patch(
          Budgets,
          budget,
          { metadata: { resourceVersion: budget.version }, status },
          'status',
        );
    } catch (error) {
      if (!hasCode(error, 404, 409)) throw error;
      return false;
    }
  }
  return true;
}
