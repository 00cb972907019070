/** How the watchers of one cluster name know of each other, and which of them may do what. */
import { fit, shortHash } from './identity.ts';
import type { Scope } from './lifecycle.ts';

/** How often a watcher announces itself. */
export const BEAT_MS = 2_000;
/** A watcher that has been silent for this long is taken to be gone. */
export const GONE_MS = 14_000;

/** What a watcher announces. It has to fit a poller's identity, so the cluster, scope and controllers are hashes. */
export interface Announcement {
  /** Unique to the process. */
  id: string;
  /** Its pid and host, for people. */
  name: string;
  cluster: string;
  scope: string;
  controllers: string[];
  /** When it first announced itself, on Temporal's clock. 0 until it has read that back. */
  since: number;
  /** Temporal may have lost signals, and this watcher has not yet checked or sent them again. */
  behind: boolean;
}

/** A watcher's latest announcement, and its time on Temporal's clock. */
export interface Sighting extends Announcement {
  at: number;
}

export interface Peer extends Sighting {
  /** Counts only while Temporal lists this watcher's own announcements, so an outage makes no peer look gone. */
  silentMs: number;
  /** It has announced itself again since it was first seen. Temporal lists a dead process for minutes. */
  confirmed: boolean;
}

export function tag(text: string): string {
  return shortHash(text).slice(0, 8);
}

export function scopeTag({ namespace, selector }: Scope): string {
  return tag(JSON.stringify([namespace, selector]));
}

export function toIdentity({ id, name, cluster, scope, controllers, since, behind }: Announcement): string {
  const sender = fit(name.replace(/\s/g, '-'), 80);
  return [sender, id, cluster, scope, since, behind ? 'behind' : 'current', ...controllers].join(' ');
}

export function fromIdentity(identity: string): Announcement | undefined {
  const [name = '', id = '', cluster = '', scope = '', since, state, ...controllers] = identity.split(' ');
  if (controllers.length === 0 || !Number.isFinite(Number(since))) return undefined;
  return { id, name, cluster, scope, controllers, since: Number(since), behind: state === 'behind' };
}

/** The other watchers, after reading the list again. `before` and `now` are this watcher's last two announcements. */
export function updatePeers(peers: Peer[], others: Sighting[], before: number, now: number): Peer[] {
  const elapsedMs = Math.max(0, Math.min(now - before, 2 * BEAT_MS));
  const updated = new Map(peers.map((peer) => [peer.id, { ...peer, silentMs: peer.silentMs + elapsedMs }]));
  for (const other of others) {
    const known = updated.get(other.id);
    if (!known) updated.set(other.id, { ...other, silentMs: Math.max(0, now - other.at), confirmed: false });
    else if (other.at > known.at) updated.set(other.id, { ...other, silentMs: 0, confirmed: true });
  }
  return [...updated.values()].filter(({ silentMs }) => silentMs < GONE_MS);
}

/**
 * Of two clusters that claim one task queue, the first to announce itself keeps it. Each watcher announces before it
 * reads the list, so at least one sees the other, and both compare times from Temporal's clock.
 */
export function standing(me: Announcement, peers: Peer[]): 'run' | 'wait' | { yieldTo: Peer } {
  const rivals = peers.filter(
    ({ cluster, controllers }) =>
      cluster !== me.cluster && controllers.some((each) => me.controllers.includes(each)),
  );
  const earlier = rivals.filter(
    ({ since, cluster }) => since < me.since || (since === me.since && cluster < me.cluster),
  );
  const winner = earlier.find(({ since, confirmed }) => since > 0 && confirmed);
  if (winner) return { yieldTo: winner };
  return earlier.length > 0 ? 'wait' : 'run';
}

export function watchersOf<T extends Announcement>(watchers: T[], controllerName: string): T[] {
  return watchers.filter(({ controllers }) => controllers.includes(tag(controllerName)));
}

/** A watcher of the same cluster and controller that has another `--namespace` or `--selector`. */
export function otherScope<T extends Announcement>(
  me: Announcement,
  peers: T[],
  controllerName: string,
): T | undefined {
  return watchersOf(peers, controllerName).find(
    ({ cluster, scope }) => cluster === me.cluster && scope !== me.scope,
  );
}
