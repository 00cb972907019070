import { duration, httpUrl, type Values } from 'pawl';

export const settings = {
  rolloutPrometheusUrl: httpUrl('the Prometheus that answers pawl.dev/pause-query annotations'),
  rolloutGateInterval: duration('how often a paused rollout checks its alarm and query', '10s'),
  rolloutDeadline: duration('how long a rollout may wait for one cause before it counts as Stuck', '15m'),
};

export type RolloutSettings = Values<typeof settings>;
