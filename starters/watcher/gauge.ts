import { Gauge, type GaugeConfiguration, type Registry } from 'prom-client';

/** Adds a gauge whose series are worked out anew at each scrape. */
export function addGauge(
  metrics: Registry,
  about: Pick<GaugeConfiguration<string>, 'name' | 'help' | 'labelNames'>,
  samples: () => [labels: string[], value: number][],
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
