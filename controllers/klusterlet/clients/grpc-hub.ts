/** Asks a hub's gRPC server whether it accepts an agent's certificate, by subscribing as the agent does and hanging up. */
import { addAbortListener } from 'node:events';
import { connect } from 'node:http2';
import type { LookupFunction } from 'node:net';
import { secretText, type Secret } from 'pawl';
import { GRPC_CONFIG } from '../domain/drivers.ts';

/** Every subscriber gets its own copy of each event, so this takes nothing from the agent. */
const SUBSCRIBE = {
  ':method': 'POST',
  ':path': '/io.cloudevents.v1.CloudEventService/Subscribe',
  'content-type': 'application/grpc',
  te: 'trailers',
};
/** Only a cluster that the hub has accepted may watch its lease. */
const LEASES = 'coordination.k8s.io.v1.leases';

/** A gRPC frame that holds a SubscriptionRequest. Each length fits in one byte, since a name has at most 63. */
function subscription(clusterName: string): Buffer {
  const field = (number: number, text: string): number[] => {
    const bytes = Buffer.from(text).subarray(0, 63);
    return [(number << 3) | 2, bytes.length, ...bytes];
  };
  const message = [...field(2, clusterName), ...field(3, LEASES)];
  return Buffer.from([0, 0, 0, 0, message.length, ...message]);
}

/** The agent writes this file itself, with one field on each line. */
function configured(secret: Secret, field: 'url' | 'caData'): string | undefined {
  return new RegExp(`^${field}: ['"]?([^\\s'"]+)`, 'm').exec(secretText(secret, GRPC_CONFIG) ?? '')?.[1];
}

/** Resolves to false if the server knows the certificate, but does not let its holder act for the cluster. */
export async function maySubscribe(
  secret: Secret,
  clusterName: string,
  lookup: LookupFunction | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  const address = configured(secret, 'url')?.replace(/^dns:\/*/, '') ?? '';
  if (!/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/i.test(address)) throw new Error('its url is not a host and a port');
  const authority = configured(secret, 'caData');
  const session = connect(`https://${address}`, {
    ca: authority && Buffer.from(authority, 'base64'),
    cert: secretText(secret, 'tls.crt'),
    key: secretText(secret, 'tls.key'),
    lookup,
  });
  let listener: Disposable | undefined;
  try {
    return await new Promise<boolean>((resolve, reject) => {
      let greeted = false;
      session.on('error', reject).on('remoteSettings', () => (greeted = true));
      // Older servers refuse at once, but say nothing to a subscriber until they have an event for it.
      listener = addAbortListener(signal, () => (greeted ? resolve(true) : reject(signal.reason as Error)));
      const stream = session.request(SUBSCRIBE).end(subscription(clusterName));
      stream.on('error', (error: Error) => reject((error.cause as Error | undefined) ?? error));
      stream.on('close', () => reject(new Error('the server hung up')));
      stream.on('response', ({ ':status': http, 'grpc-status': status, 'grpc-message': message = '' }) => {
        if (http === 200 && status === undefined) resolve(true);
        else if (status === '7' || /access denied|not allowed/.test(String(message))) resolve(false);
        else reject(new Error(`the server answered ${String(status ?? http)} ${String(message)}`));
      });
    });
  } finally {
    listener?.[Symbol.dispose]();
    session.destroy();
  }
}
