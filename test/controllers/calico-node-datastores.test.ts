// Both datastores, and the steps on each, with no Pawl process. The API server is this file's own.
import { releaseAddresses } from '../../controllers/calico-node/activities/addresses.ts';
import { deleteNode, inspect } from '../../controllers/calico-node/activities/node-steps.ts';
import { publishConfiguration } from '../../controllers/calico-node/activities/shared-steps.ts';
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { Etcd } from '../../controllers/calico-node/clients/etcd.ts';
import { CRDS, withSpec } from '../../controllers/calico-node/domain/resource.ts';
import { standInCrd } from '../../domain/crd.ts';
import { Nodes } from '../../domain/kubernetes.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { followDirectory } from '../../controllers/calico-node/activities/directory.ts';
import { Ipam, sharedPass, tunnelOwner } from '../support/calico.ts';
import { datastoreSuite } from '../support/calico-datastore-suite.ts';
import { PASSWORD, startCalicoEtcd } from '../support/calico-etcd.ts';
import { faultSuite } from '../support/calico-fault-suite.ts';
import { scenes } from '../support/calico-scene.ts';
import { BARE, Cluster } from '../support/calico-stack.ts';
import { createWorld, intercepting } from '../support/calico-world.ts';
import { eventually } from '../support/eventually.ts';
import { apiProxy, tcpProxy } from '../support/proxies.ts';
import { connectKube, workspace } from '../support/stack.ts';

const [{ kube, admin }, etcd] = await Promise.all([startApiServer(workspace, BARE), startCalicoEtcd()]);
// Unlike the shared server's, this one has the status subresource of newer releases.
await Promise.all(
  Object.values(CRDS).map((type) =>
    installCrds(kube, [standInCrd(type, { status: type === CRDS.configuration })]),
  ),
);
const cluster = new Cluster(kube);
await new Ipam(etcd.store).put('owner', 'default', { uid: await readClusterUid(kube) });
const [inKubernetes, inEtcd] = await Promise.all(
  [new KubernetesDatastore(kube), etcd.store].map(async (store) => {
    await new Ipam(store).put('information', 'default', { datastoreReady: true });
    const world = await createWorld(store, kube, workspace.signal);
    await sharedPass(world);
    return world;
  }),
);
const fail = () => Promise.reject(new Error('refused'));

describe('in Kubernetes', () => {
  const ipam = new Ipam(inKubernetes.store);
  datastoreSuite(inKubernetes.store);
  const setUp = scenes(inKubernetes, cluster);
  faultSuite(inKubernetes, cluster, setUp);

  test('the index is not ready while a watch is refused, and is once the watch is let through', async () => {
    const { signal } = workspace;
    const api = await apiProxy(admin);
    const relent = api.intercept(/ipamhandles.*watch=true/, ({ refuse }) =>
      refuse(429, 'storage is (re)initializing', { 'retry-after': '1' }),
    );
    const proxied = await connectKube(api.kubeconfig);
    const directory = followDirectory(new KubernetesDatastore(proxied), { signal, watchTimeoutMs: 120_000 });
    await eventually(() =>
      expect(directory.ready(signal)).rejects.toThrow('handle data: storage is (re)initializing'),
    );
    relent();
    await eventually(() => directory.ready(signal));
  });

  test('a block that was flagged but not deleted counts as absent, and is deleted', async () => {
    const { node, cidr, addBlock, pass } = await setUp({ exists: false });
    await addBlock(cidr, [tunnelOwner(node)], { deleted: true });
    expect(await pass()).toBeUndefined();
    expect([await ipam.block(cidr), await ipam.affinity(node, cidr)]).toEqual([undefined, undefined]);
  });

  test('a corrupt annotation leaves host endpoints untouched, and leaks are still released', async () => {
    const { node, world, cidr, owner, addBlock, wait, pass } = await setUp();
    const name = `${node}-auto-hep`;
    const annotate = (type, key, annotations) =>
      kube.patch(type, { name: key }, { metadata: { annotations } });
    world.settings = { ...world.settings, calicoAutoHostEndpoints: 'enabled' };
    await addBlock(cidr, [owner('a')]);
    await wait();
    const corrupted = await annotate(CRDS.endpoint, name, { 'projectcalico.org/metadata': '{' });
    expect(await pass()).toMatchObject({
      state: 'Stuck',
      reason: expect.stringContaining('projectcalico.org/metadata is corrupt'),
    });
    await annotate(Nodes, node, { 'projectcalico.org/Interfaces': '[1]' });
    expect(await pass()).toMatchObject({
      state: 'Stuck',
      reason: expect.stringContaining('Interfaces is corrupt'),
    });
    expect(await kube.get(CRDS.endpoint, { name })).toEqual(corrupted);
    expect(await ipam.addresses(cidr)).toEqual([]);
  });

  test('while upstream’s node controller is on nothing is written, and then its status is left to it', async () => {
    const { world, cidr, owner, addBlock, pass } = await setUp({ exists: false });
    const publish = async (controllers) =>
      world.store.updateStatus('configuration', {
        ...(await world.store.get('configuration', 'default')),
        status: { runningConfig: { controllers } },
      });
    await publish({ node: {}, policy: {} });
    await addBlock(cidr, [owner('a')]);
    expect(await pass()).toMatchObject({
      cause: 'ReportOnly',
      reason: expect.stringMatching(/^Would release.*ENABLED_CONTROLLERS/),
    });
    expect(await ipam.addresses(cidr)).toHaveLength(1);

    const theirs = await publish({ policy: {} });
    expect(await pass()).toBeUndefined();
    await sharedPass(world);
    expect(await world.store.get('configuration', 'default')).toEqual(theirs);
  });
});

describe('in etcd', () => {
  const { store, raw, options } = etcd;
  const ipam = new Ipam(store);
  datastoreSuite(store);
  const setUp = scenes(inEtcd, cluster);
  faultSuite(inEtcd, cluster, setUp);

  test('a step that finds etcd to be another cluster’s writes nothing, whatever the look before it found', async () => {
    const { node, world, cidr, owner, addBlock } = await setUp();
    await addBlock(cidr, [owner('a'), tunnelOwner(node)]);
    await cluster.removeNode(node);
    const { work, clocks } = await inspect(world, node, {}, []);
    expect(work.tasks).toEqual(['releaseAddresses', 'deleteNode']);
    const { spec } = await store.get('owner', 'default');
    const { metadata } = await ipam.put('owner', 'default', { uid: 'another' });

    await releaseAddresses(world, node, clocks, work.claims);
    await deleteNode(world, node, clocks, []);
    await publishConfiguration({ ...world, settings: { ...world.settings, calicoSyncLabels: false } });
    expect(await etcd.etcd.revision('/calico/')).toBe(metadata.resourceVersion);
    await ipam.put('owner', 'default', spec);
  });

  test('a node’s deletion that fails is finished later, and spares the addresses of a pod that still runs', async () => {
    const { node, world, cidr, prefix, owner, addBlock, pass } = await setUp();
    await cluster.addPod(`${node}-web`, node, `${prefix}.1`);
    await ipam.put('felixConfiguration', `node.${node}`, {});
    await addBlock(cidr, [tunnelOwner(node), owner('web'), owner('old')]);
    await raw.put(`/calico/ipam/v2/host/${node}/ipv4/block/${prefix}.0-29`).value('');
    await cluster.removeNode(node);
    await expect(pass(intercepting(world, /delete felixConfiguration/, fail))).rejects.toThrow('refused');
    expect(await store.get('node', node)).toBeDefined();

    expect(await pass()).toMatchObject({ cause: 'AddressesHeld' });
    expect([await store.get('node', node), await ipam.affinity(node, cidr)]).toEqual([undefined, undefined]);
    expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`, `${prefix}.1`]);
    await cluster.removePod(`${node}-web`);
    expect(await pass()).toBeUndefined();
    expect(await ipam.block(cidr)).toBeUndefined();
  });

  test('a corrupt handle keeps its address, but does not hold up its node’s deletion', async () => {
    const { node, cidr, prefix, owner, addBlock, pass } = await setUp();
    await addBlock(cidr, [owner('a'), owner('b')]);
    await raw.put(`/calico/ipam/v2/handle/${node}-a`).value('{');
    await cluster.removeNode(node);
    expect((await pass()).details).toContainEqual(expect.stringContaining('its handle is corrupt'));
    expect(await store.get('node', node)).toBeUndefined();
    expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`]);
  });

  test('a label write that fails or loses a race is made again, over a corrupt annotation', async () => {
    const { node, world, pass } = await setUp({ labels: { rack: 'a' } });
    const stored = await store.get('node', node);
    const metadata = {
      ...stored.metadata,
      labels: { mine: 'x' },
      annotations: { 'projectcalico.org/kube-labels': '{' },
    };
    const corrupted = await store.update('node', { ...stored, metadata });
    await expect(pass(intercepting(world, /update node/, fail))).rejects.toThrow('refused');
    await pass(
      intercepting(world, /update node/, (proceed) =>
        store.update('node', withSpec(corrupted, { raced: true })).then(proceed),
      ),
    );
    expect(await store.get('node', node)).toMatchObject({
      metadata: {
        labels: { mine: 'x', rack: 'a' },
        annotations: { 'projectcalico.org/kube-labels': '{"rack":"a"}' },
      },
      spec: { raced: true },
    });
  });

  test.each([
    ['password', { auth: { username: 'calico', password: 'guess' } }, /authentication failed/],
    ['certificate', { credentials: { rootCertificate: options.credentials.rootCertificate } }, /UNAVAILABLE/],
  ])('a client without the right %s is refused', (_, wrong, message) =>
    expect(new Etcd({ ...options, ...wrong }).get('/calico/a')).rejects.toThrow(message),
  );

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
    const view = follow(etcd.etcd, '/calico/many/', 800);
    await eventually(() => expect(view.keys.size).toBe(600));
    await raw.put('/calico/other').value('');
    const { header } = await raw.put('/calico/other').value('');
    const heartbeats = async (more) => {
      const target = view.contacts + more;
      await eventually(() => expect(view.contacts).toBeGreaterThan(target));
    };
    await heartbeats(4);
    await raw.kv.compact({ revision: header.revision });
    await heartbeats(10);
    expect(view.lists).toBe(1);
  });

  test('a deletion that only a new list reveals is noticed, on a token that has lapsed', async () => {
    await raw.put('/calico/few/a').value('');
    const link = await tcpProxy(new URL(options.hosts[0]).host);
    const view = follow(new Etcd({ ...options, hosts: [`https://${link.address}`] }), '/calico/few/');
    await eventually(() => expect(view.contacts).toBe(1));
    link.down();
    await raw.delete().key('/calico/few/a');
    const { header } = await raw.put('/calico/few/b').value('');
    await raw.kv.compact({ revision: header.revision });
    await raw.user('calico').setPassword(PASSWORD);
    link.up();
    await eventually(() => expect([view.lists, [...view.keys]]).toEqual([2, ['/calico/few/b']]));
  });
});
