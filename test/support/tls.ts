import net from 'node:net';
import { pipeline } from 'node:stream';
import tls from 'node:tls';
import { identity } from './certificates.ts';
import { listen } from './proxies.ts';
import { workspace } from './stack.ts';

export { identity };

/** Puts mutual TLS in front of a plain Temporal, and returns the variables with which a client gets through. */
export async function mutualTls(target: string) {
  const [server, client] = [identity('temporal.test'), identity('pawl.test')];
  const [host, port] = target.split(':');
  const options = {
    ...server,
    ca: client.cert,
    requestCert: true,
    rejectUnauthorized: true,
    ALPNProtocols: ['h2'],
  };
  const { address } = await listen(
    tls.createServer(options, (socket) =>
      pipeline(socket.setNoDelay(), net.connect({ host, port: Number(port), noDelay: true }), socket, () =>
        socket.destroy(),
      ),
    ),
  );
  return {
    TEMPORAL_ADDRESS: address,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: await workspace.write('temporal-ca.crt', server.cert),
    TEMPORAL_TLS_CLIENT_CERT_PATH: await workspace.write('temporal-client.crt', client.cert),
    TEMPORAL_TLS_CLIENT_KEY_PATH: await workspace.write('temporal-client.key', client.key),
  };
}
