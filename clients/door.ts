/** The door that every write of a step goes through, whichever client makes it. */
import { AsyncLocalStorage } from 'node:async_hooks';

export interface Door {
  /** Resolves if the write may be sent at this moment, and rejects if not. `description` completes "did not ...". */
  permit(description: string): Promise<void>;
}

const doors = new AsyncLocalStorage<Door>();

/** Puts `door` in front of every write that `work` starts, even through a client that outlives it. */
export function behindDoor<T>(door: Door, work: () => Promise<T>): Promise<T> {
  return doors.run(door, work);
}

/** Outside a step, as in a command, there is none. */
export function currentDoor(): Door | undefined {
  return doors.getStore();
}

/** Makes one write, if the door lets it through. That can take a call to Temporal, so start deadlines inside `write`. */
export async function throughDoor<T>(
  description: string,
  write: () => Promise<T>,
  door = currentDoor(),
): Promise<T> {
  await door?.permit(description);
  return write();
}
