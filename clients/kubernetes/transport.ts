/** Plain JSON over kept-alive connections. client-node supplies only TLS options and credentials. */
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../../domain/errors.ts';
import { FIELD_MANAGER } from '../../domain/kubernetes.ts';
import { oneLine } from '../../domain/text.ts';
import { jsonText, parseJson } from '../json.ts';
import { readText } from '../read.ts';

const MAX_REPLY_MIB = 128;
const MAX_RETRY_AFTER_MS = 300_000;
/** Short enough to follow rotation, long enough that a burst runs a credential plugin once. */
const CREDENTIALS_TTL_MS = 10_000;

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  lossless?: boolean;
  /** In place of the transport's own limit on a reply. */
  maxMiB?: number;
  signal: AbortSignal;
}

interface TokenFile {
  config?: { tokenFile?: string };
}

/** A refusal by the API server. It holds the server's message, and never a body or a header. */
export class KubeError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(oneLine(message));
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

/** For `.catch`: turns a 404 into nothing. */
export function unlessAbsent(error: unknown): undefined {
  if (!hasCode(error, 404)) throw error;
  return undefined;
}

export class Transport {
  readonly server: string;
  readonly #config: KubeConfig;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent | undefined;
  #credentials?: { options: Promise<RequestOptions>; expires: number };

  /** The API server also takes `userAgent` as the field manager of each write. */
  constructor(
    config: KubeConfig,
    private readonly userAgent = FIELD_MANAGER,
    private readonly maxReplyMiB = MAX_REPLY_MIB,
  ) {
    const cluster = config.getCurrentCluster();
    this.#config = config;
    this.server = cluster?.server ?? '';
    this.#protocol = this.server.startsWith('https:') ? https : http;
    // Node pools sockets by certificate, so one agent also serves rotated ones. A proxy needs client-node's.
    const pool = { keepAlive: true, maxSockets: 64, timeout: 30_000 };
    this.#agent = cluster?.proxyUrl ? undefined : new this.#protocol.Agent(pool);
  }

  async json(request: Request): Promise<unknown> {
    const value = parseJson(await this.#read(await this.open(request), request), request.lossless);
    if (value === undefined) throw new Error(`${request.method} ${request.path}: the reply is not JSON`);
    return value;
  }

  /** Resolves with a successful response, whose body the caller must consume. */
  async open(request: Request): Promise<IncomingMessage> {
    const response = await this.#send(request).catch((error: unknown) => {
      throw this.#unanswered(request, error);
    });
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return response;

    if (code === 401) this.#credentials = undefined;
    const reply = parseJson(await this.#read(response, request));
    // Behind the Service proxy, a server such as PD gives its reason as a bare JSON string.
    const said =
      typeof reply === 'string' ? reply : (reply as { message?: unknown } | null | undefined)?.message;
    const message =
      typeof said === 'string'
        ? said
        : `${request.method} ${request.path}: ${code} ${response.statusMessage ?? ''}`;
    const retryAfterMs = Math.min(Number(response.headers['retry-after']) * 1000, MAX_RETRY_AFTER_MS);
    throw new KubeError(code, message, retryAfterMs > 0 ? retryAfterMs : undefined);
  }

  close(): void {
    this.#agent?.destroy();
  }

  async #send(request: Request): Promise<IncomingMessage> {
    const { method, path, query = {}, headers, body, lossless, signal } = request;
    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined && value !== '') url.searchParams.set(name, String(value));
    }
    const payload = body === undefined ? undefined : Buffer.from(jsonText(body, lossless));
    const options = await this.#authenticate(signal);
    const outgoing = this.#protocol.request(url, {
      ...options,
      agent: this.#agent ?? options.agent,
      method,
      signal,
      headers: {
        accept: 'application/json',
        'user-agent': this.userAgent,
        // Without a length Node sends no usable body with DELETE, and preconditions vanish silently.
        ...(payload && { 'content-type': 'application/json', 'content-length': payload.length }),
        ...(options.headers as http.OutgoingHttpHeaders),
        ...headers,
      },
    });
    return new Promise((resolve, reject) =>
      outgoing.on('response', resolve).on('error', reject).end(payload),
    );
  }

  async #authenticate(signal: AbortSignal): Promise<RequestOptions> {
    signal.throwIfAborted();
    if (!this.#credentials || this.#credentials.expires < Date.now()) {
      this.#credentials = { options: this.#loadCredentials(), expires: Date.now() + CREDENTIALS_TTL_MS };
    }
    // A credential plugin can hang, and takes no signal.
    const settled = new AbortController();
    const aborted = once(signal, 'abort', { signal: settled.signal }).then(() => ({}));
    return Promise.race([this.#credentials.options, aborted]).finally(() => settled.abort());
  }

  async #loadCredentials(): Promise<RequestOptions> {
    const headers: Record<string, string> = {};
    const options: RequestOptions = { headers };
    await this.#config.applyToHTTPSOptions(options).catch((error: unknown) => {
      // A SyntaxError quotes the plugin's output, which may be a token.
      const cause = error instanceof SyntaxError ? 'the credential plugin printed no JSON' : messageOf(error);
      throw new Error(`cannot get credentials: ${cause}`);
    });
    // client-node would keep a token for a minute after its file was rewritten, even once it is refused.
    const { tokenFile } =
      (this.#config.getCurrentUser()?.authProvider as TokenFile | undefined)?.config ?? {};
    if (tokenFile) headers.Authorization = `Bearer ${await readFile(tokenFile, 'utf8')}`;
    // Token files often end in a newline.
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    return options;
  }

  async #read(response: IncomingMessage, request: Request): Promise<string> {
    return readText(response.setEncoding('utf8'), request.maxMiB ?? this.maxReplyMiB).catch(
      (error: unknown) => {
        throw this.#unanswered(request, error);
      },
    );
  }

  #unanswered({ method, path, signal }: Request, error: unknown): Error {
    const cause = messageOf(signal.aborted ? signal.reason : error);
    return new Error(`${method} ${new URL(this.server).origin}${path}: ${cause}`);
  }
}
