/** Which of the old pods that are down may be replaced. It never chooses a ready pod. */
import { downBefore, shortUid } from './outage.ts';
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

export function chooseRepair(rollout: Rollout, damage: Damage): Wait | Choice {
  const { set } = rollout;
  const rollback = set.updateRevision === set.currentRevision;
  const outage = downBefore(rollout);
  const blameless = damage.down.filter((pod) => rollback || outage.has(shortUid(pod)));
  if (blameless.length > 0) return endOutage(rollout, { ...damage, down: blameless });
  return repairInTurn(rollout, damage, outage.size > 0);
}

/** For pods that the new revision did not break. They may be in any zone, and their peers may be down too. */
function endOutage(rollout: Rollout, { down, activeZone, underway }: Damage): Wait | Choice {
  const begun = hasBegun(rollout);
  const last = begun ? (awaitLastBatch(rollout) ?? awaitRecreation(rollout, underway)) : undefined;
  if (last) return last;

  const choice = firstGroup(rollout, down);
  // A short failure in a later zone is no reason to begin there.
  const until = Math.min(...choice.candidates.map((pod) => pod.since ?? pod.createdAt)) + PATIENCE_MS;
  const inTurn = choice.candidates.some((pod) => isInTurn(rollout, pod, activeZone));
  if (!begun && !inTurn && until > rollout.now) return { ...awaitTurn(down, activeZone), until };
  return { ...choice, skipsGates: true };
}

/** For pods that failed after the new revision began. It may be the cause, so its own pods must be well. */
function repairInTurn(
  rollout: Rollout,
  { down, activeZone, underway }: Damage,
  inOutage: boolean,
): Wait | Choice {
  const { set, pods } = rollout;
  const unproven = pods.filter((pod) => pod.terminating || isUpdated(set, pod));
  // The reason names the old pods too, since a new pod may be unready for want of them.
  const awaited = unproven.every(({ ready }) => ready) ? unproven : pods;
  const pending = awaitPods(rollout, awaited) ?? awaitRecreation(rollout, underway);
  if (pending) return pending;

  // An outage that is older than the revision may go on spreading, and so may an abandoned revision's fault.
  const oneZone = zonesOf(down).length <= 1;
  const due = down.filter(
    (pod) => inOutage || isAbandoned(rollout, pod) || (oneZone && isInTurn(rollout, pod, activeZone)),
  );
  if (due.length > 0) return firstGroup(rollout, due);
  if (oneZone) return awaitTurn(down, activeZone);
  return wait('UnreadyOldPods', `Waiting for ${named(down)} to be ready: several zones are affected`);
}

function hasBegun({ update: { spec, status }, set }: Rollout): boolean {
  return !spec.dryRun && status.updateRevision === set.updateRevision && status.updateStep > 0;
}

/** The wait is limited, because a member of a quorum cannot be ready until enough of its peers are repaired. */
function awaitLastBatch(rollout: Rollout): Wait | undefined {
  const { set, pods, now } = rollout;
  const patientUntil = (pod: ZonedPod): number => (pod.stopsAt ?? pod.createdAt) + PATIENCE_MS;
  const busy = pods.filter(
    (pod) =>
      (pod.terminating || (isUpdated(set, pod) && !isAvailable(rollout, pod))) && patientUntil(pod) > now,
  );
  const pending = awaitPods(rollout, busy);
  if (!pending) return undefined;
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

function isInTurn(rollout: Rollout, pod: ZonedPod, activeZone?: string): boolean {
  return pod.node === undefined || pod.zone === activeZone || isAbandoned(rollout, pod);
}

function awaitTurn(down: ZonedPod[], activeZone = ''): Wait {
  return wait('UnreadyOldPods', `Waiting for ${named(down)} to be ready before updating ${activeZone}`);
}

/** An abandoned revision's pods go first, since the others may only be missing them. Then it goes by zone. */
function firstGroup(rollout: Rollout, down: ZonedPod[]): Choice {
  const abandoned = down.filter((pod) => isAbandoned(rollout, pod));
  const pods = abandoned.length > 0 ? abandoned : down;
  const zone = pods.some(({ node }) => node === undefined) ? undefined : zonesOf(pods)[0];
  return { zone, repair: true, candidates: pods.filter((pod) => pod.zone === zone) };
}
