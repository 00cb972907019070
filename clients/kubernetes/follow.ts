import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject, ResourceType } from '../../domain/kubernetes.ts';
import { persist, untilAborted } from '../async.ts';
import type { Kube, Selection } from './client.ts';
import { hasCode, KubeError } from './transport.ts';

/** Watches that end sooner than this are reopened no faster than this. */
const MIN_WATCH_MS = 250;
/** A watch that breaks after this long was healthy, so reopening it needs no backoff. */
const HEALTHY_WATCH_MS = 5_000;
/** A page that is refused this many times in a row is reported, while the list waits for it. */
const REPORTED_RETRY = 3;

export interface Listing<T> {
  add(object: T): void;
  commit(): void;
}

export interface Follower<T> {
  /** A list begins. It replaces all that is known, but only if `commit` is called. */
  relist(): Listing<T>;
  change(object: T, deleted: boolean): void;
  /** The server answered or sent something. */
  contact?(): void;
  /** The attempt failed and will be repeated. A 404 means that the kind is not installed. */
  failure?(error: unknown): void;
}

export interface Following {
  /** A watch is renewed this often, which bounds a silent stall. */
  watchTimeoutMs: number;
  signal: AbortSignal;
}

export type FollowOptions = Following & Selection;

/** Keeps a follower in step with one kind until `signal` aborts, through any failure. */
export async function follow<T extends KubeObject>(
  client: Kube,
  type: ResourceType<T>,
  { watchTimeoutMs, signal, ...selection }: FollowOptions,
  follower: Follower<T>,
): Promise<void> {
  const kube = client.withSignal(signal);
  let resourceVersion: string | undefined;

  async function list(): Promise<string> {
    const listing = follower.relist();
    const onRetry = (error: unknown, retry: number): void => {
      if (retry >= REPORTED_RETRY) follower.failure?.(error);
    };
    const version = await kube.each(type, selection, (object) => listing.add(object), onRetry);
    listing.commit();
    return version;
  }

  async function attempt(): Promise<void> {
    let openedAt = Infinity;
    const onOpen = (): void => {
      openedAt = Date.now();
      follower.contact?.();
    };
    try {
      resourceVersion ??= await list();
      const timeoutMs = watchTimeoutMs * (1 - Math.random() / 4);
      await kube.watch(type, { ...selection, resourceVersion, timeoutMs, onOpen }, (event, object) => {
        resourceVersion = object.metadata.resourceVersion;
        follower.contact?.();
        if (event !== 'BOOKMARK') follower.change(object, event === 'DELETED');
      });
      await sleep(Math.max(0, openedAt + MIN_WATCH_MS - Date.now()), undefined, { signal });
    } catch (error) {
      signal.throwIfAborted();
      // 410: our version is too old. 504: it is too new, as after a restore of etcd. 404: the kind has gone.
      if (hasCode(error, 404, 410, 504)) resourceVersion = undefined;
      if (Date.now() - openedAt > HEALTHY_WATCH_MS) return;
      if (!hasCode(error, 410)) follower.failure?.(error);
      if (error instanceof KubeError && error.retryAfterMs) {
        await sleep(error.retryAfterMs, undefined, { signal });
      }
      throw error;
    }
  }

  await untilAborted(signal, () => persist(attempt, signal));
}
