/** A pod that needs a node, with what is worth working out only once. */
import type { PodFacts } from './pod.ts';
import type { Shortlist } from './shortlist.ts';
import type { VolumeFacts, VolumeLookup } from './volumes.ts';

/** A pending pod whose claim has not been created in this time is not about to start. */
const MISSING_CLAIM_MS = 600_000;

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

export function isHopeless(pod: PodFacts, volumesOf: VolumeLookup, now: number): boolean {
  return pod.unschedulable && volumesOf(pod).missing && now - pod.createdAt >= MISSING_CLAIM_MS;
}

export function largestFirst(a: Mover, b: Mover): number {
  if (a.cpu !== b.cpu) return a.cpu > b.cpu ? -1 : 1;
  if (a.memory !== b.memory) return a.memory > b.memory ? -1 : 1;
  return a.pod.createdAt - b.pod.createdAt || (a.pod.uid < b.pod.uid ? -1 : 1);
}

/** Only these can come to fit because another pod was placed. */
export function dependsOnOthers({ pod: { needs }, unjudgeable }: Mover): boolean {
  const { affinity, spread, preferred } = needs;
  return (
    !unjudgeable && [affinity, spread, preferred.affinity, preferred.spread].some(({ length }) => length > 0)
  );
}
