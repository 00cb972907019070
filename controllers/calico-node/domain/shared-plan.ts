/** What should happen to the data that belongs to no one node. */
import type { Block } from './block.ts';
import { timeSuspects, type Clocks, type Suspect, type Timed } from './clocks.ts';
import type { Endpoint } from './endpoints.ts';
import type { Handle } from './handle.ts';
import { coolingIn } from './plan.ts';
import type { Pool } from './records.ts';
import type { Rules } from './rules.ts';

export type SharedTask = 'publishConfiguration' | 'deleteHandles' | 'tidyBlocks' | 'deleteStrayEndpoints';

export interface SharedState {
  rules: Rules;
  handles: Handle[];
  blockAt(cidr: string): Block | undefined;
  isMentioned(handle: string): boolean;
  /** Those that `needsMinding`. */
  blocks: Block[];
  /** Those that are `isStray`. */
  endpoints: Endpoint[];
  pools: Pool[];
}

/** A block that is affine to no node, so that no node's workflow would see to it. */
export function needsMinding({ host, problem, flagged, cooling }: Block): boolean {
  return !host && (problem !== undefined || flagged || cooling.length > 0);
}

export function isStray({ ours, node }: Endpoint): boolean {
  return ours && !node;
}

export interface SharedPlan {
  clocks: Clocks;
  /** Handles that no block mentions, due or not. */
  suspects: Timed<Suspect>[];
  handles: Handle[];
  cooled: Block[];
  coolsAt?: number;
  strays: string[];
  problems: string[];
}

function orphansOf(state: SharedState): (Suspect & { handle: Handle })[] {
  const inDoubt = ({ problem, counts }: Handle): boolean =>
    problem !== undefined || Object.keys(counts).some((cidr) => state.blockAt(cidr)?.problem);
  // The CNI writes a handle before its block. Only a handle that stays unwritten is known not to be in that gap.
  return state.handles
    .filter((handle) => !state.isMentioned(handle.id) && !state.isMentioned(handle.name) && !inDoubt(handle))
    .map((handle) => ({
      handle,
      id: `${handle.name} ${handle.revision}`,
      text: `handle ${handle.id} is in no block`,
    }));
}

export function planShared(
  state: SharedState,
  before: Clocks,
  now: number,
  graceMs = state.rules.graceMs,
): SharedPlan {
  const { rules, handles, blocks, endpoints, pools } = state;
  const { clocks, timed } = timeSuspects(rules.paused ? [] : orphansOf(state), before, graceMs, now);
  const objects = [...blocks, ...endpoints, ...pools, ...handles];
  return {
    ...{ clocks, suspects: timed },
    handles: timed.filter(({ dueAt }) => dueAt <= now).map(({ handle }) => handle),
    ...coolingIn(rules.paused ? [] : blocks, rules.cooldownMs, now),
    strays: rules.endpoints ? endpoints.filter(({ problem }) => !problem).map(({ name }) => name) : [],
    problems: [
      ...[...rules.problems, ...(rules.endpointRules?.problems ?? [])],
      ...objects.flatMap(({ problem }) => problem ?? []),
    ],
  };
}

export function sharedTasksOf({ handles, cooled, strays }: SharedPlan, rules: Rules): SharedTask[] {
  const needed: Record<SharedTask, boolean> = {
    publishConfiguration: rules.missing || rules.status !== undefined,
    deleteHandles: handles.length > 0,
    tidyBlocks: cooled.length > 0,
    deleteStrayEndpoints: strays.length > 0,
  };
  return (Object.keys(needed) as SharedTask[]).filter((task) => needed[task]);
}
