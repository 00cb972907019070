/** Deletes the pools that a change of machine type has left, once no pod uses them and the database is healthy. */
import { some } from 'pawl';
import { READY, waitFor } from '../../domain/graph.ts';
import { poolsOf } from '../../domain/pools.ts';
import { readFleets } from '../capacity.ts';
import { whyNotAtRest } from '../sizing.ts';
import type { Task } from '../task.ts';
import { removingPools } from './node-pools.ts';

export const oldPools: Task = {
  applies: (survey) => poolsOf(survey).length > 0,

  async check(survey) {
    const fleets = await readFleets(survey);
    const unused = fleets.flatMap((each) => each.unused);
    const old = [...unused, ...fleets.flatMap(({ leaving }) => leaving)];
    if (old.length === 0) return READY;
    // Until then a person may want to turn back. And a pod that the operator is about to make may still need them.
    const exists = (await survey.operatorObjects()).some(Boolean);
    const why = unused.length === 0 ? 'pods still use them' : exists && (await whyNotAtRest(survey));
    if (why) return waitFor('Moving', `${some(old.map(({ pool }) => pool.name))} stay for now: ${why}`);
    return removingPools(survey, unused);
  },

  // `node-pools` destroys the pools of both slots.
  destroy: () => Promise.resolve([]),
};
