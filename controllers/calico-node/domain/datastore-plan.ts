/** What should happen to the data that belongs to no node. */
import type { Block } from './block.ts';
import { timeSuspects, type Clocks, type Suspect, type Timed } from './clocks.ts';
import type { Endpoint } from './endpoints.ts';
import type { Handle } from './handle.ts';
import { coolingIn } from './plan.ts';
import type { Pool } from './records.ts';
import type { Rules } from './rules.ts';

export type DatastoreTask = 'publishConfiguration' | 'deleteHandles' | 'tidyBlocks' | 'deleteStrayEndpoints';

export interface DatastoreState {
  rules: Rules;
  handles: Handle[];
  blockAt(cidr: string): Block | undefined;
  blocksWith(handle: string): Block[];
  /** Only the blocks that pass `isUnclaimedWithWork`. */
  blocks: Block[];
  /** Only the endpoints that pass `isStray`. */
  endpoints: Endpoint[];
  pools: Pool[];
}

/** The block is corrupt, half deleted or cooling down, and is affine to no node whose workflow would handle that. */
export function isUnclaimedWithWork({ host, problem, flagged, cooling }: Block): boolean {
  return !host && (problem !== undefined || flagged || cooling.length > 0);
}

/** An automatic host endpoint that is on no node. */
export function isStray({ ours, node }: Endpoint): boolean {
  return ours && !node;
}

export interface DatastorePlan {
  clocks: Clocks;
  /** Handles that no block mentions, due or not. */
  suspects: Timed<Suspect>[];
  handles: Handle[];
  cooled: Block[];
  coolsAt?: number;
  strays: string[];
  problems: string[];
}

function orphansOf(state: DatastoreState): (Suspect & { handle: Handle })[] {
  const isMentioned = (handle: string): boolean => state.blocksWith(handle).length > 0;
  const inDoubt = ({ problem, counts }: Handle): boolean =>
    problem !== undefined || Object.keys(counts).some((cidr) => state.blockAt(cidr)?.problem);
  // The CNI writes a handle before its block. So the id has the handle's revision, and any write restarts the clock.
  return state.handles
    .filter((handle) => !isMentioned(handle.id) && !isMentioned(handle.name) && !inDoubt(handle))
    .map((handle) => ({
      handle,
      id: `${handle.name} ${handle.revision}`,
      text: `handle ${handle.id} is in no block`,
    }));
}

export function planDatastore(
  state: DatastoreState,
  before: Clocks,
  now: number,
  graceMs = state.rules.graceMs,
): DatastorePlan {
  const { rules, handles, blocks, endpoints, pools } = state;
  const { clocks, timed } = timeSuspects(rules.paused ? [] : orphansOf(state), before, graceMs, now);
  const objects = [...blocks, ...endpoints, ...pools, ...handles];
  return {
    clocks,
    suspects: timed,
    handles: timed.filter(({ dueAt }) => dueAt <= now).map(({ handle }) => handle),
    ...coolingIn(rules.paused ? [] : blocks, rules.cooldownMs, now),
    strays: rules.endpoints ? endpoints.filter(({ problem }) => !problem).map(({ name }) => name) : [],
    problems: [
      ...rules.problems,
      ...(rules.endpointRules?.problems ?? []),
      ...objects.flatMap(({ problem }) => problem ?? []),
    ],
  };
}

export function datastoreTasksOf({ handles, cooled, strays }: DatastorePlan, rules: Rules): DatastoreTask[] {
  const needed: Record<DatastoreTask, boolean> = {
    publishConfiguration: rules.missing || rules.status !== undefined,
    deleteHandles: handles.length > 0,
    tidyBlocks: cooled.length > 0,
    deleteStrayEndpoints: strays.length > 0,
  };
  return (Object.keys(needed) as DatastoreTask[]).filter((task) => needed[task]);
}
