import { Services } from 'pawl';
import { inNamespace } from '../../domain/compare.ts';
import { waitFor } from '../../domain/graph.ts';
import { endpointOf, serviceOf, SQL_SERVICE } from '../../domain/service.ts';
import { allPresent, applyDiffering, onPlane, oursInNamespace, pair, remove } from '../objects.ts';
import { defineTask } from '../task.ts';

export const service = defineTask({
  async observe(survey) {
    const desired = serviceOf(survey);
    return pair(survey.names, desired, await survey.plane.get(Services, desired.metadata));
  },
  facts: ({ live }) => ({ endpoint: endpointOf(live) ?? '' }),
  ensure: (found, { plane }) => applyDiffering(plane, [found]),
  ready: (found) =>
    endpointOf(found.live)
      ? allPresent([found])
      : waitFor('ServiceNotReady', `Service ${SQL_SERVICE} has no address yet`),
  destroy: onPlane(async (survey) => {
    const { plane, names } = survey;
    const object = await plane.get(Services, inNamespace(names, SQL_SERVICE));
    return remove(plane, await oursInNamespace(survey, [{ type: Services, object }]));
  }),
});
