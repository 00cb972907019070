/** What the steps of the consolidation workflow share within one worker. */
import type { KubeObject, Step as AnyStep, Tools } from 'pawl';
import { assess, type Assessment } from '../domain/assessment.ts';
import type { Snapshot } from '../domain/facts.ts';
import type { Pool, Rules } from '../domain/pool.ts';
import { rulesOf, type ConsolidationSettings } from '../domain/settings.ts';
import { compute } from './compute.ts';
import { Metrics } from './metrics.ts';
import { Mirror } from './mirror.ts';
import { readPools } from './read.ts';

export type Step = AnyStep<KubeObject>;

export class Context {
  readonly rules: Rules;
  readonly mirror: Mirror;
  readonly metrics: Metrics;

  constructor(
    readonly settings: ConsolidationSettings,
    private readonly tools: Tools,
  ) {
    this.rules = rulesOf(settings);
    this.mirror = new Mirror(tools, settings.consolidationInterval);
    this.metrics = new Metrics(tools.metrics);
  }

  pools({ kube }: Step): Promise<Pool[]> {
    return readPools(kube, this.rules, this.tools.scope.selector);
  }

  assess(step: Step, found: Omit<Snapshot, 'now'>, ours: string[]): Promise<Assessment> {
    return compute(assess({ ...found, now: Date.now() }, this.rules, ours), step.signal);
  }
}
