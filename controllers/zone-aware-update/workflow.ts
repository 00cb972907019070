import { lifecycle } from 'pawl/workflow';
import type { RolloutSteps } from './activities/steps.ts';
import type { Forecast } from './domain/digest.ts';

export const ZoneAwareUpdate = lifecycle<RolloutSteps>(async (pass) => {
  const forecast = pass.forecast as Forecast | undefined;
  let next =
    forecast && 'batch' in forecast
      ? forecast
      : await pass.look('plan the next batch').planBatch(forecast?.settledAt);
  while ('batch' in next) next = await pass.act(`delete ${next.description}`).deleteBatch(next.batch);
  return next;
});
