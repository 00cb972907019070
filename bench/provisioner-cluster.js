// A large made-up cluster behind a stand-in API server that only lists. Filling a real one would take minutes.
import { once } from 'node:events';
import http from 'node:http';

const PODS_PER_NODE = 30;
const REPLICAS = 10;
const LONG_AGO = '2025-01-01T00:00:00Z';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const [HOST, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];

/** Fields that real objects have and that Pawl must parse and drop. They bring a pod to about 5 KB. */
const fields = (count, value) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`f:aFieldOfThePodsSpecOrStatus${n}`, value]));
const managedFields = ['kube-controller-manager', 'kubelet'].map((manager) => ({
  manager,
  fieldsV1: fields(6, fields(8, {})),
}));
const meta = (name, rest) => ({
  name,
  uid: `uid-${name}`,
  resourceVersion: '1',
  creationTimestamp: LONG_AGO,
  managedFields,
  ...rest,
});
const holds = (type) => ({ type, status: 'True', lastTransitionTime: LONG_AGO });
const nodeName = (n) => `node-${String(n).padStart(5, '0')}`;
const containers = (cpu, memory) => [
  { name: 'app', image: 'app:v1', resources: { requests: { cpu, memory } } },
];

/**
 * A third of the workloads have anti-affinity, a third spread over zones, and all have a PDB. When `packed`, only
 * the last tenth of the nodes has CPU to spare, and each node's last pod fits nowhere: the longest search there is.
 */
function collections(nodes, packed) {
  const workloads = Math.ceil((nodes * (PODS_PER_NODE - 3)) / REPLICAS);
  const namespaceOf = (workload) => `team-${Math.floor(workload / 20)}`;
  const selectorOf = (workload) => ({ matchLabels: { app: `app-${workload}` } });

  function pod(index) {
    const [node, slot] = [index % nodes, Math.floor(index / nodes)];
    const workload = Math.floor(index / REPLICAS);
    const daemon = slot >= PODS_PER_NODE - 2;
    const owner = daemon
      ? { kind: 'DaemonSet', uid: `uid-agent-${slot % 2}` }
      : { kind: 'ReplicaSet', uid: `rs-${workload}` };
    const labelSelector = selectorOf(workload);
    const constraints = [
      {},
      { affinity: { podAntiAffinity: { [REQUIRED]: [{ labelSelector, topologyKey: HOST }] } } },
      {
        topologySpreadConstraints: [
          { labelSelector, topologyKey: ZONE, maxSkew: 2, whenUnsatisfiable: 'DoNotSchedule' },
        ],
      },
    ][workload % 3];
    const spec = daemon
      ? { containers: containers('100m', '64Mi') }
      : slot === PODS_PER_NODE - 3
        ? { containers: containers('10m', packed ? '33Gi' : '1Gi') }
        : {
            containers: containers(`${200 + (workload % 50)}m`, `${256 + (workload % 509)}Mi`),
            ...constraints,
          };
    return {
      metadata: meta(`pod-${index}`, {
        namespace: namespaceOf(workload),
        labels: labelSelector.matchLabels,
        ownerReferences: [{ ...owner, controller: true }],
      }),
      spec: {
        ...spec,
        nodeName: nodeName(node),
        tolerations: [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists' }],
      },
      status: {
        phase: 'Running',
        conditions: ['PodScheduled', 'Initialized', 'ContainersReady', 'Ready'].map(holds),
      },
    };
  }

  function node(n) {
    const labels = {
      [HOST]: nodeName(n),
      [ZONE]: `zone-${n % 3}`,
      'karpenter.sh/nodepool': 'default',
      'karpenter.sh/initialized': 'true',
    };
    const allocatable = { cpu: packed && n < nodes * 0.9 ? '6' : '16', memory: '64Gi', pods: '110' };
    return {
      metadata: meta(nodeName(n), { labels }),
      spec: { providerID: `id-${n}` },
      status: { allocatable, conditions: [holds('Ready')] },
    };
  }

  const none = [0];
  return {
    pods: [nodes * PODS_PER_NODE, pod],
    nodes: [nodes, node],
    nodeclaims: [
      nodes,
      (n) => ({
        metadata: meta(`claim-${n}`),
        spec: { expireAfter: 'Never' },
        status: { providerID: `id-${n}`, conditions: [holds('Initialized')] },
      }),
    ],
    // The second pool has no nodes. Its workflow shows whether an evaluation delays other work.
    nodepools: [2, (n) => ({ metadata: meta(n ? 'other' : 'default'), spec: {} })],
    poddisruptionbudgets: [
      workloads,
      (n) => ({
        metadata: meta(`pdb-${n}`, { namespace: namespaceOf(n) }),
        spec: { selector: selectorOf(n) },
        status: { disruptionsAllowed: 1 },
      }),
    ],
    daemonsets: [
      2,
      (n) => ({
        metadata: meta(`agent-${n}`),
        spec: { template: { spec: { containers: containers('100m', '64Mi') } } },
      }),
    ],
    namespaces: [1, () => ({ metadata: meta('kube-system') })],
    ...{ persistentvolumeclaims: none, persistentvolumes: none, csinodes: none },
  };
}

export async function serveCluster(nodes, packed) {
  const served = collections(nodes, packed);
  const server = http.createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    const [plural, name] = pathname.split(/\/v1\w*\//)[1].split('/');
    const [total, make] = served[plural] ?? [];
    if (total === undefined) return response.writeHead(404).end();
    if (searchParams.has('watch')) {
      response.flushHeaders();
      return setTimeout(() => response.end(), searchParams.get('timeoutSeconds') * 1000).unref();
    }
    const from = Number(searchParams.get('continue'));
    const to = Math.min(total, from + Number(searchParams.get('limit') ?? total));
    const items = Array.from({ length: to - from }, (_, n) => make(from + n));
    const metadata = { resourceVersion: '1', continue: to < total ? String(to) : undefined };
    return response.end(
      JSON.stringify(name ? items.find((item) => item.metadata.name === name) : { metadata, items }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    server: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
