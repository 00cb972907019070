import type { RolloutSteps } from '../activities/zone-aware-update/steps.ts';
import type { Forecast } from '../domain/zone-aware-update/digest.ts';
import { lifecycle } from './lifecycle.ts';

export const ZoneAwareUpdate = lifecycle<RolloutSteps>(async (pass) => {
  const forecast = pass.forecast as Forecast | undefined;
  let next =
    forecast && 'batch' in forecast
      ? forecast
      : await pass.look('plan the next batch').planBatch(forecast?.settledAt);
  while ('batch' in next) next = await pass.act(`delete ${next.description}`).deleteBatch(next.batch);
  return next;
});
