// An HTTPS proxy with a private authority, which kubectl and a hub's agents verify against the kubeconfig's bundle.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { loadSecretKubeconfig } from '../../clients/kubernetes/secret-config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { identity } from '../support/certificates.ts';

async function serve(host: string) {
  const { cert, key } = identity(host);
  const server = createServer({ cert, key }, (_, response) => response.end('{"ok":true}'));
  await once(server.listen(0, host), 'listening');
  const { port } = server.address();
  return { cert, server, port, url: `https://${host}:${port}` };
}

test('an HTTPS proxy is trusted exactly when the kubeconfig has its authority', async () => {
  const [hub, proxy] = [await serve('127.0.0.1'), await serve('localhost')];
  proxy.server.on('connect', (_, client) => {
    const upstream = connect(hub.port, '127.0.0.1');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.on('error', () => upstream.destroy()).pipe(upstream);
    upstream.on('error', () => client.destroy()).pipe(client);
  });
  async function ask(bundle: string) {
    const cluster = { server: hub.url, 'proxy-url': proxy.url, 'certificate-authority-data': btoa(bundle) };
    const file = {
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c' } }],
      clusters: [{ name: 'c', cluster }],
    };
    const transport = new Transport(await loadSecretKubeconfig(JSON.stringify(file)));
    return transport
      .json({ method: 'GET', path: '/', signal: new AbortController().signal })
      .finally(() => transport.close());
  }
  try {
    await expect(ask(`${hub.cert}\n${proxy.cert}`)).resolves.toEqual({ ok: true });
    await expect(ask(hub.cert)).rejects.toThrow(/certificate/);
  } finally {
    for (const { server } of [hub, proxy]) server.close();
  }
});
