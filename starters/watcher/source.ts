import type { Follower } from '../../clients/kubernetes/follow.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import type { Logger } from '../../clients/log.ts';
import { messageOf } from '../../domain/errors.ts';
import { keyText, type Key } from '../../domain/kubernetes.ts';
import type { Readiness } from '../installation.ts';
import type { Cache } from './cache.ts';

export interface Keyed {
  metadata: Key;
}

export interface Subscriber {
  cache: Pick<Cache<Key>, 'put' | 'replace' | 'onUnseenChange'>;
  /** Treats a kind that is not installed as empty. */
  optional?: boolean;
  /** Also treats a kind that cannot be listed as empty. */
  advisory?: boolean;
  /** Whether the controller can do without the kind, so that its absence is no problem to report. */
  dispensable(): boolean;
  /** Its cache holds a complete list. */
  synced: boolean;
  keep(object: Keyed): Key | undefined;
  changed(values: Key[]): void;
  /** Called once a list, however many subscribers share the function. */
  listed: () => void;
}

interface About {
  kind: string;
  name: string;
  selector: string;
  /** `pawl crds` prints the kind's CRD. */
  ours?: boolean;
}

/** One watch, shared by every controller that needs its kind. */
export class Source implements Follower<Keyed> {
  readonly subscribers: Subscriber[] = [];
  readonly kind: string;
  readonly selector: string;
  #crash?: (error: unknown) => void;
  /** Rejects if the watch ends by a bug, which must end the process rather than leave it blind. */
  readonly crashed = new Promise<never>((_, reject) => (this.#crash = reject));
  lastContact = Date.now();
  /** The watch is open and its kind is installed, so silence would mean trouble. */
  awaited = false;
  /** The last list was real, and not the empty one that stands for a kind that is not installed. */
  served = false;
  /** A list has begun and not ended, so the caches may be far behind. */
  listing = false;
  /** The watch has failed, and has had no answer since. */
  #interrupted = false;
  readonly #part: string;
  #open = false;
  /** By key, the objects whose last version made a subscriber's `keep` throw. */
  readonly #unreadable = new Map<string, Subscriber[]>();

  constructor(
    private readonly about: About,
    private readonly run: (source: Source) => Promise<void>,
    private readonly installation: {
      log: Pick<Logger, 'warn' | 'error'>;
      readiness: Omit<Readiness, 'during'>;
    },
  ) {
    ({ kind: this.kind, selector: this.selector } = about);
    this.#part = `watch ${about.name}${about.selector && ` (${about.selector})`}`;
  }

  /** The key of an object that a cache lacks because `keep` threw. */
  get unreadable(): string | undefined {
    return this.#unreadable.keys().next().value;
  }

  /** Whether changes may have happened that the caches lack. A kind that is not served has none. */
  get behind(): boolean {
    return this.#interrupted || (this.listing && this.served);
  }

  open(): void {
    if (this.#open) return;
    this.#open = this.awaited = true;
    this.lastContact = Date.now();
    this.installation.readiness.starting(this.#part);
    this.run(this).catch((error: unknown) => this.#crash?.(error));
  }

  relist(served = true): ReturnType<Follower<Keyed>['relist']> {
    // A kind can go with no event for its objects, when etcd is restored to before its CRD.
    const subscribers = this.subscribers.filter(({ optional, synced }) => served || optional || synced);
    this.#unreadable.clear();
    this.listing = true;
    const lists = subscribers.map((subscriber) => ({ subscriber, values: [] as Key[] }));
    return {
      add: (object) => {
        for (const { subscriber, values } of lists) {
          const value = this.#keep(subscriber, object);
          if (value) values.push(value);
        }
      },
      commit: () => {
        this.served = served;
        this.listing = false;
        announce(lists.map(({ subscriber, values }) => [subscriber, subscriber.cache.replace(values)]));
        for (const subscriber of subscribers) subscriber.synced = true;
        for (const listed of new Set(subscribers.map((each) => each.listed))) listed();
      },
    };
  }

  change(object: Keyed, deleted: boolean): void {
    const id = keyText(object.metadata);
    for (const { cache } of this.#unreadable.get(id) ?? []) cache.onUnseenChange?.();
    this.#unreadable.delete(id);
    announce(
      this.subscribers.map((subscriber) => [
        subscriber,
        subscriber.cache.put(object.metadata, deleted ? undefined : this.#keep(subscriber, object)),
      ]),
    );
  }

  contact(): void {
    this.lastContact = Date.now();
    this.awaited = true;
    this.#interrupted = false;
    this.installation.readiness.ok(this.#part);
  }

  failure(error: unknown): void {
    const { readiness, log } = this.installation;
    const absent = hasCode(error, 404);
    this.#interrupted = !absent && (this.served || !hasCode(error, 403));
    if (!absent && !this.subscribers.every(({ advisory }) => advisory)) {
      readiness.failing(this.#part, messageOf(error));
      return;
    }
    if (this.awaited && !absent)
      log.warn({ kind: this.kind, error: messageOf(error) }, 'going on without a watch');
    // A watch that was only interrupted resumes with no new list, so its cache must stay.
    if (this.awaited && (absent || !this.served)) this.relist(false).commit();
    this.awaited = false;
    const fix = this.about.ours ? ': install it, for example with "pawl crds | kubectl apply -f -"' : '';
    if (this.subscribers.every((each) => each.dispensable())) readiness.ok(this.#part);
    else readiness.degraded(this.#part, `waiting for the ${this.kind} CRD${fix}`);
  }

  #keep(subscriber: Subscriber, object: Keyed): Key | undefined {
    try {
      return subscriber.keep(object);
    } catch (error) {
      const id = keyText(object.metadata);
      const fields = { kind: this.kind, object: id, error: messageOf(error) };
      this.installation.log.error(fields, 'ignoring an object that cannot be read');
      this.#unreadable.set(id, [...(this.#unreadable.get(id) ?? []), subscriber]);
      subscriber.cache.onUnseenChange?.();
      return undefined;
    }
  }
}

/** Called once every cache has the event, so that no digest is computed from half of it. */
function announce(changes: [Subscriber, Key[]][]): void {
  for (const [subscriber, values] of changes) subscriber.changed(values);
}
