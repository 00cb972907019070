/** How long each suspect has been one. */
import { shortHash, timeText } from 'pawl';

/** They travel in workflow payloads. Suspects past this many wait their turn. */
const MAX_CLOCKS = 2_000;

/** When each suspect was first seen, by a hash of its id. One that is missing starts now. */
export type Clocks = Record<string, number>;

export interface Suspect {
  /** Changes with anything that must restart the clock. */
  id: string;
  /** What it is, and why it is suspected. */
  text: string;
  /** It needs no grace period. */
  atOnce?: boolean;
  /** In place of the usual grace period. */
  graceMs?: number;
}

/** `dueAt` is Infinity for one that waiting will not confirm. */
export type Timed<S extends Suspect> = S & { dueAt: number };

/** Keeps the clocks of `suspects`, starts those that they lack, and drops all others. */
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

/** A line for `pawl describe`. */
export function suspectText({ text, dueAt }: Timed<Suspect>, graceMs: number, now: number): string {
  if (dueAt <= now) return `${text}; due for release`;
  if (dueAt < Infinity) return `${text}; release at ${timeText(dueAt)}`;
  return `${text}; ${graceMs === 0 ? 'kept, since leakGracePeriod is 0' : 'waiting for its turn'}`;
}
