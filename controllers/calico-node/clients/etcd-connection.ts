/** The connection to Calico's etcd, which is replaced when its certificates, token or members may be stale. */
import { isDeepStrictEqual } from 'node:util';
import type { Etcd3, IOptions } from 'etcd3';
import { messageOf } from 'pawl';
import { discoverMembers } from './etcd-discovery.ts';

const REQUEST_TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 128 * 1024 * 1024;
/** The certificate files are read no more often than this. */
const REREAD_MS = 1_000;
/** A client that was replaced stays open this long, for the requests that it has begun. */
const RETIREMENT_MS = 60_000;

export interface EtcdOptions extends Pick<IOptions, 'credentials' | 'auth'> {
  /** The members' URLs, or the domain whose SRV records list them. */
  hosts: string[] | { domain: string };
  /** Reads the certificate files again. Throws if they cannot be used. */
  readCredentials?: () => IOptions['credentials'];
}

export class EtcdConnection {
  #credentials: IOptions['credentials'];
  #client?: Promise<Etcd3>;
  #readAt = performance.now();

  constructor(private readonly options: EtcdOptions) {
    this.#credentials = options.credentials;
  }

  async use<T>(request: (client: Etcd3) => Promise<T>): Promise<T> {
    this.#noticeRotation();
    const client = (this.#client ??= this.#create());
    try {
      return await request(await client);
    } catch (error) {
      // An etcd restored from a backup does not refuse a newer token. It waits until its own history reaches the
      // token's, which can take days, so a timeout calls for a new token.
      const late = /deadline.exceeded/i.test(messageOf(error));
      // Members that came from DNS are looked up again after any failure, in case they were replaced.
      const discovered = !Array.isArray(this.options.hosts);
      if ((discovered || (late && this.options.auth)) && client === this.#client) this.#retire();
      throw error;
    }
  }

  /** The library takes a quarter of a second to load, so it is imported at the first request. */
  async #create(): Promise<Etcd3> {
    const { hosts } = this.options;
    return new (await import('etcd3')).Etcd3({
      hosts: Array.isArray(hosts) ? hosts : await discoverMembers(hosts.domain, !!this.#credentials),
      auth: this.options.auth,
      credentials: this.#credentials,
      grpcOptions: {
        'grpc.max_receive_message_length': MAX_REPLY_BYTES,
        'grpc.max_reconnect_backoff_ms': 5_000,
        'grpc.service_config_disable_resolution': 1,
      },
      defaultCallOptions: ({ isStream }) => (isStream ? {} : { deadline: Date.now() + REQUEST_TIMEOUT_MS }),
    });
  }

  #noticeRotation(): void {
    const { readCredentials } = this.options;
    if (!readCredentials || performance.now() - this.#readAt < REREAD_MS) return;
    this.#readAt = performance.now();
    const before = this.#credentials;
    try {
      this.#credentials = readCredentials();
    } catch {
      // A certificate and its key are often written one after the other. Use the old pair until both are written.
    }
    if (!isDeepStrictEqual(before, this.#credentials)) this.#retire();
  }

  #retire(): void {
    const retired = this.#client;
    this.#client = undefined;
    setTimeout(
      () => void retired?.then((client) => client.close()).catch(() => undefined),
      RETIREMENT_MS,
    ).unref();
  }
}
