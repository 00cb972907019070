/** What PD says of a database. */
import { some } from '../text.ts';

export interface PdReport {
  members: { name: string; healthy: boolean }[];
  leader?: string;
  /** Absent until TiKV has bootstrapped. Tombstones, which are stores long removed, are left out. */
  stores?: { id?: string; address: string; state: string }[];
  maxReplicas: number;
}

export function storesIn(report: PdReport, matches: (state: string) => boolean): string[] {
  return (report.stores ?? [])
    .filter(({ state }) => matches(state))
    .map(({ address }) => address.split('.')[0] ?? '');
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
