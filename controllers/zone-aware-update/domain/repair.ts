/** Chooses which unready old pods to replace, by the rules under "Repairs" in the docs. It never chooses a ready pod. */
import { birthsOf, downBefore, downSince, failedAfter, shortUid } from './outage.ts';
import { isAvailable, isUpdated, zonesOf, type ZonedPod } from './snapshot.ts';
import type { Rollout } from './status.ts';
import { awaitCreation, awaitPods, faultOf, named, wait, type Wait } from './wait.ts';

/** How long a pod gets to recover, start or stop by itself, before a repair stops waiting for it. */
const PATIENCE_MS = 30_000;

export interface Choice {
  /** Absent for pods that were never scheduled. */
  zone?: string;
  /** The candidates are not ready, so replacing them takes nothing down. */
  repair: boolean;
  /** The new revision cannot be what broke the candidates, so no alarm or query pauses this batch. */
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
  // An outage that began before the new revision can reach more pods, above all the pods of an abandoned revision.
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

/** The time at which a pod will have been down for `PATIENCE_MS`. */
function lastingFrom(pod: ZonedPod): number {
  return downSince(pod) + PATIENCE_MS;
}

/** The time from which a pod may be repaired whatever the gates say, because the new revision cannot have broken it. */
function blamelessFrom(
  rollout: Rollout,
  outage: Set<string>,
  activeZone?: string,
): (pod: ZonedPod) => number {
  const { set } = rollout;
  const [births, begun] = [birthsOf(rollout), hasBegun(rollout)];
  // If the rollout has begun but no new pod exists just now, assume that the revision had a pod before any failure.
  const firstBirth = begun && births.length === 0 ? -Infinity : Math.min(...births);
  return (pod) => {
    if (set.updateRevision === set.currentRevision) return -Infinity;
    if (!outage.has(shortUid(pod))) return downSince(pod) < firstBirth ? lastingFrom(pod) : Infinity;
    // Wait out a short failure if the repair would begin the rollout in a later zone, or if the pod had recovered.
    const inTurn = begun || isAbandoned(rollout, pod) || isInZone(pod, activeZone);
    return inTurn && !failedAfter(births, pod) ? -Infinity : lastingFrom(pod);
  };
}

/** Waits for every new pod to be available before another repair: the new revision may be what broke the old pods. */
function awaitProof(rollout: Rollout, underway: ReadonlySet<string>): Wait | undefined {
  const { set, pods } = rollout;
  const unproven = pods.filter((pod) => pod.terminating || isUpdated(set, pod));
  // The reason names the old pods too, since a new pod may be unready only because they are down.
  const awaited = unproven.every(({ ready }) => ready) ? unproven : pods;
  return awaitPods(rollout, awaited) ?? awaitRecreation(rollout, underway);
}

function repairInTurn(rollout: Rollout, { down, activeZone }: Damage, outOfTurn: ZonedPod[]): Wait | Choice {
  const oneZone = zonesOf(down).length <= 1;
  const due = down.filter((pod) => outOfTurn.includes(pod) || (oneZone && isInZone(pod, activeZone)));
  if (due.length > 0) return firstGroup(rollout, due);
  const why = oneZone ? ` before updating ${activeZone ?? ''}` : ': several zones are affected';
  return wait('UnreadyOldPods', `Waiting for ${named(down)} to be ready${why}${faultOf(down)}`);
}

function hasBegun({ update: { spec, status }, set }: Rollout): boolean {
  return !spec.dryRun && status.updateRevision === set.updateRevision && status.updateStep > 0;
}

/** Waits at most `PATIENCE_MS`, because a member of a quorum cannot be ready until enough of its peers are repaired. */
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

/** No wait under OrderedReady: Kubernetes creates no pod while a lower ordinal is down, so the repair must go first. */
function awaitRecreation(rollout: Rollout, underway: ReadonlySet<string>): Wait | undefined {
  return rollout.set.ordered || !hasBegun(rollout) ? undefined : awaitCreation(rollout, underway);
}

/** Whether an old pod's revision is abandoned: neither the StatefulSet's currentRevision nor its updateRevision. */
export function isAbandoned({ set }: Rollout, { revision }: ZonedPod): boolean {
  return revision !== set.currentRevision;
}

/** A pod that was never scheduled counts as being in every zone. */
function isInZone(pod: ZonedPod, zone?: string): boolean {
  return pod.node === undefined || pod.zone === zone;
}

/** The first zone's pods. An abandoned revision's pods come before all others, which may be down only because of them. */
function firstGroup(rollout: Rollout, down: ZonedPod[]): Choice {
  const abandoned = down.filter((pod) => isAbandoned(rollout, pod));
  const pods = abandoned.length > 0 ? abandoned : down;
  const zone = pods.some(({ node }) => node === undefined) ? undefined : zonesOf(pods)[0];
  return { zone, repair: true, candidates: pods.filter((pod) => pod.zone === zone) };
}
