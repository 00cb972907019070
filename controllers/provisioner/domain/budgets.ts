/** A NodePool's disruption budgets: how many of its nodes may be going at once. */
import { Cron } from 'croner';
import { parseDuration } from 'pawl';
import * as z from 'zod';
import type { Reason } from './resource.ts';
import { tryParse, unparsable } from './units.ts';

export interface Budget {
  /** The budget as it was written, for the report. */
  text: string;
  amount: number;
  percent: boolean;
  reasons?: string[];
  window?: { cron: Cron; durationMs: number };
}

export interface Allowance {
  /** How many more nodes may go. Infinite if no budget applies. */
  nodes: number;
  why: string;
}

const NICKNAME = /^@(hourly|daily|midnight|weekly|monthly|yearly|annually)$/;
const DAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];
const VALUE = String.raw`(\d{1,2}|[a-z]{3})`;
const ITEM = new RegExp(String.raw`^([*?]|${VALUE}(-${VALUE})?)(/\d{1,2})?$`);

/** Refuses what Croner accepts and Karpenter does not: seconds, `L`, `#`, and Sunday as 7. */
function toPattern(schedule: string): string | undefined {
  if (NICKNAME.test(schedule)) return schedule;
  const fields = schedule.trim().toLowerCase().split(/\s+/);
  if (fields.length !== 5 || !fields.every((field) => field.split(',').every((item) => ITEM.test(item))))
    return undefined;
  const weekdays = (fields.pop() ?? '')
    .replace(/[a-z]{3}/g, (day) => String(DAYS.includes(day) ? DAYS.indexOf(day) : 7))
    .replace(/(?<![\d-])\d+(?=\/)/g, '$&-6');
  if (/(?<![\d/])0?7/.test(weekdays)) return undefined;
  // `?` and `*/1` mean unrestricted, like `*`. That decides how the two day fields combine.
  return [...fields, weekdays].map((field) => field.replaceAll('?', '*').replace(/^\*\/1$/, '*')).join(' ');
}

function parseSchedule(field: string, schedule: unknown): Cron {
  const pattern = typeof schedule === 'string' && schedule.length <= 500 ? toPattern(schedule) : undefined;
  try {
    if (pattern) return new Cron(pattern, { utcOffset: 0, sloppyRanges: true });
  } catch {
    // Reported below, in the same words as any other bad schedule.
  }
  throw unparsable(field, schedule, 'a five-field cron schedule such as "0 9 * * mon-fri"');
}

const budgetShape = z.object({
  nodes: z.union([z.string(), z.number()]).default('10%').transform(String),
  reasons: z.array(z.string()).optional(),
  schedule: z.unknown().optional(),
  duration: z.unknown().optional(),
});

function parseBudget(given: unknown, index: number): Budget {
  const field = `spec.disruption.budgets[${index}]`;
  const { data } = budgetShape.safeParse(given);
  if (!data) throw unparsable(field, given, 'a budget such as {nodes: "10%"}');
  const { nodes, reasons, schedule, duration } = data;
  if (!/^((100|\d{1,2})%|\d{1,15})$/.test(nodes))
    throw unparsable(`${field}.nodes`, nodes, 'a count or a percentage');
  const budget = { text: `"${nodes}"`, amount: parseInt(nodes), percent: nodes.endsWith('%'), reasons };
  if (schedule === undefined && duration === undefined) return budget;

  const cron = parseSchedule(`${field}.schedule`, schedule);
  const durationMs = parseDuration(duration);
  if (durationMs === undefined) throw unparsable(`${field}.duration`, duration, 'a duration such as 8h');
  const text = `${budget.text} (for ${String(duration)} from "${String(schedule)}")`;
  return { ...budget, text, window: { cron, durationMs } };
}

/** The budgets, or the error of the first budget that cannot be read. */
export function parseBudgets(given: unknown = [{ nodes: '10%' }]): Budget[] | string {
  if (!Array.isArray(given)) return unparsable('spec.disruption.budgets', given, 'a list').message;
  return tryParse(() => given.map(parseBudget));
}

/** When the first window that has not closed begins. The budget is active if that time is not in the future. */
function firstOpenHit({ cron, durationMs }: NonNullable<Budget['window']>, now: number): number {
  return cron.nextRun(new Date(Math.max(0, now - durationMs)))?.getTime() ?? Infinity;
}

/** When a schedule next opens or closes a window. */
export function budgetChanges(budgets: Budget[] | string, now: number): number[] {
  return (typeof budgets === 'string' ? [] : budgets).flatMap(({ window }) => {
    if (!window) return [];
    const hit = firstOpenHit(window, now);
    return hit > now ? hit : hit + window.durationMs;
  });
}

/**
 * `total` counts a pool's initialized nodes. `disrupted` counts those that are being deleted or are not Ready, and
 * `drifting` those that Karpenter is about to replace.
 */
function allowanceOf(
  budgets: Budget[] | string,
  reason: Reason | 'Drifted',
  { total, disrupted, drifting = 0 }: { total: number; disrupted: number; drifting?: number },
  now: number,
): Allowance {
  if (typeof budgets === 'string') return { nodes: 0, why: `a budget cannot be read: ${budgets}` };
  const [tightest] = budgets
    .filter(
      ({ reasons, window }) =>
        (reasons?.includes(reason) ?? true) && (!window || firstOpenHit(window, now) <= now),
    )
    .map(({ text, amount, percent }) => ({
      text,
      limit: percent ? Math.ceil((amount * total) / 100) : amount,
    }))
    .sort((a, b) => a.limit - b.limit);
  if (!tightest) return { nodes: Infinity, why: 'no budget applies now, so there is no limit' };
  const { text, limit } = tightest;
  const why = [
    `budget ${text} allows ${limit} of ${total}`,
    disrupted > 0 && `less ${disrupted} deleting or not Ready`,
    drifting > 0 && `less ${drifting} that Karpenter is about to replace for drift`,
  ];
  return { nodes: Math.max(0, limit - disrupted - drifting), why: why.filter(Boolean).join(', ') };
}

export interface PoolSize {
  total: number;
  disrupted: number;
  /** When each of the nodes that are not disrupted expires. */
  expiries: number[];
  /** How many drifted nodes Karpenter is about to replace, and when it counts as unable to. */
  drift: { nodes: number; stallsAt: number };
}

/** The lowest allowance in the next `aheadMs`, during which a window may open or a node may expire. */
export function leastAllowance(
  budgets: Budget[] | string,
  reason: Reason,
  { total, disrupted, expiries, drift }: PoolSize,
  now: number,
  aheadMs: number,
): Allowance {
  const isAhead = (time: number): boolean => time > now && time <= now + aheadMs;
  const expiring = expiries.filter(isAhead);
  const forDrift = (time: number): number =>
    allowanceOf(budgets, 'Drifted', { total, disrupted }, time).nodes;
  function at(time: number): Allowance {
    const expired = expiring.filter((each) => each <= time).length;
    // Karpenter removes empty nodes before drifted nodes. A drift that has stalled starts again when its budget grows.
    const yields = reason !== 'Empty' && (now < drift.stallsAt || forDrift(time) > forDrift(now));
    const drifting = yields ? Math.min(drift.nodes, forDrift(time)) : 0;
    return allowanceOf(budgets, reason, { total, disrupted: disrupted + expired, drifting }, time);
  }
  let least = at(now);
  for (const time of [...budgetChanges(budgets, now).filter(isAhead), ...expiring]) {
    const { nodes, why } = at(time);
    if (nodes < least.nodes) least = { nodes, why: `${why} before a drain could end` };
  }
  return least;
}
