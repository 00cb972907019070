import type { KubeObject, Step } from 'pawl';
import { assess, type Assessment } from '../domain/assessment.ts';
import type { Snapshot } from '../domain/facts.ts';
import type { Pool, Rules } from '../domain/pool.ts';
import type { ConsolidationSettings } from '../domain/settings.ts';
import type { ClusterCache } from './cluster-cache.ts';
import { compute } from './compute.ts';
import type { Metrics } from './metrics.ts';

/** What each step of the consolidation workflow is given. */
export interface Context {
  step: Step<KubeObject>;
  settings: ConsolidationSettings;
  rules: Rules;
  cache: ClusterCache;
  metrics: Metrics;
  /** Lists the pools that `--selector` chooses. */
  pools: () => Promise<Pool[]>;
}

export function assessNow(
  context: Context,
  found: Omit<Snapshot, 'now'>,
  ours: string[],
): Promise<Assessment> {
  return compute(assess({ ...found, now: Date.now() }, context.rules, ours), context.step.signal);
}
