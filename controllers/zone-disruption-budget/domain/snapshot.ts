/** All that a budget's decisions depend on. The watcher builds it from its caches, and the others from live reads. */
import {
  controllerOf,
  isDeleting,
  isFinished,
  isReady,
  selects,
  some,
  type Key,
  type Labels,
  type LabelSelector,
  type Pod,
  type StatefulSet,
} from 'pawl';
import {
  selectorSchema,
  SHARED_LABEL,
  specSchema,
  type BudgetStatus,
  type ZoneDisruptionBudget,
} from './resource.ts';

export interface BudgetFacts extends Key {
  /** Absent if the budget covers no pod: its selector is empty or invalid, or it is being deleted. */
  selector?: LabelSelector;
  maxUnavailable: number | string;
  /** What is wrong with the spec. Such a budget allows nothing. */
  problem?: string;
  dryRun: boolean;
  shared: boolean;
  status: BudgetStatus;
}

export interface SetFacts extends Key {
  replicas: number;
  firstOrdinal: number;
  selector: LabelSelector;
  /** The labels of its pod template. */
  labels: Labels;
}

export interface PodFacts extends Key {
  uid: string;
  labels: Labels;
  /** The StatefulSet that controls it. */
  set?: string;
  /** A controller of another kind, such as a ReplicaSet, controls it. */
  replicated: boolean;
  node?: string;
  zone?: string;
  createdAt: number;
  ready: boolean;
  terminating: boolean;
}

export interface Snapshot {
  now: number;
  budget: BudgetFacts;
  /** The StatefulSets of the budget's namespace. */
  sets: SetFacts[];
  /** At least the pods that the budget covers, and the other pods of their StatefulSets. */
  pods: PodFacts[];
}

export function budgetFacts(resource: ZoneDisruptionBudget): BudgetFacts {
  const { metadata, spec, status = {} } = resource;
  const { data, error } = specSchema.safeParse(spec ?? {});
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    selector: isDeleting(resource) ? undefined : selectorSchema.safeParse(spec?.selector).data,
    maxUnavailable: data?.maxUnavailable ?? 0,
    problem: error && some(error.issues.map(({ path, message }) => `spec.${path.join('.')} ${message}`)),
    dryRun: spec?.dryRun ?? false,
    shared: metadata.labels?.[SHARED_LABEL] === 'true',
    status: {
      expectedPods: status.expectedPods ?? {},
      desiredHealthy: status.desiredHealthy ?? {},
      currentHealthy: status.currentHealthy ?? {},
      currentUnhealthy: status.currentUnhealthy ?? {},
      disruptionsAllowed: status.disruptionsAllowed ?? {},
      disruptedPods: status.disruptedPods,
      disruptedPodUids: status.disruptedPodUids,
    },
  };
}

type TemplatedSet = StatefulSet & { spec: { template?: { metadata?: { labels?: Labels } } } };

/** Returns nothing for a StatefulSet that is being deleted, since none of its pods will come back. */
export function setFacts(set: TemplatedSet): SetFacts | undefined {
  const { metadata, spec } = set;
  if (isDeleting(set)) return undefined;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    replicas: spec.replicas,
    firstOrdinal: spec.ordinals?.start ?? 0,
    selector: spec.selector,
    labels: spec.template?.metadata?.labels ?? {},
  };
}

/** Returns nothing for a pod that has ended and that no StatefulSet will restart, such as a Job's. */
export function podFacts(pod: Pod): PodFacts | undefined {
  const { metadata, spec } = pod;
  const owner = controllerOf(pod);
  const set = owner?.kind === 'StatefulSet' && owner.apiVersion?.startsWith('apps/') ? owner.name : undefined;
  if (isFinished(pod) && set === undefined) return undefined;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    labels: metadata.labels ?? {},
    set,
    replicated: owner !== undefined && set === undefined,
    node: spec.nodeName,
    createdAt: Date.parse(metadata.creationTimestamp),
    ready: isReady(pod),
    terminating: isDeleting(pod),
  };
}

export function covers({ selector }: BudgetFacts, { labels }: { labels?: Labels }): boolean {
  return selector !== undefined && selects(selector, labels);
}

export function isUp({ ready, terminating }: PodFacts): boolean {
  return ready && !terminating;
}

/** The StatefulSets that have, or would create, a pod that the budget covers. */
export function coveredSets({ budget, sets, pods }: Snapshot): SetFacts[] {
  const owners = new Set(pods.filter((pod) => covers(budget, pod)).map(({ set }) => set));
  return sets.filter((set) => owners.has(set.name) || covers(budget, set));
}

/** How many of a StatefulSet's replicas are not among `pods`, and the names of the first few. */
export function absentFrom(set: SetFacts, pods: Key[]): { total: number; names: string[] } {
  const { name, firstOrdinal, replicas } = set;
  const end = firstOrdinal + replicas;
  const ordinals = pods.flatMap((pod) => {
    const rest = pod.name.startsWith(`${name}-`) ? pod.name.slice(name.length + 1) : '';
    return /^(0|[1-9]\d*)$/.test(rest) ? Number(rest) : [];
  });
  const present = new Set(ordinals.filter((ordinal) => ordinal >= firstOrdinal && ordinal < end));
  const names: string[] = [];
  for (let ordinal = firstOrdinal; ordinal < end && names.length < 4; ordinal++)
    if (!present.has(ordinal)) names.push(`${name}-${ordinal}`);
  return { total: replicas - present.size, names };
}
