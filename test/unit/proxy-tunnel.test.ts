// An HTTPS proxy with a private authority, which kubectl and a hub's agents verify against the kubeconfig's bundle.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import selfsigned from 'selfsigned';
import { loadSecretKubeconfig } from '../../clients/kubernetes/secret-config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';

async function serve(commonName: string) {
  const { cert, private: key } = selfsigned.generate([{ name: 'commonName', value: commonName }], {
    keySize: 2048,
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 2, value: 'localhost' }] }],
  });
  const server = createServer({ cert, key }, (_, response) => response.end('{"ok":true}'));
  await once(server.listen(0, 'localhost'), 'listening');
  const { port } = server.address();
  return { cert, server, port, url: `https://localhost:${port}` };
}

test('an HTTPS proxy is trusted exactly when the kubeconfig has its authority', async () => {
  const [hub, proxy] = [await serve('hub'), await serve('proxy')];
  proxy.server.on('connect', (_, client) => {
    const upstream = connect(hub.port, 'localhost');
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
      .json({ method: 'GET', path: '/', signal: AbortSignal.timeout(5000) })
      .finally(() => transport.close());
  }
  try {
    await expect(ask(`${hub.cert}\n${proxy.cert}`)).resolves.toEqual({ ok: true });
    await expect(ask(hub.cert)).rejects.toThrow(/certificate/);
  } finally {
    for (const { server } of [hub, proxy]) server.close();
  }
});
