import type { Follower, Following } from 'pawl';
import type { DatastoreType, Draft, Kind, Stored } from '../domain/resource.ts';

/** The object is not as it was read: it has changed, gone or appeared. Read it again, and decide again. */
export class Conflict extends Error {
  constructor(kind: Kind, { metadata }: Draft | Stored) {
    super(`Calico’s ${kind} ${metadata.name} keeps changing`);
  }
}

/** Calico's data, wherever it is kept. Every write is conditional, and throws a Conflict if the condition fails. */
export interface Datastore {
  readonly type: DatastoreType;
  /** The same connections, with requests that stop when `signal` aborts. */
  withSignal(signal: AbortSignal): Datastore;
  /** A live read. An object that `isFlagged` is on its way out, and `delete` finishes that. */
  get(kind: Kind, name: string): Promise<Stored | undefined>;
  create(kind: Kind, draft: Draft): Promise<Stored>;
  update(kind: Kind, object: Stored): Promise<Stored>;
  updateStatus(kind: Kind, object: Stored): Promise<Stored>;
  delete(kind: Kind, object: Stored): Promise<void>;
  /** Keeps a follower in step with one kind until `signal` aborts, through any failure. */
  follow(kind: Kind, follower: Follower<Stored>, following: Following): Promise<void>;
  /** Discards the history before `revision`, if one is given, and returns the present one. Only etcd needs it. */
  compact?(revision: string | undefined): Promise<string>;
}

/** A follower of `T` that passes each object on as `convert` makes it. */
export function converting<T>(follower: Follower<Stored>, convert: (object: T) => Stored): Follower<T> {
  return {
    relist() {
      const listing = follower.relist();
      return { add: (object) => listing.add(convert(object)), commit: () => listing.commit() };
    },
    change: (object, deleted) => follower.change(convert(object), deleted),
    contact: () => follower.contact?.(),
    failure: (error) => follower.failure?.(error),
  };
}
