/** What PD says of a database. */
import { some } from 'pawl';
import type { Warning } from './resource.ts';

export interface Store {
  id?: string;
  address: string;
  state: string;
  version?: string;
  labels?: Partial<Record<string, string>>;
  /** How many regions have a copy on it. */
  regions?: number;
  /** Its last heartbeat, on PD's clock. */
  heardAt?: number;
  /** The present leader has had no heartbeat from it. `heardAt` is then the time that an earlier leader saved. */
  unheard?: boolean;
}

export interface PdReport {
  /** `version` is the one that a member last started in, whether or not it runs now. */
  members: { name: string; healthy: boolean; version?: string }[];
  leader?: string;
  /** Absent until TiKV has bootstrapped. Tombstones, which are stores long removed, are left out. */
  stores?: Store[];
  maxReplicas: number;
  /** The `replication` section of PD's configuration, as its API gives it. */
  replication?: { 'location-labels'?: string };
}

/** PD's answer, or why there is none. `down` means that PD itself has failed, not the route to it. */
export type PdAnswer = PdReport | { unreachable: string; down?: boolean };

/** PD saves the time of a store's heartbeat every 5 minutes. The rest allows for clocks that differ. */
const SAVED_HEARTBEAT_MS = 7 * 60_000;

/** Whether the store may only look silent because PD's leader has just changed. */
export function mayBeAlive({ state, unheard, heardAt = 0 }: Store, now: number): boolean {
  return unheard === true && state !== 'Up' && now - heardAt < SAVED_HEARTBEAT_MS;
}

export function storeName({ address }: Store): string {
  return address.split('.')[0] ?? '';
}

export function storesIn(report: PdReport, matches: (state: string) => boolean): string[] {
  return (report.stores ?? []).filter(({ state }) => matches(state)).map(storeName);
}

/** Only the operator can label a store, and only with what its node has. */
export function unlabelledStores({ stores = [], replication }: PdReport): Warning[] {
  const missing = (replication?.['location-labels'] ?? '')
    .split(',')
    .filter((label) => label && stores.some(({ state, labels }) => state === 'Up' && !labels?.[label]));
  if (missing.length === 0) return [];
  const fix = 'TiDB Operator sets it from the node’s labels, and must be allowed to read nodes';
  const message = `A store has no ${missing.join(' or ')} label yet, so PD cannot keep copies apart by it. ${fix}`;
  return [{ reason: 'StoresUnlabelled', message }];
}

export function whyUnhealthy(report: PdReport, replicas: { pd: number; tikv: number }): string | undefined {
  const { members, leader, stores } = report;
  const ailing = members.filter(({ healthy }) => !healthy).map(({ name }) => name);
  const up = storesIn(report, (state) => state === 'Up').length;
  if (members.length !== replicas.pd) return `PD has ${members.length} of ${replicas.pd} members`;
  if (ailing.length > 0) return `PD reports ${some(ailing)} unhealthy`;
  if (!leader) return 'PD has no leader';
  if (!stores) return 'TiKV has not bootstrapped';
  return up < replicas.tikv ? `${up} of ${replicas.tikv} TiKV stores are Up` : undefined;
}
