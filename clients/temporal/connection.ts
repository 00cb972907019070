import { isDeepStrictEqual } from 'node:util';
import { status, type Interceptor } from '@grpc/grpc-js';
import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
  NamespaceNotFoundError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { bypassesProxy } from '../proxy.ts';
import type { TemporalConfig } from './config.ts';

export { isCloud, loadTemporalConfig, type TemporalConfig } from './config.ts';

const CALL_TIMEOUT_MS = 10_000;
const REREAD_MS = 1_000;
/** How long a connection with replaced credentials stays open, so that a list that began on it can finish. */
const RETIREMENT_MS = 60_000;

/** Callers retry and report. The default of ten attempts would hide an outage for most of a minute. */
const BRIEF_RETRIES = defaultGrpcRetryOptions({ maxAttempts: 3 });
const NO_RETRIES = defaultGrpcRetryOptions({ maxAttempts: 1 });
/** Twelve attempts over about 8 s, which fits within a call's deadline. */
const THROTTLED_RETRIES = defaultGrpcRetryOptions({
  maxAttempts: 12,
  maxJitter: 0.5,
  initialIntervalMs: () => 60,
  maxIntervalMs: () => 1_000,
});

function grpcCause(error: unknown): { code: status; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? grpcCause(error.cause) : undefined;
}

/** The gRPC status of a failed call, however the SDK and Pawl have wrapped it. */
export function grpcCode(error: unknown): status | undefined {
  return grpcCause(error)?.code;
}

/** For `.catch`: turns a missing workflow or run into `undefined`. */
export function unlessNotFound(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError || grpcCode(error) === status.NOT_FOUND) return undefined;
  throw error;
}

function explain(error: unknown, namespace: string, timeoutMs: number): string {
  const grpc = grpcCause(error);
  // Only the dev server creates a namespace by itself.
  if (error instanceof NamespaceNotFoundError || /^Namespace \S+ is not found/.test(grpc?.details ?? '')) {
    const create = `temporal operator namespace create --namespace ${namespace}`;
    return `namespace ${namespace} does not exist: correct TEMPORAL_NAMESPACE, or run "${create}"`;
  }
  if (grpc?.code === status.DEADLINE_EXCEEDED) return `unreachable (no answer in ${timeoutMs / 1000} s)`;
  if (grpc?.code !== status.UNAVAILABLE) return messageOf(grpc?.details || error);
  // gRPC's details hold the cause and a timestamp. The timestamp would make each report of one outage look new.
  const cause = /Last error: (?:Error: )?(.*?)(?: \(\d{4}-|\. Resolution note|$)/s.exec(grpc.details)?.[1];
  return `unreachable (${messageOf(cause ?? grpc.details)})`;
}

function retriesOf(method: string, code: status): typeof BRIEF_RETRIES {
  // By default a server answers 10 lists or counts a second for a whole namespace, so a throttled one waits its turn.
  if (/\/(List|Count)WorkflowExecutions$/.test(method) && code === status.RESOURCE_EXHAUSTED)
    return THROTTLED_RETRIES;
  // A watcher learns from its broken poll that Temporal may have been restored. A retry would hide a quick restart.
  if (method.endsWith('/PollWorkflowTaskQueue') && code !== status.RESOURCE_EXHAUSTED) return NO_RETRIES;
  return BRIEF_RETRIES;
}

const retry: Interceptor = (options, nextCall) => {
  const { path } = options.method_definition;
  return makeGrpcRetryInterceptor({
    retryableDecider: (attempt, answer) => retriesOf(path, answer.code).retryableDecider(attempt, answer),
    delayFunction: (attempt, answer) => retriesOf(path, answer.code).delayFunction(attempt, answer),
  })(options, nextCall);
};

function connect(
  { connection: options, namespace, codecs }: TemporalConfig,
  identity?: string,
): [Connection, Client] {
  const connection = Connection.lazy({
    ...options,
    // The SDK adds its own headers to this object.
    metadata: { ...options.metadata },
    connectTimeout: 3_000,
    interceptors: [retry],
    channelArgs: {
      // gRPC's default lets two minutes pass before it notices that Temporal is back.
      'grpc.max_reconnect_backoff_ms': 2_000,
      // gRPC would use https_proxy even for loopback, and ignores NO_PROXY in capitals.
      'grpc.enable_http_proxy': Number(!bypassesProxy(new URL(`https://${options.address}`))),
    },
  });
  const dataConverter = { payloadCodecs: codecs };
  return [connection, new Client({ connection, namespace, identity, dataConverter })];
}

/** A Temporal client that connects on first use, picks up rotated credentials, and gives every call a deadline. */
export class Temporal {
  /** A rotation of the credentials replaces `client`, `connection` and `config.connection`. */
  client: Client;
  connection: Connection;
  /** Why the credentials' files cannot be used now. The last good credentials stay in use. */
  rotationProblem?: string;
  readonly #retiring = new Set<Connection>();
  #readAt = performance.now();

  /** `identity` is shown in history as the sender of signals. */
  constructor(
    public config: TemporalConfig,
    private readonly identity?: string,
  ) {
    [this.connection, this.client] = connect(config, identity);
  }

  /** Runs calls under a deadline, with errors that name the server and the cause. */
  async call<T>(work: (client: Client) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    for (const codec of this.config.codecs ?? []) await codec.check();
    this.#followRotation();
    const { client, connection } = this;
    const deadline = Date.now() + timeoutMs;
    // A deadline belongs to a connection, and `work` may continue a list that began on a replaced connection.
    const bounded = [connection, ...this.#retiring].reduce(
      (inner, each) => () => each.withDeadline(deadline, inner),
      () => work(client),
    );
    try {
      return await bounded();
    } catch (cause) {
      if (messageOf(cause).startsWith('Unknown encoding'))
        throw new UsageError(
          'Temporal’s payloads are encoded: pass the --payload-codec that the workers have',
        );
      const { address } = this.config.connection;
      throw new Error(`Temporal at ${address}: ${explain(cause, this.config.namespace, timeoutMs)}`, {
        cause,
      });
    }
  }

  /** Throws unless Temporal answers and has the namespace. */
  async ping(): Promise<void> {
    const { namespace } = this.config;
    await this.call(({ workflowService }) => workflowService.describeNamespace({ namespace }));
  }

  async close(): Promise<void> {
    await Promise.all([this.connection, ...this.#retiring].map((each) => each.close()));
  }

  #followRotation(): void {
    const { reread, connection: current } = this.config;
    if (!reread || performance.now() - this.#readAt < REREAD_MS) return;
    this.#readAt = performance.now();
    try {
      const connection = { ...current, ...reread() };
      if (!isDeepStrictEqual(connection, current)) this.#reconnect({ ...this.config, connection });
      this.rotationProblem = undefined;
    } catch (error) {
      this.rotationProblem = messageOf(error);
    }
  }

  #reconnect(config: TemporalConfig): void {
    const previous = this.connection;
    [this.connection, this.client] = connect(config, this.identity);
    this.config = config;
    this.#retiring.add(previous);
    setTimeout(() => {
      this.#retiring.delete(previous);
      void previous.close();
    }, RETIREMENT_MS).unref();
  }
}
