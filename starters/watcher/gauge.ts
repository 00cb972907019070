import { Gauge, type GaugeConfiguration, type Registry } from 'prom-client';

export type Sample = [labels: string[], value: number];

/** Adds a gauge whose series are worked out anew at each scrape. */
export function addGauge(
  metrics: Registry,
  about: Pick<GaugeConfiguration<string>, 'name' | 'help' | 'labelNames'>,
  samples: () => Sample[],
): void {
  new Gauge({
    ...about,
    registers: [metrics],
    collect(): void {
      this.reset();
      for (const [labels, value] of samples()) this.labels(...labels).set(value);
    },
  });
}
