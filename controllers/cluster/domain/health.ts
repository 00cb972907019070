/** Whether SQL can be served, and apart from that, whether any replica is missing. */
import { some } from 'pawl';
import type { Health, Problem } from './graph.ts';
import { storeName, type PdAnswer, type PdReport, type Store } from './pd.ts';
import type { PerComponent } from './schema.ts';

export type ReplicaCounts = PerComponent<{ replicas: number; ready: number }>;

/** PD calls an Up store Disconnected after this long without a heartbeat, but never an Offline one. */
const SILENCE_MS = 20_000;

/** An Offline store still serves while it hands over its data. A failed store with no regions is not counted. */
export function failedStores(stores: Store[]): Store[] {
  const counted = stores.some(({ regions }) => regions);
  const lastHeard = Math.max(...stores.map(({ heardAt = 0 }) => heardAt));
  const serves = ({ state, heardAt = lastHeard }: Store): boolean =>
    state === 'Up' || (state === 'Offline' && lastHeard - heardAt <= SILENCE_MS);
  return stores.filter((store) => !serves(store) && !(counted && store.regions === 0));
}

/** The most copies of one region that can be on `failed`, given that PD spreads them over zones as evenly as it can. */
function copiesLost({ stores = [], replication }: PdReport, failed: Store[], copies: number): number {
  const [label = ''] = (replication?.['location-labels'] ?? '').split(',');
  const zoneOf = ({ labels }: Store): string | undefined => labels?.[label];
  if (!stores.every(zoneOf)) return failed.length;
  const zones = [...new Set(stores.map(zoneOf))];
  const held = (among: Store[], limit: number): number =>
    zones.reduce(
      (sum, zone) => sum + Math.min(limit, among.filter((each) => zoneOf(each) === zone).length),
      0,
    );
  let perZone = 1;
  while (held(stores, perZone) < copies) perZone++;
  return held(failed, perZone);
}

export function storageOutage(report: PdReport): Problem | undefined {
  const { members, leader, stores, maxReplicas } = report;
  const healthy = members.filter((member) => member.healthy).length;
  if (!leader) return { reason: 'PDUnhealthy', message: 'PD has no leader' };
  if (healthy * 2 <= members.length)
    return {
      reason: 'PDUnhealthy',
      message: `PD has no quorum: ${healthy} of ${members.length} members are healthy`,
    };
  if (!stores?.length) return { reason: 'TiKVUnavailable', message: 'TiKV has not bootstrapped' };
  const failed = failedStores(stores);
  const copies = Math.min(maxReplicas, stores.length);
  if (copiesLost(report, failed, copies) * 2 < copies) return undefined;
  const message = `Without ${some(failed.map(storeName))}, some data may lack a majority of its copies`;
  return { reason: 'TiKVUnavailable', message };
}

function faultsOf(counts: ReplicaCounts, pd: PdAnswer): Problem[] {
  const report = 'unreachable' in pd ? undefined : pd;
  const stores = report?.stores ?? [];
  const short = (
    component: keyof ReplicaCounts,
    working = Infinity,
    ailing: string[] = [],
  ): string | undefined => {
    const { replicas, ready } = counts[component];
    const count = Math.min(ready, working);
    if (count >= replicas && ailing.length === 0) return undefined;
    const names = ailing.length > 0 ? ` (${some(ailing)} failed)` : '';
    return `${component} has ${count} of ${replicas} working replicas${names}`;
  };
  const sick = (report?.members ?? []).filter(({ healthy }) => !healthy).map(({ name }) => name);
  const up = stores.filter(({ state }) => state === 'Up').length;
  const messages = {
    PDDegraded: short('pd', report && report.members.length - sick.length, sick),
    TiKVDegraded: short('tikv', report && up, failedStores(stores).map(storeName)),
    TiDBDegraded: short('tidb'),
  };
  return Object.entries(messages).flatMap(([reason, message]) => (message ? { reason, message } : []));
}

/** SQL needs a majority of PD, a majority of the copies of all data, and one TiDB. */
export function healthOf(counts: ReplicaCounts, pd: PdAnswer): Health {
  const faults = faultsOf(counts, pd);
  const none = (component: keyof ReplicaCounts, reason: string): Problem | undefined =>
    counts[component].ready > 0
      ? undefined
      : { reason, message: `${component} has 0 of ${counts[component].replicas} ready replicas` };
  const noPods = none('tikv', 'TiKVUnavailable') ?? none('tidb', 'TiDBUnavailable');
  if (!('unreachable' in pd)) return { outage: storageOutage(pd) ?? noPods, faults };

  const silence = { reason: 'PDUnreachable', message: `PD does not answer: ${pd.unreachable}` };
  const down = pd.down === true || counts.pd.ready * 2 <= counts.pd.replicas;
  // If PD is not known to be down, the fault may be on Pawl's route to PD, which SQL clients do not use.
  return { outage: down ? silence : noPods, doubt: silence, faults };
}
