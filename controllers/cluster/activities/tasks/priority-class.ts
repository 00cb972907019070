import { owned } from '../../domain/compare.ts';
import { isOn } from '../../domain/features.ts';
import { PriorityClasses } from '../../domain/kinds.ts';
import { allPresent, applyDiffering, onPlane, readPairs, removeIfOurs } from '../objects.ts';
import { defineTask } from '../task.ts';

const PRIORITY = { value: 1_000_000, preemptionPolicy: 'Never' };

export const priorityClass = defineTask({
  applies: ({ cluster }) => isOn(cluster, 'priority-class'),
  observe: ({ plane, names }) =>
    readPairs(plane, names, [owned(names, PriorityClasses, { name: names.base }, PRIORITY)]),
  ensure: (pairs, { plane }) => applyDiffering(plane, pairs),
  ready: allPresent,
  destroy: onPlane((survey) => removeIfOurs(survey, PriorityClasses, { name: survey.names.base })),
});
