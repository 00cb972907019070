/** Plain JSON over kept-alive connections. client-node supplies only TLS options and credentials. */
import { addAbortListener, once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { concealed, messageOf, withoutSecret } from '../../domain/errors.ts';
import { FIELD_MANAGER } from '../../domain/kubernetes.ts';
import { CUT, cutDeepJson, TOO_DEEP } from '../../domain/nesting.ts';
import { oneLine } from '../../domain/text.ts';
import { jsonText, parseShallowJson } from '../json.ts';
import { readJson, readText } from '../read.ts';
import { Credentials, isSameLogin, type Kubeconfig, type Login } from './credentials.ts';

const MAX_REPLY_MIB = 128;
const MAX_RETRY_AFTER_MS = 300_000;

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  lossless?: boolean;
  /** The reply is a list. An item that nests too deeply is cut short, so that the other items can still be read. */
  list?: boolean;
  /** Overrides the transport's limit on the size of a reply. */
  maxMiB?: number;
  /** Awaited just before sending, when the credentials and the connection are ready. If it rejects, nothing is sent. */
  lastCheck?: () => Promise<void>;
  signal: AbortSignal;
}

/** A request before it is given its deadline. */
export type Call = Omit<Request, 'signal'>;

/** A refusal by the API server. It holds the server's message, and never a body or a header. */
export class KubeError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(oneLine(concealed(message)));
  }
}

/**
 * Whether the API server refused a request with one of these HTTP codes.
 *
 * @example
 * await step.kube.create(ConfigMaps, { metadata: { namespace: 'db', name: 'lock' } }).catch((error: unknown) => {
 *   if (!hasCode(error, 409)) throw error;
 * });
 */
export function hasCode(error: unknown, ...codes: number[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

/** For `.catch`: turns a 404 into `undefined`. */
export function unlessAbsent(error: unknown): undefined {
  if (!hasCode(error, 404)) throw error;
  return undefined;
}

/** No connection could be made, or it broke before the reply was complete. */
export function isBrokenConnection(error: unknown): boolean {
  const { code } = Object((error as Error).cause) as NodeJS.ErrnoException;
  return ['ECONNRESET', 'ECONNREFUSED', 'EPIPE', 'ETIMEDOUT'].includes(code ?? '');
}

type Connect = https.Agent['createConnection'];

/** Like kubectl, verifies an HTTPS proxy with the cluster's authorities, and looks its name up as it does the cluster's. */
class TunnelAgent extends HttpsProxyAgent {
  override createConnection(...given: Parameters<Connect>): ReturnType<Connect> {
    const { ca, rejectUnauthorized, lookup } = given[0];
    Object.assign(this, { proxyRequestOptions: { ca, rejectUnauthorized, lookup } });
    return super.createConnection(...given);
  }
}

/** Node pools sockets by certificate, so one agent survives a rotation. A SOCKS proxy uses client-node's agent. */
function agentFor(secure: boolean, proxy: string | undefined): http.Agent | undefined {
  const pool = { keepAlive: true, maxSockets: 64, timeout: 30_000 };
  if (!proxy) return new (secure ? https : http).Agent(pool);
  if (proxy.startsWith('socks')) return undefined;
  return new (secure ? TunnelAgent : HttpProxyAgent)({ ...pool, proxy });
}

/** Resolves when the request's socket is connected, so that the request would be sent with no delay. */
async function connected(outgoing: http.ClientRequest): Promise<void> {
  const [socket] = (await once(outgoing, 'socket')) as [Socket & { secureConnecting?: boolean }];
  if (socket.secureConnecting) await once(socket, 'secureConnect');
  else if (socket.connecting) await once(socket, 'connect');
}

export class Transport {
  /** The server's URL without any password, so it is safe to show. */
  readonly server: string;
  readonly #address: string;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent | undefined;
  readonly #credentials: Credentials;

  /** The API server also takes `userAgent` as the field manager of each write. */
  constructor(
    config: Kubeconfig,
    private readonly userAgent = FIELD_MANAGER,
    private readonly maxReplyMiB = MAX_REPLY_MIB,
  ) {
    const cluster = config.getCurrentCluster();
    this.#address = cluster?.server ?? '';
    this.server = this.#address.replace(/\/\/[^/]*@/, '//');
    this.#protocol = this.server.startsWith('https:') ? https : http;
    this.#agent = agentFor(this.#protocol === https, cluster?.proxyUrl);
    this.#credentials = new Credentials(config);
  }

  async json(request: Request): Promise<unknown> {
    const value = await this.#read(await this.open(request), request);
    if (value === undefined) throw new Error(`${request.method} ${request.path}: the reply is not JSON`);
    return value;
  }

  /**
   * Resolves with a successful response, whose body the caller must consume. After a 401, a read is sent once more if
   * there are new credentials. A write is not: getting credentials can take so long that the write is out of date.
   */
  async open(request: Request): Promise<IncomingMessage> {
    const login = await this.#login(request);
    return this.#exchange(request, login).catch(async (error: unknown) => {
      if (!hasCode(error, 401) || request.method !== 'GET') throw error;
      const fresh = await this.#login(request);
      if (isSameLogin(login, fresh)) throw error;
      return this.#exchange(request, fresh);
    });
  }

  close(): void {
    this.#agent?.destroy();
  }

  async #exchange(request: Request, login: Login): Promise<IncomingMessage> {
    const response = await this.#send(request, login).catch((error: unknown) => {
      throw this.#unanswered(request, error);
    });
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return response;

    if (code === 401) login.refused();
    const reply = await this.#read(response, request);
    // A server behind the Service proxy may give its reason as a bare JSON string.
    const said =
      typeof reply === 'string' ? reply : (reply as { message?: unknown } | null | undefined)?.message;
    const message =
      typeof said === 'string'
        ? withoutSecret(said, login.token)
        : `${request.method} ${request.path}: ${code} ${response.statusMessage ?? ''}`;
    const retryAfterMs = Math.min(Number(response.headers['retry-after']) * 1000, MAX_RETRY_AFTER_MS);
    throw new KubeError(code, message, retryAfterMs > 0 ? retryAfterMs : undefined);
  }

  async #send(request: Request, { options }: Login): Promise<IncomingMessage> {
    const { method, path, query = {}, headers, body, lossless, lastCheck, signal } = request;
    const url = new URL(this.#address + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined && value !== '') url.searchParams.set(name, String(value));
    }
    const payload = body === undefined ? undefined : Buffer.from(jsonText(body, lossless));
    if (payload?.includes(CUT)) throw new Error(`the object is ${TOO_DEEP}, so Pawl has only part of it`);
    const outgoing = this.#protocol.request(url, {
      ...options,
      agent: this.#agent ?? options.agent,
      method,
      signal,
      headers: {
        accept: 'application/json',
        'user-agent': this.userAgent,
        // Without a length, Node sends no usable body with a DELETE, and the server never sees the preconditions.
        ...(payload && { 'content-type': 'application/json', 'content-length': payload.length }),
        ...(options.headers as http.OutgoingHttpHeaders),
        ...headers,
      },
    });
    return new Promise((resolve, reject) => {
      outgoing.on('response', resolve).on('error', reject);
      if (!lastCheck) return void outgoing.end(payload);
      connected(outgoing)
        .then(lastCheck)
        .then(() => outgoing.end(payload))
        .catch((error: unknown) => outgoing.destroy(error as Error));
    });
  }

  /** Requests share one run of a credential plugin, so `signal` ends this request's wait and not that run. */
  async #login(request: Request): Promise<Login> {
    const { signal } = request;
    let listener: Disposable | undefined;
    try {
      signal.throwIfAborted();
      return await new Promise<Login>((resolve, reject) => {
        listener = addAbortListener(signal, () => reject(signal.reason as Error));
        this.#credentials.login().then(resolve, reject);
      });
    } catch (error) {
      throw this.#unanswered(request, error);
    } finally {
      listener?.[Symbol.dispose]();
    }
  }

  async #read(response: IncomingMessage, request: Request): Promise<unknown> {
    const { list, lossless, maxMiB = this.maxReplyMiB } = request;
    // Given the stream itself, the reader would make and throw away two errors for each reply, which is slow.
    const chunks = response.setEncoding('utf8').iterator();
    try {
      return list
        ? parseShallowJson(cutDeepJson(await readText(chunks, maxMiB)), lossless)
        : await readJson(chunks, maxMiB, lossless);
    } catch (error) {
      throw this.#unanswered(request, error);
    }
  }

  #unanswered({ method, path, signal }: Request, error: unknown): Error {
    const problem = messageOf(signal.aborted ? signal.reason : error);
    // Only the code is kept, because a stream's error carries the part of the reply that was read.
    const cause = { code: (error as NodeJS.ErrnoException | undefined)?.code };
    return new Error(`${method} ${new URL(this.server).origin}${path}: ${problem}`, { cause });
  }
}
