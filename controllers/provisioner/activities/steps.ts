import { stepsWith, type KubeObject, type Step, type Steps, type Tools } from 'pawl';
import { rulesOf, type ConsolidationSettings } from '../domain/settings.ts';
import { ClusterCache } from './cluster-cache.ts';
import type { Context } from './context.ts';
import { Metrics } from './metrics.ts';
import { evaluate, release, validate } from './planning.ts';
import { readPools } from './read.ts';
import { abort, drain, handOver, recheck, taint } from './removal.ts';

const STEPS = { release, evaluate, validate, taint, recheck, drain, handOver, abort };

export type ConsolidationSteps = typeof STEPS;

export function consolidationSteps(settings: ConsolidationSettings, tools: Tools): Steps<KubeObject> {
  const rules = rulesOf(settings);
  const cache = new ClusterCache(tools, settings.consolidationInterval);
  const metrics = new Metrics(tools.metrics);
  return stepsWith((step: Step<KubeObject>): Context => {
    const pools: Context['pools'] = () => readPools(step.kube, rules, tools.scope.selector, step);
    return { step, settings, rules, cache, metrics, pools };
  }, STEPS);
}
