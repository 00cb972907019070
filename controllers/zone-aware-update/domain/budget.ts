/**
 * How a rollout shares a ZoneDisruptionBudget's allowance with evictions. Both reserve a pod in the budget's status
 * before they delete it, with a precondition on the version that they decided by, so they cannot both spend it.
 */
import {
  iso,
  isDeleting,
  labelOf,
  labelSelector,
  resourceType,
  selectorText,
  selects,
  some,
  toSecond,
  type Key,
  type KubeObject,
  type Labels,
  type LabelSelector,
} from 'pawl';

/** Pawl's budget controller sets this label. A budget without it may be upstream's, and is left alone. */
export const SHARED_BUDGETS = 'pawl.dev/shared-with-rollouts=true';

type ByZone = Record<string, number>;

type Budget = KubeObject & {
  spec?: { selector?: unknown; maxUnavailable?: number | string; dryRun?: boolean };
  status?: {
    observedGeneration?: number;
    conditions?: { reason?: string }[];
    currentHealthy?: ByZone;
    currentUnhealthy?: ByZone;
    disruptionsAllowed?: ByZone;
    disruptedPods?: Record<string, string>;
  };
};

export const Budgets = resourceType<Budget>(
  'zonecontrol.k8s.aws/v1',
  'ZoneDisruptionBudget',
  'zonedisruptionbudgets',
);

export interface BudgetFacts extends Key {
  version: string;
  selector: LabelSelector;
  /** The status is of the present spec, and as far as is known, of the present pods, with a zone for each. */
  counted: boolean;
  maxUnavailable: number | string;
  healthy: ByZone;
  unhealthy: ByZone;
  allowed: ByZone;
  /** When each reserved pod was reserved, by its name. */
  reserved: Record<string, string>;
}

interface BudgetedPod {
  name: string;
  uid: string;
  labels?: Labels;
  createdAt: number;
}

/** Returns nothing for a budget that holds nothing back. */
export function budgetFacts(budget: Budget): BudgetFacts | undefined {
  const { metadata, spec = {}, status = {} } = budget;
  const selector = labelSelector.safeParse(spec.selector).data;
  if (!selector || selectorText(selector) === '' || spec.dryRun || isDeleting(budget)) return undefined;
  const { maxUnavailable: cap = '' } = spec;
  const valid = typeof cap === 'number' ? cap >= 0 : /^\d{1,9}%$/.test(cap);
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    version: metadata.resourceVersion,
    selector,
    counted:
      valid &&
      status.observedGeneration === metadata.generation &&
      !status.conditions?.some(({ reason }) => reason === 'UnknownZone'),
    maxUnavailable: cap,
    healthy: status.currentHealthy ?? {},
    unhealthy: status.currentUnhealthy ?? {},
    allowed: status.disruptionsAllowed ?? {},
    reserved: status.disruptedPods ?? {},
  };
}

export function coveredBy<P extends { labels?: Labels }>({ selector }: BudgetFacts, pods: P[]): P[] {
  return pods.filter(({ labels }) => selects(selector, labels));
}

const total = (counts: ByZone): number => Object.values(counts).reduce((sum, pods) => sum + pods, 0);

/**
 * A status has missed a failure, as it does while no worker keeps it, if fewer of the budget's live `pods` are healthy
 * than it says, or more are not. Both are checked, since a new pod could hide a failure from either.
 */
export function checkedAgainst(budget: BudgetFacts, pods: { name: string; up: boolean }[]): BudgetFacts {
  const healthy = pods.filter((pod) => pod.up && !isReserved(budget, pod)).length;
  const agrees = healthy >= total(budget.healthy) && pods.length - healthy <= total(budget.unhealthy);
  return { ...budget, counted: budget.counted && agrees };
}

function inZone(counts: ByZone, zone: string): number {
  return Object.entries(counts).find(([each]) => each === zone)?.[1] ?? 0;
}

/** How many pods of a zone the budget allows to be down while all of its pods are healthy. */
export function allowanceOf({ maxUnavailable: cap, healthy, unhealthy }: BudgetFacts, zone: string): number {
  const pods = inZone(healthy, zone) + inZone(unhealthy, zone);
  return typeof cap === 'number' ? cap : Math.ceil(((parseInt(cap) || 0) * pods) / 100);
}

function isReserved({ reserved }: BudgetFacts, { name }: { name: string }): boolean {
  return labelOf(reserved, name) !== undefined;
}

/** Why a budget lets no batch begin. `own` is how many of the zone's unhealthy pods belong to that batch. */
function objection(budget: BudgetFacts, zone: string, own: number): string | undefined {
  if (!budget.counted) return 'to be brought up to date';
  const disrupted = Object.entries(budget.unhealthy).filter(
    ([each, pods]) => pods > (each === zone ? own : 0),
  );
  if (disrupted.length === 0) return undefined;
  return `to have no pod down in ${some(disrupted.map(([each]) => each).sort())}`;
}

/**
 * The ready `candidates` of one zone that every budget has room for, in their order, or else the reason for a wait. A
 * batch begins only when a budget has no other pod down. `underway` pods of the batch have been deleted already.
 */
export function withinBudgets<P extends BudgetedPod>(
  budgets: BudgetFacts[],
  { zone = '', candidates }: { zone?: string; candidates: P[] },
  underway: number,
): P[] | string {
  let left = candidates;
  for (const budget of budgets) {
    const covered = coveredBy(budget, left);
    // An earlier attempt at the batch may have reserved some pods, and those are paid for.
    const unpaid = covered.filter((pod) => !isReserved(budget, pod));
    const paid = coveredBy(budget, candidates).filter((pod) => isReserved(budget, pod));
    const against = objection(budget, zone, underway + paid.length);
    const refused = new Set(against ? covered : unpaid.slice(Math.max(0, inZone(budget.allowed, zone))));
    left = left.filter((pod) => !refused.has(pod));
    if (left.length === 0)
      return `Waiting for ZoneDisruptionBudget ${budget.name} ${against ?? `to allow a disruption in ${zone}`}`;
  }
  return left;
}

/** The patch of a budget's status that reserves these pods of one zone, or nothing if it covers none of them. */
export function reservation(
  budget: BudgetFacts,
  zone: string,
  pods: BudgetedPod[],
  now: number,
): object | undefined {
  const covered = coveredBy(budget, pods);
  if (covered.length === 0) return undefined;
  const added = covered.filter((pod) => !isReserved(budget, pod)).length;
  const closed = Object.fromEntries(Object.keys(budget.allowed).map((each) => [each, 0]));
  // Under upstream's CRD, a time before the pod's creation would mean an earlier pod of that name.
  const timeOf = ({ createdAt }: BudgetedPod): string => toSecond(iso(Math.max(now, createdAt)));
  return {
    disruptedPods: Object.fromEntries(covered.map((pod) => [pod.name, timeOf(pod)])),
    disruptedPodUids: Object.fromEntries(covered.map(({ name, uid }) => [name, uid])),
    currentHealthy: { [zone]: inZone(budget.healthy, zone) - added },
    currentUnhealthy: { [zone]: inZone(budget.unhealthy, zone) + added },
    disruptionsAllowed: { ...closed, [zone]: inZone(budget.allowed, zone) - added },
  };
}
