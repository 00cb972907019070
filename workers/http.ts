import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo, Server as Listener } from 'node:net';
import { prometheusContentType } from 'prom-client';
import { messageOf, UsageError } from '../domain/errors.ts';
import type { Health } from './health.ts';

export interface Listen {
  /** Without one, every address, IPv6 included. */
  host?: string;
  port: number;
}

/** Serves `/healthz`, `/readyz` and `/metrics`. */
export async function serve(
  listen: Listen,
  health: Health,
  metrics: () => Promise<string>,
): Promise<{ server: Server; url: string }> {
  async function answer(path: string | undefined): Promise<[code: number, body: string, type?: string]> {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/readyz') return [health.ready ? 200 : 503, health.text];
    if (path === '/metrics') return [200, await metrics(), prometheusContentType];
    return [404, 'try /healthz, /readyz or /metrics\n'];
  }
  const server = createServer((request, response) => {
    answer(request.url?.split('?')[0]).then(
      ([code, body, type = 'text/plain; charset=utf-8']) =>
        response.writeHead(code, { 'content-type': type }).end(body),
      (error: unknown) => response.writeHead(500, { 'content-type': 'text/plain' }).end(messageOf(error)),
    );
  });
  return { server, url: `http://${await listenOn(server, listen, '--listen')}` };
}

/** Resolves with the address, as HOST:PORT. `flag` is the one that gave `listen`. */
export async function listenOn(server: Listener, listen: Listen, flag: string): Promise<string> {
  await once(server.listen(listen), 'listening').catch((error: unknown) => {
    throw new UsageError(
      `cannot listen (${messageOf(error)}): choose another ${flag}; port 0 picks a free one`,
    );
  });
  const { address, family, port } = server.address() as AddressInfo;
  return `${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}
