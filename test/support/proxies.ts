// Loopback proxies that stand between Pawl and the real servers, to watch and to break things.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream';
import { writeKubeconfig } from '../../sandbox/control-plane.ts';
import { sandbox, unique, workspace } from './stack.ts';

/** Listens on a free port until the test file ends. `cut` breaks every open connection. */
export async function listen(server: net.Server) {
  const sockets = new Set<net.Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  const cut = () => sockets.forEach((socket) => socket.destroy());
  workspace.signal.addEventListener('abort', () => (server.close(), cut()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { address: `127.0.0.1:${(server.address() as net.AddressInfo).port}`, cut };
}

/** A TCP proxy that can be switched off. */
export async function tcpProxy(target: string) {
  let up = true;
  const [host, port] = target.split(':');
  const { address, cut } = await listen(
    net.createServer((client) => {
      if (up) pipeline(client, net.connect(Number(port), host), client, () => client.destroy());
      else client.destroy();
    }),
  );
  return { address, down: () => ((up = false), cut()), up: () => (up = true) };
}

export interface Exchange {
  method: string;
  url: string;
  headers: http.IncomingHttpHeaders;
  body: string;
  response: http.ServerResponse;
  /** Sends the request on to the API server, without answering the client. */
  send(): Promise<http.IncomingMessage>;
  /** Sends it on, and relays the answer. */
  pass(): Promise<void>;
  refuse(code: number, message: string, headers?: object): void;
}

export type Proxy = Awaited<ReturnType<typeof apiProxy>>;

/** An HTTP proxy that records requests and lets a test take some over. With no token, it passes on the caller's. */
export async function apiProxy(access = sandbox.admin, userFor?: (userAgent: string) => string) {
  const protocol = access.caFile ? https : http;
  const agent = new protocol.Agent({ keepAlive: true, ca: access.caFile && readFileSync(access.caFile) });
  workspace.signal.addEventListener('abort', () => agent.destroy());
  const requests = [];
  const rules = new Set<{ match: RegExp; handle: (exchange: Exchange) => unknown }>();

  async function serve(request: http.IncomingMessage, response: http.ServerResponse) {
    const { method, url } = request;
    const body = await buffer(request);
    const headers = {
      ...request.headers,
      host: new URL(access.server).host,
      ...(access.token && { authorization: `Bearer ${access.token}` }),
      ...(userFor && { 'impersonate-user': userFor(request.headers['user-agent']) }),
    };
    const send = () =>
      new Promise<http.IncomingMessage>((resolve, reject) =>
        protocol
          .request(access.server + url, { method, headers, agent }, resolve)
          .on('error', reject)
          .end(body),
      );
    const exchange: Exchange = {
      ...{ method, url, headers: request.headers, body: body.toString(), response, send },
      async pass() {
        const answer = await send();
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        pipeline(answer, response, () => undefined);
      },
      refuse: (code, message, extra) =>
        response.writeHead(code, { ...extra }).end(JSON.stringify({ code, message })),
    };
    requests.push({ method, url, headers: request.headers, body: exchange.body });
    const rule = [...rules].find(({ match }) => match.test(`${method} ${url}`));
    await (rule ? rule.handle(exchange) : exchange.pass());
  }
  // As long as an API server keeps an idle connection. After Node's 5 s, a thawed worker would write to a closed one.
  const idle = { keepAliveTimeout: 90_000 };
  const { address, cut } = await listen(
    http.createServer(idle, (request, response) => serve(request, response).catch(() => response.destroy())),
  );

  /** Handles requests whose "METHOD url" matches, until the returned function is called. */
  function intercept(match: RegExp, handle: (exchange: Exchange) => unknown) {
    const rule = { match, handle };
    rules.add(rule);
    return () => rules.delete(rule);
  }

  return {
    server: `http://${address}`,
    kubeconfig: await writeKubeconfig(workspace.path(unique('kubeconfig')), {
      server: `http://${address}`,
      as: access.as,
    }),
    cut,
    intercept,
    /** Resolves with the next matching request, unanswered. */
    hold: (match: RegExp) =>
      new Promise<Exchange>((resolve) => {
        const stop = intercept(match, (exchange) => (stop(), resolve(exchange)));
      }),
    seen: (match: RegExp) => requests.filter(({ method, url }) => match.test(`${method} ${url}`)),
  };
}
