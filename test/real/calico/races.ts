// The real plugin acts just before one of Pawl's writes. The passes run in this process, on a clock that the test moves.
import { setMaxListeners } from 'node:events';
import { readClusterUid } from '../../../clients/kubernetes/cluster.ts';
import { blockName } from '../../../controllers/calico-node/domain/resource.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { GRACE_MS } from '../../support/calico-scene.ts';
import { createContext, intercepting, passOver } from '../../support/calico-steps.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { NETWORK } from './programs.ts';
import { pool } from './site.ts';

const NETWORKS = [...Array(10).keys()];

export function raceTests(site) {
  const { cluster, ipam } = site;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  let [scenes, base] = [0];

  beforeAll(async () => {
    const own = NETWORKS.map((n) => pool(`p${n}`, `10.30.${n}.0/29`, 29));
    await site.reset([pool('other', '10.31.0.0/16', 29), ...own]);
    await site.addNodes(NETWORKS.map((n) => ({ name: `n${n}` })));
    if (site.etcd) await ipam.put('owner', 'default', { uid: await readClusterUid(kube) });
    base = await createContext(site.store, kube, closing.signal);
  });
  afterAll(() => closing.abort());

  /** A node, and a pool of one block. */
  function setUp() {
    const [node, name, cidr] = [`n${scenes}`, `p${scenes}`, `10.30.${scenes++}.0/29`];
    const context = { ...base, time: Date.now(), now: () => context.time };
    const memory = { clocks: {} };
    const request = (pod, rest) => ({
      node,
      pod: `${node}-${pod}`,
      container: `${node}-${pod}`,
      ipam: { ipv4_pools: [name] },
      ...rest,
    });
    const pass = (through = context) => passOver(through, node, memory);
    return {
      node,
      cidr,
      request,
      pass,
      async start(pod, rest) {
        await cluster.addPod(`${node}-${pod}`, node);
        const [address] = await site.add(request(pod, rest));
        await cluster.report(`${node}-${pod}`, address);
        return address;
      },
      /** Starts the clocks, and lets the grace period go by. */
      async wait() {
        const key = { name: blockName(site.type, cidr) };
        const { sequenceNumber } = (await ipam.block(cidr)).spec;
        await eventually(() => expect(base.directory.blocks.get(key).sequence).toBe(String(sequenceNumber)));
        await pass();
        context.time += GRACE_MS;
      },
      async passWith(write, action) {
        const results = [];
        await pass(
          intercepting(context, write, async (proceed) => (results.push(await action()), proceed())),
        );
        expect(results).toHaveLength(1);
        return results[0];
      },
      handles: async () =>
        (await site.handles())
          .filter(({ block }) => cidr in block)
          .map((each) => [each.handleID, each.block]),
    };
  }

  test('an address that is given out just before a release from its block is kept', async () => {
    const { node, cidr, request, start, wait, passWith, handles } = setUp();
    await site.add(request('old'));
    await wait();
    const address = await passWith(/update block/, () => start('new'));
    expect(await ipam.addresses(cidr)).toEqual([address]);
    expect(await handles()).toEqual([[`${NETWORK}.${node}-new`, { [cidr]: 1 }]]);
    await site.del(request('new'));
    expect([await ipam.addresses(cidr), await handles()]).toEqual([[], []]);
  });

  test.each([/update block/, /delete handle/])(
    'a leak that the plugin frees and gives out again just before %s stays with its new pod',
    async (write) => {
      const { node, cidr, request, start, wait, passWith, handles } = setUp();
      const [ip] = await site.add(request('old'));
      await wait();
      await passWith(write, () => site.del(request('old')).then(() => start('new', { ip })));
      expect(await ipam.addresses(cidr)).toEqual([ip]);
      expect(await handles()).toEqual([[`${NETWORK}.${node}-new`, { [cidr]: 1 }]]);
    },
  );

  test.each([
    ['any address', /update affinity/],
    ['any address', /delete block/],
    ['any address', /delete affinity/],
    // Here the plugin does not look at the affinity, so Pawl must confirm it again.
    ['a fixed address', /delete block/],
    ['a fixed address', /delete affinity/],
  ])('an empty block from which a pod takes %s just before %s stays with its node', async (wish, write) => {
    const { node, cidr, request, start, wait, passWith } = setUp();
    await start('elsewhere', { ipam: { ipv4_pools: ['other'] } });
    await site.add(request('old'));
    await site.del(request('old'));
    await wait();
    const ip = wish === 'any address' ? undefined : cidr.replace('0/29', '5');
    const address = await passWith(write, () => start('new', { ip }));
    expect(await ipam.addresses(cidr)).toEqual([address]);
    expect((await ipam.block(cidr)).spec.affinity).toBe(`host:${node}`);
    expect((await ipam.affinity(node, cidr)).spec.state).toBe('confirmed');
  });

  test('a virtual machine keeps its address through a migration and a stop, and loses it once deleted', async () => {
    const { node, cidr, request, wait, pass, handles } = setUp();
    const machine = await cluster.addMachine(node);
    const instance = await cluster.addMachine(node, 'VirtualMachineInstance');
    const { apiVersion, kind, metadata } = instance;
    const ownerReferences = [{ apiVersion, kind, name: node, uid: metadata.uid, controller: true }];
    const launcher = (name, on) => request(name, { pod: `virt-launcher-${name}`, node: on });
    async function launch({ pod, node: nodeName, ...rest }, labels) {
      await kube.create(Pods, {
        metadata: { namespace: 'default', name: pod, ownerReferences, labels },
        spec: { nodeName, containers: [{ name: 'compute', image: 'compute' }] },
      });
      return site.add({ pod, node: nodeName, ...rest });
    }
    const kept = async () => (await wait(), await pass(), ipam.addresses(cidr));
    const [source, target] = [launcher('source', node), launcher('target', 'n0')];

    const addresses = await launch(source);
    expect(await launch(target, { 'kubevirt.io/migrationJobUID': machine.metadata.uid })).toEqual(addresses);
    for (const each of [source, target]) {
      expect(await kept()).toEqual(addresses);
      await site.del(each);
      await cluster.removePod(each.pod);
    }
    expect(await kept()).toEqual(addresses);
    expect((await site.addresses())[addresses[0]]).toEqual({ handle_id: `${NETWORK}.vmi.default.${node}` });

    await cluster.removeMachine(node);
    expect([await kept(), await handles()]).toEqual([[], []]);
  });
}
