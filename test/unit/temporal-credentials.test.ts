import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import http2 from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { jest } from '@jest/globals';
import { loadTemporalConfig, Temporal } from '../../clients/temporal/connection.ts';
import { identity } from '../support/certificates.ts';

const folder = mkdtempSync(join(tmpdir(), 'pawl-test-'));
function file(name: string, content: string) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Answers every call with an empty message. It refuses, and quotes, a key that ends in "revoked". */
const [own, first, second] = ['temporal.test', 'first', 'second'].map(identity);
const server = http2.createSecureServer({ ...own, requestCert: true, rejectUnauthorized: false });
let last;
server.on('stream', (stream, headers) => {
  last = { ...headers, client: (stream.session.socket as TLSSocket).getPeerCertificate().subject?.CN };
  const start = { ':status': 200, 'content-type': 'application/grpc' };
  if (headers.authorization?.endsWith('revoked')) {
    const refusal = { 'grpc-status': 16, 'grpc-message': `${headers.authorization} is not valid` };
    return stream.resume().respond({ ...start, ...refusal }, { endStream: true });
  }
  stream.resume().respond(start, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 })).end(Buffer.alloc(5));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

const originalEnv = { ...process.env };
let temporal: Temporal | undefined;
afterEach(async () => {
  process.env = { ...originalEnv };
  await temporal?.close();
  temporal = undefined;
});
afterAll(() => (server.close(), rmSync(folder, { recursive: true })));

function connect(env: object) {
  Object.assign(process.env, {
    TEMPORAL_CONFIG_FILE: join(folder, 'absent'),
    TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('ca', own.cert),
    ...env,
  });
  temporal = new Temporal(loadTemporalConfig());
}

/** The client reads its files again on the first call after a second has passed on this clock. */
let now = 0;
beforeAll(() => void jest.spyOn(performance, 'now').mockImplementation(() => now));
afterAll(() => jest.restoreAllMocks());

/** Asserts what the server sees of a call that is made a second later. */
async function presents(expected: object) {
  now += 1_000;
  await temporal.ping();
  expect(last).toMatchObject(expected);
}
const pair = ({ cert, key }) => ({
  TEMPORAL_TLS_CLIENT_CERT_PATH: file('cert', cert),
  TEMPORAL_TLS_CLIENT_KEY_PATH: file('key', key),
});

test.each(['\n', '\r\n'])('values that end in %j work', async (end) => {
  connect({
    TEMPORAL_API_KEY: `hunter2${end}`,
    TEMPORAL_NAMESPACE: `pawl${end}`,
    TEMPORAL_GRPC_META_TEAM: `db${end}`,
  });
  await temporal.ping();
  expect(last).toMatchObject({ authorization: 'Bearer hunter2', 'temporal-namespace': 'pawl', team: 'db' });
});

test.each([
  [{ TEMPORAL_API_KEY: 'hunter2\nmore' }, /API key must be one line/],
  [{ TEMPORAL_API_KEY: 'hunter2é' }, /API key must be one line/],
  [{ TEMPORAL_GRPC_META_AUTHORIZATION: 'hunter2\nmore' }, /header authorization must be one line/],
  [{ TEMPORAL_API_KEY: 'hunter2-revoked' }, /Bearer \*\*\* is not valid/],
  [{ TEMPORAL_GRPC_META_AUTHORIZATION: 'Bearer hunter2-too-revoked' }, /\*\*\* is not valid/],
  [{ TEMPORAL_API_KEY_PATH: 'hunter2' }, /TEMPORAL_API_KEY_PATH names a file that cannot be read/],
  [{ TEMPORAL_API_KEY_PATH: '/dev/null' }, /TEMPORAL_API_KEY_PATH is empty/],
  [{ TEMPORAL_API_KEY_PATH: '/dev/null', TEMPORAL_API_KEY: 'hunter2' }, /not both/],
  [{ TEMPORAL_TLS_CLIENT_KEY_PATH: 'hunter2', TEMPORAL_TLS_CLIENT_CERT_DATA: 'x' }, /KEY_PATH names a file/],
  [{ TEMPORAL_TLS_CLIENT_KEY_DATA: 'hunter2', TEMPORAL_TLS_CLIENT_CERT_DATA: 'x' }, /not a matching pair/],
  [{ TEMPORAL_TLS_CLIENT_KEY_DATA: 'hunter2' }, /both a client certificate and its key/],
])('the error for %j names the fault and quotes no credential', async (env, fault) => {
  const { message } = await (async () => (connect(env), temporal.ping()))().then(
    () => ({ message: 'accepted' }),
    (error) => error,
  );
  expect(message).toMatch(fault);
  expect(message).not.toContain('hunter2');
});

test('the older names of the TLS variables work as in the Temporal CLI, and count last', async () => {
  connect({
    TEMPORAL_TLS_CERT: file('older-cert', first.cert),
    TEMPORAL_TLS_KEY_DATA: first.key,
    TEMPORAL_TLS_CA_DATA: second.cert,
  });
  await presents({ client: 'first' });
});

test('a rotated certificate is taken up, but only once its key is there too', async () => {
  connect(pair(first));
  await presents({ client: 'first' });
  file('cert', second.cert);
  await presents({ client: 'first' });
  expect(temporal.rotationProblem).toMatch(/not a matching pair/);
  pair(second);
  await presents({ client: 'second' });
  expect(temporal.rotationProblem).toBeUndefined();
});

test('a rotated authority is taken up', async () => {
  connect({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('rotated-ca', first.cert), TEMPORAL_API_KEY: 'trusting' });
  await expect(temporal.ping()).rejects.toThrow('unreachable');
  file('rotated-ca', own.cert);
  await presents({ authorization: 'Bearer trusting' });
});

test.each([
  ['TEMPORAL_API_KEY_PATH', (key: string) => `${key}\n`],
  ['TEMPORAL_CONFIG_FILE', (key: string) => `[profile.default]\napi_key = "${key}"\n`],
])('an API key that is rotated in the file of %s is taken up', async (variable, text) => {
  connect({ [variable]: file('api-key', text('first-key')) });
  await presents({ authorization: 'Bearer first-key' });
  file('api-key', text('second-key'));
  await presents({ authorization: 'Bearer second-key' });
});
