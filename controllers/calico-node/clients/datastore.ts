import type { Follower, Following } from 'pawl';
import type { ApiGroup, DatastoreType, Draft, Kind, Stored } from '../domain/resource.ts';

/** The object was changed, deleted or created since it was read. Read it again, and decide again. */
export class Conflict extends Error {
  constructor(kind: Kind, { metadata }: Draft | Stored) {
    super(`Calico’s ${kind} ${metadata.name} keeps changing`);
  }
}

/** Calico's data, wherever it is kept. Every write is conditional, and throws a Conflict if the condition fails. */
export interface Datastore {
  readonly type: DatastoreType;
  /** Only CRDs have this. */
  readonly group?: ApiGroup;
  /** Returns a datastore on the same connections, whose requests stop when `signal` aborts. */
  withSignal(signal: AbortSignal): Datastore;
  /** A live read. An object that `isFlagged` is half deleted, and `delete` finishes the deletion. */
  get(kind: Kind, name: string): Promise<Stored | undefined>;
  create(kind: Kind, draft: Draft): Promise<Stored>;
  update(kind: Kind, object: Stored): Promise<Stored>;
  updateStatus(kind: Kind, object: Stored): Promise<Stored>;
  delete(kind: Kind, object: Stored): Promise<void>;
  /** Keeps a follower in step with one kind until `signal` aborts, through any failure. */
  follow(kind: Kind, follower: Follower<Stored>, following: Following): Promise<void>;
  /** Discards the history before `revision`, if given, and returns the current revision. Only etcd has this. */
  compact?(revision: string | undefined): Promise<string>;
}

/** Returns a follower of `T` that converts each object and passes it to `follower`. */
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
