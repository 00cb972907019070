// What every datastore must do, and what the etcd client must do besides.
import { promises as dns } from 'node:dns';
import { jest } from '@jest/globals';
import { Position } from '../../clients/position.ts';
import { Conflict } from '../../controllers/calico-node/clients/datastore.ts';
import { Etcd } from '../../controllers/calico-node/clients/etcd.ts';
import { withSpec } from '../../controllers/calico-node/domain/resource.ts';
import { blockSpec, Ipam } from './calico.ts';
import { PASSWORD } from './calico-etcd.ts';
import { eventually } from './eventually.ts';
import { tcpProxy } from './proxies.ts';
import { workspace } from './stack.ts';

export function datastoreSuite(store) {
  const ipam = new Ipam(store);

  test.concurrent('a block keeps its 64-bit numbers and unknown fields through a write', async () => {
    const cidr = '10.200.0.0/30';
    const novel = { big: 9223372036854775807n, text: 'ünï "code"', list: [1.5, null] };
    const owners = [{ handle_id: 'lossless', secondary: { node: 'a' }, alternateOwnerAttrs: { pod: 'b' } }];
    await ipam.addBlock(cidr, 'a', owners, { novel });
    await store.update('block', withSpec(await ipam.block(cidr), { strictAffinity: true }));
    expect((await ipam.block(cidr)).spec).toEqual({
      ...blockSpec(cidr, 'a', owners),
      novel,
      strictAffinity: true,
    });
  });

  test.concurrent.each([
    ['handle', 'contested'],
    ['endpoint', 'contested'],
  ])('no %s write succeeds on a stale read', async (kind, name) => {
    const draft = { metadata: { name }, spec: { block: {} } };
    const first = await store.create(kind, draft);
    await expect(store.create(kind, draft)).rejects.toThrow(Conflict);
    const second = await store.update(kind, withSpec(first, { block: { a: 1 } }));
    await expect(store.update(kind, withSpec(first, { block: { b: 1 } }))).rejects.toThrow(Conflict);
    await expect(store.delete(kind, first)).rejects.toThrow(Conflict);
    expect((await store.get(kind, name)).spec).toEqual({ block: { a: 1 } });

    await store.delete(kind, second);
    expect(await store.get(kind, name)).toBeUndefined();
    await expect(store.update(kind, second)).rejects.toThrow(Conflict);
    await store.create(kind, draft);
    await expect(store.delete(kind, second)).rejects.toThrow(Conflict);
    await store.delete(kind, await store.get(kind, name));
  });

  test.concurrent('a host endpoint’s labels and annotations come back as they were written', async () => {
    const metadata = {
      labels: { 'projectcalico.org/created-by': 'someone', rack: 'a' },
      annotations: { note: '{"a": "b"}' },
    };
    await store.create('endpoint', { metadata: { name: 'labelled', ...metadata }, spec: { node: 'a' } });
    const { labels, annotations } = (await store.get('endpoint', 'labelled')).metadata;
    expect({ labels, annotations }).toEqual(metadata);
  });

  test.concurrent('a follower gets the list, then each change', async () => {
    const seen = [];
    const note =
      (what) =>
      ({ metadata, spec }) =>
        spec?.cidr?.startsWith('10.201.') || what === 'deleted' ? seen.push(`${what} ${metadata.name}`) : 0;
    await ipam.put('pool', 'followed-1', { cidr: '10.201.1.0/24' });
    const follower = {
      relist: () => ({ add: note('listed'), commit: () => seen.push('complete') }),
      change: (object, deleted) =>
        object.metadata.name.startsWith('followed') && note(deleted ? 'deleted' : 'changed')(object),
    };
    void store.follow('pool', follower, { signal: workspace.signal, watchTimeoutMs: 120_000 });
    await eventually(() => expect(seen).toContain('complete'));
    await store.delete('pool', await ipam.put('pool', 'followed-2', { cidr: '10.201.2.0/24' }));
    await eventually(() =>
      expect(seen).toEqual(['listed followed-1', 'complete', 'changed followed-2', 'deleted followed-2']),
    );
  });
}

export function etcdSuite({ etcd, raw, options }) {
  test.each([
    ['password', { auth: { username: 'calico', password: 'guess' } }, /authentication failed/],
    ['certificate', { credentials: { rootCertificate: options.credentials.rootCertificate } }, /UNAVAILABLE/],
  ])('a client without the right %s is refused', (_, wrong, message) =>
    expect(new Etcd({ ...options, ...wrong }).get('/calico/a')).rejects.toThrow(message),
  );

  test('members are found in DNS, again after a failure, and never without TLS for a client with certificates', async () => {
    const member = (port) => [{ name: '127.0.0.1', port }];
    const [port, dead] = [
      Number(new URL(options.hosts[0]).port),
      await tcpProxy(new URL(options.hosts[0]).host),
    ];
    const records = { '_etcd-client._tcp.etcd.test': member(port) };
    const lookup = jest.spyOn(dns, 'resolveSrv').mockImplementation(async (name) => {
      if (!records[name]) throw Object.assign(new Error(name), { code: 'ENOTFOUND' });
      return records[name];
    });
    const client = new Etcd({ ...options, hosts: { domain: 'etcd.test' } });
    await expect(client.get('/calico/found')).rejects.toThrow(
      'no SRV record for _etcd-client-ssl._tcp.etcd.test: check',
    );
    dead.down();
    records['_etcd-client-ssl._tcp.etcd.test'] = member(Number(dead.address.split(':')[1]));
    await expect(client.get('/calico/found')).rejects.toThrow('UNAVAILABLE');
    records['_etcd-client-ssl._tcp.etcd.test'] = member(port);
    await raw.put('/calico/found').value('yes');
    expect((await client.get('/calico/found')).value).toBe('yes');
    lookup.mockRestore();
  });

  /** Follows a prefix, and keeps what a follower would know. */
  function follow(client, prefix, watchTimeoutMs = 120_000) {
    const view = { keys: new Set(), lists: 0, contacts: 0 };
    const relist = () => {
      const keys = new Set();
      return {
        add: ({ key }) => keys.add(key),
        commit: () => Object.assign(view, { keys, lists: view.lists + 1 }),
      };
    };
    const change = ({ key }, deleted) => view.keys[deleted ? 'delete' : 'add'](key);
    void client.follow(
      prefix,
      { relist, change, contact: () => view.contacts++ },
      { signal: workspace.signal, watchTimeoutMs },
    );
    return view;
  }

  test('a list has more than one page, and a quiet watch needs no other after a compaction', async () => {
    for (let from = 0; from < 600; from += 100) {
      const puts = [...Array(100).keys()].map((n) => ({
        request_put: { key: Buffer.from(`/calico/many/${from + n}`) },
      }));
      await raw.kv.txn({ success: puts });
    }
    const note = jest.spyOn(Position.prototype, 'note');
    const view = follow(etcd, '/calico/many/', 800);
    await eventually(() => expect(view.keys.size).toBe(600));
    const position =
      note.mock.contexts[note.mock.calls.findIndex(([key]) => key.startsWith('/calico/many/'))];
    note.mockRestore();
    await raw.put('/calico/other').value('');
    const { header } = await raw.put('/calico/other').value('');
    await eventually(() => expect(position.version).toBe(header.revision));
    await raw.kv.compact({ revision: header.revision });
    // One watch makes at most 9 contacts, so by then the watch has been opened again.
    const reopened = view.contacts + 10;
    await eventually(() => expect(view.contacts).toBeGreaterThan(reopened));
    expect(view.lists).toBe(1);
  });

  test('a deletion that only a new list reveals is noticed, on a token that has lapsed', async () => {
    await raw.put('/calico/few/a').value('');
    const link = await tcpProxy(new URL(options.hosts[0]).host);
    const view = follow(new Etcd({ ...options, hosts: [`https://${link.address}`] }), '/calico/few/');
    await eventually(() => expect(view.contacts).toBeGreaterThan(0));
    link.down();
    await raw.delete().key('/calico/few/a');
    const { header } = await raw.put('/calico/few/b').value('');
    await raw.kv.compact({ revision: header.revision });
    await raw.user('calico').setPassword(PASSWORD);
    link.up();
    await eventually(() => expect([view.lists, [...view.keys]]).toEqual([2, ['/calico/few/b']]));
  });
}
