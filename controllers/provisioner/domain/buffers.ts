/**
 * A CapacityBuffer has Karpenter keep room for pods that do not exist. Karpenter launches a node again if that room
 * goes, so the simulation places a placeholder for each such pod.
 */
import { Deployments, isTrue, resourceType, StatefulSets } from 'pawl';
import type { Condition, Key, KubeObject, Labels, ResourceType } from 'pawl';
import type { PodSpec } from './needs.ts';
import { podFacts, type PodFacts } from './pod.ts';

/** Bounds the simulation's work for one buffer. */
const MAX_PLACEHOLDERS = 10_000;

export interface BufferObject extends KubeObject {
  spec?: { podTemplateRef?: { name: string }; scalableRef?: { kind: string; name: string } };
  status?: { replicas?: number; conditions?: Condition[] };
}

interface Template {
  metadata?: { labels?: Labels };
  spec: PodSpec;
}

/** A PodTemplate or a workload. */
interface TemplateHolder extends KubeObject {
  template?: Template;
  spec?: { template?: Template };
}

export interface Buffers {
  placeholders: PodFacts[];
  problems: string[];
}

export const CapacityBuffers = resourceType<BufferObject>(
  'autoscaling.x-k8s.io/v1beta1',
  'CapacityBuffer',
  'capacitybuffers',
);

export const TEMPLATE_HOLDERS = [
  resourceType('v1', 'PodTemplate', 'podtemplates'),
  resourceType('apps/v1', 'ReplicaSet', 'replicasets'),
  Deployments,
  StatefulSets,
] as ResourceType<TemplateHolder>[];

/** The object that has the buffer's pod template. Undefined if Karpenter keeps no room for the buffer. */
export function holderOf({
  metadata: { namespace },
  spec = {},
  status = {},
}: BufferObject): { type: ResourceType<TemplateHolder>; key: Key } | undefined {
  if (!status.replicas || !isTrue(status.conditions, 'ReadyForProvisioning')) return undefined;
  const ref = spec.podTemplateRef ? { ...spec.podTemplateRef, kind: 'PodTemplate' } : spec.scalableRef;
  const type = TEMPLATE_HOLDERS.find(({ kind }) => kind === ref?.kind);
  return ref && type && { type, key: { namespace, name: ref.name } };
}

export function placeholdersOf({ metadata, status }: BufferObject, holder?: TemplateHolder): PodFacts[] {
  const template = holder?.template ?? holder?.spec?.template;
  if (!template) return [];
  // No scheduler sees a placeholder, and it has no volumes.
  const spec = {
    ...template.spec,
    nodeName: undefined,
    schedulerName: undefined,
    schedulingGates: undefined,
    volumes: undefined,
  };
  const facts = podFacts({
    metadata: { ...metadata, labels: template.metadata?.labels, annotations: {} },
    spec,
  });
  return Array.from({ length: Math.min(status?.replicas ?? 0, MAX_PLACEHOLDERS) }, (_, index) => ({
    ...facts,
    name: `capacity-buffer-${metadata.name}-${index + 1}`,
    uid: `${metadata.uid}-${index + 1}`,
    owner: undefined,
    deletionAt: undefined,
    placeholder: true,
  }));
}
