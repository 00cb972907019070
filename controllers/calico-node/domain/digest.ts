/** When the watcher wakes a workflow. Pods come and go all day, and each looks like a leak for a moment. */
import { nextTime, shortHash } from 'pawl';
import { allocationId } from './block.ts';
import type { Clocks, Suspect, Timed } from './clocks.ts';
import { planNode } from './plan.ts';
import type { Rules } from './rules.ts';
import { planShared, type SharedState } from './shared-plan.ts';
import type { NodeState } from './state.ts';

const PATIENCE_MS = 30_000;
const FIRST_REMINDER_MS = 60_000;
const LAST_REMINDER_MS = 300_000;

/** How long a suspect must last before its workflow hears of it. */
export function patienceMs({ graceMs }: Rules): number {
  return Math.min(PATIENCE_MS, graceMs || PATIENCE_MS);
}

export interface Digest {
  /** Work for now. The workflow is told of each new item, but not that one is done: it did that itself. */
  chores: string[];
  /** What the workflow shows or waits for. It is told of every change. */
  standing: string;
  /** Goes up while work stays undone, in case the worker's own watch had not caught up when it looked. */
  reminders: number;
  /** The workflow has been told to do the work that leaves nothing of its node. */
  ending: boolean;
}

export function isExpected(before: Digest, after: Digest): boolean {
  const known = new Set(before.chores);
  return (
    before.standing === after.standing &&
    after.reminders <= before.reminders &&
    after.chores.every((chore) => known.has(chore))
  );
}

/** What the watcher remembers of one resource. */
export interface Vigil {
  clocks: Clocks;
  digest: Digest;
  remindAt?: number;
  /** When the digest may change with no event. */
  recheckAt?: number;
}

interface Sighting {
  clocks: Clocks;
  suspects: Timed<Suspect>[];
  chores: string[];
  /** It needs a workflow's attention sooner or later. */
  pending: boolean;
  lost?: boolean;
  facts: unknown[];
  coolsAt?: number;
}

function vigilOf(rules: Rules, sighting: Sighting, before: Vigil | undefined, now: number): Vigil {
  const { clocks, suspects, chores, coolsAt = Infinity } = sighting;
  const lasting = suspects.filter(({ dueAt, atOnce }) => dueAt <= now && !atOnce).map(({ id }) => id);
  // A workflow that may not write shows its chores instead, so it must also hear when someone else has done one.
  const shown = rules.readOnly ? [...chores].sort() : [];
  const facts = [rules.graceMs, rules.paused, rules.readOnly, lasting.sort(), shown, sighting.facts];

  const work = chores.length > 0 || lasting.length > 0;
  const pending = !rules.readOnly && (work || sighting.pending);
  const ending = !rules.readOnly && sighting.lost === true && chores.length > 0;
  const due = (before?.remindAt ?? Infinity) <= now;
  const reminders = pending ? (before?.digest.reminders ?? 0) + Number(due) : 0;
  const gapMs = work ? Math.min(FIRST_REMINDER_MS * 2 ** reminders, LAST_REMINDER_MS) : LAST_REMINDER_MS;
  const remindAt = pending
    ? Math.min(now + gapMs, (due ? undefined : before?.remindAt) ?? Infinity)
    : undefined;
  return {
    ...{
      clocks,
      remindAt,
      digest: { chores, standing: shortHash(JSON.stringify(facts)), reminders, ending },
    },
    recheckAt: nextTime([...suspects.map(({ dueAt }) => dueAt), coolsAt, remindAt ?? Infinity], now),
  };
}

/** A busy block is tidied by the CNI's next write, so the watcher waits a little longer than the cooldown. */
function patient(rules: Rules): Rules {
  return { ...rules, cooldownMs: rules.cooldownMs + patienceMs(rules) };
}

export function watchNode(state: NodeState, before: Vigil | undefined, now: number): Vigil {
  const { rules } = state;
  const plan = planNode({ ...state, rules: patient(rules) }, before?.clocks ?? {}, now, patienceMs(rules));
  const lost = plan.presence !== 'present';
  // What only seems due, because of the shorter wait, is no chore yet.
  const waiting = plan.suspects.some(({ atOnce }) => !atOnce);
  const releases = [...plan.addresses.map(allocationId), ...plan.blocks].sort();
  const chores = [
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
  return vigilOf(rules, { ...plan, lost, chores, facts, pending: plan.problems.length > 0 }, before, now);
}

export function watchShared(state: SharedState, before: Vigil | undefined, now: number): Vigil {
  const { rules } = state;
  const plan = planShared({ ...state, rules: patient(rules) }, before?.clocks ?? {}, now, patienceMs(rules));
  const chores = [
    ...(rules.missing ? ['create'] : []),
    ...(rules.status ? [shortHash(JSON.stringify(rules.status))] : []),
    ...[...plan.cooled, ...state.blocks.filter(({ flagged }) => flagged)].map(({ name }) => `tidy ${name}`),
    ...plan.strays,
  ];
  const facts = [rules.compactionMs, rules.ownership, [...plan.problems].sort()];
  return vigilOf(rules, { ...plan, chores, facts, pending: plan.problems.length > 0 }, before, now);
}
