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

/** Asks for passes until one gives this reason, so that the test does not wait for the watcher's 30 s. */
const looksUntil = (workflow, reason) =>
  eventually(async () => expect((await workflow.reconciled()).reason).toMatch(reason));

// Every block is written under the default grace period of 15 minutes. It is cut only once all of them are complete.
describe('with Calico’s data in Kubernetes', () => {
  afterAll(async () => {
    await installation.stop();
    for (const type of Object.values(CRDS))
      for (const { metadata } of await kube.list(type)) await kube.delete(type, metadata);
    for (const name of ['host', 'counted', 'n1', 'n2']) await cluster.removeNode(name).catch(() => undefined);
  });

  test('a missing configuration is created, and what is in effect is published once', async () => {
    await installation.datastore.reaches('Settled');
    const { spec, status } = await kube.get(CRDS.configuration, DEFAULT);
    expect(spec.controllers).toMatchObject({ node: { leakGracePeriod: '15m0s' }, policy: {}, namespace: {} });
    expect(status.environmentVars).toMatchObject({ DATASTORE_TYPE: 'kubernetes' });
    expect(await running()).toEqual({
      leakGracePeriod: '15m0s',
      syncLabels: 'Disabled',
      hostEndpoint: { autoCreate: 'Disabled', createDefaultHostEndpoint: 'Enabled' },
    });
    await installation.datastore.idle();
    const writes = api.seen(WRITES).length;
    await installation.datastore.reconciled();
    expect(api.seen(WRITES)).toHaveLength(writes);
  });

  test('a lost node’s leaks go at once, and the rest as its pod and its virtual machines are deleted', async () => {
    const [cidr, workflow] = ['10.244.6.0/29', installation.node('host')];
    const hash = createHash('sha256').update(`${cluster.namespace}.long`).digest('base64url');
    const holds = (...ordinals) =>
      eventually(async () =>
        expect(await ipam.addresses(cidr)).toEqual(ordinals.map((n) => `10.244.6.${n}`)),
      );
    await cluster.addNode('host');
    await cluster.addPod('on-host', 'host', '10.244.6.2');
    await cluster.addMachine('running', 'VirtualMachineInstance');
    await cluster.addMachine('long');
    const owners = [
      tunnelOwner('host'),
      machineOwner('host', 'deleted', cluster.namespace),
      owner('on-host', 'host', 'on-host'),
      machineOwner('host', 'running', cluster.namespace),
    ];
    // A stopped machine's hashed handle is not a valid name in Kubernetes, so it is only in the block.
    await ipam.addBlock(
      cidr,
      'host',
      owners,
      blockSpec(cidr, 'host', [...owners, { handle_id: `net.vmi._${hash}` }]),
    );
    await looksUntil(workflow, /^1 suspected leak/);

    await cluster.removeNode('host');
    await workflow.reaches('Waiting', /The node is gone, but 10\.244\.6\.2 may be in use by pod/);
    await holds(0, 2, 3, 4);
    await cluster.removePod('on-host');
    await workflow.reaches('Waiting', /10\.244\.6\.3 is kept for virtual machine \S+\/running/);
    await holds(0, 3, 4);
    await cluster.removeMachine('running');
    await workflow.reaches('Waiting', /10\.244\.6\.4 is kept for virtual machine _/);
    await holds(4);
    await cluster.removeMachine('long');
    await workflow.ended();
    for (const type of [CRDS.block, CRDS.handle, CRDS.affinity]) expect(await kube.list(type)).toEqual([]);
    await eventually(async () =>
      expect((await metrics()).filter((line) => line.includes('"host"'))).toEqual([]),
    );
  });

  const counted = installation.node('counted');

  test('a settled node has no timer, and a look at it costs one activity', async () => {
    await cluster.addNode('counted');
    await cluster.addPod('counted', 'counted', '10.244.2.1');
    await ipam.addBlock('10.244.2.0/29', 'counted', [
      tunnelOwner('counted'),
      owner('counted', 'counted', 'counted'),
    ]);
    await eventually(async () => expect(await metrics()).toContain('ipam_blocks_per_node{node="counted"} 1'));
    await counted.idle();
    const look = await counted.costOf(() => counted.reconciled());
    expect(look).toEqual({ runs: 0, signals: 1, activities: 1, timers: 0, upserts: 0 });
  });

  test('a leak is shown, and is released after the grace period', async () => {
    const cidr = '10.244.1.0/29';
    const tunnel = {
      handle_id: 'vxlan-tunnel-addr-n1',
      secondary: { node: 'n1', type: 'vxlanTunnelAddress' },
    };
    const web = owner('k8s-pod-network.bb', 'n1', 'web');
    const began = Date.now() - 1000;
    await cluster.addNode('n1');
    await cluster.addPod('web', 'n1', '10.244.1.2');
    await ipam.addBlock(cidr, 'n1', [tunnel, owner('k8s-pod-network.aa', 'n1', 'old'), web]);
    const workflow = installation.node('n1');

    await looksUntil(workflow, /^1 suspected leak; the next release is at/);
    const { stdout } = await installation.cli('describe caliconode/n1');
    const [, due] = /10\.244\.1\.1: pod \S+\/old does not exist; release at (\S+)/.exec(stdout);
    expect(Date.parse(due)).toBeGreaterThan(began + 15 * 60_000);
    // The gauges come from the watcher's caches, which may be behind the worker.
    await eventually(async () =>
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
      ),
    );

    const { signals } = await counted.actions();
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
    await eventually(async () => expect(await counted.signals()).toHaveLength(signals + 1));
  });

  test('the watcher notices a new leak and a node’s loss, and each costs Temporal a fixed amount', async () => {
    await counted.idle();
    const { signals } = await counted.actions();
    const leak = await counted.costOf(async () => {
      await cluster.removePod('counted');
      await eventually(async () => expect(await ipam.handle('counted')).toBeUndefined());
      await eventually(async () => expect(await counted.signals()).toHaveLength(signals + 2));
      await counted.idle();
    });
    // The watcher signals the end of the leak too. That costs no activity if the last look has not begun yet.
    const most = { signals: 2, activities: 5, timers: 1, upserts: 6 };
    expect(Object.entries(leak).filter(([kind, count]) => count > (most[kind] ?? 0))).toEqual([]);
    const loss = await counted.costOf(() => cluster.removeNode('counted').then(() => counted.ended()));
    expect(loss).toEqual({ runs: 0, signals: 1, activities: 2, timers: 0, upserts: 2 });
  });

  test('the watcher notices a handle in no block', async () => {
    await ipam.addHandle('orphan', { '10.244.1.0/29': 1 });
    await eventually(async () => expect(await ipam.handle('orphan')).toBeUndefined());
  });

  test('host endpoints follow the configuration and the Node, and a deleted one comes back', async () => {
    const key = { name: 'n1-auto-hep' };
    const has = (expectedIPs) =>
      eventually(async () => {
        const endpoint = await kube.get(CRDS.endpoint, key);
        const profiles = ['projectcalico-default-allow'];
        expect(endpoint?.spec).toEqual({ node: 'n1', interfaceName: '*', profiles, expectedIPs });
        return endpoint;
      });
    await configure({ hostEndpoint: { autoCreate: 'Enabled' } });
    await has(undefined);
    const annotations = { 'projectcalico.org/IPv4Address': '192.168.0.5/24' };
    await kube.patch(Nodes, { name: 'n1' }, { metadata: { annotations } });
    await kube.delete(CRDS.endpoint, (await has(['192.168.0.5'])).metadata);
    await has(['192.168.0.5']);
  });

  test('in report-only mode, under the chart’s role for that, everything is said and no write is tried', async () => {
    await installation.stop();
    await cluster.addNode('n2');
    await ipam.addBlock('10.244.5.0/30', 'lost', [owner('on-lost', 'lost', 'old')]);
    await ipam.addBlock('10.244.5.4/30', 'lost', [], { deleted: true });
    await ipam.addHandle('unused', { '10.244.5.0/30': 1 });
    const answers = [];
    readOnlyApi.intercept(/./, ({ pass, response }) => pass().then(() => answers.push(response.statusCode)));
    await installation.start('run', ['--calico-report-only=true'], { KUBECONFIG: readOnlyApi.kubeconfig });

    await installation.node('lost').reaches('Waiting', /^Would release 10\.244\.5\.0.*calicoReportOnly/);
    await installation.node('n2').reaches('Waiting', /^Would create host endpoint n2-auto-hep/);
    await eventually(async () =>
      expect((await installation.datastore.idle()).details).toContain('would delete handle unused'),
    );
    expect(readOnlyApi.seen(WRITES)).toEqual([]);
    expect(new Set(answers)).toEqual(new Set([200, 404]));
  });
});
