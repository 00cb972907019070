// Each outside reply here never ends, so only a limit can end the call.
import { once } from 'node:events';
import http from 'node:http';
import { Readable, pipeline } from 'node:stream';
import { Command } from 'commander';
import { addSettings, readSettings } from '../../cli/settings.ts';
import { Kube } from '../../clients/kubernetes/client.ts';
import { kubeconfigOf, loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { loadSecretKubeconfig } from '../../clients/kubernetes/secret-config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { returnsSeries } from '../../controllers/zone-aware-update/clients/prometheus.ts';
import { Pods } from '../../domain/kubernetes.ts';

function* endless() {
  for (const chunk = Buffer.alloc(2 ** 20, 'x'); ;) yield chunk;
}

const flood = http.createServer((_, response) =>
  pipeline(Readable.from(endless()), response, () => undefined),
);
await once(flood.listen(0, '127.0.0.1'), 'listening');
afterAll(() => flood.close().closeAllConnections());

const server = `http://127.0.0.1:${flood.address().port}`;
const kube = new Kube(
  new Transport(await kubeconfigOf('flood', { server, 'insecure-skip-tls-verify': true }, {})),
);
const watch = { resourceVersion: '1', timeoutMs: 60_000, onOpen: () => undefined };
const command = addSettings(new Command(), {}).parse(['--config=/dev/zero'], { from: 'user' });

test.each([
  ['a settings file', '64 KiB', () => readSettings(command, {}, {})],
  ['a kubeconfig', '8 MiB', () => loadKubeconfig({ kubeconfig: '/dev/zero' })],
  ['a kubeconfig in a Secret', '128 KiB', () => loadSecretKubeconfig('#'.repeat(2 ** 17 + 1))],
  ['a reply from the API server', '128 MiB', () => kube.list(Pods)],
  ['a watch event', '16 MiB', () => kube.watch(Pods, watch, () => undefined)],
  ['a reply from Prometheus', '1 MiB', () => returnsSeries(server, 'up', new AbortController().signal)],
])('%s is refused past %s', (_, limit, read) => expect(read()).rejects.toThrow(`larger than ${limit}`));
