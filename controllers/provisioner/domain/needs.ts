/** What a pod's spec asks of a node. */
import { LRUCache } from 'lru-cache';
import type { Labels, LabelSelector } from 'pawl';
import { requirementsOf, type NodeTerm, type Toleration } from './selectors.ts';
import { add, parseResources, raise, rounded, tryParse, type ResourceList, type Resources } from './units.ts';

export interface Port {
  hostPort?: number;
  hostIP?: string;
  protocol?: string;
}

export interface PodTerm {
  labelSelector?: LabelSelector;
  namespaces?: string[];
  namespaceSelector?: LabelSelector;
  topologyKey: string;
}

export interface Spread {
  maxSkew: number;
  topologyKey: string;
  whenUnsatisfiable: string;
  labelSelector?: LabelSelector;
  matchLabelKeys?: string[];
  minDomains?: number;
  nodeAffinityPolicy?: string;
  nodeTaintsPolicy?: string;
}

interface Container {
  name: string;
  restartPolicy?: string;
  resources?: { requests?: ResourceList; limits?: ResourceList };
  ports?: Port[];
}

interface NodePreference {
  weight: number;
  preference: NodeTerm;
}

interface Affinity<Required, Preferred> {
  requiredDuringSchedulingIgnoredDuringExecution?: Required;
  preferredDuringSchedulingIgnoredDuringExecution?: Preferred[];
}

type PodAffinity = Affinity<PodTerm[], { podAffinityTerm: PodTerm }>;

export interface PodSpec {
  containers: Container[];
  initContainers?: Container[];
  resources?: { requests?: ResourceList };
  overhead?: ResourceList;
  nodeSelector?: Labels;
  tolerations?: Toleration[];
  affinity?: {
    nodeAffinity?: Affinity<{ nodeSelectorTerms: NodeTerm[] }, NodePreference>;
    podAffinity?: PodAffinity;
    podAntiAffinity?: PodAffinity;
  };
  topologySpreadConstraints?: Spread[];
  volumes?: { name: string; persistentVolumeClaim?: { claimName: string }; ephemeral?: object }[];
  schedulerName?: string;
  resourceClaims?: unknown[];
  /** Gang scheduling, under either of its names. */
  workloadRef?: object;
  schedulingGroup?: object;
}

export interface ContainerStatus {
  name: string;
  resources?: { requests?: ResourceList };
  allocatedResources?: ResourceList;
}

export interface Needs {
  requests: Resources;
  /** Why `requests` is unknown, which makes the free capacity of the pod's node unknown too. */
  unreadable?: string;
  /** A constraint that the simulation cannot judge. */
  unjudgeable?: string;
  /** Another scheduler or a group places the pod, so it may be waiting in a queue although nodes have room. */
  queued: boolean;
  tolerations: Toleration[];
  /** The node must meet one term of each list. */
  nodeTerms: NodeTerm[][];
  ports: Port[];
  volumeClaims: string[];
  affinity: PodTerm[];
  antiAffinity: PodTerm[];
  spread: Spread[];
  preferred: { nodes: NodePreference[]; affinity: PodTerm[]; antiAffinity: PodTerm[]; spread: Spread[] };
}

/** Disks named in the pod itself, whose zone and attach limit no object states. */
const INLINE_DISKS = ['awsElasticBlockStore', 'gcePersistentDisk', 'azureDisk', 'cinder', 'iscsi', 'rbd'];

const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === 'Always';

/** All that a pod's total request depends on. */
interface Asks {
  init: Ask[];
  main: Ask[];
  pod?: ResourceList;
  overhead?: ResourceList;
}

interface Ask {
  sidecar: boolean;
  /** The largest of these counts. During an in-place resize they are the old and the new requests. */
  lists: (ResourceList | undefined)[];
}

function asksOf(spec: PodSpec, statuses: ContainerStatus[]): Asks {
  function of(container: Container): Ask {
    const { limits, requests } = container.resources ?? {};
    const status = statuses.find(({ name }) => name === container.name);
    // In a template, a limit has not yet been copied to the request that it implies.
    const lists = [{ ...limits, ...requests }, status?.resources?.requests, status?.allocatedResources];
    return { sidecar: isSidecar(container), lists };
  }
  const { initContainers = [], containers, resources, overhead } = spec;
  return { init: initContainers.map(of), main: containers.map(of), pod: resources?.requests, overhead };
}

function requestsOf({ init, main, pod, overhead }: Asks): Resources {
  const of = ({ lists }: Ask): Resources =>
    lists.reduce<Resources>((most, list) => raise(most, parseResources('the request for', list)), new Map());
  const running: Resources = new Map();
  const startup: Resources = new Map();
  for (const container of init) {
    if (container.sidecar) add(running, of(container));
    else raise(startup, add(of(container), running));
  }
  for (const container of main) add(running, of(container));
  raise(running, startup);
  raise(running, parseResources('the request for', pod));
  return rounded(add(running, parseResources('the overhead of', overhead))).set('pods', 1n);
}

function whyQueued({ schedulerName, workloadRef, schedulingGroup }: PodSpec): string | undefined {
  if (schedulerName && schedulerName !== 'default-scheduler') return `it uses the scheduler ${schedulerName}`;
  return (workloadRef ?? schedulingGroup) && 'it is scheduled with a group';
}

function unjudgeable({ resourceClaims = [], volumes = [] }: PodSpec): string | undefined {
  if (resourceClaims.length > 0) return 'it has resource claims';
  const disk = volumes.find((volume) => INLINE_DISKS.some((kind) => kind in volume));
  return disk && `its volume ${disk.name} is a disk without a PersistentVolume`;
}

/** Karpenter drops a preference for a node by name, since no node that it launches could meet it. */
function namesNode({ preference: { matchFields = [], matchExpressions = [] } }: NodePreference): boolean {
  return (
    matchFields.length > 0 ||
    matchExpressions.some(({ key, operator }) => key === 'kubernetes.io/hostname' && operator === 'In')
  );
}

function preferredOf({ affinity = {}, topologySpreadConstraints = [] }: PodSpec): Needs['preferred'] {
  const terms = (given: PodAffinity | undefined): PodTerm[] =>
    (given?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(
      ({ podAffinityTerm }) => podAffinityTerm,
    );
  const nodes = affinity.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  return {
    nodes: nodes.filter((each) => !namesNode(each)),
    affinity: terms(affinity.podAffinity),
    antiAffinity: terms(affinity.podAntiAffinity),
    spread: topologySpreadConstraints.filter(
      ({ whenUnsatisfiable }) => whenUnsatisfiable === 'ScheduleAnyway',
    ),
  };
}

const known = new LRUCache<string, Needs>({ maxSize: 2 ** 22, sizeCalculation: (_, key) => key.length });

/** Replicas share one `Needs` object, so what is derived from it is computed once. Never modify the result. */
export function needsOf(podName: string, spec: PodSpec, statuses: ContainerStatus[] = []): Needs {
  const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const selected = requirementsOf({ matchLabels: spec.nodeSelector });
  const affine = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const lasting = [...spec.containers, ...(spec.initContainers ?? []).filter(isSidecar)];
  const queued = whyQueued(spec);
  const needs: Needs = {
    requests: new Map(),
    unjudgeable: queued ?? unjudgeable(spec),
    queued: queued !== undefined,
    tolerations: spec.tolerations ?? [],
    nodeTerms: [
      ...(selected.length > 0 ? [[{ matchExpressions: selected }]] : []),
      ...(affine ? [affine] : []),
    ],
    ports: lasting.flatMap(({ ports = [] }) => ports.filter(({ hostPort }) => hostPort)),
    volumeClaims: (spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
      ephemeral ? `${podName}-${name}` : (persistentVolumeClaim?.claimName ?? []),
    ),
    affinity: podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    antiAffinity: podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    spread: (spec.topologySpreadConstraints ?? []).filter(
      ({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule',
    ),
    preferred: preferredOf(spec),
  };
  const asks = asksOf(spec, statuses);
  const key = JSON.stringify([asks, Object.values(needs)]);
  const same = known.get(key);
  if (same) return same;

  known.set(key, needs);
  const requests = tryParse(() => requestsOf(asks));
  if (typeof requests === 'string') needs.unreadable = requests;
  else needs.requests = requests;
  return needs;
}
