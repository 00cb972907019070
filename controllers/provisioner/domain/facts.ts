/** The fields that consolidation uses of each kind other than pools and Pods, and the snapshot of all kinds. */
import {
  Claims,
  isTrue,
  Namespaces,
  Nodes,
  parseDuration,
  Pods,
  resourceType,
  Volumes,
  type Condition,
  type KubeObject,
  type Labels,
  type LabelSelector,
  type ResourceType,
} from 'pawl';
import type { Buffers } from './buffers.ts';
import { needsOf, type Needs, type PodSpec } from './needs.ts';
import { podFacts } from './pod.ts';
import type { Pool } from './pool.ts';
import {
  DO_NOT_CONSOLIDATE,
  DO_NOT_DISRUPT,
  GENERATIONS,
  INITIALIZED_LABEL,
  poolTitle,
  TAINT_KEY,
  V1,
  V1ALPHA5,
  type ClaimObject,
  type Generation,
} from './resource.ts';
import type { Taint } from './selectors.ts';
import { ignored, parseResources, parseTime, rounded, tryParse } from './units.ts';
import type { ResourceList, Resources } from './units.ts';
import { volumeClaimFacts, volumeFacts } from './volumes.ts';

interface NodeObject extends KubeObject {
  spec?: { providerID?: string; unschedulable?: boolean; taints?: Taint[] };
  status?: { allocatable?: ResourceList; conditions?: Condition[] };
}

export interface NodeFacts {
  name: string;
  uid: string;
  createdAt: number;
  labels: Labels;
  /** Absent on a node that Karpenter does not manage. */
  generation?: Generation;
  poolTitle?: string;
  providerId?: string;
  initialized: boolean;
  ready: boolean;
  cordoned: boolean;
  deleted: boolean;
  /** Whether the node has Pawl's taint, which `taints` leaves out. */
  held: boolean;
  taints: Taint[];
  optOuts: string[];
  allocatable: Resources;
  unreadable?: string;
  /** Annotations that could not be read, and are ignored. */
  problems: string[];
}

const OPT_OUTS = [DO_NOT_DISRUPT, DO_NOT_CONSOLIDATE];

export function nodeFacts({ metadata, spec = {}, status = {} }: NodeObject): NodeFacts {
  const { name, uid, labels = {}, annotations = {} } = metadata;
  const { taints = [] } = spec;
  const generation = GENERATIONS.find(({ poolLabel }) => labels[poolLabel]);
  const allocatable = tryParse(() => rounded(parseResources('allocatable', status.allocatable)));
  return {
    name,
    uid,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    labels,
    generation,
    poolTitle: generation && poolTitle(generation, labels[generation.poolLabel] ?? ''),
    providerId: spec.providerID,
    initialized: !generation || labels[INITIALIZED_LABEL] === 'true',
    ready: isTrue(status.conditions, 'Ready'),
    cordoned: spec.unschedulable ?? false,
    deleted: metadata.deletionTimestamp !== undefined,
    held: taints.some(({ key }) => key === TAINT_KEY),
    taints: taints.filter(({ key }) => key !== TAINT_KEY),
    optOuts: OPT_OUTS.filter((key) => annotations[key] === 'true'),
    allocatable: typeof allocatable === 'string' ? new Map<string, bigint>() : allocatable,
    unreadable: typeof allocatable === 'string' ? allocatable : undefined,
    problems: OPT_OUTS.filter((key) => !['true', 'false'].includes(annotations[key] ?? 'false')).map((key) =>
      ignored(key, annotations[key], '"true" or "false"'),
    ),
  };
}

export interface ClaimFacts {
  name: string;
  uid: string;
  generation: Generation;
  createdAt: number;
  providerId?: string;
  deletedAt?: number;
  instanceTerminating: boolean;
  initializedAt?: number;
  driftedAt?: number;
  /** Karpenter's own record of when the quiet time began. */
  podEventAt?: number;
  lifetimeMs?: number;
  /** How long after the claim's deletion Karpenter overrides opt-outs and PDBs. Karpenter then sets `terminatesAt`. */
  terminationMs?: number;
  terminatesAt?: number;
  problem?: string;
}

function claimFacts(generation: Generation, { metadata, spec, status }: ClaimObject): ClaimFacts {
  const conditions = Array.isArray(status?.conditions) ? status.conditions : [];
  const holding = (type: string): Condition | undefined =>
    conditions.find((each) => each.type === type && each.status === 'True');
  const v1 = generation === V1;
  const expireAfter = v1 ? (spec?.expireAfter ?? '720h') : 'Never';
  const lifetimeMs = parseDuration(expireAfter);
  return {
    name: metadata.name,
    uid: metadata.uid,
    generation,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    providerId: status?.providerID,
    deletedAt: parseTime(metadata.deletionTimestamp),
    instanceTerminating: holding('InstanceTerminating') !== undefined,
    initializedAt: parseTime(holding(v1 ? 'Initialized' : 'MachineInitialized')?.lastTransitionTime),
    driftedAt: parseTime(holding('Drifted')?.lastTransitionTime),
    podEventAt: parseTime(v1 ? status?.lastPodEventTime : holding('MachineEmpty')?.lastTransitionTime),
    lifetimeMs,
    terminationMs: parseDuration(spec?.terminationGracePeriod),
    terminatesAt: parseTime(metadata.annotations?.['karpenter.sh/nodeclaim-termination-timestamp']),
    problem:
      lifetimeMs === undefined && expireAfter !== 'Never'
        ? ignored('spec.expireAfter', expireAfter, 'a duration or Never')
        : undefined,
  };
}

export function claimTitle({ generation, name }: ClaimFacts): string {
  return `${generation.claims.kind} ${name}`;
}

interface PdbObject extends KubeObject {
  spec?: {
    selector?: LabelSelector;
    minAvailable?: number | string;
    maxUnavailable?: number | string;
    unhealthyPodEvictionPolicy?: string;
  };
  status?: { disruptionsAllowed?: number; desiredHealthy?: number; expectedPods?: number };
}

export interface PdbFacts {
  namespace: string;
  name: string;
  selector?: LabelSelector;
  exhausted: boolean;
  /** The PDB would allow no disruption even if all of its pods were healthy. */
  neverAllows: boolean;
  freesUnready: boolean;
}

function pdbFacts({ metadata: { namespace = '', name }, spec = {}, status = {} }: PdbObject): PdbFacts {
  const { disruptionsAllowed = 0, desiredHealthy = 0, expectedPods = 0 } = status;
  const wantsAll = spec.maxUnavailable === 0 || spec.maxUnavailable === '0%' || spec.minAvailable === '100%';
  return {
    namespace,
    name,
    selector: spec.selector,
    exhausted: disruptionsAllowed <= 0,
    neverAllows: wantsAll || (expectedPods > 0 && desiredHealthy >= expectedPods),
    freesUnready: spec.unhealthyPodEvictionPolicy === 'AlwaysAllow',
  };
}

interface DaemonSetObject extends KubeObject {
  spec: { template: { spec: PodSpec } };
}

export interface DaemonSetFacts {
  namespace: string;
  name: string;
  uid: string;
  needs: Needs;
}

/** One kind, and how to reduce its objects to the fields that consolidation uses. */
export interface Kind<F, T extends KubeObject = KubeObject> {
  type: ResourceType<T>;
  /** Its CRD may be absent. */
  optional?: boolean;
  facts(object: T): F;
}

function kind<T extends KubeObject, F>(type: ResourceType, facts: (object: T) => F): Kind<F, T> {
  return { type: type as ResourceType<T>, facts };
}

function claimKind(generation: Generation): Kind<ClaimFacts, ClaimObject> {
  return { type: generation.claims, optional: true, facts: (claim) => claimFacts(generation, claim) };
}

export const KINDS = {
  nodes: kind(Nodes, nodeFacts),
  pods: kind(Pods, podFacts),
  nodeClaims: claimKind(V1),
  machines: claimKind(V1ALPHA5),
  pdbs: kind(resourceType('policy/v1', 'PodDisruptionBudget', 'poddisruptionbudgets'), pdbFacts),
  daemonSets: kind(
    resourceType('apps/v1', 'DaemonSet', 'daemonsets'),
    ({ metadata: { namespace = '', name, uid }, spec }: DaemonSetObject): DaemonSetFacts => ({
      namespace,
      name,
      uid,
      needs: needsOf(name, spec.template.spec),
    }),
  ),
  volumeClaims: kind(Claims, volumeClaimFacts),
  volumes: kind(Volumes, volumeFacts),
  csiNodes: kind(
    resourceType('storage.k8s.io/v1', 'CSINode', 'csinodes', 'Cluster'),
    (
      node: KubeObject & { spec: { drivers?: { name: string; allocatable?: { count?: number } }[] | null } },
    ) => ({
      name: node.metadata.name,
      limits: new Map(node.spec.drivers?.map(({ name, allocatable }) => [name, allocatable?.count])),
    }),
  ),
  namespaces: kind(Namespaces, ({ metadata: { name, labels = {} } }) => ({ name, labels })),
};

export type Listed = { [Name in keyof typeof KINDS]: ReturnType<(typeof KINDS)[Name]['facts']>[] };

export function claimsIn({ nodeClaims, machines }: Listed): ClaimFacts[] {
  return [...nodeClaims, ...machines];
}

/** What Pawl has seen for itself, and no object records. The workflow stores it, so the field names are fixed. */
export interface Observations {
  /** When the worker began to watch the cluster. */
  since: number;
  /** By node, when a pod last arrived, finished or began to leave. */
  stirred: [node: string, at: number][];
  /** The uids of replacement pods that found no other node, although the simulation said that they would. */
  unmovable?: string[];
}

export interface Snapshot extends Listed {
  pools: Pool[];
  /** Absent once a command has begun: a buffer is no reason to abort. */
  buffers?: Buffers;
  seen: Observations;
  now: number;
}
