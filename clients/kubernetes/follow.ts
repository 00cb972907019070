import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject, ResourceType } from '../../domain/kubernetes.ts';
import { persist, untilAborted } from '../async.ts';
import { Position } from '../position.ts';
import type { Kube, Selection } from './client.ts';
import { RestoreChecks } from './restore.ts';
import { hasCode, KubeError } from './transport.ts';

/** The shortest time between opening one watch and opening the next. */
const MIN_WATCH_MS = 250;
/** A watch that breaks after this long was healthy, so reopening it needs no backoff. */
const HEALTHY_WATCH_MS = 5_000;
/** After this many refusals of one page, the follower is told of the failure. The list keeps trying. */
const REPORTED_RETRY = 3;
/** While the API server's cache is wrong, Pawl lists at least this often and does not watch. */
const POLL_MS = 30_000;
/** A watch may seem to end this much too soon, because the server and Pawl time it on different clocks. */
const CLOCK_SLACK_MS = 500;
const WRONG_CACHE =
  'etcd was restored, but the API server still has the newer data in its cache: restart every API server';

export interface Listing<T> {
  add(object: T): void;
  commit(): void;
}

/** Receives the lists and changes of a feed. */
export interface Follower<T> {
  /** A list begins. Its objects replace all known objects, but only if `commit` is called. */
  relist(): Listing<T>;
  change(object: T, deleted: boolean): void;
  /** The server answered or sent something. */
  contact?(): void;
  /** The attempt failed and will be repeated. A 404 means that the kind is not installed. */
  failure?(error: unknown): void;
}

/** How a feed is to run. */
export interface Following {
  /** A watch is renewed this often, which limits how long a stall can go unnoticed. */
  watchTimeoutMs: number;
  signal: AbortSignal;
}

/** Keeps `follower` in step with a source other than Kubernetes, through any failure, until `signal` aborts. */
export type Feed<T> = (follower: Follower<T>, following: Following) => Promise<void>;

export type FollowOptions = Following & Selection;

/** Keeps a follower in step with one kind until `signal` aborts, through any failure. */
export async function follow<T extends KubeObject>(
  client: Kube,
  type: ResourceType<T>,
  { watchTimeoutMs, signal, ...selection }: FollowOptions,
  follower: Follower<T>,
): Promise<void> {
  const kube = client.withSignal(signal);
  const checks = new RestoreChecks(kube, type, selection, signal);
  /** Absent when a list is needed. */
  let position: Position | undefined;
  /** The last watch brought no newer version, not even in a bookmark. */
  let silent = false;
  /** There are signs that etcd was restored under an API server that kept running. */
  let cacheInDoubt = false;
  let openedAt = Infinity;

  async function list(): Promise<Position> {
    const [listing, listed] = [follower.relist(), new Position()];
    const onRetry = (error: unknown, retry: number): void => {
      if (retry >= REPORTED_RETRY) follower.failure?.(error);
    };
    const add = (object: T): void => {
      listed.note(object.metadata.uid, object.metadata.resourceVersion);
      listing.add(object);
    };
    listed.version = await kube.each(type, selection, add, onRetry);
    listing.commit();
    return listed;
  }

  /** Lists once, or repeatedly while a watch would bring cached data that etcd no longer has. */
  async function listUntilWatchable(): Promise<Position> {
    for (;;) {
      const listed = await list();
      cacheInDoubt &&= await checks.isCacheWrong(listed);
      if (!cacheInDoubt) return listed;
      follower.failure?.(new Error(WRONG_CACHE));
      await sleep(Math.min(watchTimeoutMs, POLL_MS), undefined, { signal });
    }
  }

  async function canResume(from: Position): Promise<boolean> {
    if (!from.trusted) return checks.canResume(from);
    cacheInDoubt = silent && (await checks.isBehind(from.version));
    return !cacheInDoubt;
  }

  async function watch(from: Position): Promise<void> {
    // The server takes whole seconds.
    const timeoutMs = Math.ceil((watchTimeoutMs * (1 - Math.random() / 4)) / 1000) * 1000;
    const dueAt = Date.now() + timeoutMs;
    const onOpen = (): void => {
      [openedAt, silent] = [Date.now(), true];
      follower.contact?.();
    };
    const options = { ...selection, resourceVersion: from.version, timeoutMs, onOpen };
    await kube.watch(type, options, (event, object) => {
      const { uid, resourceVersion } = object.metadata;
      silent &&= resourceVersion === from.version;
      follower.contact?.();
      if (event !== 'BOOKMARK') {
        // If the follower throws, it has lost this event, so the next attempt must list again.
        position = undefined;
        follower.change(object, event === 'DELETED');
        position = from;
        from.note(uid, event === 'DELETED' ? undefined : resourceVersion);
      }
      from.version = resourceVersion;
    });
    // A server that shuts down ends its watches early.
    if (Date.now() < dueAt - CLOCK_SLACK_MS) from.doubt();
    else from.trust(dueAt);
  }

  async function attempt(): Promise<void> {
    openedAt = Infinity;
    let [checked, fresh] = [false, false];
    try {
      if (position && !(await canResume(position))) position = undefined;
      fresh = !position;
      position ??= await listUntilWatchable();
      checked = true;
      await watch(position);
      await sleep(Math.max(0, openedAt + MIN_WATCH_MS - Date.now()), undefined, { signal });
    } catch (error) {
      signal.throwIfAborted();
      // 410: the version is too old. 504: the version is too new. 404: the kind has gone.
      if (hasCode(error, 404, 410, 504)) position = undefined;
      // A 410 just after a fresh list from etcd suggests that the server's cache is ahead of etcd.
      if (checked && fresh && hasCode(error, 410)) cacheInDoubt = true;
      const waitMs = (error instanceof KubeError && error.retryAfterMs) || 0;
      // A 429 means that the server is busy and was not restored, so the costly check for a restore is skipped.
      if (checked && hasCode(error, 429)) position?.trust(Date.now() + waitMs);
      else position?.doubt();
      if (Date.now() - openedAt > HEALTHY_WATCH_MS) return;
      if (!hasCode(error, 410)) follower.failure?.(error);
      await sleep(waitMs, undefined, { signal });
      throw error;
    }
  }

  await untilAborted(signal, () => persist(attempt, signal));
}
