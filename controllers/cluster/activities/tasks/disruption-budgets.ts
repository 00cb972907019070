import { isFinished } from 'pawl';
import { budgetOf, isCovered } from '../../domain/budgets.ts';
import { Budgets } from '../../domain/kinds.ts';
import { isOurs, tagsOf } from '../../domain/names.ts';
import { COMPONENTS } from '../../domain/schema.ts';
import { allPresent, applyDiffering, deleting, ours, pair } from '../objects.ts';
import { defineTask } from '../task.ts';

/** It has no `destroy`: a budget does not block the deletion of a pod, and goes with the namespace. */
export const disruptionBudgets = defineTask({
  async observe(survey) {
    const { cluster, names, operator, plane } = survey;
    const budgets = await plane.list(Budgets, { namespace: names.namespace });
    const others = budgets.filter((budget) => !isOurs(names, tagsOf(budget)));
    const [database, pods] = [await survey.liveDatabase(), await survey.pods()];
    return COMPONENTS.map((component) => {
      const labels = operator.podLabels(component);
      const running = pods[component].filter((pod) => !isFinished(pod));
      const { replicas } = database[component] ?? cluster.spec[component];
      // A member or store that is leaving holds data until it has gone.
      const count = component === 'tidb' ? replicas : Math.max(replicas, running.length);
      const desired = budgetOf(names, component, labels, count);
      const live = budgets.find(({ metadata }) => metadata.name === desired.metadata.name);
      const covered = isCovered(others, [labels, ...running.map(({ metadata }) => metadata.labels ?? {})]);
      // Give way to someone else's budget of this name too. It may select labels of pods that do not exist yet.
      const taken = covered || others.some((other) => other === live);
      return taken
        ? { surplus: ours(names, [{ type: Budgets, object: live }]) }
        : { kept: pair(names, desired, live) };
    });
  },

  ensure: (found, { plane }) =>
    found.flatMap(({ kept, surplus }) => (kept ? applyDiffering(plane, [kept]) : deleting(plane, surplus))),

  ready: (found) => allPresent(found.flatMap(({ kept }) => kept ?? [])),
});
