/** Decides evictions. The `reason`s are upstream's, since they label a metric. */
import { count, isDeleting, isFinished, isReady, some, z, type Pod } from 'pawl';
import { reservationOf } from './reservations.ts';
import type { BudgetStatus } from './resource.ts';
import { covers, isUp, type PodFacts, type Snapshot } from './snapshot.ts';
import { tally, type Tally } from './tally.ts';

/** Keeps the status far below the size of an object. Kubernetes' own budgets have the same limit. */
const MAX_RESERVATIONS = 2000;

export interface Eviction {
  name: string;
  /** The pod is deleted only if it has this uid. */
  uid?: string;
  dryRun: boolean;
}

export type Answer =
  | { reason: 'canIgnoreZdb' | 'NotReadyPod' | 'NoZdb' | 'AlreadyDisrupted' | 'DisruptionAllowed' }
  /** A dry run allows the eviction all the same. */
  | { reason: 'DeniedByZdb' | 'DryRun'; refusal: string };

const body = z.object({
  deleteOptions: z
    .object({
      dryRun: z.array(z.string()).nullish(),
      preconditions: z.object({ uid: z.string().nullish() }).nullish(),
    })
    .nullish(),
});

/** Reads an Eviction of policy/v1 or v1beta1. One that cannot be read counts as a real eviction of any pod of that name. */
export function evictionOf(request: { name: string; dryRun: boolean; object?: unknown }): Eviction {
  const options = body.safeParse(request.object).data?.deleteOptions;
  return {
    name: request.name,
    uid: options?.preconditions?.uid ?? undefined,
    dryRun: request.dryRun || (options?.dryRun ?? []).length > 0,
  };
}

/** The answer for an eviction that takes nothing down, whatever the budgets say. */
export function exemption({ uid }: Eviction, pod: Pod | undefined): Answer | undefined {
  const other = uid !== undefined && uid !== pod?.metadata.uid;
  if (!pod || other || isDeleting(pod) || isFinished(pod) || pod.status?.phase === 'Pending')
    return { reason: 'canIgnoreZdb' };
  return isReady(pod) ? undefined : { reason: 'NotReadyPod' };
}

function refusalOf({ budget }: Snapshot, counted: Tally, { zone, node = '' }: PodFacts): string | undefined {
  const { status, reservations, disrupted, uncertain, cap, down } = counted;
  if (budget.problem) return `is invalid: ${budget.problem}`;
  if (zone === undefined) return `does not know the pod’s zone: give node ${node} a zone label`;
  if (uncertain) return `allows no disruption while a pod whose zone is unknown is down (${down})`;
  const others = disrupted.filter((each) => each !== zone);
  if (others.length > 0)
    return `allows no disruption in ${zone} while pods are down in ${some(others)} (${down})`;
  if (cap === 0) return 'allows no disruption: raise spec.maxUnavailable';
  if (Object.entries(status.disruptionsAllowed).some(([each, pods]) => each === zone && pods === 0))
    return `allows only ${count(cap, 'pod')} to be down in ${zone} (${down})`;
  if (reservations.length >= MAX_RESERVATIONS)
    return `is waiting for ${MAX_RESERVATIONS} evictions that it has allowed`;
  return undefined;
}

interface Ruling {
  refusal?: string;
  repeated: boolean;
  /** The budget's status if the eviction goes ahead. */
  status: BudgetStatus;
}

/** A pod that is reserved already is judged again without its reservation, since another zone may have failed since. */
function rule(snapshot: Snapshot, pod: PodFacts): Ruling {
  const { reservations } = tally(snapshot);
  const others = reservations.filter((each) => each.pod.name !== pod.name);
  const refusal = refusalOf(snapshot, tally(snapshot, others), pod);
  return {
    refusal: refusal && `ZoneDisruptionBudget ${snapshot.budget.name} ${refusal}`,
    repeated: others.length < reservations.length,
    status: tally(snapshot, [...others, reservationOf(pod, snapshot.now)]).status,
  };
}

/**
 * Answers evictions in order, each seeing the reservations of those before it. A pod needs the consent of every budget
 * that covers it. No eviction may go ahead until `statuses`, which are by the budget's name, have been stored.
 */
export function decide(
  snapshots: Snapshot[],
  evictions: Eviction[],
): { answers: Answer[]; statuses: Map<string, BudgetStatus> } {
  const statuses = new Map<string, BudgetStatus>();

  function answer({ name, dryRun }: Eviction): Answer {
    const covering = snapshots.flatMap((snapshot) => {
      const pod = snapshot.pods.find((each) => each.name === name && covers(snapshot.budget, each));
      return pod ? [{ snapshot, pod }] : [];
    });
    if (covering.length === 0) return { reason: 'NoZdb' };
    const rulings = covering
      .filter(({ pod }) => isUp(pod))
      .map(({ snapshot, pod }) => {
        const budget = {
          ...snapshot.budget,
          status: statuses.get(snapshot.budget.name) ?? snapshot.budget.status,
        };
        return { budget, binding: !dryRun && !budget.dryRun, ...rule({ ...snapshot, budget }, pod) };
      });
    if (rulings.length === 0) return { reason: 'NotReadyPod' };

    const binding = rulings.filter((each) => each.binding);
    const denial = binding.find(({ refusal }) => refusal)?.refusal;
    if (denial) return { reason: 'DeniedByZdb', refusal: denial };
    for (const { budget, status } of binding) statuses.set(budget.name, status);
    const refusal = rulings.find((each) => each.refusal)?.refusal;
    if (refusal) return { reason: 'DryRun', refusal };
    return { reason: rulings.every(({ repeated }) => repeated) ? 'AlreadyDisrupted' : 'DisruptionAllowed' };
  }

  return { answers: evictions.map(answer), statuses };
}
