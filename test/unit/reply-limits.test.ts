// Each client against a loopback server whose reply never ends, so only a limit can end the request early.
import http from 'node:http';
import http2 from 'node:http2';
import { Readable } from 'node:stream';
import { Aws } from '../../controllers/cluster/clients/aws.ts';
import { describeGke } from '../../controllers/cluster/clients/gke.ts';
import { pdByProxy } from '../../controllers/cluster/clients/pd.ts';
import { TaskEvents } from '../../controllers/cluster/clients/task-events.ts';
import { Etcd } from '../../controllers/calico-node/clients/etcd.ts';
import { Kube } from '../../clients/kubernetes/client.ts';
import { kubeconfigOf } from '../../clients/kubernetes/config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { serve } from '../../controllers/cluster/sandbox/serve.ts';
import { NO_CLOUD } from '../../sandbox/sandbox.ts';
import { Workspace } from '../../sandbox/workspace.ts';

const workspace = new Workspace();
const { signal } = workspace;
afterAll(() => workspace.close());

function* spaces() {
  for (;;) yield Buffer.alloc(65_536, ' ');
}
const url = `http://${await serve(http.createServer(), signal, async (request, response) =>
  request.url === '/token'
    ? response.setHeader('content-type', 'application/json').end('{"access_token":"t","expires_in":3600}')
    : Readable.from(spaces()).pipe(response),
)}`;

/** Announces a message of a gibibyte. */
const grpc = http2.createServer();
grpc.on('session', (session) => signal.addEventListener('abort', () => session.destroy()));
grpc.on('stream', (stream) => {
  stream.on('error', () => undefined).respond({ ':status': 200, 'content-type': 'application/grpc' });
  stream.write(Buffer.from([0, 64, 0, 0, 0]));
});
await new Promise((resolve) => grpc.listen(0, '127.0.0.1', resolve));
signal.addEventListener('abort', () => grpc.close());
const grpcAddress = `127.0.0.1:${grpc.address().port}`;

const credentials = {
  type: 'external_account',
  audience: 'test',
  subject_token_type: 'jwt',
  token_url: `${url}/token`,
  credential_source: { file: await workspace.write('subject', 'test') },
};
const env = {
  ...NO_CLOUD,
  AWS_ENDPOINT_URL: url,
  CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER: url,
  GOOGLE_APPLICATION_CREDENTIALS: await workspace.write('google.json', JSON.stringify(credentials)),
  PUBSUB_EMULATOR_HOST: grpcAddress,
};
for (const [name, value] of Object.entries(env)) {
  if (value === undefined) delete process.env[name];
  else process.env[name] = value;
}

test('a reply of AWS is refused past 8 MiB', () =>
  expect(Aws.assume({ region: 'us-east-1', arn: 'role' }, signal)).rejects.toThrow(
    /^cannot assume role: the reply is larger than 8 MiB$/,
  ));

test('a reply of GKE is refused past 8 MiB', () =>
  expect(describeGke('p', 'c', signal)).rejects.toThrow('cannot get c: the reply is larger than 8 MiB'));

test('a reply of PD is refused past 8 MiB', async () => {
  const config = await kubeconfigOf('pd', { server: url, 'insecure-skip-tls-verify': true }, {});
  const transport = new Transport(config);
  await expect(
    pdByProxy(new Kube(transport), { namespace: 'n', name: 'pd' }, signal).report(),
  ).rejects.toThrow('the reply is larger than 8 MiB');
  transport.close();
});

test('a reply of Pub/Sub is refused past 1 MiB', () =>
  expect(new TaskEvents('projects/p/topics/t').publish({ id: 'x' }, signal)).rejects.toThrow(
    `larger than max (${2 ** 30} vs ${2 ** 20})`,
  ));

test('a reply of etcd is refused past 128 MiB', () =>
  expect(new Etcd({ hosts: [`http://${grpcAddress}`] }).get('/a')).rejects.toThrow(
    `larger than max (${2 ** 30} vs ${2 ** 27})`,
  ));
