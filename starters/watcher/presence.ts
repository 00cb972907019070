import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { untilAborted } from '../../clients/async.ts';
import { announce, listWatchers } from '../../clients/temporal/presence.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import {
  BEAT_MS,
  GONE_MS,
  otherScope,
  scopeTag,
  standing,
  tag,
  updatePeers,
  watchersOf,
  type Announcement,
  type Peer,
} from '../../domain/presence.ts';
import { foreignWatcherProblem, SCOPE_FIX, type Installation } from '../installation.ts';

const JOIN_POLL_MS = 100;
const PART = 'other watchers';

/** Tells the other watchers of this cluster name, and `pawl doctor`, that this one runs, and keeps track of them. */
export class Presence {
  /** Set whenever Temporal may have restarted, and cleared by the check for lost signals. */
  behind = false;
  readonly #me: Announcement;
  #peers: Peer[] = [];
  /** The time of this watcher's latest announcement that Temporal has listed. */
  #heardAt = 0;
  #failure = 'Temporal does not list its poll';

  constructor(private readonly installation: Installation) {
    const { temporal, clusterUid, scope, controllers } = installation;
    this.#me = {
      id: tag(randomUUID()),
      name: temporal.client.options.identity,
      cluster: tag(clusterUid),
      scope: scopeTag(scope),
      controllers: controllers.map(({ name }) => tag(name)),
      since: 0,
      behind: false,
    };
  }

  /** Begins to announce, and resolves once this watcher may run. Rejects if another cluster's was there first. */
  async join(): Promise<void> {
    const { signal } = this.installation;
    void untilAborted(signal, () => this.#beat());
    // A Temporal that refuses the poll must not keep Pawl from working. `stay` reports it, and goes on trying.
    const giveUpAt = performance.now() + GONE_MS;
    for (;;) {
      await this.#look();
      if (this.#me.since ? this.#mayRun() : performance.now() > giveUpAt) return;
      await sleep(JOIN_POLL_MS, undefined, { signal });
    }
  }

  /** Rejects if another cluster's watcher turns out to have been there first. */
  stay(): Promise<void> {
    const { readiness, signal } = this.installation;
    return untilAborted(signal, async () => {
      const problem = this.#problem();
      if (problem) readiness.degraded(PART, problem);
      else readiness.ok(PART);
      await sleep(BEAT_MS, undefined, { signal });
      await this.#look();
      this.#mayRun();
    });
  }

  /** Whether a watcher with another scope runs this controller. One announces itself before it starts a workflow. */
  async isContested(controllerName: string): Promise<boolean> {
    await this.#look();
    return otherScope(this.#me, this.#peers, controllerName) !== undefined;
  }

  /** Whether no other watcher of this controller has run for longer. Only that one sends notifications. */
  isOldest(controllerName: string): boolean {
    const { since, id, scope } = this.#me;
    return !watchersOf(this.#peers, controllerName).some(
      (peer) =>
        peer.confirmed &&
        peer.scope === scope &&
        peer.since > 0 &&
        (peer.since < since || (peer.since === since && peer.id < id)),
    );
  }

  #problem(): string | undefined {
    if (!this.#me.since) return `cannot tell which other watchers run: ${this.#failure}`;
    const [other] = this.installation.controllers.flatMap(
      ({ name }) => otherScope(this.#me, this.#peers, name) ?? [],
    );
    return other && `${other.name} has another --namespace or --selector: ${SCOPE_FIX}`;
  }

  #mayRun(): boolean {
    const verdict = standing(this.#me, this.#peers);
    if (typeof verdict === 'string') return verdict === 'run';
    throw new UsageError(foreignWatcherProblem(this.installation.clusterName, verdict.yieldTo));
  }

  async #beat(): Promise<void> {
    const { temporal, clusterName, signal } = this.installation;
    const over = new AbortController();
    const ended = (error?: unknown): void => {
      if (over.signal.aborted) return;
      this.behind = true;
      if (error) this.#failure = messageOf(error);
    };
    announce(temporal, clusterName, { ...this.#me, behind: this.behind }, over.signal).then(ended, ended);
    await sleep(BEAT_MS, undefined, { signal }).finally(() => over.abort());
  }

  /** If Temporal does not answer, the list of peers stays as it was. */
  async #look(): Promise<void> {
    const { temporal, clusterName } = this.installation;
    const listed = await listWatchers(temporal, clusterName).catch((error: unknown) => {
      this.#failure = messageOf(error);
      return [];
    });
    const now = listed.find(({ id }) => id === this.#me.id)?.at ?? this.#heardAt;
    const others = listed.filter(({ id }) => id !== this.#me.id);
    if (!now) return;
    this.#me.since ||= now;
    this.#peers = updatePeers(this.#peers, others, this.#heardAt, now);
    this.#heardAt = now;
  }
}
