/** Times the grace period of each suspect: an address, block or handle that looks leaked. */
import { nextTime, shortHash, timeText } from 'pawl';

/** Clocks travel in workflow payloads, so their number is limited. Further suspects wait for a clock to come free. */
const MAX_CLOCKS = 2_000;

/** When each suspect was first seen, by a hash of its id. A suspect that has no entry starts its grace period now. */
export type Clocks = Record<string, number>;

export interface Suspect {
  /** Changes with anything that must restart the clock. */
  id: string;
  /** Names the suspect, and says why it is suspected. */
  text: string;
  /** The suspect needs no grace period. */
  atOnce?: boolean;
  /** Replaces the usual grace period. */
  graceMs?: number;
}

/** `dueAt` is Infinity for a suspect that waiting will not confirm. */
export type Timed<S extends Suspect> = S & { dueAt: number };

/** Keeps the clocks of `suspects`, starts the missing clocks, and drops all other clocks. */
export function timeSuspects<S extends Suspect>(
  suspects: S[],
  before: Clocks,
  graceMs: number,
  now: number,
): { clocks: Clocks; timed: Timed<S>[] } {
  const keyed = suspects.map((suspect) => ({ suspect, key: shortHash(suspect.id) }));
  const clocks: Clocks = {};
  let room = MAX_CLOCKS - keyed.filter(({ key }) => key in before).length;
  const timed = keyed.map(({ suspect, key }) => {
    const since = before[key] ?? (!suspect.atOnce && room-- > 0 ? now : undefined);
    if (since !== undefined) clocks[key] = since;
    const waitMs = suspect.graceMs ?? graceMs;
    const waited = since === undefined || waitMs === 0 ? Infinity : since + waitMs;
    return { ...suspect, dueAt: suspect.atOnce ? 0 : waited };
  });
  return { clocks, timed };
}

/** When the next grace period ends. */
export function nextDue(suspects: Timed<Suspect>[], now: number): number | undefined {
  const times = suspects.map(({ dueAt }) => dueAt);
  return nextTime(times, now);
}

/** A line for `pawl describe`. */
export function suspectText({ text, dueAt }: Timed<Suspect>, graceMs: number, now: number): string {
  if (dueAt <= now) return `${text}; due for release`;
  if (dueAt < Infinity) return `${text}; release at ${timeText(dueAt)}`;
  return `${text}; ${graceMs === 0 ? 'kept, since leakGracePeriod is 0' : 'waiting for its turn'}`;
}
