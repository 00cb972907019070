// Calico's data is cluster-wide, so this is the only file that keeps any on the shared API server.
import { createHash } from 'node:crypto';
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { Nodes } from '../../domain/kubernetes.ts';
import { blockSpec, Ipam, machineOwner, podOwner, tunnelOwner } from '../support/calico.ts';
import { CalicoInstallation, Cluster } from '../support/calico-stack.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { createNamespace, kube } from '../support/stack.ts';

const DEFAULT = { name: 'default' };
const WRITES = /^(POST|PATCH|PUT|DELETE) /;

const cluster = new Cluster(kube, await createNamespace());
const ipam = new Ipam(new KubernetesDatastore(kube));
const [api, readOnlyApi] = await Promise.all([
  chartProxy('calico-node'),
  chartProxy('calico-node', { calicoReportOnly: true }),
]);
const installation = new CalicoInstallation({ KUBECONFIG: api.kubeconfig });
await ipam.put('information', 'default', { datastoreReady: true });
await ipam.put('pool', 'pods', { cidr: '10.244.0.0/16', blockSize: 29 });
await cluster.installKubeVirt();
const pawl = await installation.start('run');

const owner = (handle, node, pod) => podOwner(handle, node, pod, cluster.namespace);
const configure = (node) => kube.patch(CRDS.configuration, DEFAULT, { spec: { controllers: { node } } });
const running = async () =>
  (await kube.get(CRDS.configuration, DEFAULT)).status.runningConfig.controllers.node;
const metrics = async () => (await pawl.get('/metrics')).text.split('\n');

describe('with Calico’s data in Kubernetes', () => {
  afterAll(async () => {
    await installation.stop();
    for (const type of Object.values(CRDS))
      for (const { metadata } of await kube.list(type)) await kube.delete(type, metadata);
    for (const name of ['n1', 'n2', 'n3', 'n4']) await cluster.removeNode(name).catch(() => undefined);
  });

  test('a missing configuration is created, and what is in effect is published once', async () => {
    await installation.datastore.reaches('Settled');
    const { spec, status } = await kube.get(CRDS.configuration, DEFAULT);
    expect(spec.controllers).toMatchObject({ node: { leakGracePeriod: '15m0s' }, policy: {}, namespace: {} });
    expect(status.environmentVars).toMatchObject({ DATASTORE_TYPE: 'kubernetes' });
    expect(await running()).toEqual({
      ...{ leakGracePeriod: '15m0s', syncLabels: 'Disabled' },
      hostEndpoint: { autoCreate: 'Disabled', createDefaultHostEndpoint: 'Enabled' },
    });
    const writes = api.seen(WRITES).length;
    await installation.datastore.reconciled();
    expect(api.seen(WRITES)).toHaveLength(writes);
  });

  test('a leak is released after the grace period, and the rest with its node at once', async () => {
    const cidr = '10.244.1.0/29';
    const tunnel = {
      handle_id: 'vxlan-tunnel-addr-n1',
      secondary: { node: 'n1', type: 'vxlanTunnelAddress' },
    };
    const web = owner('k8s-pod-network.bb', 'n1', 'web');
    await cluster.addNode('n1');
    await cluster.addPod('web', 'n1', '10.244.1.2');
    await ipam.addBlock(cidr, 'n1', [tunnel, owner('k8s-pod-network.aa', 'n1', 'old'), web]);
    const workflow = installation.node('n1');

    await configure({ leakGracePeriod: '1h' });
    await workflow.reaches('Waiting', /^1 suspected leak; the next release is at/);
    const { stdout } = await installation.cli('describe caliconode/n1');
    const [, due] = /10\.244\.1\.1: pod \S+\/old does not exist; release at (\S+)/.exec(stdout);
    expect(Date.parse(due) - Date.now()).toBeGreaterThan(14 * 60_000);
    expect(await metrics()).toEqual(
      expect.arrayContaining([
        'ipam_allocations_in_use{ippool="pods",node="n1"} 3',
        'ipam_allocations_borrowed{ippool="pods",node="n1"} 0',
        'ipam_allocations_gc_candidates{ippool="pods",node="n1"} 1',
        'ipam_blocks{ippool="pods",node="n1"} 1',
        'ipam_allocations_per_node{node="n1"} 3',
        'ipam_blocks_per_node{node="n1"} 1',
        'ipam_ippool_size{ippool="pods"} 65536',
      ]),
    );

    await configure({ leakGracePeriod: '1s' });
    await workflow.reaches('Settled');
    expect((await ipam.block(cidr)).spec).toEqual({
      ...blockSpec(cidr, 'n1'),
      allocations: [0, null, 1, null, null, null, null, null],
      unallocated: [3, 4, 5, 6, 7, 1],
      attributes: [tunnel, web],
      sequenceNumber: 1766000000000000005n,
      sequenceNumberForAllocation: { 0: 1766000000000000001n, 2: 1766000000000000003n },
    });
    expect(await ipam.handle('k8s-pod-network.aa')).toBeUndefined();
    expect(await metrics()).toContain('ipam_allocations_gc_reclamations{ippool="pods",node="n1"} 1');

    await configure({ leakGracePeriod: '1h' });
    await cluster.removeNode('n1');
    await workflow.reaches('Waiting', /The node is gone, but 10\.244\.1\.2 may be in use by pod/);
    expect(await ipam.addresses(cidr)).toEqual(['10.244.1.0', '10.244.1.2']);
    await cluster.removePod('web');
    await workflow.ended();
    for (const type of [CRDS.block, CRDS.handle, CRDS.affinity]) expect(await kube.list(type)).toEqual([]);
    await eventually(async () =>
      expect((await metrics()).filter((line) => line.includes('"n1"'))).toEqual([]),
    );
    await configure({ leakGracePeriod: '1s' });
  });

  test('a settled node has no timer, and a look, a leak and a node’s loss each cost a fixed amount', async () => {
    const [cidr, workflow] = ['10.244.2.0/29', installation.node('counted')];
    const requests = () => api.seen(/^(?!.*(watch=true|kube-system$))/).length;
    async function costOf(change) {
      await Promise.all([workflow.idle(), installation.datastore.idle()]);
      const before = requests();
      return { ...(await workflow.costOf(change)), requests: requests() - before };
    }
    await cluster.addNode('counted');
    await cluster.addPod('counted', 'counted', '10.244.2.1');
    await ipam.addBlock(cidr, 'counted', [tunnelOwner('counted'), owner('counted', 'counted', 'counted')]);
    await eventually(async () => expect(await metrics()).toContain('ipam_blocks_per_node{node="counted"} 1'));

    const look = await costOf(() => workflow.reconciled());
    const { signals } = await workflow.actions();
    const leak = await costOf(async () => {
      await cluster.removePod('counted');
      await eventually(async () => expect(await ipam.handle('counted')).toBeUndefined());
      await eventually(async () => expect((await workflow.signals()).length).toBe(signals + 2));
      await workflow.idle();
    });
    const loss = await costOf(() => cluster.removeNode('counted').then(() => workflow.ended()));
    expect(look).toEqual({ runs: 0, signals: 1, activities: 1, timers: 0, upserts: 0, requests: 8 });
    // The watcher reports the leak's end too. A look that begins after that is saved.
    const most = { signals: 2, activities: 5, timers: 1, upserts: 6, requests: 45 };
    expect(Object.entries(leak).filter(([kind, count]) => count > (most[kind] ?? 0))).toEqual([]);
    expect(loss).toMatchObject({ runs: 0, signals: 1, activities: 2, timers: 0, upserts: 2 });
    expect(loss.requests).toBeLessThanOrEqual(29);
  });

  test.concurrent('a lost node goes once the last of its virtual machines is deleted', async () => {
    const [cidr, workflow] = ['10.244.6.0/29', installation.node('host')];
    const [deleted, running, stopped] = ['a', 'b', 'c'].map((name) =>
      machineOwner('host', name, cluster.namespace),
    );
    await cluster.addMachine('b', 'VirtualMachineInstance');
    await cluster.addMachine('c');
    await ipam.addBlock(cidr, 'host', [
      tunnelOwner('host'),
      deleted,
      running,
      { handle_id: stopped.handle_id },
    ]);
    await workflow.reaches('Waiting', /10\.244\.6\.2 is kept for virtual machine \S+\/b/);
    expect(await ipam.addresses(cidr)).toEqual(['10.244.6.0', '10.244.6.2', '10.244.6.3']);

    await cluster.removeMachine('b');
    await eventually(async () => expect(await ipam.addresses(cidr)).toEqual(['10.244.6.3']));
    await cluster.removeMachine('c');
    await workflow.ended();
    expect([await ipam.block(cidr), await ipam.handle(stopped.handle_id)]).toEqual([undefined, undefined]);
  });

  test.concurrent(
    'a stopped machine with a hashed handle keeps its address until it is deleted',
    async () => {
      const [cidr, workflow] = ['10.244.66.0/29', installation.node('hashed')];
      const hash = createHash('sha256').update(`${cluster.namespace}.long`).digest('base64url');
      await cluster.addMachine('long');
      await ipam.put(
        'block',
        '10-244-66-0-29',
        blockSpec(cidr, 'hashed', [{ handle_id: `net.vmi._${hash}` }]),
      );
      await workflow.reaches('Waiting', /10\.244\.66\.0 is kept for virtual machine _/);
      await cluster.removeMachine('long');
      await workflow.ended();
      expect(await ipam.block(cidr)).toBeUndefined();
    },
  );

  test.concurrent('an IPv6 leak, a spare block and a handle in no block are collected', async () => {
    const [used, spare] = ['fd00:10:244::100/125', 'fd00:10:244::200/125'];
    await cluster.addNode('n2');
    await cluster.addPod('six', 'n2', 'fd00:10:244::101');
    await ipam.addBlock(used, 'n2', [
      tunnelOwner('n2', 'vxlanV6TunnelAddress'),
      owner('six', 'n2', 'six'),
      owner('Lost', 'n2', 'lost'),
    ]);
    await ipam.addBlock(spare, 'n2');
    await ipam.addHandle('orphan', { [used]: 1 });

    await eventually(async () => {
      expect(await ipam.addresses(used)).toEqual(['fd00:10:244::100', 'fd00:10:244::101']);
      const gone = [
        ipam.block(spare),
        ipam.affinity('n2', spare),
        ipam.handle('orphan'),
        ipam.handle('Lost'),
      ];
      expect((await Promise.all(gone)).filter(Boolean)).toEqual([]);
    });
    expect((await ipam.handle('six')).spec.block).toEqual({ [used]: 1 });
  });

  test.concurrent(
    'a corrupt block is reported and untouched, while the node’s other leaks are released',
    async () => {
      const [corrupt, sound] = ['10.244.3.0/30', '10.244.3.4/30'];
      await cluster.addNode('n3');
      await ipam.addBlock(corrupt, 'n3', [owner('in-corrupt', 'n3', 'a')], {
        allocations: [0, 7, null, null],
      });
      const before = await ipam.block(corrupt);
      await ipam.addBlock(sound, 'n3', [owner('in-sound', 'n3', 'b')]);

      await eventually(async () => expect(await ipam.handle('in-sound')).toBeUndefined());
      await installation
        .node('n3')
        .reaches('Stuck', /10\.244\.3\.0\/30 is corrupt.*allocations\.1 points past/);
      expect(await ipam.addresses(sound)).toEqual([]);
      expect(await ipam.block(corrupt)).toEqual(before);
      expect(await ipam.handle('in-corrupt')).toBeDefined();
    },
  );

  test('host endpoints are made, repaired, kept under a bad selector, and removed', async () => {
    const annotations = {
      'projectcalico.org/IPv4Address': '192.168.0.5/24',
      'projectcalico.org/IPv4VXLANTunnelAddr': '10.244.1.0',
    };
    const addresses = [
      { type: 'InternalIP', address: '192.168.0.5' },
      { type: 'ExternalIP', address: '203.0.113.5' },
    ];
    const [main, lan] = [{ name: 'n4-auto-hep' }, { name: 'n4-lan-auto-hep' }];
    const template = { generateName: 'lan', interfaceCIDRs: ['192.168.0.0/16'] };
    const spec = { node: 'n4', profiles: ['projectcalico-default-allow'] };
    const mainSpec = { ...spec, interfaceName: '*', expectedIPs: ['192.168.0.5', '10.244.1.0'] };
    const has = (key, expected) =>
      eventually(async () => expect((await kube.get(CRDS.endpoint, key))?.spec).toEqual(expected));
    const ours = { 'projectcalico.org/created-by': 'calico-kube-controllers' };
    await cluster.addNode('n4', { annotations, labels: { rack: 'a' } }, { addresses });
    const theirs = await kube.create(CRDS.endpoint, { metadata: { name: 'by-hand' }, spec: { node: 'n4' } });

    await configure({ hostEndpoint: { autoCreate: 'Enabled', templates: [template] } });
    await has(main, mainSpec);
    await has(lan, { ...spec, expectedIPs: ['192.168.0.5'] });
    const { metadata } = await kube.get(CRDS.endpoint, main);
    expect(metadata.labels).toEqual(ours);
    expect(JSON.parse(metadata.annotations['projectcalico.org/metadata']).labels).toEqual({
      ...ours,
      rack: 'a',
    });

    const ports = [{ name: 'ssh', protocol: 'TCP', port: 22 }];
    await kube.patch(CRDS.endpoint, main, { spec: { profiles: ['other'], ports } });
    await has(main, { ...mainSpec, ports });
    await kube.delete(CRDS.endpoint, metadata);
    await has(main, mainSpec);

    await configure({ hostEndpoint: { templates: [{ ...template, nodeSelector: 'rack = "a"' }] } });
    await installation.datastore.reaches('Stuck', /template lan is skipped.*nodeSelector.*character 6/);
    await kube.patch(
      Nodes,
      { name: 'n4' },
      { metadata: { annotations: { 'projectcalico.org/IPv4VXLANTunnelAddr': null } } },
    );
    await has(main, { ...mainSpec, expectedIPs: ['192.168.0.5'] });
    await installation.node('n4').reconciled();
    expect(await kube.get(CRDS.endpoint, lan)).toBeDefined();

    await configure({ hostEndpoint: { autoCreate: 'Disabled' } });
    await eventually(async () =>
      expect(await kube.list(CRDS.endpoint)).toMatchObject([{ metadata: theirs.metadata }]),
    );
  });

  test('in report-only mode, under the chart’s role for that, everything is said and no write is tried', async () => {
    await installation.stop();
    await configure({ leakGracePeriod: '2s', hostEndpoint: { autoCreate: 'Enabled' } });
    await ipam.addBlock('10.244.5.0/30', 'lost', [owner('on-lost', 'lost', 'old')]);
    await ipam.addBlock('10.244.5.4/30', 'lost', [], { deleted: true });
    await ipam.addHandle('unused', { '10.244.5.0/30': 1 });
    const answers = [];
    readOnlyApi.intercept(/./, ({ pass, response }) => pass().then(() => answers.push(response.statusCode)));
    await installation.start('run', ['--calico-report-only=true'], { KUBECONFIG: readOnlyApi.kubeconfig });

    await installation.node('lost').reaches('Waiting', /^Would release 10\.244\.5\.0.*calicoReportOnly/);
    await installation.node('n4').reaches('Waiting', /^Would create host endpoint n4-auto-hep/);
    await eventually(async () =>
      expect((await installation.datastore.idle()).details).toContain('would delete handle unused'),
    );
    expect(readOnlyApi.seen(WRITES)).toEqual([]);
    expect(new Set(answers)).toEqual(new Set([200, 404]));
  });
});
