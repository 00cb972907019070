/**
 * A reservation counts a pod as down from when its disruption is allowed until the pod itself shows it. Reservations
 * are in the budget's status, and each write of that has a precondition, so two requests cannot spend one allowance.
 */
import { iso, labelOf, toSecond } from 'pawl';
import type { BudgetStatus } from './resource.ts';
import type { PodFacts } from './snapshot.ts';

/** After this long, the deletion is taken not to be coming. The API server ends any request after one minute. */
export const RESERVATION_MS = 120_000;

type Reservations = Pick<BudgetStatus, 'disruptedPods' | 'disruptedPodUids'>;

export interface Reservation {
  pod: PodFacts;
  at: number;
}

/** The reservations that still stand for these pods. */
export function standing(stored: Reservations, pods: PodFacts[], now: number): Reservation[] {
  const { disruptedPods = {}, disruptedPodUids = {} } = stored;
  return pods.flatMap((pod) => {
    const at = Date.parse(labelOf(disruptedPods, pod.name) ?? '');
    // A StatefulSet reuses names. Upstream records no uid and its CRD keeps none, so then the pod's age has to tell.
    const uid = labelOf(disruptedPodUids, pod.name);
    const same = uid === undefined ? pod.createdAt <= at : uid === pod.uid;
    return same && !pod.terminating && now < at + RESERVATION_MS ? [{ pod, at }] : [];
  });
}

/** Never dated before the pod was created, which a slow clock would otherwise do. */
export function reservationOf(pod: PodFacts, now: number): Reservation {
  return { pod, at: Math.max(now, pod.createdAt) };
}

export function toStored(reservations: Reservation[]): Reservations {
  if (reservations.length === 0) return { disruptedPods: undefined, disruptedPodUids: undefined };
  return {
    disruptedPods: Object.fromEntries(reservations.map(({ pod, at }) => [pod.name, toSecond(iso(at))])),
    disruptedPodUids: Object.fromEntries(reservations.map(({ pod }) => [pod.name, pod.uid])),
  };
}
