import { once } from 'node:events';
import type http from 'node:http';
import type { AddressInfo } from 'node:net';
import { LOOPBACK } from 'pawl/testing';

type Handler = (request: http.IncomingMessage, response: http.ServerResponse) => Promise<unknown>;

/** Serves on a free loopback port until `signal` aborts, and returns `host:port`. */
export async function serve(server: http.Server, signal: AbortSignal, handle: Handler): Promise<string> {
  server.on('request', (request, response) => void handle(request, response).catch(() => response.destroy()));
  signal.addEventListener('abort', () => server.close().closeAllConnections());
  // Longer than any client's, so that none reuses a connection just as it is closed.
  server.keepAliveTimeout = 300_000;
  await once(server.listen(0, LOOPBACK), 'listening');
  return `${LOOPBACK}:${(server.address() as AddressInfo).port}`;
}

/** Sends a Buffer as it is, and anything else as JSON. */
export function reply(response: http.ServerResponse, status: number, body: unknown): http.ServerResponse {
  const content = Buffer.isBuffer(body) ? body : JSON.stringify(body);
  return response.writeHead(status, { 'content-type': 'application/json' }).end(content);
}
