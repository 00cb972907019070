/** The state, reason and details that a pass reports once it has no more work that it may do. */
import { capital, count, nextTime, oneLine, timeText, type Foreseen, type Outcome } from 'pawl';
import { nextDue, suspectText } from './clocks.ts';
import type { Ownership } from './ownership.ts';
import type { NodePlan } from './plan.ts';
import type { Rules } from './rules.ts';
import type { DatastorePlan } from './datastore-plan.ts';
import type { Presence } from './state.ts';

/** Kubernetes deletes a lost node's pods within minutes, so after an hour something else must be holding its addresses. */
const HOLDER_DEADLINE_MS = 3_600_000;
const FAILED_LOOKUP_RETRY_MS = 30_000;
const WITNESS_SEARCH_MS = 60_000;
/** A new cluster starts its DNS pods within this time, and they can prove that etcd is this cluster's. */
const WITNESS_DEADLINE_MS = 600_000;

interface Findings {
  problems: string[];
  /** What would have been done, had writing been allowed. */
  undone: string[];
  /** The outcome if there are no problems and nothing is undone. */
  otherwise: Outcome;
  details: string[];
  wakeAt?: number;
}

function firstOf(lines: string[]): string {
  const [first = ''] = lines;
  return lines.length > 1 ? `${first} (and ${lines.length - 1} more)` : first;
}

function heldBack(change: string): Foreseen {
  const [verb = '', ...object] = change.split(' ');
  return { summary: `would ${change}`, changes: [{ verb, object: object.join(' ') }] };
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
    ...outcome,
    reason: oneLine(outcome.reason),
    details: [...problems, ...findings.details],
    would: undone.map(heldBack),
    recheckMs: wakeAt === undefined ? undefined : wakeAt - now,
  };
}

function suspicion(what: string, dueAt: number | undefined): Outcome {
  if (dueAt === undefined) return { state: 'Settled', cause: 'Kept', reason: `Keeping ${what}` };
  const reason = `${what}; the next release is at ${timeText(dueAt)}`;
  return { state: 'Waiting', cause: 'GracePeriod', reason };
}

const IN_STEP: Record<Presence, string> = {
  present: 'Nothing is leaked or out of step',
  foreign: 'Not a Kubernetes node, so only its host endpoints are looked after',
  departing: 'The node is gone, and its host endpoints are left untouched',
  gone: 'The node is gone, and its host endpoints are left untouched',
};

function standingOf({ presence, holders, lent, suspects }: NodePlan, dueAt: number | undefined): Outcome {
  const reason = `The node is gone, but ${firstOf(holders.length > 0 ? holders : lent)}`;
  if (holders.length > 0)
    return { state: 'Waiting', cause: 'AddressesHeld', reason, deadlineMs: HOLDER_DEADLINE_MS };
  if (lent.length > 0) return { state: 'Waiting', cause: 'BlocksInUse', reason };
  if (suspects.length > 0) return suspicion(count(suspects.length, 'suspected leak'), dueAt);
  return { state: 'Settled', cause: 'InStep', reason: IN_STEP[presence] };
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
  const dueAt = nextDue(plan.suspects, now);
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

function datastoreChangesOf(
  { handles, cooled, strays }: DatastorePlan,
  { missing, ownership }: Rules,
): string[] {
  return [
    ...(ownership.is === 'unproven' ? ['record that etcd is this cluster’s'] : []),
    ...(missing ? ['create KubeControllersConfiguration default'] : []),
    ...handles.map(({ id }) => `delete handle ${id}`),
    ...cooled.map(({ cidr }) => `free the cooled addresses of block ${cidr}`),
    ...strays.map((name) => `delete host endpoint ${name}`),
  ];
}

export function datastoreOutcome(plan: DatastorePlan, rules: Rules, now: number, compactAt: number): Outcome {
  const dueAt = nextDue(plan.suspects, now);
  const inStep = 'The configuration is in use, and every handle is in a block';
  const calm: Outcome = rules.readOnly
    ? { state: 'Settled', cause: 'ReportOnly', reason: `Only reporting, since ${rules.readOnly}` }
    : { state: 'Settled', cause: 'InStep', reason: inStep };
  const findings = {
    problems: plan.problems,
    undone: datastoreChangesOf(plan, rules),
    otherwise:
      plan.suspects.length > 0 ? suspicion(count(plan.suspects.length, 'unused handle'), dueAt) : calm,
    details: plan.suspects.map((each) => suspectText(each, rules.graceMs, now)),
    wakeAt: nextTime([dueAt ?? Infinity, compactAt], now),
  };
  return outcomeOf(rules, findings, now);
}
