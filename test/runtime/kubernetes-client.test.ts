import { writeFileSync } from 'node:fs';
import { follow } from '../../clients/kubernetes/follow.ts';
import { ConfigMaps, resourceType } from '../../domain/kubernetes.ts';
import { eventually } from '../support/eventually.ts';
import { apiProxy } from '../support/proxies.ts';
import { connectKube, createNamespace, kube, sandbox, unique, workspace } from '../support/stack.ts';

const Policies = resourceType('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies');
const WATCH = /watch=true/;

describe('requests', () => {
  test.concurrent('keep fields that generated models would drop', async () => {
    const metadata = { namespace: await createNamespace(), name: 'allow' };
    const ingress = [{ from: [{ podSelector: { matchLabels: { a: 'b' } } }] }];
    await kube.create(Policies, { metadata, spec: { podSelector: {}, ingress } });
    expect((await kube.get(Policies, metadata)).spec.ingress).toEqual(ingress);
  });

  test.concurrent(
    'a delete spares a newer object of the same name, and a status patch a newer version',
    async () => {
      const key = { namespace: await createNamespace(), name: 'a' };
      const first = await kube.create(ConfigMaps, { metadata: key });
      await kube.delete(ConfigMaps, first.metadata);
      await kube.delete(ConfigMaps, first.metadata);
      const second = await kube.create(ConfigMaps, { metadata: key });
      await kube.delete(ConfigMaps, first.metadata);
      expect((await kube.get(ConfigMaps, key)).metadata.uid).toBe(second.metadata.uid);

      const Quotas = resourceType('v1', 'ResourceQuota', 'resourcequotas');
      const stale = await kube.create(Quotas, { metadata: key });
      await kube.patch(Quotas, key, { metadata: { labels: { a: 'b' } } });
      await expect(kube.patchStatus(Quotas, stale, {})).rejects.toMatchObject({ code: 409 });
    },
  );

  test.concurrent('a name stays one path segment', async () => {
    const api = await apiProxy();
    const client = await connectKube(api.kubeconfig);
    await client.get(ConfigMaps, { namespace: 'default', name: 'a/../b?c#d' }).catch(() => undefined);
    await expect(async () => client.get(ConfigMaps, { namespace: 'default', name: '..' })).rejects.toThrow(
      /not a valid name/,
    );
    expect(api.seen(/./).map(({ url }) => url)).toEqual([
      '/api/v1/namespaces/default/configmaps/a%2F..%2Fb%3Fc%23d',
    ]);
  });

  test.concurrent('a long list comes in pages over one connection', async () => {
    const namespace = await createNamespace();
    await Promise.all(
      Array.from({ length: 501 }, (_, n) =>
        kube.create(ConfigMaps, { metadata: { namespace, name: `c${n}` } }),
      ),
    );
    const api = await apiProxy();
    const sockets = new Set();
    api.intercept(/./, ({ response, pass }) => (sockets.add(response.socket), pass()));
    expect(await (await connectKube(api.kubeconfig)).list(ConfigMaps, { namespace })).toHaveLength(501);
    expect([api.seen(/./).length, sockets.size]).toEqual([2, 1]);
  });

  test.concurrent('an error never quotes a body', async () => {
    const api = await apiProxy();
    const client = await connectKube(api.kubeconfig);
    for (const code of [200, 502]) {
      const stop = api.intercept(/./, ({ response }) => response.writeHead(code).end('password=hunter2'));
      const { message } = await client
        .get(ConfigMaps, { namespace: 'default', name: 'a' })
        .catch((error) => error);
      expect(message).toMatch(/configmaps\/a: (the reply is not JSON|502 Bad Gateway)$/);
      stop();
    }
  });

  test.concurrent('a credential plugin is run again once its token is refused', async () => {
    const [tokenFile, kubeconfig] = [workspace.path(unique('token')), workspace.path(unique('config'))];
    const { server, caFile, token } = sandbox.admin;
    const issue = (value) => writeFileSync(tokenFile, JSON.stringify({ status: { token: value } }));
    writeFileSync(
      kubeconfig,
      JSON.stringify({
        'current-context': 'x',
        contexts: [{ name: 'x', context: { cluster: 'x', user: 'x' } }],
        clusters: [{ name: 'x', cluster: { server, 'certificate-authority': caFile } }],
        users: [{ name: 'x', user: { exec: { command: 'cat', args: [tokenFile] } } }],
      }),
    );
    issue('expired');
    const client = await connectKube(kubeconfig);
    await expect(client.list(ConfigMaps, { namespace: 'none' })).rejects.toMatchObject({ code: 401 });
    issue(token);
    expect(await client.list(ConfigMaps, { namespace: 'none' })).toEqual([]);
  });
});

describe('a follower catches up after a watch that', () => {
  const expired = { type: 'ERROR', object: { code: 410, message: 'too old resource version' } };
  test.concurrent.each([
    ['stalls silently', 1, ({ response }) => response.flushHeaders(), 1_000],
    ['ends at once', 1, ({ response }) => response.end()],
    ['is cut in the middle of a line', 1, ({ response }) => response.end('{"type":"ADDED","obj')],
    ['sends an endless line', 1, ({ response }) => response.write('x'.repeat(17 * 2 ** 20))],
    ['is throttled', 1, ({ refuse }) => refuse(429, 'slow down', { 'retry-after': '0.05' })],
    ['is refused as too old', 2, ({ refuse }) => refuse(410, 'gone')],
    ['reports that it is too old', 2, ({ response }) => response.end(`${JSON.stringify(expired)}\n`)],
    ['reports that, and has yet to end', 2, ({ response }) => response.write(`${JSON.stringify(expired)}\n`)],
  ])('%s', async (_, expectedLists, misbehave, watchTimeoutMs = 600_000) => {
    const namespace = await createNamespace();
    const create = (name) => kube.create(ConfigMaps, { metadata: { namespace, name } });
    const doomed = await create('doomed');
    const api = await apiProxy();
    const held = api.hold(WATCH);

    let [names, lists] = [new Set(), 0];
    const stop = new AbortController();
    const following = follow(
      await connectKube(api.kubeconfig),
      ConfigMaps,
      { namespace, watchTimeoutMs, signal: stop.signal },
      {
        relist() {
          const listed = new Set();
          return {
            add: ({ metadata }) => listed.add(metadata.name),
            commit: () => ((names = listed), lists++),
          };
        },
        change: ({ metadata }, deleted) => names[deleted ? 'delete' : 'add'](metadata.name),
      },
    );
    const watch = await held;
    await Promise.all([create('new'), kube.delete(ConfigMaps, doomed.metadata)]);
    misbehave(watch);

    await eventually(() => expect([...names]).toEqual(['new']));
    expect(lists).toBe(expectedLists);
    stop.abort();
    await following;
  });
});
