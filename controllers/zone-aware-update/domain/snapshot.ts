/** All that a rollout decision depends on. The watcher builds it from its caches, and steps from live reads. */
import { controllerOf, isDeleting, isReady, type Key, type Labels, type StatefulSet } from 'pawl';
import type { BudgetFacts } from './budget.ts';
import {
  APPROVE_ANNOTATION,
  OUTAGE_ANNOTATION,
  PAUSE_QUERY_ANNOTATION,
  type RolloutStatus,
  type Spec,
  type ZoneAwareUpdate,
} from './resource.ts';
import { containersOf, troubleOf, type PodWithContainers, type Trouble } from './trouble.ts';

export interface UpdateFacts extends Key {
  version: string;
  createdAt: string;
  deleting: boolean;
  spec: Spec;
  pauseQuery?: string;
  approveAfter?: string;
  outage?: { revision: string; pods: string[] };
  status: RolloutStatus;
}

export interface SetFacts extends Key {
  uid: string;
  generation: number;
  deleting: boolean;
  onDelete: boolean;
  /** The podManagementPolicy is OrderedReady. */
  ordered: boolean;
  minReadyMs: number;
  replicas: number;
  firstOrdinal: number;
  /** The StatefulSet controller has caught up with the spec, so the revisions can be trusted. */
  observed: boolean;
  /** Every pod is ready, by the StatefulSet controller's own count. */
  allReady: boolean;
  currentRevision: string;
  updateRevision: string;
}

export interface PodFacts extends Key {
  uid: string;
  owner: { name: string; uid: string };
  labels?: Labels;
  node?: string;
  revision?: string;
  createdAt: number;
  ready: boolean;
  /** Why it is not ready. */
  trouble?: Trouble;
  /** When the pod last became ready or unready. */
  since?: number;
  /** When one of its containers last ended and had to be restarted. */
  crashedAt?: number;
  terminating: boolean;
  /** When a terminating pod's grace period ends. */
  stopsAt?: number;
}

export interface ZonedPod extends PodFacts {
  zone?: string;
  /** The pod's resourceVersion. Steps read it; the watcher's cache leaves it out. */
  version?: string;
}

export interface Snapshot {
  /** When the pods were asked for. */
  now: number;
  update: UpdateFacts;
  /** Every ZoneAwareUpdate that names the same StatefulSet. */
  rivals: UpdateFacts[];
  set?: SetFacts;
  /** The pods that `set` owns. */
  pods: ZonedPod[];
  /** At least the ZoneDisruptionBudgets that Pawl drives and that cover an old pod. */
  budgets?: BudgetFacts[];
}

export function updateFacts({ metadata, spec, status = {} }: ZoneAwareUpdate): UpdateFacts {
  const [revision, ...pods] = metadata.annotations?.[OUTAGE_ANNOTATION]?.split(' ') ?? [];
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    version: metadata.resourceVersion,
    createdAt: metadata.creationTimestamp,
    deleting: metadata.deletionTimestamp !== undefined,
    spec: spec ?? {},
    pauseQuery: metadata.annotations?.[PAUSE_QUERY_ANNOTATION]?.trim() || undefined,
    approveAfter: metadata.annotations?.[APPROVE_ANNOTATION]?.trim(),
    outage: revision === undefined ? undefined : { revision, pods },
    status: {
      currentRevision: status.currentRevision ?? '',
      updateRevision: status.updateRevision ?? '',
      oldReplicas: status.oldReplicas ?? {},
      updateStep: status.updateStep ?? 0,
      deletedReplicas: status.deletedReplicas ?? 0,
      pausedRollout: status.pausedRollout ?? false,
    },
  };
}

export function setKeyOf({ namespace, spec }: UpdateFacts): Key {
  return { namespace, name: spec.statefulset ?? '' };
}

export function setFacts({ metadata, spec, status = {} }: StatefulSet): SetFacts {
  const { generation = 0 } = metadata;
  const { observedGeneration = 0, currentRevision = '', updateRevision = '' } = status;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    generation,
    deleting: metadata.deletionTimestamp !== undefined,
    onDelete: spec.updateStrategy.type === 'OnDelete',
    ordered: spec.podManagementPolicy !== 'Parallel',
    minReadyMs: (spec.minReadySeconds ?? 0) * 1000,
    replicas: spec.replicas,
    firstOrdinal: spec.ordinals?.start ?? 0,
    observed: observedGeneration >= generation && updateRevision !== '',
    allReady: (status.replicas ?? 0) === (status.readyReplicas ?? 0),
    currentRevision,
    updateRevision,
  };
}

function timeOf(text: string | undefined): number | undefined {
  return text ? Date.parse(text) : undefined;
}

/** Returns nothing for a pod that no StatefulSet controls. */
export function podFacts(pod: PodWithContainers): PodFacts | undefined {
  const { metadata, status } = pod;
  const owner = controllerOf(pod);
  if (owner?.kind !== 'StatefulSet') return undefined;
  const crashes = containersOf(pod).flatMap(
    ({ lastState }) => timeOf(lastState?.terminated?.finishedAt) ?? [],
  );
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    owner: { name: owner.name, uid: owner.uid },
    labels: metadata.labels,
    node: pod.spec.nodeName,
    revision: metadata.labels?.['controller-revision-hash'],
    createdAt: Date.parse(metadata.creationTimestamp),
    ready: isReady(pod),
    trouble: isReady(pod) ? undefined : troubleOf(pod),
    since: timeOf(status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime),
    crashedAt: crashes.length > 0 ? Math.max(...crashes) : undefined,
    terminating: isDeleting(pod),
    stopsAt: timeOf(metadata.deletionTimestamp),
  };
}

/** When a pod will have been ready for minReadySeconds. Kubernetes rounds timestamps down, so a second is added. */
export function availableAt({ minReadyMs }: SetFacts, { ready, since = Infinity }: PodFacts): number {
  if (!ready) return Infinity;
  return minReadyMs === 0 ? -Infinity : since + minReadyMs + 1000;
}

export function isAvailable({ set, now }: { set: SetFacts; now: number }, pod: PodFacts): boolean {
  return availableAt(set, pod) <= now;
}

export function isUpdated(set: SetFacts, { revision }: PodFacts): boolean {
  return revision === set.updateRevision;
}

export function ordinal({ name }: Key): number {
  return Number(name.slice(name.lastIndexOf('-') + 1));
}

/** A pod with no revision label is neither old nor new. */
export function oldPods(set: SetFacts, pods: ZonedPod[]): ZonedPod[] {
  return pods.filter(({ revision }) => revision !== undefined && revision !== set.updateRevision);
}

/** The known zones of some pods, in byte order. */
export function zonesOf(pods: ZonedPod[]): string[] {
  return [...new Set(pods.flatMap(({ zone }) => zone ?? []))].sort();
}
