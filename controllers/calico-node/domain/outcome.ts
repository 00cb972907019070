/** What people are told once a pass has done all that it may. */
import { capital, count, nextTime, oneLine, timeText, type Outcome } from 'pawl';
import { suspectText } from './clocks.ts';
import type { Ownership } from './ownership.ts';
import type { NodePlan } from './plan.ts';
import type { Rules } from './rules.ts';
import type { SharedPlan } from './shared-plan.ts';

/** Kubernetes deletes a lost node's pods within minutes, so by now something else holds its addresses. */
const HOLDER_DEADLINE_MS = 3_600_000;
const FAILED_LOOKUP_RETRY_MS = 30_000;
const WITNESS_SEARCH_MS = 60_000;
/** A new cluster has started its DNS pods by now. */
const WITNESS_DEADLINE_MS = 600_000;

interface Findings {
  problems: string[];
  /** What would have been done, had writing been allowed. */
  undone: string[];
  /** How the resource stands if there is nothing of either sort. */
  otherwise: Outcome;
  details: string[];
  wakeAt?: number;
}

function firstOf(lines: string[]): string {
  const [first = ''] = lines;
  return lines.length > 1 ? `${first} (and ${lines.length - 1} more)` : first;
}

function outcomeOf({ readOnly, paused }: Rules, findings: Findings, now: number): Outcome {
  const { problems, undone, otherwise, wakeAt } = findings;
  const verdict = (): Outcome => {
    if (problems.length > 0) return { state: 'Stuck', cause: 'BadData', reason: capital(firstOf(problems)) };
    if (readOnly && undone.length > 0)
      return { state: 'Waiting', cause: 'ReportOnly', reason: `Would ${firstOf(undone)}, but ${readOnly}` };
    if (paused) return { state: 'Waiting', cause: 'Paused', reason: `IPAM is paused: ${paused}` };
    return otherwise;
  };
  const outcome = verdict();
  return {
    ...{ ...outcome, reason: oneLine(outcome.reason) },
    details: [...problems, ...findings.details, ...undone.map((each) => `would ${each}`)],
    recheckMs: wakeAt === undefined ? undefined : wakeAt - now,
  };
}

function suspicion(what: string, dueAt: number | undefined): Outcome {
  if (dueAt === undefined) return { state: 'Settled', cause: 'Kept', reason: `Keeping ${what}` };
  return {
    state: 'Waiting',
    cause: 'GracePeriod',
    reason: `${what}; the next release is at ${timeText(dueAt)}`,
  };
}

function standingOf({ presence, holders, lent, suspects }: NodePlan, dueAt: number | undefined): Outcome {
  const gone = (why: string[]): string => `The node is gone, but ${firstOf(why)}`;
  if (holders.length > 0)
    return {
      state: 'Waiting',
      cause: 'AddressesHeld',
      reason: gone(holders),
      deadlineMs: HOLDER_DEADLINE_MS,
    };
  if (lent.length > 0) return { state: 'Waiting', cause: 'BlocksInUse', reason: gone(lent) };
  if (suspects.length > 0) return suspicion(count(suspects.length, 'suspected leak'), dueAt);
  const reason = {
    present: 'Nothing is leaked or out of step',
    foreign: 'Not a Kubernetes node, so only its host endpoints are looked after',
  }[presence as string];
  return {
    state: 'Settled',
    cause: 'InStep',
    reason: reason ?? 'The node is gone, and its host endpoints are left untouched',
  };
}

/** Each change in words that follow "would". */
function changesOf(plan: NodePlan): string[] {
  return [
    ...plan.addresses.map(({ address }) => `release ${address}`),
    ...plan.cooled.map(({ cidr }) => `free the cooled addresses of block ${cidr}`),
    ...plan.blocks.map((cidr) => `release block ${cidr}`),
    ...(plan.deleteNode ? ['delete the Calico Node'] : []),
    ...(plan.labels ? ['copy labels from Kubernetes'] : []),
    ...plan.endpoints.map(({ action, name }) => `${action} host endpoint ${name}`),
  ];
}

export function nodeOutcome(plan: NodePlan, rules: Rules, now: number): Outcome {
  const dueAt = nextTime(
    plan.suspects.map((each) => each.dueAt),
    now,
  );
  const suspects = plan.suspects.map((each) =>
    each.withheld ? `${each.text}; kept, since ${each.withheld}` : suspectText(each, rules.graceMs, now),
  );
  const retryAt = plan.failures.length > 0 ? now + FAILED_LOOKUP_RETRY_MS : Infinity;
  const findings = {
    problems: [...plan.problems, ...plan.failures],
    undone: changesOf(plan),
    otherwise: standingOf(plan, dueAt),
    details: [...suspects, ...plan.holders, ...plan.lent],
    wakeAt: nextTime([dueAt ?? Infinity, retryAt], now),
  };
  return outcomeOf(rules, findings, now);
}

export function unownedOutcome({ is, why }: Exclude<Ownership, { is: 'ours' }>): Outcome {
  const reason = oneLine(`Only reporting, since ${why}`);
  if (is === 'anothers') return { state: 'Stuck', cause: 'AnotherCluster', reason };
  return {
    state: 'Waiting',
    cause: 'Unproven',
    reason,
    recheckMs: WITNESS_SEARCH_MS,
    deadlineMs: WITNESS_DEADLINE_MS,
  };
}

function sharedChangesOf({ handles, cooled, strays }: SharedPlan, { missing, ownership }: Rules): string[] {
  return [
    ...(ownership.is === 'unproven' ? ['record that etcd is this cluster’s'] : []),
    ...(missing ? ['create KubeControllersConfiguration default'] : []),
    ...handles.map(({ id }) => `delete handle ${id}`),
    ...cooled.map(({ cidr }) => `free the cooled addresses of block ${cidr}`),
    ...strays.map((name) => `delete host endpoint ${name}`),
  ];
}

export function sharedOutcome(plan: SharedPlan, rules: Rules, now: number, compactAt = Infinity): Outcome {
  const dueAt = nextTime(
    plan.suspects.map((each) => each.dueAt),
    now,
  );
  const calm: Outcome = rules.readOnly
    ? { state: 'Settled', cause: 'ReportOnly', reason: `Only reporting, since ${rules.readOnly}` }
    : {
        state: 'Settled',
        cause: 'InStep',
        reason: 'The configuration is in use, and every handle is in a block',
      };
  const findings = {
    problems: plan.problems,
    undone: sharedChangesOf(plan, rules),
    otherwise:
      plan.suspects.length > 0 ? suspicion(count(plan.suspects.length, 'unused handle'), dueAt) : calm,
    details: plan.suspects.map((each) => suspectText(each, rules.graceMs, now)),
    wakeAt: nextTime([dueAt ?? Infinity, compactAt], now),
  };
  return outcomeOf(rules, findings, now);
}
