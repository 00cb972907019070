/** Karpenter's metrics under Pawl's prefix, so that a dashboard never counts the two together. */
import { Counter, Gauge, type Registry } from 'prom-client';
import type { Assessment } from '../domain/assessment.ts';
import { reasonOf, type Command } from '../domain/command.ts';
import { REASONS, V1 } from '../domain/resource.ts';

/** Longer than the gap between two evaluations. After this long, another worker has the current values. */
const GAUGE_LIFETIME_MS = 360_000;

export class Metrics {
  readonly #eligible: Gauge;
  readonly #allowed: Gauge;
  readonly #decisions: Counter;
  readonly failedValidations: Counter;
  readonly timeouts: Counter;
  #assessedAt = 0;

  constructor(registry: Registry) {
    const counter = (name: string, help: string, labelNames: string[]): Counter =>
      new Counter({ name, help, labelNames, registers: [registry] });
    const gauge = (name: string, help: string, labelNames: string[]): Gauge => {
      const collect = (): void => {
        if (Date.now() - this.#assessedAt > GAUGE_LIFETIME_MS) made.reset();
      };
      const made: Gauge = new Gauge({ name, help, labelNames, collect, registers: [registry] });
      return made;
    };
    this.#eligible = gauge(
      'pawl_voluntary_disruption_eligible_nodes',
      'Candidates for removal, before budgets and simulation.',
      ['reason'],
    );
    this.#allowed = gauge('pawl_nodepools_allowed_disruptions', 'Nodes that a pool’s budgets still let go.', [
      'nodepool',
      'reason',
    ]);
    this.#decisions = counter(
      'pawl_voluntary_disruption_decisions_total',
      'Commands carried out, and new recommendations.',
      ['decision', 'reason', 'consolidation_type'],
    );
    this.failedValidations = counter(
      'pawl_voluntary_disruption_failed_validations_total',
      'Commands that no longer held when checked again.',
      ['consolidation_type'],
    );
    this.timeouts = counter(
      'pawl_voluntary_disruption_consolidation_timeouts_total',
      'Searches that ran out of time.',
      ['consolidation_type'],
    );
  }

  assessed(assessment: Assessment): void {
    this.#assessedAt = Date.now();
    this.#allowed.reset();
    for (const reason of REASONS) {
      const eligible = assessment.candidates.filter((each) => each.reason === reason);
      this.#eligible.set({ reason: reason.toLowerCase() }, eligible.length);
      for (const pool of assessment.cluster.snapshot.pools.filter(({ generation }) => generation === V1))
        this.#allowed.set({ nodepool: pool.name, reason }, assessment.allowance(pool, reason).nodes);
    }
  }

  decided(command: Command): void {
    this.#decisions
      .labels(command.reportOnly ? 'report' : 'delete', reasonOf(command).toLowerCase(), command.method)
      .inc();
  }
}
