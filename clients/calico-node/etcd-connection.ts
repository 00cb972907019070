/** The connection to Calico's etcd, which is made again when its certificate files change. */
import { isDeepStrictEqual } from 'node:util';
import type { Etcd3, IOptions } from 'etcd3';

const REQUEST_TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 128 * 1024 * 1024;
/** The certificate files are read no more often than this. */
const REREAD_MS = 1_000;
/** A client that was replaced stays open this long, for the requests that it has begun. */
const RETIREMENT_MS = 60_000;

export interface EtcdOptions extends Pick<IOptions, 'credentials' | 'auth'> {
  hosts: string[];
  /** Reads the certificate files again. It throws if they cannot be used. */
  readCredentials?: () => IOptions['credentials'];
}

/** Returns a function that gives the client for the next request. */
export function connector({ readCredentials, ...options }: EtcdOptions): () => Promise<Etcd3> {
  let { credentials } = options;
  let client: Etcd3 | undefined;
  let readAt = performance.now();

  function noticeRotation(): void {
    if (!readCredentials || performance.now() - readAt < REREAD_MS) return;
    readAt = performance.now();
    const before = credentials;
    try {
      credentials = readCredentials();
    } catch {
      // A certificate and its key are often written one after the other. The old pair serves until both are there.
    }
    if (isDeepStrictEqual(before, credentials)) return;
    const retired = client;
    client = undefined;
    setTimeout(() => retired?.close(), RETIREMENT_MS).unref();
  }

  return async () => {
    // The library takes a quarter of a second to load, so that waits for the first request.
    const library = await import('etcd3');
    noticeRotation();
    return (client ??= new library.Etcd3({
      ...options,
      credentials,
      grpcOptions: {
        'grpc.max_receive_message_length': MAX_REPLY_BYTES,
        'grpc.max_reconnect_backoff_ms': 5_000,
        'grpc.service_config_disable_resolution': 1,
      },
      defaultCallOptions: ({ isStream }) => (isStream ? {} : { deadline: Date.now() + REQUEST_TIMEOUT_MS }),
    }));
  };
}
