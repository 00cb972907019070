/** The fields of a Pod that consolidation uses, and the classes of pod that it tells apart. */
import { controllerOf, isFinished, parseDuration, type Condition, type KubeObject, type Labels } from 'pawl';
import { needsOf, type ContainerStatus, type Needs, type PodSpec } from './needs.ts';
import { DO_NOT_DISRUPT, DO_NOT_EVICT, V1ALPHA5, type Generation } from './resource.ts';
import { ignored, parseTime } from './units.ts';

export interface PodObject extends KubeObject {
  metadata: KubeObject['metadata'] & { deletionGracePeriodSeconds?: number };
  spec: PodSpec & {
    nodeName?: string;
    priority?: number;
    priorityClassName?: string;
    schedulingGates?: unknown[];
    terminationGracePeriodSeconds?: number;
  };
  status?: {
    phase?: string;
    startTime?: string;
    nominatedNodeName?: string;
    conditions?: Condition[];
    containerStatuses?: (ContainerStatus & { state?: { terminated?: { finishedAt?: string } } })[];
    initContainerStatuses?: ContainerStatus[];
  };
}

/** The fields whose change triggers an evaluation. */
export interface PodLife {
  namespace: string;
  name: string;
  uid: string;
  node?: string;
  nominatedNode?: string;
  /** The pod has no node and no scheduling gate. */
  pending: boolean;
  unschedulable: boolean;
  finished: boolean;
  /** When the grace period ends, if the pod is terminating. */
  deletionAt?: number;
  /** `until` is infinite unless the annotation is a duration and the pod has started. */
  optOut?: { key: string; until: number };
}

export interface PodFacts extends PodLife {
  labels: Labels;
  createdAt: number;
  /** When the pod was bound, finished or began terminating, whichever was last. */
  podEventAt: number;
  /** The pod's controller. A DaemonSet or a Node counts even if it is an owner and not the controller. */
  owner?: { kind: string; uid: string };
  unready: boolean;
  critical: boolean;
  /** The termination grace period. */
  graceMs: number;
  cost: number;
  needs: Needs;
  /** The pod does not exist: it stands for room that a CapacityBuffer keeps. */
  placeholder?: boolean;
  /** Annotations that could not be read, and are ignored. */
  problems?: string[];
}

/** Kubernetes' default termination grace period. */
export const DEFAULT_GRACE_MS = 30_000;

const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';
const CRITICAL_CLASSES = ['system-cluster-critical', 'system-node-critical'];
const STAYS_WITH_NODE = ['DaemonSet', 'Node'];

function conditionOf({ status }: PodObject, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

function optOutOf({ metadata: { annotations = {} }, status }: PodObject): PodLife['optOut'] {
  const key = [DO_NOT_DISRUPT, DO_NOT_EVICT].find((each) => annotations[each] === 'true');
  if (key) return { key, until: Infinity };
  const duration = parseDuration(annotations[DO_NOT_DISRUPT]);
  if (!duration) return undefined;
  return { key: DO_NOT_DISRUPT, until: (parseTime(status?.startTime) ?? Infinity) + duration };
}

export function podLife(pod: PodObject): PodLife {
  const { metadata, spec, status } = pod;
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    uid: metadata.uid,
    node: spec.nodeName || undefined,
    nominatedNode: spec.nodeName ? undefined : status?.nominatedNodeName,
    pending: !spec.nodeName && !spec.schedulingGates?.length,
    unschedulable: !spec.nodeName && conditionOf(pod, 'PodScheduled')?.reason === 'Unschedulable',
    finished: isFinished(pod),
    deletionAt: parseTime(metadata.deletionTimestamp),
    optOut: optOutOf(pod),
  };
}

function podEventAt(pod: PodObject, { finished, deletionAt = 0 }: PodLife): number {
  const ends = finished ? (pod.status?.containerStatuses ?? []) : [];
  return Math.max(
    parseTime(conditionOf(pod, 'PodScheduled')?.lastTransitionTime ?? pod.metadata.creationTimestamp) ?? 0,
    deletionAt - (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000,
    ...ends.map(({ state }) => parseTime(state?.terminated?.finishedAt) ?? 0),
  );
}

export function podFacts(pod: PodObject): PodFacts {
  const { metadata, spec, status } = pod;
  const { annotations = {}, ownerReferences = [] } = metadata;
  const life = podLife(pod);
  const owner = ownerReferences.find(({ kind }) => STAYS_WITH_NODE.includes(kind)) ?? controllerOf(pod);
  const { [DELETION_COST]: costText = '0', [DO_NOT_DISRUPT]: optOutText = 'false' } = annotations;
  const deletionCost = /^[+-]?\d{1,20}(\.\d{1,20})?$/.test(costText) ? Number(costText) : undefined;
  const statuses = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  const facts: PodFacts = Object.assign(life, {
    labels: metadata.labels ?? {},
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    podEventAt: podEventAt(pod, life),
    owner: owner && { kind: owner.kind, uid: owner.uid },
    unready: conditionOf(pod, 'Ready')?.status === 'False',
    critical: CRITICAL_CLASSES.includes(spec.priorityClassName ?? ''),
    graceMs: (spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_MS / 1000) * 1000,
    cost: Math.min(10, Math.max(-10, 1 + (deletionCost ?? 0) / 2 ** 27 + (spec.priority ?? 0) / 2 ** 25)),
    needs: needsOf(metadata.name, spec, statuses),
  });

  const ignore = (...what: Parameters<typeof ignored>): void =>
    void (facts.problems ??= []).push(ignored(...what));
  if (deletionCost === undefined) ignore(DELETION_COST, costText, 'a number');
  if (!life.optOut && optOutText !== 'false')
    ignore(DO_NOT_DISRUPT, optOutText, '"true" or a positive duration such as 30m');
  const { [DO_NOT_EVICT]: noEvictText = 'false' } = annotations;
  if (noEvictText !== 'true' && noEvictText !== 'false')
    ignore(DO_NOT_EVICT, noEvictText, '"true" or "false"');
  return facts;
}

/** What kind of pod needs a node, for messages. */
export function waitingKind({ node, placeholder }: PodFacts): string {
  return placeholder ? 'placeholder' : node ? 'displaced' : 'pending';
}

export function isActive({ finished, deletionAt }: PodLife): boolean {
  return !finished && deletionAt === undefined;
}

/** DaemonSet pods and static pods end with their node, and need no other node. */
export function staysWithNode({ owner }: PodFacts): boolean {
  return STAYS_WITH_NODE.includes(owner?.kind ?? '');
}

/**
 * Whether the pod needs room elsewhere if its node goes. A terminating StatefulSet pod does, since its replacement does
 * not exist yet.
 */
export function needsRoom(pod: PodFacts): boolean {
  if (isActive(pod)) return !staysWithNode(pod);
  return !pod.finished && pod.owner?.kind === 'StatefulSet';
}

/** Whether the pod keeps its node from counting as empty. For a Machine, Karpenter counts no terminating pod. */
export function isMovable(pod: PodFacts, generation: Generation | undefined): boolean {
  return needsRoom(pod) && (isActive(pod) || generation !== V1ALPHA5);
}

/** The nodes on which a pod was bound, finished or began to leave. Such a pod event restarts the quiet time. */
export function nodesWithPodEvents(before: PodFacts[], after: PodFacts[]): string[] {
  const running = (pods: PodFacts[]): Map<string, string | undefined> =>
    new Map(
      pods
        .filter((pod) => isActive(pod) && pod.owner?.kind !== 'DaemonSet')
        .map(({ uid, node }) => [uid, node]),
    );
  const [was, is] = [running(before), running(after)];
  return [...was, ...is].flatMap(([uid, node]) => (node && was.get(uid) !== is.get(uid) ? node : []));
}
