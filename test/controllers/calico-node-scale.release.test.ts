// One installation, from a cluster with no Calico to one of 200 nodes. The API server is this file's own.
import { text } from 'node:stream/consumers';
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { standInCrd } from '../../domain/crd.ts';
import { SimulatedIpam } from '../../controllers/calico-node/sandbox/ipam.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { Ipam, podOwner, tunnelOwner } from '../support/calico.ts';
import { BARE, CalicoInstallation, Cluster } from '../support/calico-stack.ts';
import { eventually } from '../support/eventually.ts';
import { apiProxy } from '../support/proxies.ts';
import { workspace } from '../support/stack.ts';

const { kube, admin, kubeconfig } = await startApiServer(workspace, BARE);
const store = new KubernetesDatastore(kube);
const [cluster, ipam, cni] = [new Cluster(kube), new Ipam(store), new SimulatedIpam(store)];
const api = await apiProxy(admin);
// On a small machine more steps at once only wait longer, and send heartbeats meanwhile.
const installation = new CalicoInstallation({ KUBECONFIG: api.kubeconfig }, ['--concurrency=10']);
await cluster.addNode('busy');
let pawl = await installation.start('run');

const shows = (...lines) =>
  eventually(async () =>
    expect((await pawl.get('/metrics')).text.split('\n')).toEqual(expect.arrayContaining(lines)),
  );
const range = (length) => [...Array(length).keys()];

test('on a cluster with no Calico it says what it waits for, and neither writes nor watches pods', async () => {
  await eventually(async () =>
    expect(await pawl.get('/readyz')).toEqual({
      status: 200,
      text: expect.stringContaining('waiting for the ClusterInformation CRD'),
    }),
  );
  expect(api.seen(/^(?!GET)|\/pods|\/nodes/)).toEqual([]);
  await Promise.all(Object.values(CRDS).map((type) => installCrds(kube, [standInCrd(type)])));
  await ipam.put('information', 'default', { datastoreReady: true });
  await ipam.put('pool', 'pods', { cidr: '10.0.0.0/8' });
});

test('a node whose step hangs holds up no other', async () => {
  const blockWrite = api.hold(/^PUT .*ipamblocks\/10-6-0-0-30/);
  await ipam.addBlock('10.6.0.0/30', 'hung', [tunnelOwner('hung')]);
  const held = await blockWrite;
  await ipam.addBlock('10.6.0.4/30', 'prompt', [tunnelOwner('prompt')]);
  await eventually(async () => expect(await ipam.block('10.6.0.4/30')).toBeUndefined());
  expect(await ipam.addresses('10.6.0.0/30')).toEqual(['10.6.0.0']);
  await held.pass();
  await installation.node('hung').ended();
});

test('a node’s deletion that only a new list reveals is cleaned up like any other', async () => {
  await cluster.addNode('unseen');
  await ipam.addBlock('10.7.0.0/30', 'unseen', [tunnelOwner('unseen')]);
  await shows('ipam_blocks_per_node{node="unseen"} 1');
  await installation.node('unseen').reaches('Settled');
  const reopened = api.hold(/^GET \S+\/nodes\?.*watch=true/);
  api.cut();
  const watch = await reopened;
  await cluster.removeNode('unseen');
  watch.refuse(410, 'too old');
  await installation.node('unseen').ended();
  expect(await ipam.block('10.7.0.0/30')).toBeUndefined();
});

test('a worker killed between the block and the handle leaves neither a handle nor a reset clock', async () => {
  await cluster.addNode('leaky');
  await ipam.addBlock('10.1.0.0/30', 'leaky', [podOwner('waiting', 'leaky', 'old')]);
  await installation.node('leaky').reaches('Waiting');
  const before = await installation.node('leaky').idle();

  const handleWrite = api.hold(/^DELETE .*ipamhandles\/interrupted/);
  await ipam.addBlock('10.2.0.0/30', 'lost', [podOwner('interrupted', 'lost', 'old')]);
  await handleWrite;
  await pawl.kill();
  expect(await ipam.addresses('10.2.0.0/30')).toEqual([]);
  expect((await ipam.handle('interrupted')).spec.block).toEqual({ '10.2.0.0/30': 1 });

  pawl = await installation.start('run', [], { KUBECONFIG: kubeconfig });
  await installation.node('lost').ended();
  expect([await ipam.handle('interrupted'), await ipam.block('10.2.0.0/30')]).toEqual([undefined, undefined]);
  const after = await installation.node('leaky').reconciled();
  expect([after.memory, after.details]).toEqual([before.memory, before.details]);
  await cni.release('waiting');
});

test('pods that come and go without leaking send nothing to Temporal', async () => {
  const workflows = [installation.node('busy'), installation.datastore];
  const signals = () => Promise.all(workflows.map(async (each) => (await each.idle(), each.signals())));
  const before = await signals();
  const assign = (pod) =>
    cni.assign({ cidr: '10.3.0.0/26', handle: pod, secondary: { node: 'busy', namespace: 'default', pod } });
  for (const pod of range(10).map((n) => `churn-${n}`)) {
    await cluster.addPod(pod, 'busy');
    await cluster.report(pod, await assign(pod));
    // The wrong way round, as in a forced deletion, so that each address looks leaked for a moment.
    await cluster.removePod(pod);
    await shows('ipam_allocations_gc_candidates{ippool="pods",node="busy"} 1');
    await cni.release(pod);
  }
  await shows('ipam_allocations_in_use{ippool="pods",node="busy"} 0', 'pawl_signal_queue_depth 0');
  expect(await signals()).toEqual(before);
});

/** How many requests the API server has answered about nodes, pods and Calico's data. */
async function requests(verbs) {
  const transport = new Transport(await loadKubeconfig({ kubeconfig }));
  const metrics = await text(
    await transport.open({ method: 'GET', path: '/metrics', signal: workspace.signal }),
  );
  transport.close();
  return metrics
    .split('\n')
    .filter(
      (line) =>
        /^apiserver_request_total.*(projectcalico|resource="(nodes|pods)")/.test(line) && verbs.test(line),
    )
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

test('200 nodes deleted at once are all cleaned up, each at no more than the cost of one alone', async () => {
  async function costOfEach(count, network) {
    const names = range(count).map((n) => `node-${network}-${n}`);
    const addNode = async (name, n) => {
      await cluster.addNode(name);
      await ipam.addBlock(`10.${network}.${n}.0/29`, name, [
        tunnelOwner(name),
        podOwner(`pod-${name}`, name, name),
      ]);
    };
    const start = await requests(/./);
    await Promise.all(names.map(addNode));
    await shows(...names.map((name) => `ipam_blocks_per_node{node="${name}"} 1`));
    await installation.node(names[0]).idle();
    await Promise.all(names.map((name) => cluster.removeNode(name)));
    for (const name of names)
      await eventually(async () => expect(await ipam.handle(`pod-${name}`)).toBeUndefined(), 150_000);
    for (const name of names) await installation.node(name).ended();
    return ((await requests(/./)) - start) / count;
  }
  const alone = await costOfEach(1, 4);
  const listsOfCalico = () => requests(/projectcalico.*verb="LIST"/);
  const lists = await listsOfCalico();
  const together = await costOfEach(200, 5);
  expect(together).toBeLessThan(alone * 1.3);
  expect(await listsOfCalico()).toBe(lists);
  const left = await Promise.all([CRDS.handle, CRDS.block, CRDS.affinity].map((type) => kube.list(type)));
  expect(left.flat().filter(({ spec }) => !/leaky|busy/.test(spec.affinity ?? spec.node))).toEqual([]);
}, 300_000);
