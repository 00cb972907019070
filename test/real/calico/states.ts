// The state that both controllers are given: seeded random nodes, and a node for each special case. The real plugin
// allocates every address.
import fc from 'fast-check';
import { Pods } from '../../../domain/kubernetes.ts';
import { kube } from '../../support/stack.ts';
import { pool } from './site.ts';

const RANDOM_NODES = Number(process.env.TEST_RUNS ?? 16);
const SEED = Number(process.env.TEST_SEED ?? 19);
const ELSEWHERE = '192.0.2.1';

const POOLS = [
  pool('four', '10.20.0.0/16', 29),
  pool('six', 'fd00:20::/64', 125),
  pool('narrowed', '10.21.0.0/16', 29),
  pool('disabled', '10.22.0.0/16', 29),
];

/** The pod that an address was given to, as it is now. `reports` are the addresses in its status. */
const PODS = {
  running: (ips) => ({ reports: ips }),
  starting: () => ({}),
  terminating: (ips) => ({ reports: ips, deleted: true }),
  'using the first': (ips) => ({ reports: ips.slice(0, 1) }),
  readdressed: () => ({ reports: [ELSEWHERE] }),
  moved: () => ({ nodeName: 'elsewhere', reports: [ELSEWHERE] }),
  succeeded: (ips) => ({ reports: ips, status: { phase: 'Succeeded' } }),
  evicted: (ips) => ({ reports: ips, status: { phase: 'Failed', reason: 'Evicted' } }),
  'failed early': () => ({ status: { phase: 'Failed' } }),
  unplugged: (ips) => ({ reports: ips, deleted: true, annotations: { 'cni.projectcalico.org/podIP': '' } }),
  annotated: ([ip]) => ({
    reports: [ELSEWHERE],
    annotations: { 'cni.projectcalico.org/podIPs': `${ip}/32` },
  }),
  'on a second network': (ips) => ({
    reports: [ELSEWHERE],
    annotations: { 'k8s.v1.cni.cncf.io/network-status': JSON.stringify([{ ips }]) },
  }),
  'moved with its address': (ips) => ({ nodeName: 'elsewhere', reports: ips }),
  'moved and starting': () => ({ nodeName: 'elsewhere' }),
};
const USING = ['running', 'starting', 'terminating', 'using the first'];
/** A `missing` pod is gone, a `stopped` one gave its address back, and a `foreign` container is not a pod's. */
const FATES = [
  ...USING,
  'readdressed',
  'moved',
  'succeeded',
  'evicted',
  'missing',
  'missing',
  'stopped',
  'foreign',
];

/** Where a Calico Node records each kind of tunnel address. */
const TUNNELS = {
  ipip: (spec, ip) => (spec.bgp.ipv4IPIPTunnelAddr = ip),
  vxlan: (spec, ip) => (spec.ipv4VXLANTunnelAddr = ip),
  vxlanV6: (spec, ip) => (spec.ipv6VXLANTunnelAddr = ip),
  wireguard: (spec, ip) => (spec.wireguard = { interfaceIPv4Address: ip }),
};

const sometimes = fc.constantFrom(false, false, true);
const labels = (keys) => fc.dictionary(fc.constantFrom(...keys), fc.constantFrom('a', 'ab', 'b', ''));
const randomNode = fc.record({
  lost: sometimes,
  migrating: fc.constantFrom(false, false, false, false, true),
  tunnel: fc.constantFrom(undefined, ...Object.keys(TUNNELS)),
  labels: labels(['rack', 'example.com/tier', 'edge']),
  ownLabels: labels(['rack', 'own']),
  interfaces: fc.subarray(['eth0', 'eth1', 'bond0.7', 'lo']),
  containers: fc.array(
    fc.record({
      fate: fc.constantFrom(...FATES),
      block: fc.nat(2),
      borrows: sometimes,
      dualStack: sometimes,
    }),
    { minLength: 1, maxLength: 5 },
  ),
});

const one = (fate, rest) => ({ containers: [{ fate }], ...rest });

/** `keptBy` names the only controller that keeps the node's addresses. Without it, the two agree. */
const specialNodes = (etcd) => ({
  'failed-early': one('failed early', { keptBy: 'upstream' }),
  unplugged: one('unplugged', { keptBy: 'upstream' }),
  annotated: one('annotated', { keptBy: 'pawl' }),
  multus: one('on a second network', { keptBy: 'pawl' }),
  'fixed-address': one('moved with its address', { keptBy: 'pawl' }),
  ...(etcd
    ? { 'lost-running': one('running', { lost: true, tunnel: 'vxlan', workloads: true, keptBy: 'pawl' }) }
    : { 'lost-moved': one('moved and starting', { lost: true, keptBy: 'upstream' }) }),
  'lost-spare': { lost: true, containers: [{ fate: 'running' }, { fate: 'stopped', block: 1 }] },
  'lost-windows': one('reserved', { lost: true }),
  windows: { containers: [{ fate: 'reserved' }, { fate: 'running', block: 1 }] },
  narrowed: one('missing', { network: '10.21' }),
  disabled: one('missing', { network: '10.22' }),
});

/** Keeps the special cases out of the random nodes. */
function ordinary(node, etcd) {
  if (!node.lost) return node;
  const containers = node.containers.filter(({ fate }) => fate !== 'foreign');
  const held = containers.some(({ fate }) => USING.includes(fate));
  return { ...node, containers, workloads: !held, tunnel: etcd && held ? undefined : node.tunnel };
}

/** Gives out the addresses. A container that borrows takes its address from the first block of the node `lender`. */
export function nodesFor(etcd) {
  const random = fc.sample(fc.noBias(randomNode), { seed: SEED, numRuns: RANDOM_NODES });
  const nodes = [
    ...Object.entries(specialNodes(etcd)).map(([name, node]) => ({ name, ...node })),
    ...random.map((node, n) => ({ name: `random-${n}`, ...ordinary(node, etcd) })),
  ];
  const taken = new Map();
  function take(prefix, block, radix = 10) {
    const ordinal = taken.get(`${prefix} ${block}`) ?? 1;
    taken.set(`${prefix} ${block}`, ordinal + 1);
    return ordinal < 8 ? prefix + (8 * block + ordinal).toString(radix) : take(prefix, block + 1, radix);
  }
  const first = nodes.length - random.length;
  return nodes.map((node, n) => {
    const four = (block, at = n) => take(`${node.network ?? '10.20'}.${at}.`, block);
    const six = () => take(`fd00:20::${n + 1}:`, 0, 16);
    const lender = first + ((n + 1) % random.length);
    const containers = node.containers.map(({ fate, block = 0, borrows, dualStack }, at) => ({
      fate,
      borrows,
      name: `${node.name}-${at}`,
      ips: [
        borrows ? four(0, lender) : four(block),
        ...(dualStack || fate === 'using the first' ? [six()] : []),
      ],
    }));
    const spec = {
      bgp: { ipv4Address: `192.168.0.${n + 1}/24`, ipv6Address: n % 2 ? `fd01::${n}/64` : undefined },
      addresses: [
        { type: 'InternalIP', address: `192.168.${n % 2}.${n + 1}` },
        { type: 'ExternalIP', address: `203.0.113.${n + 1}` },
      ],
      interfaces: node.interfaces?.map((name, at) => ({ name, addresses: at ? [`172.16.${at}.${n}`] : [] })),
    };
    if (node.tunnel) {
      const ip = node.tunnel === 'vxlanV6' ? six() : four(0);
      containers.push({ fate: 'tunnel', name: `${node.name}-tunnel`, ips: [ip] });
      TUNNELS[node.tunnel](spec, ip);
    }
    const migration = node.migrating && { 'projectcalico.org/node-network-during-migration': 'flannel' };
    const all = { 'kubernetes.io/hostname': node.name, ...node.labels, ...migration };
    return { ...node, containers, spec, labels: all, ownLabels: { ...node.ownLabels } };
  });
}

async function addPod(name, node, { nodeName = node, reports = [], status, annotations, deleted }) {
  const { metadata } = await kube.create(Pods, {
    metadata: { namespace: 'default', name, annotations },
    spec: { nodeName, containers: [{ name: 'app', image: 'app' }] },
  });
  const addresses = reports.length > 0 && { podIP: reports[0], podIPs: reports.map((ip) => ({ ip })) };
  await kube.patch(Pods, metadata, { status: { ...addresses, ...status } }, 'status');
  if (deleted) await kube.delete(Pods, metadata);
}

async function addContainer(site, node, { fate, name, ips }) {
  const pod = ['foreign', 'tunnel', 'reserved'].includes(fate) ? undefined : name;
  const request = { node: node.name, container: name, pod };
  for (const ip of ips) await site.add({ ...request, ip });
  if (fate in PODS) await addPod(name, node.name, PODS[fate](ips));
  if (fate === 'stopped') await site.del(request);
  if (fate === 'tunnel')
    await site.reattribute(ips[0], { secondary: { node: node.name, type: `${node.tunnel}TunnelAddress` } });
  if (fate === 'reserved')
    await site.reattribute(ips[0], {
      handle_id: 'windows-reserved-ipam-handle',
      secondary: { note: 'windows' },
    });
}

/** The objects that are deleted with a node in etcd. With CRDs, only the host endpoint is written, and it stays. */
const dependantsOf = ({ name: node }, etcd) => [
  { kind: 'HostEndpoint', metadata: { name: `${node}-by-hand` }, spec: { node, interfaceName: 'eth9' } },
  {
    kind: 'HostEndpoint',
    metadata: {
      name: `${node}-old-auto-hep`,
      labels: { 'projectcalico.org/created-by': 'calico-kube-controllers' },
    },
    spec: { node, interfaceName: 'eth8' },
  },
  ...(etcd
    ? [
        { kind: 'BGPPeer', metadata: { name: node }, spec: { node, peerIP: '192.0.2.9', asNumber: 64512 } },
        { kind: 'FelixConfiguration', metadata: { name: `node.${node}` }, spec: {} },
        { kind: 'BGPConfiguration', metadata: { name: `node.${node}` }, spec: {} },
      ]
    : []),
];

export async function writeState(site, nodes) {
  await site.reset(POOLS);
  await site.addNodes(nodes);
  // Each node claims its own blocks before others borrow from them.
  const pending = [...nodes];
  async function claim() {
    for (let node; (node = pending.shift());)
      for (const each of node.containers) if (!each.borrows) await addContainer(site, node, each);
  }
  await Promise.all([claim(), claim(), claim()]);
  for (const node of nodes)
    for (const each of node.containers) if (each.borrows) await addContainer(site, node, each);

  const workloads = nodes.flatMap(({ name: node, containers, workloads: wanted }) =>
    containers
      .filter(({ fate }) => wanted && !['tunnel', 'stopped'].includes(fate))
      .map(({ name, ips }) => ({ node, pod: name, addresses: ips })),
  );
  await site.addWorkloads(workloads);
  const nodeSelector = 'has(nothing)';
  await site.apply([
    pool('narrowed', '10.21.0.0/16', 29, { nodeSelector }),
    pool('disabled', '10.22.0.0/16', 29, { nodeSelector, disabled: true }),
    ...nodes.slice(-6).flatMap((node) => dependantsOf(node, site.etcd)),
  ]);
  await site.ipam.addHandle('unused', { '10.20.0.0/29': 1 });
  await site.ipam.addAffinity('blockless', '10.20.255.0/29');
  for (const { name } of nodes.filter(({ lost }) => lost)) await site.cluster.removeNode(name);
}
