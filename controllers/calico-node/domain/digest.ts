/** Decides when the watcher wakes a workflow. Every pod that stops looks like a leak for a moment, and must not wake it. */
import { nextTime, shortHash } from 'pawl';
import { allocationId, podsOf } from './block.ts';
import type { Clocks, Suspect, Timed } from './clocks.ts';
import { allocationsOf } from './leaks.ts';
import { nodeOutcome } from './outcome.ts';
import { planNode } from './plan.ts';
import type { Rules } from './rules.ts';
import { planDatastore, type DatastoreState } from './datastore-plan.ts';
import { presenceOf, type NodeState } from './state.ts';

const DEBOUNCE_MS = 30_000;
/** How long a lost node's remaining pods must stay the same before the watcher signals. */
const QUIET_MS = 3_000;
const FIRST_REMINDER_MS = 60_000;
const LAST_REMINDER_MS = 300_000;

/** How long a suspect must last before the watcher signals its workflow. */
export function debounceMs({ graceMs }: Rules): number {
  return Math.min(DEBOUNCE_MS, graceMs || DEBOUNCE_MS);
}

export interface Digest {
  /** What is due now. A new item wakes the workflow. A finished item does not, because the workflow finished it. */
  work: string[];
  /** A hash of what the workflow shows or waits for. Every change wakes the workflow. */
  standing: string;
  /** Goes up while work stays undone, in case the worker's index was behind during the last pass. */
  reminders: number;
  /** The node is lost and its cleanup is due, so the workflow will end by itself. */
  ending: boolean;
}

export function isExpected(before: Digest, after: Digest): boolean {
  const known = new Set(before.work);
  return (
    before.standing === after.standing &&
    after.reminders <= before.reminders &&
    after.work.every((item) => known.has(item))
  );
}

/** What the watcher remembers of one resource. */
export interface Tracked {
  clocks: Clocks;
  digest: Digest;
  remindAt?: number;
  /** When the digest may change with no event. */
  recheckAt?: number;
  /** A newer digest, which is held back while changes keep coming. */
  held?: { digest: Digest; since: number; until: number };
}

interface Observed {
  clocks: Clocks;
  suspects: Timed<Suspect>[];
  work: string[];
  problems: string[];
  lost?: boolean;
  facts: unknown[];
  coolsAt?: number;
}

function track(rules: Rules, observed: Observed, before: Tracked | undefined, now: number): Tracked {
  const { clocks, suspects, work, coolsAt = Infinity } = observed;
  const lasting = suspects.filter(({ dueAt, atOnce }) => dueAt <= now && !atOnce).map(({ id }) => id);
  // A workflow that may not write shows its work instead, so it must also be woken when someone else finishes an item.
  const shown = rules.readOnly ? [...work].sort() : [];
  const facts = [rules.graceMs, rules.paused, rules.readOnly, lasting.sort(), shown, observed.facts];

  const hasWork = work.length > 0 || lasting.length > 0;
  const pending = !rules.readOnly && (hasWork || observed.problems.length > 0);
  const ending = !rules.readOnly && observed.lost === true && work.length > 0;
  const due = (before?.remindAt ?? Infinity) <= now;
  const reminders = pending ? ((before?.held ?? before)?.digest.reminders ?? 0) + Number(due) : 0;
  const gapMs = hasWork ? Math.min(FIRST_REMINDER_MS * 2 ** reminders, LAST_REMINDER_MS) : LAST_REMINDER_MS;
  const remindAt = pending
    ? Math.min(now + gapMs, (due ? undefined : before?.remindAt) ?? Infinity)
    : undefined;
  const digest = { work, standing: shortHash(JSON.stringify(facts)), reminders, ending };
  const recheckAt = nextTime([...suspects.map(({ dueAt }) => dueAt), coolsAt, remindAt ?? Infinity], now);
  return { clocks, digest, remindAt, recheckAt };
}

/** The CNI's next write to a busy block frees its cooled addresses, so the watcher waits a little longer than the cooldown. */
function debounced(rules: Rules): Rules {
  return { ...rules, cooldownMs: rules.cooldownMs + debounceMs(rules) };
}

/** Merges a burst of changes into one signal. It is sent once the changes pause, after `mostMs`, or when `mayHold` ends. */
function merged(next: Tracked, before: Tracked, mayHold: boolean, mostMs: number, now: number): Tracked {
  const { held } = before;
  const isNews = !isExpected((held ?? before).digest, next.digest);
  if (!held && !(mayHold && isNews)) return next;
  const since = held?.since ?? now;
  const until = held && !isNews ? held.until : Math.min(now + QUIET_MS, since + mostMs);
  if (mayHold && now < until) {
    const recheckAt = Math.min(until, next.recheckAt ?? Infinity);
    return { ...next, digest: before.digest, held: { digest: next.digest, since, until }, recheckAt };
  }
  // The new item causes a signal even if the changes were undone, because a pass may have seen them meanwhile.
  return { ...next, digest: { ...next.digest, work: [...next.digest.work, `held since ${since}`] } };
}

export function trackNode(state: NodeState, before: Tracked | undefined, now: number): Tracked {
  const { rules } = state;
  const plan = planNode({ ...state, rules: debounced(rules) }, before?.clocks ?? {}, now, debounceMs(rules));
  const lost = plan.presence !== 'present';
  // This plan uses the debounce as its grace period, so a release that needs a grace period is not work yet.
  const waiting = plan.suspects.some(({ atOnce }) => !atOnce);
  const releases = [...plan.addresses.map(allocationId), ...plan.blocks].sort();
  const work = [
    ...(lost && !waiting ? releases : []),
    ...plan.cooled.map(({ cidr }) => `cool ${cidr}`),
    ...(plan.deleteNode ? ['delete'] : []),
    ...[plan.labels ?? [], plan.endpoints].flat().map((change) => shortHash(JSON.stringify(change))),
  ];
  const facts = [
    plan.presence,
    waiting ? releases : [],
    ...[plan.problems, plan.holders, plan.lent].map((lines) => [...lines].sort()),
  ];
  const next = track(rules, { ...plan, lost, work, facts }, before, now);
  // Kubernetes deletes a lost node's pods one by one, and a pass for each pod would read all the others again.
  const isEmptying = plan.presence === 'gone' && plan.holders.length > 0;
  return before ? merged(next, before, isEmptying, debounceMs(rules), now) : next;
}

/** `deserted`: the node is gone, and so is every pod that its addresses name. */
export type Forecast = 'deserted';

export function forecastOf(state: NodeState): Forecast | undefined {
  const hasPod = (): boolean =>
    allocationsOf(state).some((each) => podsOf(each).some((key) => state.pod(key)));
  return presenceOf(state) === 'gone' && !hasPod() ? 'deserted' : undefined;
}

/** A node is at rest only with nothing to do, to time or to show. */
export function restingReason(state: NodeState, now: number): string | undefined {
  const plan = planNode(state, {}, now);
  const { cause, reason, details = [], would = [], recheckMs } = nodeOutcome(plan, state.rules, now);
  const isIdle = details.length + would.length === 0 && recheckMs === undefined && plan.coolsAt === undefined;
  return cause === 'InStep' && plan.presence === 'present' && isIdle ? reason : undefined;
}

export function trackDatastore(state: DatastoreState, before: Tracked | undefined, now: number): Tracked {
  const { rules } = state;
  const plan = planDatastore(
    { ...state, rules: debounced(rules) },
    before?.clocks ?? {},
    now,
    debounceMs(rules),
  );
  const work = [
    ...(rules.missing ? ['create'] : []),
    ...(rules.status ? [shortHash(JSON.stringify(rules.status))] : []),
    ...[...plan.cooled, ...state.blocks.filter(({ flagged }) => flagged)].map(({ name }) => `tidy ${name}`),
    ...plan.strays,
  ];
  const facts = [rules.compactionMs, rules.ownership, [...plan.problems].sort()];
  return track(rules, { ...plan, work, facts }, before, now);
}
