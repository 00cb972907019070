/** Which of the old pods that are down may be replaced. It never chooses a ready pod. */
import { birthsOf, downBefore, downSince, failedAfter, shortUid } from './outage.ts';
import { isAvailable, isUpdated, zonesOf, type ZonedPod } from './snapshot.ts';
import type { Rollout } from './status.ts';
import { awaitCreation, awaitPods, named, wait, type Wait } from './wait.ts';

/** How long a pod gets to recover, start or stop by itself, before the repair of an outage goes on without it. */
const PATIENCE_MS = 30_000;

export interface Choice {
  /** Absent for pods that were never scheduled. */
  zone?: string;
  /** The candidates are not ready, so replacing them takes nothing down. */
  repair: boolean;
  /** The new revision cannot be what broke the candidates, so no alarm or query holds them. */
  skipsGates?: true;
  /** Highest ordinal first. */
  candidates: ZonedPod[];
}

export interface Damage {
  /** Old pods that are neither ready nor terminating. There is at least one. */
  down: ZonedPod[];
  activeZone?: string;
  underway: ReadonlySet<string>;
}

/** A pod, and the time from which a rule lets it be repaired. */
type Due = [pod: ZonedPod, at: number];

export function chooseRepair(rollout: Rollout, damage: Damage): Wait | Choice {
  const { down, activeZone, underway } = damage;
  const outage = downBefore(rollout);
  const dueBy = (rule: (pod: ZonedPod) => number): Due[] => down.map((pod) => [pod, rule(pod)]);
  const blameless = dueBy(blamelessFrom(rollout, outage, activeZone));
  // An outage that is older than the revision may go on spreading, most of all among an abandoned revision's pods.
  const spreading = dueBy((pod) =>
    outage.size > 0 && isAbandoned(rollout, pod) ? lastingFrom(pod) : Infinity,
  );
  const outOfTurn = dueBy((pod) =>
    outage.size > 0 || isAbandoned(rollout, pod) ? lastingFrom(pod) : Infinity,
  );
  const due = (rule: Due[]): ZonedPod[] => rule.filter(([, at]) => at <= rollout.now).map(([pod]) => pod);

  function choose(): Wait | Choice {
    if (due(blameless).length > 0)
      return (
        awaitLastBatch(rollout, underway) ?? { ...firstGroup(rollout, due(blameless)), skipsGates: true }
      );
    if (due(spreading).length > 0)
      return awaitLastBatch(rollout, underway) ?? firstGroup(rollout, due(spreading));
    return awaitProof(rollout, underway) ?? repairInTurn(rollout, damage, due(outOfTurn));
  }

  const next = choose();
  if ('candidates' in next) return next;
  const times = [...blameless, ...outOfTurn].map(([, at]) => at).filter((at) => at > rollout.now);
  const until = Math.min(next.until ?? Infinity, ...times);
  return Number.isFinite(until) ? { ...next, until } : next;
}

/** From when a pod's failure is more than a short one. */
function lastingFrom(pod: ZonedPod): number {
  return downSince(pod) + PATIENCE_MS;
}

/** From when a pod may be repaired past the gates, because the new revision cannot be what broke it. */
function blamelessFrom(
  rollout: Rollout,
  outage: Set<string>,
  activeZone?: string,
): (pod: ZonedPod) => number {
  const { set } = rollout;
  const [births, begun] = [birthsOf(rollout), hasBegun(rollout)];
  // A first pod that is missing for the moment has been created all the same.
  const firstBirth = begun && births.length === 0 ? -Infinity : Math.min(...births);
  return (pod) => {
    if (set.updateRevision === set.currentRevision) return -Infinity;
    if (!outage.has(shortUid(pod))) return downSince(pod) < firstBirth ? lastingFrom(pod) : Infinity;
    // A short failure is no reason to begin in a later zone, nor proof that a pod which had recovered is still broken.
    const inTurn = begun || isAbandoned(rollout, pod) || isInZone(pod, activeZone);
    return inTurn && !failedAfter(births, pod) ? -Infinity : lastingFrom(pod);
  };
}

/** The new revision may be what broke the old pods, so its own pods must be available before it gets any more. */
function awaitProof(rollout: Rollout, underway: ReadonlySet<string>): Wait | undefined {
  const { set, pods } = rollout;
  const unproven = pods.filter((pod) => pod.terminating || isUpdated(set, pod));
  // The reason names the old pods too, since a new pod may be unready for want of them.
  const awaited = unproven.every(({ ready }) => ready) ? unproven : pods;
  return awaitPods(rollout, awaited) ?? awaitRecreation(rollout, underway);
}

function repairInTurn(rollout: Rollout, { down, activeZone }: Damage, outOfTurn: ZonedPod[]): Wait | Choice {
  const oneZone = zonesOf(down).length <= 1;
  const due = down.filter((pod) => outOfTurn.includes(pod) || (oneZone && isInZone(pod, activeZone)));
  if (due.length > 0) return firstGroup(rollout, due);
  const why = oneZone ? ` before updating ${activeZone ?? ''}` : ': several zones are affected';
  return wait('UnreadyOldPods', `Waiting for ${named(down)} to be ready${why}`);
}

function hasBegun({ update: { spec, status }, set }: Rollout): boolean {
  return !spec.dryRun && status.updateRevision === set.updateRevision && status.updateStep > 0;
}

/** The wait is limited, because a member of a quorum cannot be ready until enough of its peers are repaired. */
function awaitLastBatch(rollout: Rollout, underway: ReadonlySet<string>): Wait | undefined {
  if (!hasBegun(rollout)) return undefined;
  const { set, pods, now } = rollout;
  const patientUntil = (pod: ZonedPod): number => (pod.stopsAt ?? pod.createdAt) + PATIENCE_MS;
  const busy = pods.filter(
    (pod) =>
      (pod.terminating || (isUpdated(set, pod) && !isAvailable(rollout, pod))) && patientUntil(pod) > now,
  );
  const pending = awaitPods(rollout, busy);
  if (!pending) return awaitRecreation(rollout, underway);
  const until = Math.max(...busy.map(patientUntil));
  return pending.until !== undefined && pending.until < until ? pending : { ...pending, until };
}

/** Under OrderedReady, Kubernetes creates no pod while an earlier one is down, so the repair has to go first. */
function awaitRecreation(rollout: Rollout, underway: ReadonlySet<string>): Wait | undefined {
  return rollout.set.ordered || !hasBegun(rollout) ? undefined : awaitCreation(rollout, underway);
}

/** Its revision is neither the last one that every pod ran, nor the wanted one. */
export function isAbandoned({ set }: Rollout, { revision }: ZonedPod): boolean {
  return revision !== set.currentRevision;
}

/** A pod that was never scheduled counts as being in every zone. */
function isInZone(pod: ZonedPod, zone?: string): boolean {
  return pod.node === undefined || pod.zone === zone;
}

/** An abandoned revision's pods go first, since the others may only be missing them. Then it goes by zone. */
function firstGroup(rollout: Rollout, down: ZonedPod[]): Choice {
  const abandoned = down.filter((pod) => isAbandoned(rollout, pod));
  const pods = abandoned.length > 0 ? abandoned : down;
  const zone = pods.some(({ node }) => node === undefined) ? undefined : zonesOf(pods)[0];
  return { zone, repair: true, candidates: pods.filter((pod) => pod.zone === zone) };
}
