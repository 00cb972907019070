import { lifecycle } from 'pawl/workflow';
import type { RolloutSteps } from './activities/steps.ts';
import type { Forecast } from './domain/digest.ts';

export const ZoneAwareUpdate = lifecycle<RolloutSteps, never, Forecast>(async (pass) => {
  // A batch that the watcher has forecast saves the planning step. `deleteBatch` checks every batch again.
  const { forecast } = pass;
  let next =
    forecast && 'batch' in forecast
      ? forecast
      : await pass.look('plan the next batch').planBatch(forecast?.settledAt);
  while ('batch' in next) next = await pass.act(`delete ${next.description}`).deleteBatch(next.batch);
  return next;
});
