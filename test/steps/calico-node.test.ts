// Both datastores, and the passes on each. Calico's data is cluster-wide, so this file starts its own API server.
import { releaseAddresses } from '../../controllers/calico-node/activities/release.ts';
import { deleteNode, inspect } from '../../controllers/calico-node/activities/node-steps.ts';
import { publishConfiguration } from '../../controllers/calico-node/activities/datastore-steps.ts';
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { CRDS, withSpec } from '../../controllers/calico-node/domain/resource.ts';
import { standInCrd } from '../../domain/crd.ts';
import { Nodes } from '../../domain/kubernetes.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { directoryOf } from '../../controllers/calico-node/activities/directory.ts';
import { Ipam, tunnelOwner } from '../support/calico.ts';
import { datastoreSuite, etcdSuite } from '../support/calico-datastore-suite.ts';
import { startCalicoEtcd } from '../support/calico-etcd.ts';
import { faultSuite } from '../support/calico-fault-suite.ts';
import { lostNodeSuite } from '../support/calico-lost-node-suite.ts';
import { GRACE_MS, scenes } from '../support/calico-scene.ts';
import { BARE, Cluster } from '../support/calico-stack.ts';
import { createContext, datastorePass, intercepting, log } from '../support/calico-steps.ts';
import { eventually } from '../support/eventually.ts';
import { apiProxy } from '../support/proxies.ts';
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
    const context = await createContext(store, kube, workspace.signal);
    await datastorePass(context);
    return context;
  }),
);
const fail = () => Promise.reject(new Error('refused'));

describe('in Kubernetes', () => {
  const ipam = new Ipam(inKubernetes.store);
  datastoreSuite(inKubernetes.store);
  const setUp = scenes(inKubernetes, cluster);
  faultSuite(inKubernetes, cluster, setUp);
  lostNodeSuite(inKubernetes, admin, cluster, setUp);

  test('the index is not ready while a watch is refused, and is once the watch is let through', async () => {
    const { signal } = workspace;
    const api = await apiProxy(admin);
    const relent = api.intercept(/ipamhandles.*watch=true/, ({ refuse }) =>
      refuse(429, 'storage is (re)initializing', { 'retry-after': '1' }),
    );
    const proxied = await connectKube(api.kubeconfig);
    const directory = directoryOf(new KubernetesDatastore(proxied), { log, signal, watchTimeoutMs: 120_000 });
    await eventually(() =>
      expect(directory.ready(signal)).rejects.toThrow('handle data: storage is (re)initializing'),
    );
    relent();
    await eventually(() => directory.ready(signal));
  });

  test('a look, a leak and a node’s loss each cost a fixed number of requests', async () => {
    const { node, context, cidr, prefix, owner, addBlock, pass } = await setUp();
    const api = await apiProxy(admin);
    const counted = await connectKube(api.kubeconfig);
    async function requestsOfPass() {
      const before = api.seen(/./).length;
      await pass({ ...context, kube: counted, store: new KubernetesDatastore(counted) });
      return api.seen(/./).length - before;
    }
    await cluster.addPod(`${node}-web`, node, `${prefix}.1`);
    await addBlock(cidr, [tunnelOwner(node), owner('web')]);
    expect(await requestsOfPass()).toBe(7);

    await cluster.removePod(`${node}-web`);
    const suspecting = await requestsOfPass();
    context.time += GRACE_MS;
    expect(suspecting + (await requestsOfPass())).toBeLessThanOrEqual(36);
    expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`]);

    await cluster.removeNode(node);
    expect(await requestsOfPass()).toBeLessThanOrEqual(27);
    expect(await ipam.block(cidr)).toBeUndefined();
  });

  test('host endpoints are made, repaired, kept under a bad selector, and removed', async () => {
    const { node, context, pass } = await setUp({ exists: false });
    const tunnel = 'projectcalico.org/IPv4VXLANTunnelAddr';
    const annotations = { 'projectcalico.org/IPv4Address': '192.168.0.5/24', [tunnel]: '10.244.1.0' };
    const addresses = [
      { type: 'InternalIP', address: '192.168.0.5' },
      { type: 'ExternalIP', address: '203.0.113.5' },
    ];
    const [main, lan] = [{ name: `${node}-auto-hep` }, { name: `${node}-lan-auto-hep` }];
    const template = { generateName: 'lan', interfaceCIDRs: ['192.168.0.0/16'] };
    const spec = { node, profiles: ['projectcalico-default-allow'] };
    const mainSpec = { ...spec, interfaceName: '*', expectedIPs: ['192.168.0.5', '10.244.1.0'] };
    const ours = { 'projectcalico.org/created-by': 'calico-kube-controllers' };
    const configure = (hostEndpoint) =>
      kube.patch(
        CRDS.configuration,
        { name: 'default' },
        { spec: { controllers: { node: { hostEndpoint } } } },
      );
    const specAfterPass = async (key) => (await pass(), (await kube.get(CRDS.endpoint, key))?.spec);
    await cluster.addNode(node, { annotations, labels: { rack: 'a' } }, { addresses });
    const theirs = await kube.create(CRDS.endpoint, { metadata: { name: 'by-hand' }, spec: { node } });

    await configure({ autoCreate: 'Enabled', templates: [template] });
    expect(await specAfterPass(main)).toEqual(mainSpec);
    expect(await specAfterPass(lan)).toEqual({ ...spec, expectedIPs: ['192.168.0.5'] });
    const { metadata } = await kube.get(CRDS.endpoint, main);
    expect(metadata.labels).toEqual(ours);
    expect(JSON.parse(metadata.annotations['projectcalico.org/metadata']).labels).toEqual({
      ...ours,
      rack: 'a',
    });

    const ports = [{ name: 'ssh', protocol: 'TCP', port: 22 }];
    await kube.patch(CRDS.endpoint, main, { spec: { profiles: ['other'], ports } });
    expect(await specAfterPass(main)).toEqual({ ...mainSpec, ports });
    await kube.delete(CRDS.endpoint, metadata);
    expect(await specAfterPass(main)).toEqual(mainSpec);

    await eventually(() => expect(context.directory.endpointsOf(node)).toHaveLength(3));
    await configure({ templates: [{ ...template, nodeSelector: 'rack = "a"' }] });
    expect(await datastorePass(context)).toMatchObject({
      state: 'Stuck',
      reason: expect.stringMatching(/template lan is skipped.*nodeSelector.*character 6/),
    });
    await kube.patch(Nodes, { name: node }, { metadata: { annotations: { [tunnel]: null } } });
    expect(await specAfterPass(main)).toEqual({ ...mainSpec, expectedIPs: ['192.168.0.5'] });
    expect(await kube.get(CRDS.endpoint, lan)).toBeDefined();

    await configure({ autoCreate: 'Disabled', templates: null });
    await eventually(async () =>
      expect([await specAfterPass(main), await specAfterPass(lan)]).toEqual([undefined, undefined]),
    );
    expect(await kube.get(CRDS.endpoint, theirs.metadata)).toEqual(theirs);
  });

  test('a block that was flagged but not deleted counts as absent, and is deleted', async () => {
    const { node, cidr, addBlock, pass } = await setUp({ exists: false });
    await addBlock(cidr, [tunnelOwner(node)], { deleted: true });
    expect(await pass()).toBeUndefined();
    expect([await ipam.block(cidr), await ipam.affinity(node, cidr)]).toEqual([undefined, undefined]);
  });

  test('a corrupt annotation leaves host endpoints untouched, and leaks are still released', async () => {
    const { node, context, cidr, owner, addBlock, wait, pass } = await setUp();
    const name = `${node}-auto-hep`;
    const annotate = (type, key, annotations) =>
      kube.patch(type, { name: key }, { metadata: { annotations } });
    context.settings = { ...context.settings, calicoAutoHostEndpoints: 'enabled' };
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
    const { context, cidr, owner, addBlock, pass } = await setUp({ exists: false });
    const publish = async (controllers) =>
      context.store.updateStatus('configuration', {
        ...(await context.store.get('configuration', 'default')),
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
    await datastorePass(context);
    expect(await context.store.get('configuration', 'default')).toEqual(theirs);
  });
});

describe('in etcd', () => {
  const { store, raw } = etcd;
  const ipam = new Ipam(store);
  datastoreSuite(store);
  etcdSuite(etcd);
  const setUp = scenes(inEtcd, cluster);
  faultSuite(inEtcd, cluster, setUp);

  test('a step that finds etcd to be another cluster’s writes nothing, whatever the look before it found', async () => {
    const { node, context, cidr, owner, addBlock } = await setUp();
    await addBlock(cidr, [owner('a'), tunnelOwner(node)]);
    await cluster.removeNode(node);
    const { tasks, claims, clocks } = await inspect(context, {}, []);
    expect(tasks).toEqual(['releaseAddresses', 'deleteNode']);
    const { spec } = await store.get('owner', 'default');
    const { metadata } = await ipam.put('owner', 'default', { uid: 'another' });

    await releaseAddresses(context, clocks, claims);
    await deleteNode(context, clocks, []);
    await publishConfiguration({ ...context, settings: { ...context.settings, calicoSyncLabels: false } });
    expect(await etcd.etcd.revision('/calico/')).toBe(metadata.resourceVersion);
    await ipam.put('owner', 'default', spec);
  });

  test('a node’s deletion that fails is finished later, and spares the addresses of a pod that still runs', async () => {
    const { node, context, cidr, prefix, owner, addBlock, pass } = await setUp();
    await cluster.addPod(`${node}-web`, node, `${prefix}.1`);
    await ipam.put('felixConfiguration', `node.${node}`, {});
    await addBlock(cidr, [tunnelOwner(node), owner('web'), owner('old')]);
    await raw.put(`/calico/ipam/v2/host/${node}/ipv4/block/${prefix}.0-29`).value('');
    await cluster.removeNode(node);
    await expect(pass(intercepting(context, /delete felixConfiguration/, fail))).rejects.toThrow('refused');
    expect(await store.get('node', node)).toBeDefined();

    expect(await pass()).toMatchObject({ cause: 'AddressesHeld' });
    expect([await store.get('node', node), await ipam.affinity(node, cidr)]).toEqual([undefined, undefined]);
    expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`, `${prefix}.1`]);
    await cluster.removePod(`${node}-web`);
    expect(await pass()).toBeUndefined();
    expect(await ipam.block(cidr)).toBeUndefined();
  });

  test('a WorkloadEndpoint that has a namespace leaves the index when it is deleted', async () => {
    const { directory } = inEtcd;
    const stored = await ipam.put('workload', 'db/indexed-eth0', { node: 'indexed' }, { namespace: 'db' });
    await eventually(() => expect(directory.workloadsOf('indexed')).toHaveLength(1));
    await store.delete('workload', stored);
    await eventually(() => expect(directory.workloadsOf('indexed')).toEqual([]));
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
    const { node, context, pass } = await setUp({ labels: { rack: 'a' } });
    const stored = await store.get('node', node);
    const metadata = {
      ...stored.metadata,
      labels: { mine: 'x' },
      annotations: { 'projectcalico.org/kube-labels': '{' },
    };
    const corrupted = await store.update('node', { ...stored, metadata });
    await expect(pass(intercepting(context, /update node/, fail))).rejects.toThrow('refused');
    await pass(
      intercepting(context, /update node/, (proceed) =>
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
});
