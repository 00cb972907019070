// Calico's data is in an etcd of this file's own. Its Nodes and pods are on the shared API server.
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { Nodes } from '../../domain/kubernetes.ts';
import { Ipam, machineOwner, podOwner, tunnelOwner } from '../support/calico.ts';
import { PASSWORD, startCalicoEtcd } from '../support/calico-etcd.ts';
import { CalicoInstallation, Cluster } from '../support/calico-stack.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { pawl } from '../support/pawl.ts';
import { createNamespace, kube, unique } from '../support/stack.ts';

const RESOURCES = '/calico/resources/v3/projectcalico.org';
const SYNCED = 'projectcalico.org/kube-labels';

const OWNER = '/calico/pawl/cluster';

const [{ env, raw, store, etcd }, api] = await Promise.all([
  startCalicoEtcd(),
  chartProxy('calico-node', { calicoDatastore: 'etcdv3' }),
]);
const ipam = new Ipam(store);
const cluster = new Cluster(kube, await createNamespace());
await ipam.put('information', 'default', { datastoreReady: true });
await ipam.put('configuration', 'default', {
  controllers: { node: { hostEndpoint: { autoCreate: 'Enabled' } } },
});
// As after an upgrade that left the roles as they were.
await cluster.installKubeVirt();
const permitMachines = api.intercept(/kubevirt\.io\/v1\/./, ({ refuse }) => refuse(403, 'forbidden'));
const installation = new CalicoInstallation({ ...env, KUBECONFIG: api.kubeconfig, COMPACTION_PERIOD: '2s' });
const process = await installation.start('run');

const created = [];

/** A Calico Node, and a Kubernetes Node of another name, which is returned. */
async function addNode(name, spec = {}, metadata = {}, labels = {}) {
  const nodeName = unique('kube');
  created.push(nodeName);
  await cluster.addNode(nodeName, { labels });
  await ipam.put('node', name, { ...spec, orchRefs: [{ orchestrator: 'k8s', nodeName }] }, metadata);
  return nodeName;
}
const owner = (handle, node, pod) => podOwner(handle, node, pod, cluster.namespace);
const keysWith = async (text) =>
  (await raw.getAll().prefix('/calico/').keys()).filter((key) => key.includes(text));

describe('with Calico’s data in etcd', () => {
  afterAll(async () => {
    await installation.stop();
    for (const name of created) await cluster.removeNode(name).catch(() => undefined);
  });

  test('nothing is written until a pod shows that etcd is this cluster’s, and no node need outlast that', async () => {
    // Another cluster can have the same nodes, StatefulSets and addresses.
    const name = await addNode('twin');
    await cluster.addPod('web-0', name, '10.9.0.0');
    await cluster.addPod('dns-x7k2p', name, '10.9.0.3');
    await ipam.put('node', 'theirs', { orchRefs: [{ orchestrator: 'k8s', nodeName: 'theirs' }] });
    await ipam.addBlock('10.9.0.0/30', 'twin', [
      owner('web', 'twin', 'web-0'),
      owner('dns', 'twin', 'dns-x7k2p'),
    ]);
    await ipam.addBlock('10.9.0.4/30', 'theirs', [owner('api', 'theirs', 'api-b8z4q')]);
    const revision = await etcd.revision(OWNER);
    await installation.node('theirs').reaches('Waiting', /^Would release 10\.9\.0\.4.*check ETCD_ENDPOINTS/);
    expect(await installation.datastore.reconciled()).toMatchObject({
      state: 'Waiting',
      reason: expect.stringContaining('no pod has shown'),
      nextPassAt: expect.any(String),
    });
    expect(await etcd.revision(OWNER)).toBe(revision);

    await raw.put(OWNER).value('{"uid":"another"}');
    await cluster.report('dns-x7k2p', '10.9.0.1');
    await installation.datastore.reaches('Stuck', /another cluster.*delete the key \/calico\/pawl\/cluster/);
    await installation.node('theirs').reaches('Waiting', /^Would release.*another cluster/);
    expect(await ipam.addresses('10.9.0.4/30')).toHaveLength(1);

    await raw.delete().key(OWNER);
    await installation.node('theirs').ended();
    expect(await raw.get(OWNER).json()).toEqual({ uid: await readClusterUid(kube) });
    for (const pod of ['web-0', 'dns-x7k2p']) await cluster.removePod(pod);
    await cluster.removeNode(name);
    await eventually(async () => expect(await keysWith('/ipam/')).toEqual([]));
  });

  test('without permission to read virtual machines only their addresses wait, until it is given', async () => {
    const [cidr, workflow] = ['10.9.1.0/30', installation.node('host')];
    await ipam.addBlock(cidr, 'host', [
      machineOwner('host', 'vm', cluster.namespace),
      owner('on-host', 'host', 'old'),
    ]);
    await workflow.reaches('Stuck', /let the worker get virtualmachines/);
    expect(await ipam.addresses(cidr)).toEqual(['10.9.1.0']);
    expect((await process.get('/readyz')).status).toBe(200);
    permitMachines();
    await workflow.ended();
    expect(await ipam.block(cidr)).toBeUndefined();
  });

  test.concurrent('labels follow Kubernetes, and Calico’s own stay', async () => {
    const metadata = {
      labels: { a: '1', b: '2', mine: 'x' },
      annotations: { [SYNCED]: '{"a":"1","b":"2"}' },
    };
    const name = await addNode('labelled', { novel: { kept: true } }, metadata, { c: '3', a: '9' });
    const has = (labels, synced) =>
      eventually(async () => {
        const node = await raw.get(`${RESOURCES}/nodes/labelled`).json();
        expect([node.metadata.labels, node.metadata.annotations[SYNCED]]).toEqual([labels, synced]);
        return node;
      });
    const node = await has({ a: '9', c: '3', mine: 'x' }, '{"a":"9","c":"3"}');
    expect(node).toMatchObject({
      kind: 'Node',
      apiVersion: 'projectcalico.org/v3',
      spec: { novel: { kept: true } },
    });
    expect(node.metadata).not.toHaveProperty('resourceVersion');

    await kube.patch(Nodes, { name }, { metadata: { labels: { a: null } } });
    await has({ c: '3', mine: 'x' }, '{"c":"3"}');
    await eventually(async () =>
      expect((await raw.get(`${RESOURCES}/hostendpoints/labelled-auto-hep`).json()).metadata).toMatchObject({
        labels: { c: '3', mine: 'x' },
        uid: expect.stringMatching(/^[-\da-f]{36}$/),
      }),
    );
  });

  test.concurrent('a node that leaves Kubernetes takes its own data with it, and nobody else’s', async () => {
    const [four, six] = ['10.2.0.0/29', 'fd00:2::/125'];
    const name = await addNode('doomed', {
      bgp: { ipv4IPIPTunnelAddr: '10.2.0.0' },
      ipv6VXLANTunnelAddr: 'fd00:2::',
      wireguard: { interfaceIPv6Address: 'fd00:2::1' },
    });
    await cluster.addPod('borrower', await addNode('stays'), '10.2.0.2');
    await ipam.addBlock(
      four,
      'doomed',
      [
        tunnelOwner('doomed', 'ipipTunnelAddress'),
        { handle_id: 'workload-of-doomed', secondary: { node: 'doomed' } },
        owner('borrowed', 'stays', 'borrower'),
      ],
      { affinity_claim_time: '2026-01-01T00:00:00Z' },
    );
    await ipam.addBlock(
      six,
      'doomed',
      ['vxlanV6TunnelAddress', 'wireguardV6TunnelAddress'].map((type) => tunnelOwner('doomed', type)),
    );
    await raw.put('/calico/ipam/v2/host/doomed').value('');
    // This endpoint is stale: the second address has passed to another node's pod.
    await ipam.put('workload', 'db/doomed-k8s-db-eth0', {
      node: 'doomed',
      ipNetworks: ['10.2.0.1/32', '10.2.0.2/32'],
    });
    for (const node of ['doomed', 'stays']) {
      await ipam.put('peer', `peer-of-${node}`, { node });
      await ipam.put('endpoint', `manual-${node}`, { node });
      await ipam.put('felixConfiguration', `node.${node}`, {});
      await ipam.put('bgpConfiguration', `node.${node}`, {});
    }
    await eventually(async () => expect(await keysWith('stays')).toHaveLength(6));
    await installation.node('doomed').reaches('Settled');

    await cluster.removeNode(name);
    await installation.node('doomed').ended();
    expect(await keysWith('doomed')).toEqual([]);
    expect(await keysWith('stays')).toHaveLength(6);
    expect(await ipam.block(six)).toBeUndefined();
    expect(await ipam.addresses(four)).toEqual(['10.2.0.2']);
    const { spec } = await ipam.block(four);
    expect([spec.affinity, spec.affinity_claim_time]).toEqual([null, undefined]);
  });

  test.concurrent('a node of another orchestrator gets a host endpoint, and loses nothing', async () => {
    await ipam.put('node', 'metal', { bgp: { ipv4Address: '192.168.0.9/24' } });
    await ipam.addBlock('10.3.0.0/30', 'metal', [owner('on-metal', 'metal', 'unknown')]);
    await installation.node('metal').reaches('Settled', /Not a Kubernetes node/);
    expect((await installation.node('metal').reconciled()).memory).toEqual({ clocks: {} });
    expect((await store.get('endpoint', 'metal-auto-hep')).spec.expectedIPs).toEqual(['192.168.0.9']);
    expect(await ipam.addresses('10.3.0.0/30')).toEqual(['10.3.0.0']);
  });

  test.concurrent('a block that is not JSON is reported and left as it is', async () => {
    const key = '/calico/ipam/v2/assignment/ipv4/block/10.4.0.0-30';
    await raw.put(key).value('{"cidr":');
    await installation.datastore.reaches(
      'Stuck',
      /ipv4\/block\/10\.4\.0\.0-30 is corrupt.*not a JSON object/,
    );
    expect(await raw.get(key).string()).toBe('{"cidr":');
    await raw.delete().key(key);
    await installation.datastore.reaches('Settled');
  });

  test.concurrent('etcd’s history is compacted, as upstream’s process would', async () => {
    const { header } = await raw.put('/calico/history').value('');
    await raw.put('/calico/history').value('later');
    await eventually(() =>
      expect(raw.get('/calico/history').revision(header.revision).string()).rejects.toThrow(/compacted/),
    );
    expect((await store.get('configuration', 'default')).status).toMatchObject({
      environmentVars: { COMPACTION_PERIOD: '2s' },
      runningConfig: { etcdV3CompactionPeriod: '2s', controllers: { node: { syncLabels: 'Enabled' } } },
    });
  });

  test.concurrent('a setting that cannot work stops the start, and names its variable', async () => {
    const { code, stderr } = await pawl(['watcher', '--controllers=calico-node', '--listen=127.0.0.1:0'], {
      DATASTORE_TYPE: 'etcdv3',
    });
    expect([code, stderr]).toEqual([2, expect.stringContaining('set ETCD_ENDPOINTS too')]);
  });

  test('a leak is released under the node’s Kubernetes name, and a pod’s address is not', async () => {
    const cidr = '10.1.0.0/30';
    await cluster.addPod('web', await addNode('leaky'));
    await ipam.addBlock(cidr, 'leaky', [owner('starting', 'leaky', 'web'), owner('leaked', 'leaky', 'old')]);
    // Only now that the block is complete is it safe to cut the grace period.
    await ipam.put('configuration', 'default', { controllers: { node: { leakGracePeriod: '100ms' } } });
    await eventually(async () => expect(await ipam.handle('leaked')).toBeUndefined());
    await installation.node('leaky').reaches('Settled');
    expect(await ipam.addresses(cidr)).toEqual(['10.1.0.0']);
    expect(await raw.get('/calico/ipam/v2/assignment/ipv4/block/10.1.0.0-30').string()).toContain(
      '"sequenceNumber":1766000000000000004,',
    );
  });

  test('the password is in no log and no history', async () => {
    const histories = await Promise.all(
      [installation.datastore, installation.node('doomed')].map((each) => each.runs()),
    );
    const payloads = JSON.stringify(histories, (_, value) =>
      value?.data instanceof Uint8Array ? Buffer.from(value.data).toString() : value,
    );
    expect(process.daemon.output + payloads).not.toContain(PASSWORD);
  });
});
