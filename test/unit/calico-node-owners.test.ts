// What may hold an address other than a running pod, through the real steps on both datastores.
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { KubeError } from '../../clients/kubernetes/transport.ts';
import { Nodes, Pods } from '../../domain/kubernetes.ts';
import { Ipam, machineOwner, podOwner, tunnelOwner } from '../support/calico.ts';
import { Simulation } from '../support/calico-simulation.ts';
import { createContext, passOver } from '../support/calico-steps.ts';

const [A, B] = ['10.0.0.0/29', '10.0.0.8/29'];
const MINUTE = 60_000;
const VM = { plural: 'virtualmachines' };
const VMI = { plural: 'virtualmachineinstances' };
const LAUNCHER = 'virt-launcher-vm-n1';
const running = machineOwner('n1', 'vm');
/** The CNI clears the attributes when a machine stops. */
const stopped = { handle_id: running.handle_id };

describe.each(['kubernetes', 'etcdv3'])('in %s', (type) => {
  /** Of the node n1, whose block A has a tunnel address and then `owners`. */
  async function setUp(owners, { lost = false, grace = '1m', node = 'n1' } = {}) {
    const simulation = new Simulation(() => 0);
    const run = async (work) => (await simulation.run([work]))[0];
    const { store, kube } = simulation.connect(type);
    const ipam = new Ipam(store);
    await run(ipam.put('information', 'default', { datastoreReady: true }));
    await run(ipam.put('configuration', 'default', { controllers: { node: { leakGracePeriod: grace } } }));
    if (!lost) await run(kube.put(Nodes, { metadata: { name: 'n1' }, spec: {} }));
    if (!lost && type === 'etcdv3')
      await run(ipam.put('node', 'n1', { orchRefs: [{ orchestrator: 'k8s', nodeName: 'n1' }] }));
    await run(ipam.addBlock(A, 'n1', [tunnelOwner('n1'), ...owners]));
    const context = await createContext(store, kube, new AbortController().signal);
    const memories = {};
    const key = (name) => ({ namespace: 'default', name });
    return {
      kube,
      ipam,
      run,
      add: (kind, name = 'vm', rest = {}) =>
        run(kube.put(kind, { metadata: key(name), spec: { nodeName: node }, ...rest })),
      remove: (kind, name = 'vm') => run(kube.remove(kind, key(name))),
      /** A pass, this many minutes after the last. */
      pass(minutes = 0, name = 'n1') {
        context.time += minutes * MINUTE;
        return run(passOver(context, name, (memories[name] ??= { clocks: {} })));
      },
      held: async () => (await run(ipam.addresses(A))).map((address) => Number(address.split('.')[3])),
    };
  }

  describe('a virtual machine’s address', () => {
    test.each([
      ['ran on it', running],
      ['was stopped', stopped],
      ['was migrating to it', { ...stopped, alternateOwnerAttrs: running.secondary }],
    ])('goes with its lost node’s tunnel, block and handle, if a deleted machine %s', async (_, owner) => {
      const { pass, run, ipam } = await setUp([owner], { lost: true });
      expect(await pass()).toBeUndefined();
      const left = Promise.all([ipam.block(A), ipam.affinity('n1', A), ipam.handle(owner.handle_id)]);
      expect((await run(left)).filter(Boolean)).toEqual([]);
    });

    test.each([
      ['VirtualMachine', VM],
      ['VirtualMachineInstance', VMI],
    ])('outlives its node while the %s exists, which is no fault', async (_, kind) => {
      const { add, remove, pass, held, run, ipam } = await setUp([running], { lost: true });
      await run(ipam.addBlock(B, 'n1'));
      await add(kind);
      await pass();
      expect(await held()).toEqual([0, 1]);
      const outcome = await pass(5);
      expect(outcome).toMatchObject({ state: 'Waiting', reason: expect.stringContaining('default/vm') });
      expect(outcome.deadlineMs).toBeUndefined();
      expect([await held(), await run(ipam.block(B))]).toEqual([[1], undefined]);
      await remove(kind);
      expect(await pass()).toBeUndefined();
    });

    test.each([
      ['1m', 5],
      ['20m', 20],
    ])('on a living node with a grace period of %s waits %d minutes', async (grace, minutes) => {
      const { pass, held } = await setUp([running], { grace });
      await pass();
      await pass(minutes - 0.5);
      expect(await held()).toEqual([0, 1]);
      await pass(0.5);
      expect(await held()).toEqual([0]);
    });

    test('on a living node stays if the grace period is 0', async () => {
      const { pass, held } = await setUp([running], { grace: '0s' });
      await pass();
      await pass(600);
      expect(await held()).toEqual([0, 1]);
    });

    test('gets a new grace period if its machine is recreated', async () => {
      const { add, remove, pass, held } = await setUp([stopped]);
      await pass();
      await add(VM);
      expect(await pass(10)).toMatchObject({ state: 'Settled' });
      await remove(VM);
      await pass(10);
      expect(await held()).toEqual([0, 1]);
    });

    test('stays while the target of a migration runs, though its source was lost', async () => {
      const owner = { ...running, alternateOwnerAttrs: machineOwner('n2', 'vm').secondary };
      const { add, pass, held } = await setUp([owner], { lost: true, node: 'n2' });
      await add(Pods, 'virt-launcher-vm-n2');
      await pass();
      await pass(60);
      expect(await held()).toContain(1);
    });

    test('is released from a block that has no affinity', async () => {
      const { add, remove, pass, run, ipam } = await setUp([]);
      await run(ipam.addBlock(B, undefined, [stopped]));
      await add(VM);
      await pass(0, 'unknown_node');
      await remove(VM);
      await pass(60, 'unknown_node');
      expect(await run(ipam.addresses(B))).toHaveLength(1);
      expect(await pass(5, 'unknown_node')).toBeUndefined();
      expect(await run(ipam.block(B))).toBeUndefined();
    });

    test('stays if machines may not be read, while other leaks go', async () => {
      const { kube, pass, held } = await setUp([running, podOwner('h', 'n1', 'old')], { lost: true });
      const { getMetadata } = kube;
      kube.getMetadata = (kind, key) =>
        kind.plural === VMI.plural ? Promise.reject(new KubeError(403, 'forbidden')) : getMetadata(kind, key);
      await pass();
      expect(await pass(60)).toMatchObject({
        state: 'Stuck',
        reason: expect.stringMatching(/default\/vm.*get .*virtualmachineinstances.*forbidden/),
      });
      expect(await held()).toEqual([0, 1]);
    });

    test('waits out the grace period even on a lost node, if KubeVirt is not installed', async () => {
      const { kube, pass, held } = await setUp([running], { lost: true });
      kube.serves = async () => false;
      await pass();
      await pass(4);
      expect(await held()).toEqual([0, 1]);
      expect(await pass(1)).toBeUndefined();
    });

    const long = 'vm'.repeat(60);
    const hash = createHash('sha256').update(`default.${long}`).digest('base64url');
    test.each([
      ['is hashed', `k8s-pod-network.vmi._${hash}`, long, VM],
      ['has a hash that was cut short', `${'n'.repeat(100)}.vmi._${hash.slice(0, 22)}`, long, VMI],
      ['has ".vmi." in its network', 'net.vmi.a.vmi.default.vm', 'vm', VM],
      ['has ".vmi." in its name', 'net.vmi.default.a.vmi.b.c', 'a.vmi.b.c', VM],
    ])('lasts as long as its stopped machine, if the handle %s', async (_, handle, name, kind) => {
      const { add, remove, pass, held } = await setUp([{ handle_id: handle }], { lost: true });
      await add(VM, 'another');
      await add(kind, name);
      await pass();
      await pass(60);
      expect(await held()).toEqual([1]);
      await remove(kind, name);
      expect(await pass()).toBeUndefined();
    });

    test('stays for an instance, even if the VirtualMachine CRD is missing', async () => {
      const { kube, add, pass, held } = await setUp([running]);
      kube.serves = async ({ plural }) => plural === VMI.plural;
      await add(VMI);
      await pass();
      await pass(60);
      expect(await held()).toEqual([0, 1]);
    });

    test('is released if and only if nothing of its machine is left', () =>
      fc.assert(
        fc.asyncProperty(
          fc.subarray([
            [VM, 'vm'],
            [VMI, 'vm'],
            [Pods, LAUNCHER],
          ]),
          fc.boolean(),
          async (left, lost) => {
            const { add, pass, held } = await setUp([running], { lost });
            await add(VM, 'another');
            for (const [kind, name] of left) await add(kind, name);
            await pass();
            await pass(60);
            expect((await held()).includes(1)).toBe(left.length > 0);
          },
        ),
        { seed: 6, numRuns: 30 },
      ));
  });

  describe('a lost node is not pinned by', () => {
    test('an address of an unknown owner, which stays and is reported', async () => {
      const { pass, held, run, ipam } = await setUp([{ handle_id: 'v', secondary: { node: 'n1' } }], {
        lost: true,
      });
      await run(ipam.addBlock(B, 'n1'));
      await pass();
      expect(await held()).toEqual([0, 1]);
      expect(await pass(5)).toMatchObject({ cause: 'AddressesHeld' });
      expect([await held(), await run(ipam.block(B))]).toEqual([[1], undefined]);
    });

    test('a tunnel address with no handle', async () => {
      const { pass } = await setUp([{ secondary: { node: 'n1', type: 'ipipTunnelAddress' } }], {
        lost: true,
      });
      expect(await pass()).toBeUndefined();
    });

    test('a pod that failed and reports no address', async () => {
      const { add, pass } = await setUp([podOwner('h', 'n1', 'job')], { lost: true });
      await add(Pods, 'job', { status: { phase: 'Failed' } });
      expect(await pass()).toBeUndefined();
    });

    test('a pod whose successor of the same name cannot be scheduled', async () => {
      const { add, pass, held } = await setUp([podOwner('h', 'n1', 'db-0')], { lost: true });
      await add(Pods, 'db-0', { spec: {} });
      await pass();
      expect(await held()).toEqual([0, 1]);
      expect(await pass(5)).toBeUndefined();
    });
  });

  describe('a living Windows node keeps its reserved block', () => {
    const reserved = { handle_id: 'windows-reserved-ipam-handle', secondary: { note: 'windows host rsvd' } };

    test('while a spare block goes', async () => {
      const { pass, run, ipam } = await setUp([]);
      await run(ipam.addBlock(B, 'n1', [reserved]));
      await run(ipam.addBlock('10.0.0.16/29', 'n1'));
      await pass();
      await pass(60);
      expect(await run(ipam.block('10.0.0.16/29'))).toBeUndefined();
      expect(await run(ipam.addresses(B))).toEqual(['10.0.0.8']);
    });

    test('when its last leak is released and its pool no longer selects the node', async () => {
      const { pass, run, ipam } = await setUp([]);
      await run(ipam.put('pool', 'p', { cidr: '10.0.0.0/24', nodeSelector: 'has(linux)' }));
      await run(ipam.addBlock(B, 'n1', [reserved, podOwner('h', 'n1', 'old')]));
      await pass();
      await pass(1);
      expect(await run(ipam.addresses(B))).toEqual(['10.0.0.8']);
    });
  });

  describe('an automatic host endpoint', () => {
    const ports = [{ name: 'ssh', protocol: 'TCP', port: 22 }];
    const configure = (ipam, templates = []) =>
      ipam.put('configuration', 'default', {
        controllers: { node: { hostEndpoint: { autoCreate: 'Enabled', templates } } },
      });

    test('keeps the ports, annotations and unknown fields that someone set, through a repair too', async () => {
      const { pass, run, ipam } = await setUp([]);
      const read = () => run(ipam.store.get('endpoint', 'n1-auto-hep'));
      await run(configure(ipam));
      await pass();
      const spec = { ...(await read()).spec, ports, novel: 1 };
      const annotations = { team: 'net' };
      await run(ipam.put('endpoint', 'n1-auto-hep', spec, { annotations }));
      const edited = await read();
      await pass();
      expect(await read()).toEqual(edited);

      await run(ipam.put('endpoint', 'n1-auto-hep', { ...spec, expectedIPs: ['192.0.2.1'] }));
      await pass();
      expect([(await read()).spec, (await read()).metadata.annotations]).toEqual([spec, annotations]);
    });
  });
});
