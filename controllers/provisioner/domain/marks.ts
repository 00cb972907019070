/** What the watcher keeps of each kind. A change to any of it marks the cluster as worth examining again. */
import type { Key, KubeObject } from 'pawl';
import { KINDS, type ClaimFacts, type Kind, type NodeFacts } from './facts.ts';
import type { PodLife } from './pod.ts';

/** A pool's generation is the runtime's to watch. Other metadata than this marks nothing. */
export function poolMark({ metadata: { name, annotations = {} } }: KubeObject): Key & { ours: object } {
  return {
    name,
    ours: Object.fromEntries(Object.entries(annotations).filter(([key]) => key.startsWith('pawl.dev/'))),
  };
}

export function nodeMark(node: NodeFacts): Key & { held: boolean } {
  const { name, uid, poolTitle, initialized, ready, cordoned, deleted, held, taints, optOuts } = node;
  return { name, held, ...{ uid, poolTitle, initialized, ready, cordoned, deleted, taints, optOuts } };
}

export function claimMark(claim: ClaimFacts): Key {
  const { name, uid, providerId, initializedAt, stirredAt, deletedAt, instanceTerminating } = claim;
  return { name, ...{ uid, providerId, initializedAt, stirredAt, deletedAt, instanceTerminating } };
}

/** A pod matters from when a scheduler may place it. Its probes and restarts do not. */
export function podMark(pod: PodLife): Key | undefined {
  const { namespace, name, uid, node, nominatedNode, unschedulable, finished, deletionAt, optOut } = pod;
  const mark = { namespace, name, uid, node, nominatedNode, unschedulable, finished, deletionAt, optOut };
  return node || pod.pending ? mark : undefined;
}

const MARKS = new Map<Kind<unknown>, (facts: never) => unknown>([
  [KINDS.nodes, nodeMark],
  [KINDS.pods, podMark],
  [KINDS.pdbs, (pdb) => pdb],
  [KINDS.nodeClaims, claimMark],
  [KINDS.machines, claimMark],
]);

/** What the watcher keeps of an object with these facts, if anything. */
export function markOf<F>(kind: Kind<F>, facts: F | undefined): unknown {
  return facts && MARKS.get(kind)?.(facts as never);
}
