/** All that a rollout decision depends on. The watcher builds it from its caches, and steps from live reads. */
import {
  controllerOf,
  isDeleting,
  isReady,
  REVISION_LABEL,
  type Key,
  type Pod,
  type StatefulSet,
} from '../kubernetes.ts';
import { PAUSE_QUERY_ANNOTATION, type RolloutStatus, type Spec, type ZoneAwareUpdate } from './resource.ts';

export interface UpdateFacts extends Key {
  version: string;
  createdAt: string;
  deleting: boolean;
  spec: Spec;
  pauseQuery?: string;
  status: RolloutStatus;
}

export interface SetFacts extends Key {
  uid: string;
  generation: number;
  deleting: boolean;
  onDelete: boolean;
  replicas: number;
  firstOrdinal: number;
  /** The StatefulSet controller has caught up with the spec, so the revisions can be trusted. */
  observed: boolean;
  /** By the StatefulSet controller's own count. */
  allReady: boolean;
  currentRevision: string;
  updateRevision: string;
}

export interface PodFacts extends Key {
  uid: string;
  owner: { name: string; uid: string };
  node?: string;
  revision?: string;
  ready: boolean;
  terminating: boolean;
}

export interface ZonedPod extends PodFacts {
  zone?: string;
}

export interface Snapshot {
  update: UpdateFacts;
  /** Every ZoneAwareUpdate that names the same StatefulSet. */
  rivals: UpdateFacts[];
  set?: SetFacts;
  /** The pods that `set` owns. */
  pods: ZonedPod[];
}

export function updateFacts({ metadata, spec = {}, status = {} }: ZoneAwareUpdate): UpdateFacts {
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    version: metadata.resourceVersion,
    createdAt: metadata.creationTimestamp,
    deleting: metadata.deletionTimestamp !== undefined,
    spec,
    pauseQuery: metadata.annotations?.[PAUSE_QUERY_ANNOTATION]?.trim() || undefined,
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

export function targetOf({ namespace, spec }: UpdateFacts): Key {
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
    replicas: spec.replicas,
    firstOrdinal: spec.ordinals?.start ?? 0,
    observed: observedGeneration >= generation && updateRevision !== '',
    allReady: (status.replicas ?? 0) === (status.readyReplicas ?? 0),
    currentRevision,
    updateRevision,
  };
}

/** Nothing for a pod that no StatefulSet controls. */
export function podFacts(pod: Pod): PodFacts | undefined {
  const { metadata } = pod;
  const owner = controllerOf(pod);
  if (owner?.kind !== 'StatefulSet') return undefined;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    owner: { name: owner.name, uid: owner.uid },
    node: pod.spec.nodeName,
    revision: metadata.labels?.[REVISION_LABEL],
    ready: isReady(pod),
    terminating: isDeleting(pod),
  };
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
