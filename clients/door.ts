/** A door is the check that every write of a step must pass, whichever client makes the write. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { changeOf, type Change } from '../domain/writes.ts';
import type { Call } from './kubernetes/transport.ts';

export interface Door {
  /** Resolves if the write may be sent at this moment, and rejects if not. `description` completes "did not ...". */
  permit(description: string): Promise<void>;
  /** Only in a plan: answers a request to the API server at `server` in that server's place. `real` can only read. */
  pretend?(
    server: string,
    kind: string | undefined,
    request: Call,
    real: (read: Call) => Promise<unknown>,
  ): Promise<unknown>;
}

const doors = new AsyncLocalStorage<Door>();

/** Makes `door` check every write that `work` starts, even a write through a client that outlives `work`. */
export function behindDoor<T>(door: Door, work: () => Promise<T>): Promise<T> {
  return doors.run(door, work);
}

/** The door that a client is `bound` to, or else the running step's, if any. A plan comes before both. */
export function currentDoor(bound?: Door): Door | undefined {
  const current = doors.getStore();
  return current?.pretend ? current : (bound ?? current);
}

const recorders = new AsyncLocalStorage<(change: Change) => void>();

/** Tells `record` of each write that `work` makes through a door, once that write has succeeded. */
export function recordingWrites<T>(record: (change: Change) => void, work: () => Promise<T>): Promise<T> {
  return recorders.run(record, work);
}

interface WriteOptions<T> {
  door?: Door;
  /** What `pawl changes` shows for this result, or nothing if it changed nothing. The default is the description. */
  recordAs?: (result: T) => Change | undefined;
}

/** Makes one write if the door permits it. The door may have to call Temporal, so start deadlines inside `write`. */
export async function throughDoor<T>(
  description: string,
  write: () => Promise<T>,
  { door, recordAs = () => changeOf(description) }: WriteOptions<T> = {},
): Promise<T> {
  await currentDoor(door)?.permit(description);
  // The writes that `write` makes through a door are parts of this one.
  const result = await recordingWrites(() => undefined, write);
  const change = recordAs(result);
  if (change) recorders.getStore()?.(change);
  return result;
}
