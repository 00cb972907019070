/**
 * The scheduler does not know Pawl's plan. Where room is tight, it may put a small pod where a large pod was to go. So
 * pods with different needs are evicted in waves, and the rest are simulated again after each wave.
 */
import type { Needs } from './needs.ts';
import { append } from './pod-index.ts';
import type { PodFacts } from './pod.ts';
import type { Move } from './simulation.ts';
import { add, lacking, subtract, type Resources } from './units.ts';

/** A wave takes a quarter of the remaining groups, so that a large drain needs few waves. */
const WAVE_SHARE = 4;

/** Groups of pods with the same needs, in the plan's order. Undefined if all the pods can be evicted at once. */
export function turnsOf(moves: Move[]): PodFacts[][] | undefined {
  // Room is tight unless each destination could also take the pods that are planned for the others.
  const all = moves.reduce<Resources>((sum, { pod }) => add(sum, pod.needs.requests), new Map());
  const tight = [...new Set(moves.map(({ to }) => to))].some(({ allocatable, requested }) =>
    lacking(subtract(new Map(allocatable), requested), all),
  );
  const groups = new Map<Needs, PodFacts[]>();
  for (const { pod } of moves) append(groups, pod.needs, pod);
  return tight ? [...groups.values()] : undefined;
}

/** The pods of `due` to evict now. A group keeps its turn while any of its pods is stopping or has no node yet. */
export function nextWave(due: PodFacts[], stopping: PodFacts[], turns: PodFacts[][] | undefined): PodFacts[] {
  if (!turns) return due;
  const open = new Set([...due, ...stopping].map(({ uid }) => uid));
  const left = turns.filter((pods) => pods.some(({ node, uid }) => !node || open.has(uid)));
  const waiting = new Set(
    left.slice(Math.ceil(left.length / WAVE_SHARE)).flatMap((pods) => pods.map(({ uid }) => uid)),
  );
  return due.filter(({ uid }) => !waiting.has(uid));
}
