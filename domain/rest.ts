/** Decides when a resource needs no pass although the watcher has started or listed again. */
import type { Memo, State } from './lifecycle.ts';

/** The watcher's signal that tells a workflow which digest its resource rests at. It starts no pass. */
export const REST_SIGNAL = 'rest';

/** A watch is taken to deliver a change within this time. */
const WATCH_LAG_MS = 3_000;

/** What the watcher's caches say of a resource: the reason that a pass would give, or else a hash of its digest. */
export type Rest = { reason: string; restingDigest?: never } | { restingDigest: string };

export interface RestHint {
  restingDigest: string;
  /** When the watcher's caches held that digest, with every change before it signalled. */
  seenAt: number;
}

/** Whether a workflow has had a pass under this release, and another pass would find nothing new. */
export function isAtRest(memo: Memo | undefined, rest: Rest, release: string): boolean {
  if (memo?.release !== release) return false;
  return 'reason' in rest
    ? memo.state === 'Settled' && memo.reason === rest.reason
    : memo.restingDigest === rest.restingDigest;
}

/** The place in a backlog of a resource that is not at rest. The likelier a pass is to find work, the lower. */
export function placeOf(memo: Memo | undefined, rest: Rest): number {
  if ('reason' in rest) return 2;
  const hasChanged = !memo || (memo.restingDigest ?? rest.restingDigest) !== rest.restingDigest;
  return hasChanged ? 0 : 1;
}

/** A Stuck resource gets a pass at every start, since whoever restarted Pawl may have fixed the cause. */
export function canRest(state: State): boolean {
  return state !== 'Stuck' && state !== 'Progressing';
}

/**
 * The digest that an idle workflow may store. A pass that ended later than the watcher looked may have acted on a
 * change that the digest lacks. If that change were undone while no watcher ran, the next watcher would miss it.
 */
export function digestToStore(hint: unknown, passEndedAt: number, now: number): string | undefined {
  const { restingDigest, seenAt } = Object(hint) as Partial<RestHint>;
  if (typeof restingDigest !== 'string' || typeof seenAt !== 'number') return undefined;
  return passEndedAt + WATCH_LAG_MS <= Math.min(seenAt, now) ? restingDigest : undefined;
}
