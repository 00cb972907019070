/** A pod that needs a node, with values that are computed once for all trials. */
import type { NodeState } from './cluster.ts';
import type { PodFacts } from './pod.ts';
import type { Shortlist } from './shortlist.ts';
import type { VolumeFacts, VolumeLookup } from './volumes.ts';

/** The scheduler retries an unschedulable pod at least every 5 minutes, so by this age it has tried every node. */
const TRIED_MS = 600_000;

export interface Mover {
  pod: PodFacts;
  cpu: bigint;
  memory: bigint;
  volumes: VolumeFacts[];
  /** Why the simulation cannot tell whether a node will do. */
  unjudgeable?: string;
  shortlist?: Shortlist;
}

export function moverOf(pod: PodFacts, volumesOf: VolumeLookup): Mover {
  const { requests, unreadable, unjudgeable } = pod.needs;
  const { volumes, unbound } = volumesOf(pod);
  return {
    pod,
    cpu: requests.get('cpu') ?? 0n,
    memory: requests.get('memory') ?? 0n,
    volumes,
    unjudgeable: unreadable ?? unjudgeable ?? (unbound && `its volume claim ${unbound} is not bound`),
  };
}

/** Whether the simulation cannot judge a pending pod, but the scheduler has refused the pod for `TRIED_MS`. */
export function isHopeless({ pod, unjudgeable }: Mover, volumesOf: VolumeLookup, now: number): boolean {
  if (!unjudgeable || !pod.unschedulable || now - pod.createdAt < TRIED_MS) return false;
  return !pod.needs.queued || volumesOf(pod).missing;
}

/**
 * Whether a node is new enough to take a hopeless pod: it may have been launched for the pod, and still be starting.
 */
export function isUntried({ claims, createdAt }: NodeState, now: number): boolean {
  return now - (claims[0]?.initializedAt ?? createdAt) < TRIED_MS;
}

/** Placeholders come last, since the scheduler places real pods without regard to them. */
export function largestFirst(a: Mover, b: Mover): number {
  if (a.pod.placeholder !== b.pod.placeholder) return a.pod.placeholder ? 1 : -1;
  if (a.cpu !== b.cpu) return a.cpu > b.cpu ? -1 : 1;
  if (a.memory !== b.memory) return a.memory > b.memory ? -1 : 1;
  return a.pod.createdAt - b.pod.createdAt || (a.pod.uid < b.pod.uid ? -1 : 1);
}

/** Whether placing another pod can make this pod fit. */
export function dependsOnOthers({ pod: { needs }, unjudgeable }: Mover): boolean {
  const { affinity, spread, preferred } = needs;
  return (
    !unjudgeable && [affinity, spread, preferred.affinity, preferred.spread].some(({ length }) => length > 0)
  );
}
