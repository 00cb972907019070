/** A door is the check that every write of a step must pass, whichever client makes the write. */
import { AsyncLocalStorage } from 'node:async_hooks';

export interface Door {
  /** Resolves if the write may be sent at this moment, and rejects if not. `description` completes "did not ...". */
  permit(description: string): Promise<void>;
}

const doors = new AsyncLocalStorage<Door>();

/** Makes `door` check every write that `work` starts, even a write through a client that outlives `work`. */
export function behindDoor<T>(door: Door, work: () => Promise<T>): Promise<T> {
  return doors.run(door, work);
}

/** There is no door outside a step, as in a command. */
export function currentDoor(): Door | undefined {
  return doors.getStore();
}

/** Makes one write if the door permits it. The door may have to call Temporal, so start deadlines inside `write`. */
export async function throughDoor<T>(
  description: string,
  write: () => Promise<T>,
  door = currentDoor(),
): Promise<T> {
  await door?.permit(description);
  return write();
}
