/** The fields that the watcher keeps of each kind. A change to any of them triggers an evaluation. */
import type { Key, KubeObject } from 'pawl';
import { KINDS, type ClaimFacts, type Kind, type NodeFacts } from './facts.ts';
import type { PodLife } from './pod.ts';

/** Only Pawl's annotations: the runtime watches a pool's generation itself. */
export function poolTrigger({ metadata: { name, annotations = {} } }: KubeObject): Key & { ours: object } {
  const ours = Object.entries(annotations).filter(([key]) => key.startsWith('pawl.dev/'));
  return { name, ours: Object.fromEntries(ours) };
}

export function nodeTrigger(node: NodeFacts): Key & Partial<NodeFacts> {
  const { name, uid, poolTitle, initialized, ready, cordoned, deleted, held, taints, optOuts } = node;
  return { name, uid, poolTitle, initialized, ready, cordoned, deleted, held, taints, optOuts };
}

export function claimTrigger(claim: ClaimFacts): Key & Partial<ClaimFacts> {
  const { name, uid, providerId, initializedAt, driftedAt, podEventAt, deletedAt, instanceTerminating } =
    claim;
  return { name, uid, providerId, initializedAt, driftedAt, podEventAt, deletedAt, instanceTerminating };
}

/** A pod matters once a scheduler may place it. Its probes and restarts do not matter. */
export function podTrigger(pod: PodLife): Key | undefined {
  const { namespace, name, uid, node, nominatedNode, unschedulable, finished, deletionAt, optOut } = pod;
  const fields = { namespace, name, uid, node, nominatedNode, unschedulable, finished, deletionAt, optOut };
  return node || pod.pending ? fields : undefined;
}

const TRIGGERS = new Map<Kind<unknown>, (facts: never) => unknown>([
  [KINDS.nodes, nodeTrigger],
  [KINDS.pods, podTrigger],
  [KINDS.pdbs, (pdb) => pdb],
  [KINDS.nodeClaims, claimTrigger],
  [KINDS.machines, claimTrigger],
]);

/** What the watcher keeps of an object with these facts, if anything. */
export function triggerOf<F>(kind: Kind<F>, facts: F | undefined): unknown {
  return facts && TRIGGERS.get(kind)?.(facts as never);
}
