/** Loopback proxies that stand between Pawl and the real servers, to watch and to break things. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Access } from '../../sandbox/control-plane.ts';
import { LOOPBACK } from '../../sandbox/workspace.ts';

interface Listener {
  address: string;
  /** Breaks every open connection. */
  cut: () => void;
}

/** Listens on a free port until `signal` aborts. */
export async function listen(server: net.Server, signal?: AbortSignal): Promise<Listener> {
  const sockets = new Set<net.Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  const cut = (): void => sockets.forEach((socket) => socket.destroy());
  signal?.addEventListener('abort', () => {
    server.close();
    cut();
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return { address: `${LOOPBACK}:${(server.address() as net.AddressInfo).port}`, cut };
}

/** A TCP proxy that can be switched off. */
export interface Link {
  address: string;
  down(): void;
  up(): void;
}

export async function tcpProxy(target: string, signal: AbortSignal): Promise<Link> {
  let isUp = true;
  const [host, port] = target.split(':');
  const server = net.createServer((client) => {
    if (isUp) pipeline(client, net.connect(Number(port), host), client, () => client.destroy());
    else client.destroy();
  });
  const { address, cut } = await listen(server, signal);
  return {
    address,
    down() {
      isUp = false;
      cut();
    },
    up: () => void (isUp = true),
  };
}

/** One request, which the proxy has read and not yet answered. */
export interface Exchange {
  method: string;
  url: string;
  headers: http.IncomingHttpHeaders;
  body: string;
  response: http.ServerResponse;
  /** Sends the request on, without answering the client. */
  send: () => Promise<http.IncomingMessage>;
  /** Sends it on, and relays the answer. */
  pass(): Promise<void>;
  refuse(code: number, message: string, headers?: http.OutgoingHttpHeaders): object;
}

export type Handler = (exchange: Exchange) => unknown;

export interface Proxy extends Pick<Listener, 'cut'> {
  server: string;
  /** Handles requests whose "METHOD url" matches, until the returned function is called. The first rule wins. */
  intercept(match: RegExp, handle: Handler): () => void;
}

interface ProxyOptions {
  /** Chooses a user to impersonate. */
  userFor?: (userAgent: string | undefined) => string;
  /** Sees every request first. */
  observe?: Handler;
}

/** Gives the client the status and headers of `answer`. */
export function beginReply({ response }: Exchange, answer: http.IncomingMessage): http.ServerResponse {
  return response.writeHead(answer.statusCode ?? 502, answer.headers);
}

/** An HTTP proxy that lets a test take requests over. With no token in `access`, it passes on the caller's. */
export async function httpProxy(
  access: Access,
  signal: AbortSignal,
  { userFor, observe }: ProxyOptions = {},
): Promise<Proxy> {
  const protocol = access.caFile ? https : http;
  const agent = new protocol.Agent({ keepAlive: true, ca: access.caFile && readFileSync(access.caFile) });
  signal.addEventListener('abort', () => agent.destroy());
  const rules = new Set<{ match: RegExp; handle: Handler }>();

  async function serve(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const { method = 'GET', url = '/' } = request;
    const body = await buffer(request);
    const headers = {
      ...request.headers,
      host: new URL(access.server).host,
      ...(access.token && { authorization: `Bearer ${access.token}` }),
      ...(userFor && { 'impersonate-user': userFor(request.headers['user-agent']) }),
    };
    const exchange: Exchange = {
      method,
      url,
      headers: request.headers,
      body: body.toString(),
      response,
      send: () =>
        new Promise((resolve, reject) =>
          protocol
            .request(access.server + url, { method, headers, agent }, resolve)
            .on('error', reject)
            .end(body),
        ),
      async pass() {
        const answer = await exchange.send();
        beginReply(exchange, answer).flushHeaders();
        pipeline(answer, response, () => undefined);
      },
      refuse: (code, message, extra) =>
        response.writeHead(code, extra).end(JSON.stringify({ code, message })),
    };
    observe?.(exchange);
    const rule = [...rules].find(({ match }) => match.test(`${method} ${url}`));
    await (rule ? rule.handle(exchange) : exchange.pass());
  }

  // As long as an API server keeps an idle connection. After Node's 5 s, a thawed worker would write to a closed one.
  const server = http.createServer({ keepAliveTimeout: 90_000 }, (request, response) => {
    serve(request, response).catch(() => response.destroy());
  });
  const { address, cut } = await listen(server, signal);
  return {
    server: `http://${address}`,
    cut,
    intercept(match, handle) {
      const rule = { match, handle };
      rules.add(rule);
      return () => rules.delete(rule);
    },
  };
}
