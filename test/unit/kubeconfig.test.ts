// Kubeconfigs against loopback servers. The name api.test is only ever given to a proxy, which is on loopback too.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Kube } from '../../clients/kubernetes/client.ts';
import { kubeconfigText, loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { kubeconfigIn, loadSecretKubeconfig } from '../../clients/kubernetes/secret-config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { reply, serve } from '../../controllers/cluster/sandbox/serve.ts';
import { identity } from '../support/certificates.ts';

const folder = mkdtempSync(join(tmpdir(), 'pawl-test-'));
const stop = new AbortController();
const originalEnv = { ...process.env };
const transports: Transport[] = [];
afterEach(() => {
  process.env = { ...originalEnv };
  for (const transport of transports.splice(0)) transport.close();
  for (const name of ['runs', 'info']) rmSync(join(folder, name), { force: true });
});
afterAll(() => (stop.abort(), rmSync(folder, { recursive: true })));

function file(name: string, content: string, mode?: number) {
  writeFileSync(join(folder, name), content, { mode });
  return join(folder, name);
}

/** Answers with the headers that it got. It refuses, and quotes, a token that ends in "revoked". */
async function echo({ headers, headersDistinct }: http.IncomingMessage, response: http.ServerResponse) {
  if (headers.authorization?.endsWith('revoked'))
    return reply(response, 401, { message: `${headers.authorization} is not valid` });
  return reply(response, 200, headersDistinct);
}
const own = identity('api.test');
const authority = Buffer.from(own.cert).toString('base64');
const secure = await serve(https.createServer(own), stop.signal, echo);
const plain = await serve(http.createServer(), stop.signal, echo);
const cluster = { server: `https://${secure}`, 'certificate-authority-data': authority };

async function open(text: string) {
  transports.push(new Transport(await loadKubeconfig({ kubeconfig: file('config', text) })));
  return new Kube(transports.at(-1));
}
const connect = (user: object, fields = {}) => open(kubeconfigText('c', { ...cluster, ...fields }, user));
const headersOf = async (kube: Kube | Promise<Kube>) =>
  (await (await kube).getPath('/')) as Record<string, string[]>;

describe('a credential plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const exec = { apiVersion, command: './bin/plugin', interactiveMode: 'Never' };
  mkdirSync(join(folder, 'bin'));
  file(
    'bin/plugin',
    `#!/bin/sh\ncd ${folder}; echo "$1$EXTRA" >> runs; printf %s "$KUBERNETES_EXEC_INFO" > info; cat issued\n`,
    0o755,
  );
  const issue = (token: string, lifetimeMs = 3_600_000) =>
    file(
      'issued',
      JSON.stringify({
        apiVersion,
        kind: 'ExecCredential',
        status: { token, expirationTimestamp: new Date(Date.now() + lifetimeMs) },
      }),
    );
  const written = (name: string) => readFileSync(join(folder, name), 'utf8');

  test('is found beside the kubeconfig, and runs once for many requests', async () => {
    issue('first');
    const kube = await connect({ exec: { ...exec, args: ['a'], env: [{ name: 'EXTRA', value: 'b' }] } });
    const replies = [...(await Promise.all([headersOf(kube), headersOf(kube)])), await headersOf(kube)];
    expect(replies.flatMap(({ authorization }) => authorization)).toEqual(Array(3).fill('Bearer first'));
    expect(written('runs')).toBe('ab\n');
    expect(JSON.parse(written('info'))).toEqual({
      apiVersion,
      kind: 'ExecCredential',
      spec: { interactive: false },
    });
  });

  test('is told about the cluster if it asks', async () => {
    issue('first');
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }];
    const fields = {
      extensions,
      'certificate-authority-data': undefined,
      'certificate-authority': file('ca.pem', own.cert),
    };
    await headersOf(connect({ exec: { ...exec, provideClusterInfo: 'yes', args: null, env: null } }, fields));
    expect(JSON.parse(written('info')).spec.cluster).toEqual({ ...cluster, config: { audience: 'x' } });
  });

  test('runs again once its token is refused, however long that had left', async () => {
    issue('token-revoked');
    const kube = await connect({ exec: { ...exec, command: join(folder, 'bin/plugin') } });
    await expect(headersOf(kube)).rejects.toMatchObject({ code: 401 });
    issue('second');
    expect((await headersOf(kube)).authorization).toEqual(['Bearer second']);
  });

  test('runs again as soon as its token has expired', async () => {
    issue('first', -1);
    const kube = await connect({ exec });
    await headersOf(kube);
    issue('second');
    expect((await headersOf(kube)).authorization).toEqual(['Bearer second']);
  });

  test('does not run for a user who has a token', async () => {
    expect((await headersOf(connect({ exec, token: 'own' }))).authorization).toEqual(['Bearer own']);
    expect(existsSync(join(folder, 'runs'))).toBe(false);
  });

  test.each([
    [
      { command: 'no-such-plugin', installHint: 'Install it first' },
      /no-such-plugin was not found.*Install it/,
    ],
    [{ command: 'false', args: ['hunter2'] }, /plugin false failed with exit code 1[^2]*$/],
    [{ command: 'echo', args: ['hunter2'] }, /plugin echo printed no ExecCredential[^2]*$/],
    [{ command: 'echo', args: ['{"status":{}}'] }, /printed no ExecCredential with a token/],
    [{ command: 'head', args: ['-c', '1048577', '/dev/zero'] }, /larger than 1 MiB/],
  ])('that fails says why, and quotes nothing: %j', (fields, message) =>
    expect(headersOf(connect({ exec: { ...exec, ...fields } }))).rejects.toThrow(message),
  );
});

test('a token file is read again as soon as its token is refused', async () => {
  file('token', 'token-revoked\n');
  const kube = await connect({ tokenFile: 'token' });
  await expect(headersOf(kube)).rejects.toThrow(/^Bearer \*\*\* is not valid$/);
  file('token', 'second\n');
  expect((await headersOf(kube)).authorization).toEqual(['Bearer second']);
});

test('a token file that is caught empty gives its last token, and never an anonymous request', async () => {
  file('token', 'token-revoked\n');
  const kube = await connect({ tokenFile: 'token' });
  await expect(headersOf(kube)).rejects.toThrow('is not valid');
  file('token', '');
  await expect(headersOf(kube)).rejects.toThrow('is not valid');
  await expect(headersOf(connect({ tokenFile: 'token' }))).rejects.toThrow(/token file .* is empty/);
});

test('all of an impersonation is sent', async () => {
  const user = {
    as: 'ann',
    'as-uid': '7',
    'as-groups': ['a', 'b'],
    'as-user-extra': { 'x.io/y': ['1', '2'] },
  };
  expect(await headersOf(connect(user))).toMatchObject({
    'impersonate-user': ['ann'],
    'impersonate-uid': ['7'],
    'impersonate-group': ['a', 'b'],
    'impersonate-extra-x.io%2fy': ['1', '2'],
  });
  await expect(connect({ 'as-groups': ['a'] })).rejects.toThrow(/as-groups.* needs as/);
});

test('a kubeconfig in a Secret may not impersonate, nor leave out https://', async () => {
  const load = (fields: object, user: object) =>
    loadSecretKubeconfig(kubeconfigText('c', { ...cluster, ...fields }, user));
  await expect(load({}, { token: 't', as: 'ann' })).rejects.toThrow('it uses as,');
  await expect(load({ server: secure }, { token: 't' })).rejects.toThrow(
    'its server is missing or not valid',
  );
});

describe('as with kubectl,', () => {
  const yaml = (fields: string, more = '') =>
    `current-context: c\nclusters:\n- {name: c, cluster: {${fields}}}\n- {name: bare}\n` +
    `users:\n- {name: u, user: {token: t, client-key: null}}\n` +
    `contexts:\n- {name: c, context: {cluster: c, user: u}}\n${more}`;
  const untrusted = (word: string) => yaml(`server: "https://${secure}", insecure-skip-tls-verify: ${word}`);

  test.each(['yes', 'On', 'y', 'true'])('insecure-skip-tls-verify: %s skips the check', async (word) =>
    expect((await headersOf(open(untrusted(word)))).authorization).toEqual(['Bearer t']),
  );

  test.each(['no', 'off', 'null'])('insecure-skip-tls-verify: %s does not', (word) =>
    expect(headersOf(open(untrusted(word)))).rejects.toThrow(/self.signed/),
  );

  test('entries that are not used may be incomplete', async () => {
    const unused = '- {name: a, context: {user: u}}\n- {name: b, context: null}\n- {context: {}}\n';
    const text = yaml(`server: "http://${plain}"`, unused);
    expect((await headersOf(open(text))).host).toEqual([plain]);
    await expect(open(text.replace('current-context: c', 'current-context: a'))).rejects.toThrow(
      'context "a" names no cluster',
    );
  });

  test.each(['utf8', 'utf16le'])(
    'a Secret may hold %s, empty fields and incomplete unused entries',
    async (encoding) => {
      const text = yaml(`server: "https://${secure}", proxy-url: ""`, '- {name: a, context: {user: u}}\n');
      const saved = Buffer.from(`\ufeff${text.replace('client-key:', 'client-key-data:')}`, encoding);
      const config = await loadSecretKubeconfig(
        kubeconfigIn({ data: { kubeconfig: saved.toString('base64') } }),
      );
      expect([config.getCurrentCluster().server, config.getCurrentUser().token]).toEqual([
        `https://${secure}`,
        't',
      ]);
    },
  );

  test('only HTTPS needs the context’s user to exist', async () => {
    const without = (server: string) => open(yaml(`server: "${server}"`).replace('user: u', 'user: lost'));
    expect((await headersOf(without(`http://${plain}`))).host).toEqual([plain]);
    await expect(without(`https://${secure}`)).rejects.toThrow('no user is named "lost"');
  });

  test('a server with no scheme is plain HTTP, and is sent no credentials', async () => {
    const { host, authorization } = await headersOf(open(yaml(`server: "${plain}"`)));
    expect([host, authorization]).toEqual([[plain], undefined]);
  });
});

test('a server with no scheme is HTTPS if it has an authority', async () =>
  expect((await headersOf(connect({ token: 't' }, { server: secure }))).authorization).toEqual(['Bearer t']));

test('no credential is quoted from the wrong field, or from the server’s address', async () => {
  for (const user of [{ tokenFile: 'hunter2' }, { 'client-key': 'hunter2'.repeat(40) }])
    await expect(connect(user)).rejects.toThrow(/^(?!.*hunter2).*does not exist/);
  const kube = await connect({}, { server: `https://ann:hunter2@${secure}` });
  expect([kube.server, (await headersOf(kube)).authorization]).toEqual([
    `https://${secure}`,
    [`Basic ${btoa('ann:hunter2')}`],
  ]);
});

describe('an http:// server', () => {
  let proxy: string;
  beforeAll(async () => {
    const server = http.createServer().on('connect', (_, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, net.connect(Number(plain.split(':')[1]), '127.0.0.1'), socket, () => undefined);
    });
    proxy = await serve(server, stop.signal, echo);
  });
  const issued = JSON.stringify({ status: { token: 't' } });
  const users = [
    { token: 't' },
    { tokenFile: file('plain-token', 't') },
    { username: 'ann', password: 'p' },
    { exec: { command: 'echo', args: [issued] } },
  ];

  test.each(users)('on another machine is sent no credentials: %#', async (user) => {
    Object.assign(process.env, { HTTP_PROXY: proxy, NO_PROXY: 'other.test' });
    const kube = await connect({ ...user, as: 'bob' }, { server: 'http://api.test:8080' });
    // Without a proxy, the request would ask for the name in DNS.
    const config = await loadKubeconfig({ kubeconfig: join(folder, 'config') });
    expect(config.getCurrentCluster().proxyUrl).toContain(proxy);
    const { host, authorization, 'impersonate-user': impersonated } = await headersOf(kube);
    expect([host, authorization, impersonated]).toEqual([['api.test:8080'], undefined, ['bob']]);
  });

  test.each(users)('on loopback is sent them, unless a proxy would read them: %#', async (user) => {
    const server = `http://${plain}`;
    expect((await headersOf(connect(user, { server }))).authorization).toHaveLength(1);
    const proxied = await headersOf(connect(user, { server, 'proxy-url': `http://${proxy}` }));
    expect(proxied.authorization).toBeUndefined();
  });
});

describe('HTTPS_PROXY', () => {
  const tunnels = [];
  let proxy: string;
  beforeAll(async () => {
    const server = http.createServer().on('connect', ({ url, headers }, socket) => {
      tunnels.push([url, headers['proxy-authorization']]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, net.connect(Number(secure.split(':')[1]), '127.0.0.1'), socket, () => undefined);
    });
    proxy = await serve(server, stop.signal, echo);
  });
  beforeEach(() => {
    tunnels.length = 0;
    Object.assign(process.env, { HTTPS_PROXY: `ann:secret@${proxy}`, NO_PROXY: 'other.test' });
  });

  test('carries many requests through one tunnel', async () => {
    const kube = await connect({ token: 't' }, { server: 'https://api.test:6443' });
    // Without a proxy, the requests would ask for the name in DNS.
    expect(
      (await loadKubeconfig({ kubeconfig: join(folder, 'config') })).getCurrentCluster().proxyUrl,
    ).toContain(proxy);
    for (let n = 0; n < 3; n++) expect((await headersOf(kube)).authorization).toEqual(['Bearer t']);
    expect(tunnels).toEqual([['api.test:6443', `Basic ${btoa('ann:secret')}`]]);
  });

  test('never applies to loopback, as proxy-url does', async () => {
    await headersOf(connect({}));
    expect(tunnels).toEqual([]);
    await headersOf(connect({}, { 'proxy-url': `http://${proxy}` }));
    expect(tunnels).toEqual([[secure, undefined]]);
  });
});
