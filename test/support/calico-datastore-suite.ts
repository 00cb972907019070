// What every datastore must do.
import { Conflict } from '../../controllers/calico-node/clients/datastore.ts';
import { withSpec } from '../../controllers/calico-node/domain/resource.ts';
import { blockSpec, Ipam } from './calico.ts';
import { eventually } from './eventually.ts';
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
