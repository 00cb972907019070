/**
 * PD stores some sections of its configuration when it first starts, and from then on ignores them in its file.
 * Only its API changes them.
 */
import { parseDuration } from 'pawl';
import { covers } from './compare.ts';
import { isTable, valueAt, type Table } from './toml.ts';

/** By dotted name, as PD's API takes them. */
export type PdSettings = Record<string, unknown>;

/** Both operators copy these from a node's zone and host name to the stores on it, once PD names them. */
const LOCATION = ['zone', 'host'];
const LABELS = 'replication.location-labels';
const STRICT = 'replication.strictly-match-label';
const MERGE_KEYS = 'schedule.max-merge-region-keys';
const MERGE_SIZE = 'schedule.max-merge-region-size';
export const COPIES = 'replication.max-replicas';

const STORED = ['schedule', 'replication', 'pd-server', 'replication-mode', 'keyspace', 'micro-service'];
const NESTED = 'replication-mode.dr-auto-sync';
/** PD stores these too, but only their own `pd-ctl` commands change them. Each value is the API's name for the key. */
const BY_HAND: Partial<Record<string, string>> = {
  'schedule.schedulers': 'schedule.schedulers-v2',
  'label-property': 'label-property',
};
/** PD accepts these in its file for compatibility, and does not report them. */
const RETIRED = [
  'schedule.disable-raft-learner',
  'schedule.store-balance-rate',
  'pd-server.trace-region-flow',
];

function entriesOf(prefix: string, table: unknown): [string, unknown][] {
  return Object.entries(isTable(table) ? table : {}).flatMap(([key, value]): [string, unknown][] => {
    const name = `${prefix}.${key}`;
    if (name === NESTED) return entriesOf(name, value);
    if (RETIRED.includes(name)) return [];
    // PD turns each of these into its opposite.
    if (name.startsWith('schedule.disable-')) return [[name.replace('disable', 'enable'), !value]];
    return [[name, value]];
  });
}

/** What a revision says of the sections that PD stores. */
export function storedSettings(config: Table): PdSettings {
  const entries = STORED.flatMap((section) => entriesOf(section, config[section]));
  const all = { ...Object.fromEntries(entries), 'label-property': config['label-property'] };
  const text = JSON.stringify(all, (_, value: unknown) =>
    typeof value === 'bigint' ? Number(value) : value,
  );
  return JSON.parse(text) as PdSettings;
}

/** With `strictly-match-label`, PD would turn away every store, since a store gets its labels after it has joined. */
function mayLabel(config: Table, wanted: PdSettings = {}): boolean {
  return String(wanted[STRICT] ?? valueAt(config, STRICT)) !== 'true';
}

/** A new PD's configuration with the location labels, or undefined if the revision sets or rules them out. */
export function withLocationLabels(config: Table): Table | undefined {
  const { replication = {} } = config;
  if (!isTable(replication) || valueAt(config, LABELS) !== undefined || !mayLabel(config)) return undefined;
  return { ...config, replication: { ...replication, 'location-labels': LOCATION } };
}

/** PD's API has most booleans as strings, and lists of strings joined by commas. */
function inApiForm(value: unknown, live: unknown): unknown {
  if (typeof value === 'boolean' && typeof live !== 'boolean') return String(value);
  return Array.isArray(value) && typeof live === 'string' ? value.join(',') : value;
}

/** The API leaves a few settings out while they have one of these values. */
const ZEROS: unknown[] = [0, '', 'false'];

/** `mergeSize` is the value that `max-merge-region-size` is to have. */
function isInEffect(name: string, value: unknown, live: unknown, mergeSize: unknown): boolean {
  // For these two settings, PD reports the value that it worked out, not the value that it was given.
  if (name === MERGE_KEYS && value === 0) return live === Number(mergeSize) * 10_000;
  if (name === 'pd-server.dashboard-address' && value === 'auto') return live !== 'none';
  if (name === 'pd-server.dashboard-address' && live === `http://${String(value)}`) return true;
  if (live === undefined && ZEROS.includes(value)) return true;
  if (Array.isArray(live) && Array.isArray(value) && !(name in BY_HAND))
    return String(live) === String(value);
  const span = parseDuration(value);
  return span === undefined ? covers(live, value) : span === parseDuration(live);
}

export interface SettingsInput {
  wanted: PdSettings;
  /** The names that earlier revisions set, and this one does not. */
  dropped: string[];
  live: Table;
  /** PD's default configuration. Needed only with `dropped`. */
  defaults: Table;
}

export interface SettingsPlan {
  changes: PdSettings;
  /** The settings that differ and that PD's configuration API cannot change. */
  byHand: string[];
}

function defaultOf(name: string, { wanted, live, defaults }: SettingsInput): unknown {
  if (name === LABELS && mayLabel(live, wanted)) return LOCATION;
  const now = valueAt(live, name);
  if (isTable(now) || name in BY_HAND) return undefined;
  const zero = Array.isArray(now) ? [] : ZEROS.find((each) => typeof each === typeof now);
  return valueAt(defaults, name) ?? (now === 'true' ? 'false' : zero);
}

/** A setting that no revision has named stays as it is, except that a PD with no location labels gets them. */
export function planSettings(input: SettingsInput): SettingsPlan {
  const { wanted, dropped, live } = input;
  const unlabelled = valueAt(live, LABELS) === '' && mayLabel(live, wanted);
  const goal: PdSettings = {
    ...(unlabelled && { [LABELS]: LOCATION }),
    ...Object.fromEntries(dropped.map((name) => [name, defaultOf(name, input)])),
    ...wanted,
  };
  const mergeSize = goal[MERGE_SIZE] ?? valueAt(live, MERGE_SIZE);
  const plan: SettingsPlan = { changes: {}, byHand: [] };
  for (const [name, given] of Object.entries(goal)) {
    const now = valueAt(live, BY_HAND[name] ?? name);
    const value = inApiForm(given, now);
    if (given === undefined || isInEffect(name, value, now, mergeSize)) continue;
    if (name in BY_HAND) plan.byHand.push(name);
    else plan.changes[name] = value;
  }
  return plan;
}
