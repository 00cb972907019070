/**
 * Changing a machine type. Each component has two slots for pools, and moves from one to the other. Every decision
 * follows from the pools, the operator's objects and the pods, so there is no progress to store or to lose.
 */
import { isDeleting } from 'pawl';
import type { Placement, Slot } from './blueprint.ts';
import { waitFor, type Wait } from './graph.ts';
import type { LiveDatabase } from './holds.ts';
import { placementOf, type Shape } from './pools.ts';
import { COMPONENTS, type PerComponent } from './schema.ts';
import type { DatabasePod } from './versions.ts';

/** A root disk that the spec does not name may have any size. */
function fits(wanted: Shape, { machineType = wanted.machineType, rootDiskGiB }: Shape): boolean {
  return machineType === wanted.machineType && (wanted.rootDiskGiB ?? rootDiskGiB) === rootDiskGiB;
}

/** The slot for pools of the wanted shape. It is `blocked` while pools of an earlier change are still in it. */
export function chooseSlot(
  wanted: Shape,
  existing: Record<Slot, Shape[]>,
  inUse: Slot = 'a',
): { slot: Slot; blocked: boolean } {
  const other = inUse === 'a' ? 'b' : 'a';
  const suitable = ([inUse, other] as const).filter((each) =>
    existing[each].every((one) => fits(wanted, one)),
  );
  const slot = suitable.find((each) => existing[each].length > 0) ?? suitable[0];
  return { slot: slot ?? other, blocked: !slot };
}

export function slotOfPod({ spec }: DatabasePod): Slot | undefined {
  return placementOf(spec.tolerations)?.slot;
}

/** The pods, those that are ending included, that are not in `slot`. */
function podsOutside(pods: DatabasePod[], slot: Slot | undefined): DatabasePod[] {
  return pods.filter((pod) => slot && (slotOfPod(pod) ?? slot) !== slot);
}

/** It will never start where it is, so deleting it disrupts nothing. */
function isStranded(pod: DatabasePod): boolean {
  const backsOff = pod.status?.containerStatuses?.some(
    ({ name, state }) =>
      COMPONENTS.some((each) => each === name) && state?.waiting?.reason?.endsWith('BackOff'),
  );
  return !isDeleting(pod) && (!pod.spec.nodeName || backsOff === true);
}

/**
 * The stranded pods that operator v1 would make again in `slot`. It moves pods from the last to the first, and makes one
 * that it has not come to in the old slot, so deleting that one would never end.
 */
export function strandedToFree(pods: DatabasePod[], slot: Slot | undefined): DatabasePod[] {
  const ordinal = ({ metadata }: DatabasePod): number => Number(/\d+$/.exec(metadata.name)?.[0]);
  const arrived = pods.filter((pod) => slotOfPod(pod) === slot).map(ordinal);
  return podsOutside(pods, slot).filter((pod) => isStranded(pod) && ordinal(pod) > Math.max(-1, ...arrived));
}

/** The stores that PD still calls Up though their pods have stopped. That lasts 20 s, and operator v1 believes PD. */
export function unnoticedStops(up: string[], pods: DatabasePod[]): string[] {
  const stopped = pods.filter((pod) => isDeleting(pod) || isStranded(pod) || pod.status?.phase === 'Pending');
  return stopped.map(({ metadata }) => metadata.name).filter((name) => up.includes(name));
}

export interface Destination extends Placement {
  /** Why its pools cannot take pods yet. */
  lacking?: string;
}

interface Situation {
  destinations: Partial<PerComponent<Destination>>;
  live: LiveDatabase;
  pods: PerComponent<DatabasePod[]>;
  /** Why the database is not healthy and at rest. */
  unrest?: string;
  /** While there are any, the operator would take a second store down. */
  unnoticed?: string[];
  /** The operator moves a pod that cannot start before it moves the others. */
  restartsBrokenPods?: boolean;
}

export interface Moves {
  placements: Partial<PerComponent<Placement>>;
  /** Some pod is yet to move to its placement. */
  moving: boolean;
  wait?: Wait;
}

/** One component moves at a time, since operator v2 would restart a pod of each at once. */
export function decideMoves(situation: Situation): Moves {
  const { destinations, live, pods, unrest, unnoticed = [], restartsBrokenPods } = situation;
  const placements: Moves['placements'] = {};
  const holds: Wait[] = [];
  let mover = COMPONENTS.find((each) => podsOutside(pods[each], live[each]?.placement?.slot).length > 0);
  for (const component of COMPONENTS) {
    const [from, to] = [live[component]?.placement, destinations[component]];
    placements[component] = to ? { slot: to.slot, arm: to.arm } : from;
    if (!from || !to || from.slot === to.slot) continue;
    // Turning back does not wait for a healthy database, since the move may be what makes it unhealthy. Nor does a
    // move away from pools in which a pod cannot start, if the operator would move that pod before a healthy one.
    const turnsBack = pods[component].some((pod) => slotOfPod(pod) === to.slot);
    const escapes = (restartsBrokenPods || live[component]?.restarting) && pods[component].some(isStranded);
    const queued = mover && mover !== component ? `${mover} moves first` : undefined;
    const [stopped] = component === 'tikv' ? unnoticed : [];
    const unseen = stopped && `PD has not noticed yet that ${stopped} has stopped`;
    const why = to.lacking ?? unseen ?? (turnsBack ? undefined : (queued ?? (escapes ? undefined : unrest)));
    if (why) {
      placements[component] = from;
      holds.push(waitFor('Moving', `${component} has not begun to move to its new pools: ${why}`));
    } else mover = component;
  }
  const left = mover ? podsOutside(pods[mover], placements[mover]?.slot).length : 0;
  const progress = mover && waitFor('Moving', `${mover} is moving to its new pools, with ${left} pods to go`);
  return { placements, moving: mover !== undefined, wait: progress ?? holds[0] };
}
