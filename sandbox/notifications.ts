import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { CloudEvent } from '../domain/notifications.ts';
import { LOOPBACK } from './workspace.ts';

/** A receiver for `notifyUrl`, which lasts until `signal` aborts. */
export async function receiveNotifications(
  signal: AbortSignal,
): Promise<{ url: string; received: CloudEvent[] }> {
  const received: CloudEvent[] = [];
  const server = createServer((request, response) => {
    json(request).then(
      (event) => (received.push(event as CloudEvent), response.end()),
      () => response.writeHead(400).end(),
    );
  });
  await once(server.listen({ host: LOOPBACK, port: 0, signal }), 'listening');
  return { url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`, received };
}
