/** A sample of the settings that PD stores, in the forms in which its API gives and takes them. */
import { parseDuration } from 'pawl';

type Section = Record<string, string | number>;
export type PdConfig = Partial<Record<string, Section>> & { replication: Section; schedule: Section };

export function defaultConfig(): PdConfig {
  return {
    replication: {
      'max-replicas': 3,
      'location-labels': '',
      'strictly-match-label': 'false',
      'enable-placement-rules': 'true',
      'isolation-level': '',
    },
    schedule: {
      'leader-schedule-limit': 4,
      'max-merge-region-size': 54,
      'max-merge-region-keys': 0,
      'max-movable-hot-peer-size': 512,
      'region-schedule-limit': 2048,
      'max-store-down-time': '30m0s',
      'enable-cross-table-merge': 'true',
      'enable-make-up-replica': 'true',
      'low-space-ratio': 0.8,
      'high-space-ratio': 0.7,
    },
    'pd-server': { 'key-type': 'table', 'flow-round-by-digit': 3 },
  };
}

/** PD reports a `max-merge-region-keys` of 0 as the number that it works out from the size. */
export function asReported(config: PdConfig): PdConfig {
  const { 'max-merge-region-keys': keys, 'max-merge-region-size': size } = config.schedule;
  const reported = Number(keys) || Number(size) * 10_000;
  return { ...config, schedule: { ...config.schedule, 'max-merge-region-keys': reported } };
}

/** Go prints a duration with every unit from its largest down to seconds. */
function asPrinted(value: string | number): string | number {
  const seconds = (parseDuration(value) ?? 0) / 1000;
  if (seconds < 60) return value;
  const hours = Math.floor(seconds / 3600);
  return `${hours > 0 ? `${hours}h` : ''}${Math.floor(seconds / 60) % 60}m${seconds % 60}s`;
}

/** What PD stores when it first starts. It passes over what it does not know. */
export function firstConfig(file: Record<string, unknown>): PdConfig {
  const config = defaultConfig();
  for (const [name, section = {}] of Object.entries(config)) {
    for (const [key, value] of Object.entries(
      (file[name] ?? {}) as Record<string, number | string | boolean | string[]>,
    ))
      if (key in section) section[key] = asPrinted(typeof value === 'number' ? value : value.toString());
  }
  return config;
}

function whyInvalid({ replication, schedule }: PdConfig): string | undefined {
  const level = String(replication['isolation-level']);
  if (level && !String(replication['location-labels']).split(',').includes(level))
    return 'isolation-level must be one of location-labels or empty';
  const inOrder = Number(schedule['low-space-ratio']) > Number(schedule['high-space-ratio']);
  return inOrder ? undefined : 'low-space-ratio should be larger than high-space-ratio';
}

/** Changes one setting, or says why not. */
export function setConfig(config: PdConfig, name: string, value: unknown): string | undefined {
  const [prefix = '', key = ''] = name.split('.');
  const section = config[prefix];
  const before = section?.[key];
  if (!section || before === undefined) return `config item ${key} not found`;
  if (typeof value !== typeof before) return `json: cannot unmarshal ${typeof value} into ${key}`;
  section[key] = asPrinted(value as typeof before);
  const refusal = whyInvalid(config);
  if (refusal) section[key] = before;
  return refusal;
}
