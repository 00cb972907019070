/** The watcher's feeds of Calico's CRDs, which move to the other API group when the data does. */
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { aborted, untilAborted, type Follower, type Following, type Key, type Kube } from 'pawl';
import type { Place } from '../domain/place.ts';
import { DEFAULT, type ApiGroup, type Kind, type Stored } from '../domain/resource.ts';
import type { CalicoSettings } from '../domain/settings.ts';
import { KubernetesDatastore } from './kubernetes-datastore.ts';
import { locate } from './locate.ts';

/** Discovery cannot be watched. A late answer only delays signals, because each step locates the data for itself. */
const LOCATE_MS = 5_000;

type Running = Following & { kube: Kube };
type Answer = { place: Place } | { error: unknown };

/** Asks where the data is on behalf of all the feeds, so that they move together. */
class Locator {
  readonly #listeners: ((answer: Answer) => void)[] = [];
  readonly #stopped: Promise<void>;
  #last?: Answer;

  constructor({ kube, signal }: Running, given: ApiGroup | undefined) {
    this.#stopped = untilAborted(signal, async () => {
      const answer = await locate(kube.withSignal(signal), given).then(
        (place) => ({ place }),
        (error: unknown) => ({ error }),
      );
      signal.throwIfAborted();
      this.#last = answer;
      for (const listener of this.#listeners) listener(answer);
      await sleep(LOCATE_MS, undefined, { signal });
    });
  }

  /** Passes on the last answer and every later answer, until the watcher stops. */
  listen(listener: (answer: Answer) => void): Promise<void> {
    this.#listeners.push(listener);
    if (this.#last) listener(this.#last);
    return this.#stopped;
  }
}

const locators = new WeakMap<AbortSignal, Locator>();

function locatorOf(running: Running, { calicoApiGroup }: CalicoSettings): Locator {
  const locator = locators.get(running.signal) ?? new Locator(running, calicoApiGroup);
  locators.set(running.signal, locator);
  return locator;
}

/** A feed of one object, which holds the place. */
export function followPlace(
  settings: CalicoSettings,
  follower: Follower<{ metadata: Key; place: Place }>,
  running: Running,
): Promise<void> {
  let listed = false;
  return locatorOf(running, settings).listen((answer) => {
    if ('error' in answer) return follower.failure?.(answer.error);
    const object = { metadata: { name: DEFAULT }, place: answer.place };
    follower.contact?.();
    if (listed) {
      follower.change(object, false);
      return;
    }
    const listing = follower.relist();
    listing.add(object);
    listing.commit();
    listed = true;
  });
}

/** Follows a kind in the group that holds the data. After a move, a new list replaces what the follower knew. */
export function followKind(
  settings: CalicoSettings,
  kind: Kind,
  follower: Follower<Stored>,
  running: Running,
): Promise<void> {
  let open: { group: ApiGroup; stop: AbortController } | undefined;
  void aborted(running.signal).then(() => open?.stop.abort());
  return new Promise((resolve, reject) => {
    function listener(answer: Answer): void {
      if ('error' in answer) return open ? undefined : follower.failure?.(answer.error);
      const { group } = answer.place;
      if (group === open?.group) return;
      open?.stop.abort();
      open = { group, stop: new AbortController() };
      setMaxListeners(0, open.stop.signal);
      new KubernetesDatastore(running.kube, settings.calicoUsePodCidr, group)
        .follow(kind, follower, { watchTimeoutMs: running.watchTimeoutMs, signal: open.stop.signal })
        .catch(reject);
    }
    locatorOf(running, settings).listen(listener).then(resolve, reject);
  });
}
