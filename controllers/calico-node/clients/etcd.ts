/** etcd's v3 API: conditional writes, and a watch of a prefix that survives any failure. */
import { createHash } from 'node:crypto';
import { on, type EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Etcd3, IKeyValue, IRequestOp, IWatchResponse } from 'etcd3';
import { messageOf, persist, Position, throughDoor, untilAborted, withDeadline } from 'pawl';
import type { Follower, Following } from 'pawl';
import { EtcdConnection, type EtcdOptions } from './etcd-connection.ts';

const PAGE_SIZE = 500;
const MIN_WATCH_MS = 250;
const HEARTBEATS_PER_WATCH = 8;
const NO_SUCH_REVISION = /has been compacted|future revision/;

export interface Entry {
  key: string;
  value: string;
  /** The revision of the last write to the key. */
  revision: string;
}

function entryOf({ key, value, mod_revision }: IKeyValue): Entry {
  return { key: key.toString(), value: value.toString(), revision: mod_revision };
}

function rangeOf(prefix: string): { key: Buffer; range_end: Buffer } {
  const key = Buffer.from(prefix);
  return { key, range_end: Buffer.from([...key.subarray(0, -1), (key.at(-1) ?? 0) + 1]) };
}

function stampOf({ revision, value }: Entry): string {
  return createHash('sha256').update(`${revision} ${value}`).digest('base64');
}

/** An idle connection does not keep the process alive, so there is nothing to close. */
export class Etcd {
  constructor(
    private readonly options: EtcdOptions,
    private readonly signal?: AbortSignal,
    private readonly connection = new EtcdConnection(options),
  ) {}

  /** Returns a client on the same connection, which begins no request once `signal` has aborted. */
  withSignal(signal: AbortSignal): Etcd {
    return new Etcd(this.options, signal, this.connection);
  }

  async get(key: string): Promise<Entry | undefined> {
    const { kvs } = await this.#call(`get ${key}`, ({ kv }) => kv.range({ key: Buffer.from(key) }));
    return kvs.map(entryOf)[0];
  }

  /** Writes only if the key is at `revision`, or is absent when no revision is given. Returns the new revision if it wrote. */
  put(key: string, value: string, revision?: string): Promise<string | undefined> {
    return this.#ifAt(key, revision, { request_put: { key: Buffer.from(key), value: Buffer.from(value) } });
  }

  async delete(key: string, revision: string): Promise<boolean> {
    return (
      (await this.#ifAt(key, revision, { request_delete_range: { key: Buffer.from(key) } })) !== undefined
    );
  }

  /** The store's current revision. `key` can be any key that the user may read. */
  async revision(key: string): Promise<string> {
    const request = { key: Buffer.from(key), count_only: true };
    return (await this.#call(`get ${key}`, ({ kv }) => kv.range(request))).header.revision;
  }

  /** Discards history before `revision`, unless that history is gone already or the store was restored to an earlier revision. */
  async compact(revision: string): Promise<void> {
    await this.#call('compact', ({ kv }) =>
      throughDoor('compact', () => kv.compact({ revision }), { recordAs: () => undefined }),
    ).catch((error: unknown) => {
      if (!NO_SUCH_REVISION.test(messageOf(error))) throw error;
    });
  }

  /** Keeps a follower in step with a prefix until `signal` aborts. */
  async follow(
    prefix: string,
    follower: Follower<Entry>,
    { signal, watchTimeoutMs }: Following,
  ): Promise<void> {
    const etcd = this.withSignal(signal);
    let position: Position | undefined;

    async function attempt(): Promise<void> {
      try {
        // This read fails on a member that is cut off from its cluster, which would still answer a watch.
        // It also renews the token, which a watch alone would let expire.
        const revision = await etcd.revision(prefix);
        if (position && !(await etcd.#canResume(prefix, position, revision))) position = undefined;
        position ??= await etcd.#list(prefix, follower, revision);
        if (!(await etcd.#watch(prefix, position, follower, watchTimeoutMs))) position = undefined;
        await sleep(MIN_WATCH_MS, undefined, { signal });
      } catch (error) {
        signal.throwIfAborted();
        position?.doubt();
        follower.failure?.(error);
        throw error;
      }
    }
    await untilAborted(signal, () => persist(attempt, signal));
  }

  /** False if the store was restored from a backup, or has discarded the history from `position`. */
  async #canResume(prefix: string, position: Position, present: string): Promise<boolean> {
    if (BigInt(present) < BigInt(position.version)) return false;
    if (position.trusted) return true;
    async function* stamps(entries: AsyncIterable<Entry>): AsyncIterable<[string, string]> {
      for await (const entry of entries) yield [entry.key, stampOf(entry)];
    }
    return position.matches(stamps(this.#entries(prefix, position.version))).catch((error: unknown) => {
      if (!NO_SUCH_REVISION.test(messageOf(error))) throw error;
      return false;
    });
  }

  async #list(prefix: string, follower: Follower<Entry>, revision: string): Promise<Position> {
    const [listing, position] = [follower.relist(), new Position()];
    for await (const entry of this.#entries(prefix, revision)) {
      position.note(entry.key, stampOf(entry));
      listing.add(entry);
    }
    listing.commit();
    position.version = revision;
    return position;
  }

  async *#entries(prefix: string, revision: string): AsyncIterable<Entry> {
    const request = { ...rangeOf(prefix), limit: PAGE_SIZE, revision };
    for (;;) {
      const { kvs, more } = await this.#call(`list ${prefix}`, ({ kv }) => kv.range(request));
      yield* kvs.map(entryOf);
      const last = kvs.at(-1);
      if (!more || !last) return;
      request.key = Buffer.concat([last.key, Buffer.from([0])]);
    }
  }

  /** Watches from `position` and advances it. Returns false if the history from that position was compacted. */
  async #watch(
    prefix: string,
    position: Position,
    follower: Follower<Entry>,
    watchMs: number,
  ): Promise<boolean> {
    const stream = await this.#call(`watch ${prefix}`, ({ watchClient }) => watchClient.watch());
    let askedAt = 0;
    const heartbeat = setInterval(() => {
      askedAt = Date.now();
      stream.write({ progress_request: {} });
    }, watchMs / HEARTBEATS_PER_WATCH);
    const advance = (revision = 0n): void => {
      if (revision > BigInt(position.version)) position.version = String(revision);
    };
    let promised: bigint | undefined;
    let heartbeats = 0;
    try {
      position.doubt();
      return await withDeadline(this.signal, watchMs * 1.25, async (signal) => {
        const replies = on(stream as unknown as EventEmitter, 'data', {
          signal,
          close: ['end'],
        }) as AsyncIterable<[IWatchResponse]>;
        stream.write({
          create_request: { ...rangeOf(prefix), start_revision: String(BigInt(position.version) + 1n) },
        });
        for await (const [reply] of replies) {
          const { header, events, created, canceled, cancel_reason, compact_revision } = reply;
          if (compact_revision !== '0') return false;
          if (canceled) throw new Error(cancel_reason || 'the server ended the watch');
          follower.contact?.();
          for (const { type, kv } of events) {
            const entry = entryOf(kv);
            follower.change(entry, type === 'Delete');
            position.note(entry.key, type === 'Delete' ? undefined : stampOf(entry));
            advance(BigInt(entry.revision));
          }
          if (created || events.length > 0) continue;
          // The position of a quiet prefix must advance too, or each compaction would force a new list. Older servers
          // can answer a heartbeat before sending the events that it covers, so its revision counts one heartbeat later.
          advance(promised);
          promised = BigInt(header.revision);
          if (++heartbeats < HEARTBEATS_PER_WATCH) continue;
          position.trust(askedAt);
          break;
        }
        return true;
      });
    } catch (error) {
      throw new Error(`etcd: watch ${prefix}: ${messageOf((error as Error).cause ?? error)}`);
    } finally {
      clearInterval(heartbeat);
      stream.end();
      stream.cancel();
    }
  }

  async #ifAt(key: string, revision: string | undefined, write: IRequestOp): Promise<string | undefined> {
    const condition =
      revision === undefined
        ? ({ target: 'Version', version: 0 } as const)
        : ({ target: 'Mod', mod_revision: revision } as const);
    const request = {
      compare: [{ key: Buffer.from(key), result: 'Equal' as const, ...condition }],
      success: [write],
    };
    const { succeeded, header } = await this.#call(`write ${key}`, ({ kv }) =>
      throughDoor(`write ${key}`, () => kv.txn(request), {
        recordAs: (reply) =>
          reply.succeeded ? { verb: write.request_put ? 'write' : 'delete', object: key } : undefined,
      }),
    );
    return succeeded ? header.revision : undefined;
  }

  #call<T>(what: string, request: (client: Etcd3) => Promise<T>): Promise<T> {
    return this.connection.use((client) => {
      this.signal?.throwIfAborted();
      return request(client).catch((error: unknown) => {
        throw new Error(`etcd: ${what}: ${messageOf(error)}`);
      });
    });
  }
}
