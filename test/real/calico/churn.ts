// Pods come and go on several nodes at once through the real plugin, while Pawl's processes collect what they leak.
import fc from 'fast-check';
import { resourceType } from '../../../api/index.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { NO_MIGRATION } from './programs.ts';
import { pool } from './site.ts';

const Services = resourceType('v1', 'Service', 'services');
const NODES = ['n1', 'n2', 'n3'];
const STEPS = 12;
/** 16 addresses in four blocks, so that nodes borrow and addresses are soon used again. */
const POOLS = [
  pool('four', '10.10.0.0/28', 30),
  pool('six', 'fd00:10::/120', 126),
  pool('services', '10.11.0.0/28', 30, { allowedUses: ['LoadBalancer'] }),
];

const step = fc.record({
  slot: fc.constantFrom('a', 'b', 'c'),
  /** What becomes of the pod that had the name. Only `stop` calls the plugin. */
  end: fc.constantFrom('stop', 'vanish', 'vanish'),
  dualStack: fc.boolean(),
});

export function churnTests(site) {
  const { cluster, store } = site;
  const installation = site.installation();
  /** By pod. An entry is added once the plugin has answered, and removed before the pod is. */
  const live = new Map();
  let [containers, leaked, pawl, upstream, service] = [0, 0];

  async function start(node, pod, dualStack) {
    const request = { node, pod, container: `c${++containers}`, ipam: { assign_ipv6: String(dualStack) } };
    await cluster.addPod(pod, node);
    // As a kubelet does, undo a call that fails and try again. A full pool has room once Pawl has collected.
    const addresses = await eventually(() =>
      site.add(request).catch((error) => site.del(request).then(() => Promise.reject(error))),
    );
    const taken = [...live.values()].flatMap((each) => each.addresses);
    expect(addresses.filter((address) => taken.includes(address))).toEqual([]);
    live.set(pod, { ...request, addresses });
    await cluster.report(pod, ...addresses);
  }

  async function end(pod, how) {
    const request = live.get(pod);
    if (!live.delete(pod)) return;
    if (how === 'stop') await site.del(request);
    else leaked += request.addresses.length;
    await cluster.removePod(pod);
  }

  const holdsOnlyWhatIsUsed = () =>
    eventually(async () => {
      const held = Object.entries(await site.addresses()).map(
        ([address, { secondary }]) => `${address} ${secondary.pod ?? secondary.service}`,
      );
      const used = [...live].flatMap(([pod, { addresses }]) => addresses.map((each) => `${each} ${pod}`));
      const [{ ip }] = (await kube.get(Services, service.metadata)).status.loadBalancer.ingress;
      expect(held.sort()).toEqual([...used, `${ip} front`].sort());
    });
  const checksClean = () => eventually(async () => expect(await site.faults()).toEqual([]));
  const configuration = () => store.get('configuration', 'default');

  beforeAll(async () => {
    await site.reset(POOLS);
    await site.addNodes(NODES.map((name) => ({ name })));
    // On etcd, a pod with a generated name proves whose etcd it is.
    await start('n1', 'dns-x7k2p', false);
    pawl = await installation.start('run');
  });

  afterAll(async () => {
    await Promise.all([installation.stop(), upstream?.daemon.stop()]);
    if (service) await kube.delete(Services, service.metadata);
  });

  test('calicoctl reads and edits the configuration that Pawl creates', async () => {
    await installation.datastore.reaches('Settled', /^The configuration is in use/);
    const patch = { spec: { controllers: { ...NO_MIGRATION, node: { leakGracePeriod: '2s' } } } };
    await site.calicoctl(['patch', 'kubecontrollersconfiguration', 'default', '-p', JSON.stringify(patch)]);
    await eventually(async () => {
      const [{ status }] = await site.get('kubecontrollersconfigurations');
      expect(status.runningConfig.controllers.node.leakGracePeriod).toBe('2s');
    });
  });

  test('kube-controllers runs its other controllers under that configuration, and takes the status', async () => {
    upstream = site.startControllers('loadbalancer');
    service = await kube.create(Services, {
      metadata: { namespace: 'default', name: 'front' },
      spec: { type: 'LoadBalancer', ports: [{ port: 80 }] },
    });
    await eventually(async () =>
      expect((await kube.get(Services, service.metadata)).status.loadBalancer.ingress).toHaveLength(1),
    );
    const published = await configuration();
    expect(published.status.environmentVars).toEqual({ ENABLED_CONTROLLERS: 'loadbalancer' });
    expect((await installation.datastore.reconciled()).reason).toMatch(/^The configuration is in use/);
    expect(await configuration()).toEqual(published);
  });

  test('every leak is released, no address is given out twice, and calicoctl’s check is clean', async () => {
    await Promise.all(
      NODES.map(async (node, seed) => {
        for (const { slot, end: how, dualStack } of fc.sample(step, { seed, numRuns: STEPS })) {
          await end(`${node}-${slot}`, how);
          await start(node, `${node}-${slot}`, dualStack);
        }
      }),
    );
    await holdsOnlyWhatIsUsed();
    expect(leaked).toBeGreaterThan(16);
    await eventually(() =>
      expect(pawl.logs.filter(({ msg }) => msg === 'released an address')).toHaveLength(leaked),
    );
    await site.addWorkloads([...live.values()]);
    await checksClean();
  });

  test('a lost node’s addresses are faults to calicoctl until Pawl has released them', async () => {
    expect((await installation.cli('suspend caliconode/n3')).code).toBe(0);
    await eventually(async () => expect((await installation.node('n3').idle()).state).toBe('Suspended'));
    await cluster.removeNode('n3');
    for (const [pod, { node }] of live) if (node === 'n3') await end(pod, 'vanish');
    // In etcd the WorkloadEndpoints outlive their pods, and calicoctl takes their word.
    if (!site.etcd) expect(await site.faults()).toContainEqual(expect.stringMatching(/leaked;.*node=n3/));

    expect((await installation.cli('resume caliconode/n3')).code).toBe(0);
    await holdsOnlyWhatIsUsed();
    await checksClean();
    expect((await site.get('nodes')).map(({ metadata }) => metadata.name)).toEqual(['n1', 'n2']);
  });
}
