/**
 * The rollout's one decision: what may be deleted now.
 *
 * Guarantees, for any snapshot:
 * - a ready pod is chosen only when every replica exists, is ready and is not terminating, and all but the
 *   candidates have been ready for minReadySeconds;
 * - a ready pod is chosen only if each budget that covers it has room for it;
 * - the choice lies in one zone, and holds only old pods.
 */
import { some } from 'pawl';
import { withinBudgets } from './budget.ts';
import { readPolicy, type Policy } from './policy.ts';
import { chooseRepair, isAbandoned, type Choice } from './repair.ts';
import { isAvailable, oldPods, ordinal, zonesOf, type Snapshot, type UpdateFacts } from './snapshot.ts';
import { finishIsRecorded, type Rollout } from './status.ts';
import { awaitCreation, awaitPods, awaitScaleDown, named, wait, type Wait } from './wait.ts';

export type Replace = Choice & { type: 'replace'; rollout: Rollout; policy: Policy };

export type Plan =
  | { type: 'invalid'; problem: string }
  | { type: 'finish' | 'settled'; rollout: Rollout }
  | (Wait & { rollout?: Rollout })
  | Replace;

/**
 * `underway` names the pods that an interrupted attempt at the current batch has already deleted. Those
 * pods do not hold up the rest of the batch, although they are missing or starting.
 */
export function plan(snapshot: Snapshot, underway: ReadonlySet<string> = new Set()): Plan {
  const { update, set } = snapshot;
  if (update.deleting) return wait('Deleting', 'Waiting for finalizers: this resource is being deleted');
  const policy = readPolicy(update.spec);
  if ('problem' in policy) return { type: 'invalid', problem: policy.problem };

  const subject = `StatefulSet ${update.spec.statefulset ?? ''}`;
  const elder = snapshot.rivals.find((rival) => !rival.deleting && isOlder(rival, update));
  if (elder) {
    return wait(
      'Superseded',
      `The older ZoneAwareUpdate ${elder.name} drives ${subject}: delete one of the two`,
    );
  }
  if (!set || set.deleting) return wait('StatefulSetNotFound', `Waiting for ${subject} to be created`);
  if (!set.onDelete && !update.spec.dryRun) {
    return wait('WrongUpdateStrategy', `${subject} needs spec.updateStrategy.type set to OnDelete`);
  }
  if (!set.observed) return wait('StatefulSetLagging', `Waiting for Kubernetes to observe ${subject}`);

  const pods = snapshot.pods.toSorted((a, b) => ordinal(b) - ordinal(a));
  const rollout = { ...snapshot, set, pods };
  const next = decide({ ...rollout, pods: pods.filter(({ name }) => !underway.has(name)) }, underway);
  if (next === 'finish' || next === 'settled') return { type: next, rollout };
  return 'candidates' in next ? { type: 'replace', rollout, policy, ...next } : { ...next, rollout };
}

/** Timestamps are whole seconds, so the name breaks ties. */
function isOlder(a: UpdateFacts, b: UpdateFacts): boolean {
  return a.createdAt === b.createdAt ? a.name < b.name : a.createdAt < b.createdAt;
}

function decide(rollout: Rollout, underway: ReadonlySet<string>): Wait | Choice | 'finish' | 'settled' {
  const { set, pods } = rollout;
  const old = oldPods(set, pods);
  // Outside a rollout, pods that are missing or unready are ignored.
  if (old.length === 0 && finishIsRecorded(rollout)) return 'settled';

  const incomplete = awaitCreation(rollout, underway) ?? awaitScaleDown(rollout);
  if (old.length === 0) {
    // After a rollback, pods need not wait out minReadySeconds: every pod has run this revision before.
    const proven = set.currentRevision === set.updateRevision;
    const awaited = proven ? pods.filter(({ ready, terminating }) => !ready || terminating) : pods;
    return awaitPods(rollout, awaited) ?? incomplete ?? 'finish';
  }

  const staying = old.filter(({ terminating }) => !terminating);
  const lost = staying.filter(({ node, zone }) => node !== undefined && zone === undefined);
  if (lost.length > 0) {
    const nodes = some([...new Set(lost.map(({ node }) => node ?? ''))]);
    return wait('UnknownZone', `The zone of ${named(lost)} is unknown: give node ${nodes} a zone label`);
  }

  const [activeZone] = zonesOf(old);
  const down = staying.filter(({ ready }) => !ready);
  if (down.length > 0) return chooseRepair(rollout, { down, activeZone, underway });

  // Pods of an abandoned revision need not wait out minReadySeconds. Those that are not yet available are replaced first.
  const inZone = staying.filter(({ zone }) => zone === activeZone);
  const unproven = inZone.filter((pod) => isAbandoned(rollout, pod) && !isAvailable(rollout, pod));
  const others = pods.filter((pod) => !unproven.includes(pod));
  const pending = awaitPods(rollout, others) ?? incomplete;
  if (pending) return pending;
  if (!set.allReady && underway.size === 0) {
    return wait('WaitingForPods', `Waiting for StatefulSet ${set.name} to report all of its pods ready`);
  }
  const choice = { zone: activeZone, repair: false, candidates: unproven.length > 0 ? unproven : inZone };
  const candidates = withinBudgets(rollout.budgets ?? [], choice, underway.size);
  return typeof candidates === 'string' ? wait('WaitingForBudget', candidates) : { ...choice, candidates };
}
