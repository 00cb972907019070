import '../faults/harness/own-sandbox.js';
import { copyFile } from 'node:fs/promises';
import { etcdOptions } from '../../controllers/calico-node/clients/connect.ts';
import { Etcd } from '../../controllers/calico-node/clients/etcd.ts';
import { follow } from '../../clients/kubernetes/follow.ts';
import { ConfigMaps } from '../../domain/kubernetes.ts';
import { startCalicoEtcd } from '../support/calico-etcd.ts';
import { eventually } from '../support/eventually.ts';
import { withInstallation } from '../support/pawl.ts';
import { apiProxy, tcpProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { connectKube, createNamespace, kube, outages, workspace } from '../support/stack.ts';
import { identity } from '../support/tls.ts';

const { signal } = workspace;

/** A follower, and what it knows. */
function recorder(entryOf) {
  const view = { content: {}, lists: 0, contacts: 0, problem: undefined };
  const follower = {
    relist() {
      const entries = [];
      return {
        add: (object) => entries.push(entryOf(object)),
        commit: () => Object.assign(view, { content: Object.fromEntries(entries), lists: view.lists + 1 }),
      };
    },
    change(object, deleted) {
      const [name, value] = entryOf(object);
      if (deleted) delete view.content[name];
      else view.content[name] = value;
    },
    contact: () => Object.assign(view, { contacts: view.contacts + 1, problem: undefined }),
    failure: (error) => (view.problem = error.message),
  };
  const knows = (content) => eventually(() => expect(view.content).toEqual(content));
  return Object.assign(view, { follower, knows });
}

describe('Kubernetes', () => {
  /** ConfigMaps in a namespace of their own, which are followed through a proxy. */
  async function scene(watchTimeoutMs: number) {
    const [namespace, api] = [await createNamespace(), await apiProxy()];
    const view = recorder(({ metadata, data }) => [metadata.name, data.value]);
    const options = { namespace, watchTimeoutMs, signal };
    void follow(await connectKube(api.kubeconfig), ConfigMaps, options, view.follower);
    const put = (name, value) => kube.apply(ConfigMaps, { metadata: { namespace, name }, data: { value } });
    return { api, view, put };
  }

  /** Moves etcd's revision on, by more than a restart of the control plane does. */
  async function writeElsewhere(count: number) {
    const namespace = await createNamespace();
    const write = (_, n) => kube.create(ConfigMaps, { metadata: { namespace, name: `filler-${n}` } });
    await Promise.all(Array.from({ length: count }, write));
  }

  test('a watch that is renewed or cut resumes with no new list', async () => {
    const { api, view, put } = await scene(1_000);
    await put('a', '1');
    // Only a renewal that comes seconds late may be checked for a restore, by a read at an exact version.
    await eventually(() =>
      expect(api.seen(/watch=true/).length - api.seen(/Exact/).length).toBeGreaterThan(2),
    );
    api.cut();
    await put('b', '1');
    await view.knows({ a: '1', b: '1' });
    expect(view.lists).toBe(1);
  });

  test(
    'a restore is noticed, whether or not the revision has overtaken the old one by then',
    withInstallation(async (installation) => {
      await installation.start('run');
      const [prompt, late] = [await scene(600_000), await scene(600_000)];
      await Promise.all([prompt.put('a', 'old'), late.put('a', 'old')]);
      const restore = await outages.backUpEtcd();
      await writeElsewhere(200);
      const lost = await Rollout.create(installation, { replicas: 1 });
      for (const { put, view } of [prompt, late]) {
        await Promise.all([put('a', 'lost'), put('b', 'lost')]);
        await view.knows({ a: 'lost', b: 'lost' });
      }

      const reconnect = late.api.intercept(/./, ({ response }) => response.destroy());
      await restore();
      await prompt.view.knows({ a: 'old' });
      await lost.workflow.ended();
      await Rollout.create(installation, { replicas: 1 });

      await late.put('c', 'new');
      await writeElsewhere(400);
      reconnect();
      await late.view.knows({ a: 'old', c: 'new' });
    }),
  );

  test('a restore under a running API server is reported, and lists replace the watch until a restart', async () => {
    const { view, put } = await scene(1_000);
    await put('a', 'old');
    const restore = await outages.backUpEtcd();
    await writeElsewhere(200);
    await put('b', 'lost');
    await view.knows({ a: 'old', b: 'lost' });

    await restore({ onlyEtcd: true });
    await eventually(() => expect(view.problem).toContain('restart every API server'));
    await put('c', 'new');
    await view.knows({ a: 'old', c: 'new' });

    await outages.restartApiServer();
    await eventually(() => expect(view.problem).toBeUndefined());
    await put('d', 'new');
    await view.knows({ a: 'old', c: 'new', d: 'new' });
  });
});

describe('Calico’s etcd', () => {
  let calico;
  beforeAll(async () => (calico = await startCalicoEtcd()));

  test('a restore is noticed although the same revisions have been written again, and an outage costs no list', async () => {
    const { options, backUp } = calico;
    async function put(name, value) {
      const [writer, key] = [new Etcd(options), `/calico/r/${name}`];
      await writer.put(key, value, (await eventually(() => writer.get(key)))?.revision);
    }
    const link = await tcpProxy(new URL(options.hosts[0]).host);
    const view = recorder(({ key, value }) => [key.split('/').at(-1), value]);
    const etcd = new Etcd({ ...options, hosts: [`https://${link.address}`] });
    void etcd.follow('/calico/r/', view.follower, { signal, watchTimeoutMs: 120_000 });
    await eventually(() => expect(view.contacts).toBe(1));
    const restore = await backUp();

    link.down();
    await put('a', 'lost');
    link.up();
    await view.knows({ a: 'lost' });
    expect(view.lists).toBe(1);

    link.down();
    await restore();
    await put('a', 'new');
    link.up();
    await view.knows({ a: 'new' });
  });

  test('a rotated certificate takes effect with no restart', async () => {
    const { settings } = calico;
    const stale = identity('stale.test');
    const files = {
      calicoEtcdCertFile: await workspace.write('rotated.crt', stale.cert),
      calicoEtcdKeyFile: await workspace.write('rotated.key', stale.key),
    };
    const etcd = new Etcd(etcdOptions({ ...settings, ...files }));
    await expect(etcd.get('/calico/none')).rejects.toThrow();
    for (const [name, path] of Object.entries(files)) await copyFile(settings[name], path);
    await eventually(() => etcd.get('/calico/none'));
  });
});
