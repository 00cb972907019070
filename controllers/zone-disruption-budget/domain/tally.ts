/**
 * The budget's one count: which zones have pods down, and how many more may go.
 *
 * Guarantees, for any snapshot: a zone has an allowance only if every pod that is down, missing or reserved is known
 * to be in that zone, and spending the allowance leaves at most `maxUnavailable` such pods.
 */
import { some, type Outcome } from 'pawl';
import { RESERVATION_MS, standing, toStored, type Reservation } from './reservations.ts';
import type { BudgetStatus } from './resource.ts';
import { absentFrom, coveredSets, covers, isUp, type PodFacts, type Snapshot } from './snapshot.ts';

export interface Tally {
  status: BudgetStatus;
  reservations: Reservation[];
  /** How many pods of one zone may be down. */
  cap: number;
  /** The zones that have pods down, in byte order. */
  disrupted: string[];
  /** Whether a pod is down whose zone cannot be told. */
  uncertain: boolean;
  /** The pods that are down, as "web-0, web-3". */
  down: string;
}

type Counts = Map<string, number>;

function countByZone(pods: PodFacts[]): Counts {
  const counts: Counts = new Map();
  for (const { zone } of pods) if (zone !== undefined) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  return counts;
}

const sum = (numbers: Iterable<number>): number => [...numbers].reduce((all, each) => all + each, 0);

/**
 * Finds the zones of pods that are missing or have no node: those that have fewer pods than at the last count. If
 * that is true of several zones, each counts as disrupted, even if there are too few such pods to explain them all.
 */
function shortfalls(expectedBefore: Record<string, number>, seen: Counts, unplaced: number): Counts {
  const short = Object.entries(expectedBefore).map(
    ([zone, expected]) => [zone, Math.min(unplaced, expected - (seen.get(zone) ?? 0))] as const,
  );
  return new Map(short.filter(([, pods]) => pods > 0));
}

/** `reservations` replaces the stored ones, to count as if an eviction had been allowed, or had not. */
export function tally(snapshot: Snapshot, reservations?: Reservation[]): Tally {
  const { budget, now } = snapshot;
  const pods = snapshot.pods.filter((pod) => covers(budget, pod));
  const held = reservations ?? standing(budget.status, pods, now);
  const reserved = new Set(held.map(({ pod }) => pod.name));
  const down = pods.filter((pod) => !isUp(pod) || reserved.has(pod.name));

  // A replacement may get the budget's labels only once it is up, so a replica that is not covered has to be up.
  const sets = coveredSets(snapshot);
  const present = snapshot.pods.filter((pod) => isUp(pod) || covers(budget, pod));
  const absent = sets.map((set) => absentFrom(set, present));
  const missing = sum(absent.map(({ total }) => total));
  const unplaced = missing + down.filter(({ zone }) => zone === undefined).length;

  const [seen, seenDown] = [countByZone(pods), countByZone(down)];
  const short = shortfalls(budget.status.expectedPods, seen, unplaced);
  // The last count may be from before a scaling. A StatefulSet that keeps to one zone must have its gap there.
  const misplaced = sets.some((set, index) => {
    const [zone, other] = countByZone(pods.filter((pod) => pod.set === set.name)).keys();
    return !!absent[index]?.total && zone !== undefined && other === undefined && !short.has(zone);
  });
  const uncertain = misplaced || sum(short.values()) < unplaced;
  const zones = [...new Set([...seen.keys(), ...short.keys()])].sort();

  const replicas =
    sum(sets.map((set) => set.replicas)) + pods.filter((pod) => pod.replicated && !pod.terminating).length;
  const { maxUnavailable } = budget;
  const cap =
    typeof maxUnavailable === 'number'
      ? maxUnavailable
      : Math.ceil((parseInt(maxUnavailable) * replicas) / 100);

  const expected = (zone: string): number => (seen.get(zone) ?? 0) + (short.get(zone) ?? 0);
  const unhealthy = (zone: string): number => (seenDown.get(zone) ?? 0) + (short.get(zone) ?? 0);
  const healthy = (zone: string): number => expected(zone) - unhealthy(zone);
  const desired = (zone: string): number => Math.max(0, expected(zone) - cap);
  const disrupted = zones.filter((zone) => unhealthy(zone) > 0);
  const allowed = (zone: string): number =>
    uncertain || disrupted.some((other) => other !== zone) ? 0 : Math.max(0, healthy(zone) - desired(zone));
  const byZone = (count: (zone: string) => number): Record<string, number> =>
    Object.fromEntries(zones.map((zone) => [zone, count(zone)]));

  const names = [...down.map(({ name }) => name), ...absent.flatMap((each) => each.names)].sort();
  return {
    status: {
      expectedPods: byZone(expected),
      desiredHealthy: byZone(desired),
      currentHealthy: byZone(healthy),
      currentUnhealthy: byZone(unhealthy),
      disruptionsAllowed: byZone(allowed),
      ...toStored(held),
    },
    reservations: held,
    cap,
    disrupted,
    uncertain,
    down: some(names, down.length + missing),
  };
}

/** A budget that has been counted is Settled whatever it allows, since refusing is its job. */
export function outcomeOf({ status, reservations, disrupted, uncertain, down }: Tally, now: number): Outcome {
  const expiry = Math.min(...reservations.map(({ at }) => at + RESERVATION_MS));
  const settled = (cause: string, reason: string): Outcome => ({
    state: 'Settled',
    cause,
    reason,
    details: uncertain || disrupted.length > 0 ? [`Down or about to be: ${down}`] : [],
    // No watch sees a reservation expire.
    recheckMs: Number.isFinite(expiry) ? Math.min(Math.max(1, expiry - now), RESERVATION_MS) : undefined,
  });
  if (uncertain)
    return settled('UnknownZone', 'No pod may be disrupted: a pod is down, and its zone is unknown');
  if (disrupted.length > 1)
    return settled('ZonesDisrupted', `No pod may be disrupted: ${some(disrupted)} have pods down`);
  if (disrupted.length === 1)
    return settled('ZoneDisrupted', `${some(disrupted)} has pods down, so no other zone may be disrupted`);
  if (Object.keys(status.expectedPods).length === 0)
    return settled('NoPods', 'The selector covers no pod on a node with a zone label');
  return settled('Healthy', 'No pod is down');
}
