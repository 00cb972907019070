// How long Calico's addresses, blocks and handles outlast the nodes that had them.
import { deepStrictEqual } from 'node:assert';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { follow } from '../dist/clients/kubernetes/follow.js';
import { affinityName, blockName, CRDS } from '../dist/controllers/calico-node/domain/resource.js';
import { Crds, Nodes, Pods, ServiceAccounts } from '../dist/domain/kubernetes.js';
import { installCrds } from '../dist/sandbox/sandbox.js';
import { inParallel, range, timed, until } from './support/rig.js';

const LOST = 200;
const LIVING = 5;
const PODS_PER_NODE = 10;
const BLOCK_SIZE = 64;
const LIMIT_MS = 120_000;
const BASE_32 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567';
const IPAM = [CRDS.block, CRDS.affinity, CRDS.handle];

const hash = (text) => createHash('sha256').update(text).digest('hex');

/** The original finds a node's affinities by these labels. The first is a SHA3 hash in base 32. */
function affinityLabels(node) {
  const bits = BigInt(`0x${createHash('sha3-256').update(node).digest('hex')}0`);
  const digits = [...bits.toString(32).padStart(52, '0')];
  return {
    'projectcalico.org/hostname-hash': digits.map((digit) => BASE_32[parseInt(digit, 32)]).join(''),
    'projectcalico.org/affinity-type': 'host',
    'projectcalico.org/ip-version': '4',
  };
}

/** The original needs Calico's own CRDs. Their schemas make writes slower, so Pawl is given them too. */
async function installCalico(kube) {
  const folder = process.env.PAWL_REAL_BIN && join(process.env.PAWL_REAL_BIN, 'calico-crds');
  const files =
    folder && existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith('.yaml')) : [];
  const crds = files.map((file) => parse(readFileSync(join(folder, file), 'utf8'), { maxAliasCount: -1 }));
  await inParallel(crds, (crd) => kube.apply(Crds, crd));
  await installCrds(kube, crds);
  const specs = {
    information: { datastoreReady: true },
    pool: { cidr: '10.244.0.0/16', blockSize: 26, nodeSelector: 'all()', vxlanMode: 'Always' },
    configuration: {
      // The original would serve metrics on every address.
      prometheusMetricsPort: 0,
      // The policy migration would hold up the original until calico-node has rolled out.
      controllers: { node: { leakGracePeriod: '15m0s' }, policyMigration: { enabled: 'Disabled' } },
    },
  };
  for (const [kind, spec] of Object.entries(specs))
    await kube.create(CRDS[kind], { metadata: { name: 'default' }, spec });
  await kube.create(ServiceAccounts, { metadata: { namespace: 'default', name: 'default' } });
}

/** A node and its pods, with what calico-node and the CNI plugin would have written. Each is a type and an object. */
function objectsOf(index) {
  const [node, cidr] = [`node-${index}`, `10.244.${index}.0/26`];
  // Pods are named as at random, so that in order of name the nodes' pods are mixed.
  const pods = range(PODS_PER_NODE).map((n) => `web-${hash(`${node} ${n}`).slice(0, 10)}`);
  const attributes = [
    { handle_id: `vxlan-tunnel-addr-${node}`, secondary: { node, type: 'vxlanTunnelAddress' } },
    ...pods.map((pod) => ({
      handle_id: `k8s-pod-network.${hash(pod)}`,
      secondary: { node, namespace: 'default', pod, timestamp: '2026-03-02 10:00:00.5 +0000 UTC' },
    })),
  ];
  const block = {
    cidr,
    affinity: `host:${node}`,
    strictAffinity: false,
    deleted: false,
    attributes,
    allocations: range(BLOCK_SIZE).map((n) => (n < attributes.length ? n : null)),
    unallocated: range(BLOCK_SIZE).slice(attributes.length),
    sequenceNumber: attributes.length + 1,
    sequenceNumberForAllocation: Object.fromEntries(attributes.map((_, n) => [n, n + 1])),
  };
  const affinity = { node, cidr, type: 'host', state: 'confirmed', deleted: 'false' };
  const named = (type, name, spec, metadata) => [type, { metadata: { name, ...metadata }, spec }];
  const podSpec = { nodeName: node, containers: [{ name: 'web', image: 'web' }] };
  return [
    named(Nodes, node, {}),
    ...pods.map((pod) => named(Pods, pod, podSpec, { namespace: 'default' })),
    named(CRDS.affinity, affinityName('kubernetes', node, cidr), affinity, { labels: affinityLabels(node) }),
    named(CRDS.block, blockName('kubernetes', cidr), block),
    ...attributes.map(({ handle_id: handleID }) =>
      named(CRDS.handle, handleID, { handleID, block: { [cidr]: 1 }, deleted: false }),
    ),
  ];
}

/** Returns a function that gives the stored objects of one type, in order of name. */
async function create(kube, indexes) {
  const made = await inParallel(indexes.flatMap(objectsOf), async ([type, object]) => [
    type,
    await kube.create(type, object),
  ]);
  return (wanted) => byName(made.flatMap(([type, object]) => (type === wanted ? [object] : [])));
}

const byName = (objects) => objects.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));

/** Returns the uids of the lost nodes' IPAM objects, in a set that loses each uid as its object is deleted. */
async function remaining({ kube, workspace }, lost) {
  const left = new Set(IPAM.flatMap(lost).map(({ metadata }) => metadata.uid));
  const change = ({ metadata }, deleted) => void (deleted && left.delete(metadata.uid));
  const options = { watchTimeoutMs: 600_000, signal: workspace.signal };
  for (const type of IPAM)
    await new Promise(
      (commit) => void follow(kube, type, options, { relist: () => ({ add() {}, commit }), change }),
    );
  return left;
}

export const lostNodes = {
  controller: 'calico-node',
  compared: true,
  bare: true,
  async run(rig) {
    const { kube } = rig;
    await installCalico(kube);
    const lost = await create(kube, range(LOST));
    const living = await create(kube, range(LOST + LIVING).slice(LOST));
    const left = await remaining(rig, lost);
    await rig.start();
    await rig.rested();
    await rig.quiet();
    await rig.rested();

    let deletingMs;
    const spent = await rig.metered(async () => {
      const deadline = Date.now() + LIMIT_MS;
      const ms = await timed(async () => {
        // Kubernetes deletes a lost node's pods after the Node, and no CNI plugin is left to release their addresses.
        deletingMs = await timed(async () => {
          for (const type of [Nodes, Pods])
            await inParallel(lost(type), ({ metadata }) => kube.delete(type, metadata, 0));
        });
        await until(() => left.size === 0 || Date.now() > deadline);
      });
      if (left.size > 0) throw new Error(`${left.size} objects were left after ${LIMIT_MS / 1000} s`);
      return { ms };
    });

    // Every controller must end in this state: the living nodes' data as it was written, and no other.
    for (const type of IPAM) deepStrictEqual(byName(await kube.list(type)), living(type));
    return [
      {
        name: `${LOST} lost nodes of ${PODS_PER_NODE} pods, until their IPAM data is gone`,
        note: `${spent.writes.length} writes; deleting the nodes and pods took ${(deletingMs / 1000).toFixed(1)} s`,
        ...spent,
      },
    ];
  },
};
