/** etcd's v3 API: conditional writes, and a prefix followed through any failure. */
import { on, type EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Etcd3, IKeyValue, IOptions, IRequestOp, IWatchResponse } from 'etcd3';
import { messageOf } from '../../domain/errors.ts';
import { persist, untilAborted, withDeadline } from '../async.ts';
import type { Follower, Following } from '../kubernetes/follow.ts';

const REQUEST_TIMEOUT_MS = 10_000;
const PAGE_SIZE = 500;
const MAX_REPLY_BYTES = 128 * 1024 * 1024;
const MIN_WATCH_MS = 250;
const HEARTBEATS_PER_WATCH = 8;

export interface EtcdOptions extends Pick<IOptions, 'credentials' | 'auth'> {
  hosts: string[];
  /** Reads the certificate files again. It throws if they cannot be used. */
  readCredentials?: () => IOptions['credentials'];
}

export interface Entry {
  key: string;
  value: string;
  /** Of the last write to it. */
  revision: string;
}

function entryOf({ key, value, mod_revision }: IKeyValue): Entry {
  return { key: key.toString(), value: value.toString(), revision: mod_revision };
}

function rangeOf(prefix: string): { key: Buffer; range_end: Buffer } {
  const key = Buffer.from(prefix);
  return { key, range_end: Buffer.from([...key.subarray(0, -1), (key.at(-1) ?? 0) + 1]) };
}

/** The library takes a quarter of a second to load, so that waits for the first request. */
function lazily(options: EtcdOptions): () => Promise<Etcd3> {
  let client: Promise<Etcd3> | undefined;
  const create = async (): Promise<Etcd3> =>
    new (await import('etcd3')).Etcd3({
      ...options,
      grpcOptions: {
        'grpc.max_receive_message_length': MAX_REPLY_BYTES,
        'grpc.max_reconnect_backoff_ms': 5_000,
        'grpc.service_config_disable_resolution': 1,
      },
      defaultCallOptions: ({ isStream }) => (isStream ? {} : { deadline: Date.now() + REQUEST_TIMEOUT_MS }),
    });
  return () => (client ??= create());
}

/** An idle connection does not keep the process alive, so there is nothing to close. */
export class Etcd {
  constructor(
    private readonly options: EtcdOptions,
    private readonly signal?: AbortSignal,
    private readonly connect = lazily(options),
  ) {}

  /** The same connection, on which no request begins once `signal` has aborted. */
  withSignal(signal: AbortSignal): Etcd {
    return new Etcd(this.options, signal, this.connect);
  }

  async get(key: string): Promise<Entry | undefined> {
    const { kvs } = await this.#call(`get ${key}`, ({ kv }) => kv.range({ key: Buffer.from(key) }));
    return kvs.map(entryOf)[0];
  }

  /** Writes if the key is at `revision`, or with none, if it is absent. Returns the new revision if it did. */
  put(key: string, value: string, revision?: string): Promise<string | undefined> {
    return this.#ifAt(key, revision, { request_put: { key: Buffer.from(key), value: Buffer.from(value) } });
  }

  async delete(key: string, revision: string): Promise<boolean> {
    return (
      (await this.#ifAt(key, revision, { request_delete_range: { key: Buffer.from(key) } })) !== undefined
    );
  }

  /** The store's present revision. `key` is any that the user may read. */
  async revision(key: string): Promise<string> {
    const request = { key: Buffer.from(key), count_only: true };
    return (await this.#call(`get ${key}`, ({ kv }) => kv.range(request))).header.revision;
  }

  /** Discards history before `revision`, unless someone has already or the store was restored to before it. */
  async compact(revision: string): Promise<void> {
    await this.#call('compact', ({ kv }) => kv.compact({ revision })).catch((error: unknown) => {
      if (!/has been compacted|future revision/.test(messageOf(error))) throw error;
    });
  }

  /** Keeps a follower in step with a prefix until `signal` aborts. A member that is cut off still answers a watch. */
  async follow(
    prefix: string,
    follower: Follower<Entry>,
    { signal, watchTimeoutMs }: Following,
  ): Promise<void> {
    const etcd = this.withSignal(signal);
    const position: { revision?: bigint } = {};

    async function attempt(): Promise<void> {
      try {
        // This also renews a token, which a watch alone would let expire, and reveals a restore from backup.
        if (BigInt(await etcd.revision(prefix)) < (position.revision ?? 0n)) delete position.revision;
        position.revision ??= await etcd.#list(prefix, follower);
        await etcd.#watch(prefix, position, follower, watchTimeoutMs);
        await sleep(MIN_WATCH_MS, undefined, { signal });
      } catch (error) {
        signal.throwIfAborted();
        follower.failure?.(error);
        throw error;
      }
    }
    await untilAborted(signal, () => persist(attempt, signal));
  }

  async #list(prefix: string, follower: Follower<Entry>): Promise<bigint> {
    const listing = follower.relist();
    const range = rangeOf(prefix);
    for (let revision: string | undefined; ;) {
      const request = { ...range, limit: PAGE_SIZE, revision };
      const { header, kvs, more } = await this.#call(`list ${prefix}`, ({ kv }) => kv.range(request));
      revision ??= header.revision;
      for (const each of kvs) listing.add(entryOf(each));
      const last = kvs.at(-1);
      if (!more || !last) {
        listing.commit();
        return BigInt(revision);
      }
      range.key = Buffer.concat([last.key, Buffer.from([0])]);
    }
  }

  /** Moves `position` along, or clears it if the history from there is lost. */
  async #watch(
    prefix: string,
    position: { revision?: bigint },
    follower: Follower<Entry>,
    watchMs: number,
  ): Promise<void> {
    const stream = await this.#call(`watch ${prefix}`, ({ watchClient }) => watchClient.watch());
    const heartbeat = setInterval(
      () => stream.write({ progress_request: {} }),
      watchMs / HEARTBEATS_PER_WATCH,
    );
    const advance = (revision = 0n): void => {
      if (revision > (position.revision ?? 0n)) position.revision = revision;
    };
    let promised: bigint | undefined;
    let heartbeats = 0;
    try {
      await withDeadline(this.signal, watchMs * 1.25, async (signal) => {
        const replies = on(stream as unknown as EventEmitter, 'data', {
          signal,
          close: ['end'],
        }) as AsyncIterable<[IWatchResponse]>;
        stream.write({
          create_request: { ...rangeOf(prefix), start_revision: String((position.revision ?? 0n) + 1n) },
        });
        for await (const [
          { header, events, created, canceled, cancel_reason, compact_revision },
        ] of replies) {
          if (compact_revision !== '0') {
            delete position.revision;
            return;
          }
          if (canceled) throw new Error(cancel_reason || 'the server ended the watch');
          follower.contact?.();
          for (const { type, kv } of events) {
            follower.change(entryOf(kv), type === 'Delete');
            advance(BigInt(kv.mod_revision));
          }
          if (created || events.length > 0) continue;
          // A quiet prefix must move on too, or each compaction would cost a list. But older servers can
          // answer a heartbeat ahead of events that it covers, so an answer is believed only at the next.
          advance(promised);
          promised = BigInt(header.revision);
          if (++heartbeats === HEARTBEATS_PER_WATCH) return;
        }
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
    const target =
      revision === undefined
        ? ({ target: 'Version', version: 0 } as const)
        : ({ target: 'Mod', mod_revision: revision } as const);
    const request = {
      compare: [{ key: Buffer.from(key), result: 'Equal' as const, ...target }],
      success: [write],
    };
    const { succeeded, header } = await this.#call(`write ${key}`, ({ kv }) => kv.txn(request));
    return succeeded ? header.revision : undefined;
  }

  async #call<T>(what: string, request: (client: Etcd3) => Promise<T>): Promise<T> {
    const client = await this.connect();
    this.signal?.throwIfAborted();
    return request(client).catch((error: unknown) => {
      throw new Error(`etcd: ${what}: ${messageOf(error)}`);
    });
  }
}
