// The real steps and datastore clients, interleaved request by request with a simulated CNI, kubelet and cloud.
import fc from 'fast-check';
import { addressAt, parseNetwork } from '../../controllers/calico-node/domain/address.ts';
import { Nodes, Pods } from '../../domain/kubernetes.ts';
import { SimulatedIpam } from '../../controllers/calico-node/sandbox/ipam.ts';
import { Ipam } from '../support/calico.ts';
import { Simulation } from '../support/calico-simulation.ts';
import { createContext, datastorePass, passOver } from '../support/calico-steps.ts';

const GRACE_MS = 15 * 60_000;
const NODES = ['n0', 'n1'];
const PODS = ['a', 'b', 'c', 'd'];
/** Small and few, so that nodes borrow from each other and addresses are soon used again. */
const BLOCKS = ['10.0.0.0/30', '10.0.0.4/30', '10.0.0.8/30'];
const SIX = 'fd00::/126';
const ADDRESSES = Object.fromEntries(
  [...BLOCKS, SIX].map((cidr) => [cidr, [0, 1, 2, 3].map((n) => addressAt(parseNetwork(cidr), n))]),
);

const ofPod = fc.record({
  does: fc.constantFrom('start', 'start', 'start', 'stop', 'vanish', 'finish', 'newSandbox', 'dieMidway'),
  node: fc.constantFrom(...NODES),
  cidr: fc.constantFrom(...BLOCKS),
  dualStack: fc.boolean(),
});
/** What happens at the same time. The grace period passes between one round and the next. */
const round = fc.record({
  pods: fc.tuple(...PODS.map(() => fc.option(ofPod))),
  togglesNode: fc.tuple(...NODES.map(() => fc.constantFrom(false, false, true))),
});

class Cluster {
  /** Handles that are in use, and their addresses. */
  live = new Map();
  nodes = new Set();
  pods = new Map();
  sandboxes = 0;

  constructor(simulation, type) {
    const { store, kube } = simulation.connect(type);
    Object.assign(this, { simulation, type, kube, cni: new SimulatedIpam(store), ipam: new Ipam(store) });
  }

  async #plug(handle, cidrs, secondary) {
    const addresses = [];
    for (const cidr of cidrs) {
      const address = await this.cni.assign({ cidr, handle, secondary });
      if (address) this.live.set(handle, (addresses.push(address), addresses));
    }
    return addresses;
  }

  async toggle(node, cidr) {
    const handle = `tunnel-${node}`;
    if (this.nodes.delete(node)) {
      this.live.delete(handle);
      return this.kube.remove(Nodes, { name: node });
    }
    await this.kube.put(Nodes, { metadata: { name: node }, spec: {} });
    const register = () =>
      this.ipam.put('node', node, { orchRefs: [{ orchestrator: 'k8s', nodeName: node }] });
    if (this.type === 'etcdv3') await register().catch(register).catch(register);
    await this.cni.release(handle);
    await this.#plug(handle, [cidr], { node, type: 'vxlanTunnelAddress' });
    this.nodes.add(node);
  }

  async act(name, { does, node, cidr, dualStack }) {
    const key = { namespace: 'default', name };
    const old = this.pods.get(name);
    const handle = `sandbox-${++this.sandboxes}`;
    const now = new Date(this.sandboxes * GRACE_MS).toISOString();
    const pod = does === 'start' || !old ? { uid: handle, node, born: now } : old;
    const metadata = { ...key, uid: pod.uid, creationTimestamp: pod.born };
    const put = (nodeName, status) => this.kube.put(Pods, { metadata, spec: { nodeName }, status });
    if (does === 'dieMidway') return this.ipam.addHandle(handle, { [cidr]: 1 });
    if (!old && does !== 'start') return;

    this.live.delete(old?.handle);
    this.pods.delete(name);
    if (does === 'finish') return put(pod.node, { phase: 'Failed', podIPs: [{ ip: '192.0.2.1' }] });
    if (does === 'stop') await this.cni.release(old.handle);
    if (does !== 'newSandbox') await this.kube.remove(Pods, key);
    if (does === 'stop' || does === 'vanish') return;
    // A pod goes on reporting its old addresses until its new sandbox is up.
    if (does === 'start') await put(pod.node, {});
    const cidrs = dualStack ? [cidr, SIX] : [cidr];
    const timestamp = now.replace('T', ' ').replace('Z', ' +0000 UTC');
    const owner = { node: pod.node, namespace: 'default', pod: name, timestamp };
    const addresses = await this.#plug(handle, cidrs, owner);
    if (addresses.length === 0) return this.kube.remove(Pods, key);
    await put(pod.node, { podIPs: addresses.map((ip) => ({ ip })) });
    this.pods.set(name, { ...pod, handle });
  }

  /** The specs of one kind, read past the code under test. */
  specs(plural, prefix) {
    const named = (spec, name) => ({ ...spec, name });
    const specs =
      this.type === 'etcdv3'
        ? this.simulation
            .list(`/calico/ipam/v2/${prefix}/`)
            .map(({ key, value }) =>
              named({ cidr: key.split('/')[8]?.replace('-', '/'), ...JSON.parse(value) }, key.split('/')[5]),
            )
        : this.simulation
            .list(`${plural}/`)
            .map(({ metadata, spec }) => named(spec, spec.node ?? metadata.name));
    return specs.filter(({ deleted }) => deleted !== true && deleted !== 'true');
  }

  get blocks() {
    return this.specs('ipamblocks', 'assignment');
  }

  /** Each as "handle address", after checking that its block agrees with itself. */
  allocated() {
    return this.blocks.flatMap(
      ({ cidr, allocations, unallocated, attributes, sequenceNumberForAllocation }) => {
        const taken = allocations.flatMap((slot, ordinal) => (slot === null ? [] : ordinal));
        const sound =
          String([...taken, ...unallocated].sort()) === '0,1,2,3' &&
          taken.every((ordinal) => ordinal in sequenceNumberForAllocation) &&
          String(taken.map((ordinal) => allocations[ordinal]).sort()) === String([...attributes.keys()]);
        if (!sound) throw new Error(`block ${cidr} contradicts itself`);
        return taken.map(
          (ordinal) => `${attributes[allocations[ordinal]].handle_id} ${ADDRESSES[cidr][ordinal]}`,
        );
      },
    );
  }

  inUse() {
    return [...this.live].flatMap(([handle, addresses]) =>
      addresses.map((address) => `${handle} ${address}`),
    );
  }
}

async function play(type, rounds, choices) {
  const simulation = new Simulation((below) => choices.next().value % below);
  const cluster = new Cluster(simulation, type);
  const run = (...actors) => simulation.run(actors);
  await run(cluster.ipam.put('information', 'default', { datastoreReady: true }));
  await run(...NODES.map((node, n) => cluster.toggle(node, BLOCKS[n])));

  const violations = [];
  simulation.check = (key) => {
    if (!/ipam(blocks|handles)|assignment|handle/.test(key)) return;
    const allocated = cluster.allocated();
    const handles = cluster.specs('ipamhandles', 'handle').map(({ name }) => name);
    violations.push(
      ...cluster
        .inUse()
        .filter((each) => !allocated.includes(each))
        .map((each) => `freed ${each}`),
    );
    violations.push(
      ...[...cluster.live.keys()].filter((each) => !handles.includes(each)).map((each) => `deleted ${each}`),
    );
  };
  const contexts = [];
  for (const flakiness of [40, 0]) {
    const { store, kube } = simulation.connect(type, flakiness);
    contexts.push(
      await createContext(store, kube, new AbortController().signal, { calicoCompactionPeriod: '0' }),
    );
  }
  const [flaky, sound] = contexts;
  const memories = Object.fromEntries([...NODES, 'shared'].map((name) => [name, { clocks: {} }]));
  const passes = (context) => [
    ...NODES.map((node) => passOver(context, node, memories[node])),
    datastorePass(context, memories.shared),
  ];
  const wait = () => contexts.forEach((context) => (context.time += GRACE_MS));

  for (const { pods, togglesNode } of rounds) {
    await run(
      // A pass may die anywhere, and a second may overlap it, as an attempt that has timed out does.
      ...[...passes(flaky), ...passes(flaky)].map((pass) =>
        pass.catch((error) => expect(error.message).toMatch(/simulated|does not end|keeps changing/)),
      ),
      ...pods.map((action, n) => action && cluster.act(PODS[n], action)),
      ...togglesNode.map((toggles, n) => toggles && cluster.toggle(NODES[n], BLOCKS[n])),
    );
    wait();
  }
  // As Kubernetes would in time. Until then they hold their node’s tunnel address.
  const doomed = [...cluster.pods].filter(([, { node }]) => !cluster.nodes.has(node));
  await run(...doomed.map(([name]) => cluster.act(name, { does: 'vanish' })));
  for (let settling = 0; settling < 4; settling++, wait()) await run(...passes(sound));

  expect(violations).toEqual([]);
  expect(cluster.allocated().sort()).toEqual(cluster.inUse().sort());
  const handles = cluster.specs('ipamhandles', 'handle');
  expect(handles.map(({ name }) => name).sort()).toEqual([...cluster.live.keys()].sort());
  for (const { name, block } of handles.filter(({ name }) => name.startsWith('sandbox')))
    expect(Object.values(block)).toEqual(cluster.live.get(name).map(() => 1));
  const lent = cluster.blocks
    .filter(({ attributes }) => attributes.length > 0)
    .map(({ affinity }) => affinity);
  for (const { name, state, cidr } of cluster.specs('blockaffinities', 'host')) {
    expect(cluster.nodes.has(name) || lent.includes(`host:${name}`)).toBe(true);
    if (state === 'confirmed')
      expect(cluster.blocks).toContainEqual(expect.objectContaining({ cidr, affinity: `host:${name}` }));
  }
  return flaky.released.length;
}

test.each(['kubernetes', 'etcdv3'])(
  'in %s no live address is ever freed, every leak is, and the data stays consistent',
  async (type) => {
    let releasedUnderFire = 0;
    const choices = fc.noShrink(fc.noBias(fc.infiniteStream(fc.nat(2 ** 20), { noHistory: true })));
    await fc.assert(
      fc.asyncProperty(fc.array(round, { minLength: 4, maxLength: 8 }), choices, async (...args) => {
        releasedUnderFire += await play(type, ...args);
      }),
      {
        seed: Number(process.env.TEST_SEED ?? 6),
        numRuns: Number(process.env.TEST_RUNS ?? 8),
        endOnFailure: true,
      },
    );
    expect(releasedUnderFire).toBeGreaterThan(10);
  },
);
