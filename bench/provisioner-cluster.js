// A large made-up cluster that both Pawl and Karpenter's kwok provider accept, and a stand-in API server that lists it.
import { once } from 'node:events';
import http from 'node:http';

const PODS_PER_NODE = 30;
const DAEMON_SETS = 2;
const REPLICAS = 10;
const LONG_AGO = '2025-01-01T00:00:00Z';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const [HOST, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
const CAPACITY_TYPE = 'karpenter.sh/capacity-type';
const CAPACITY = { cpu: '16', memory: '64Gi', pods: '110' };

export const SHAPES = ['empty', 'loose', 'packed'];
export const NODE_CLASS = { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass', name: 'default' };

const times = (length, make) => Array.from({ length }, (_, n) => make(n));
const oneOf = (key, ...values) => ({ key, operator: 'In', values });

/** The only instance type, so Karpenter has no cheaper replacement to find. */
export const INSTANCE_TYPE = {
  name: 'only',
  architecture: 'amd64',
  operatingSystems: ['linux'],
  resources: CAPACITY,
  offerings: times(3, (n) => ({
    Price: 1,
    Requirements: [oneOf(CAPACITY_TYPE, 'on-demand'), oneOf(ZONE, `zone-${n}`)],
  })),
};

export const POOL_SPEC = {
  template: { spec: { nodeClassRef: NODE_CLASS, requirements: [], expireAfter: 'Never' } },
  disruption: { consolidateAfter: '0s', budgets: [{ nodes: '10%' }] },
};

/** Fields that real objects have and that a controller must parse. They bring a pod to about 5 KB. */
const fields = (count, value) =>
  Object.fromEntries(times(count, (n) => [`f:aFieldOfThePodsSpecOrStatus${n}`, value]));
const managedFields = ['kube-controller-manager', 'kubelet'].map((manager) => ({
  manager,
  fieldsV1: fields(6, fields(8, {})),
}));
const meta = (name, rest) => ({
  name,
  uid: `uid-${name}`,
  generation: 1,
  creationTimestamp: LONG_AGO,
  ...rest,
});
const holds = (type) => ({ type, status: 'True', lastTransitionTime: LONG_AGO });
const nodeName = (n) => `node-${String(n).padStart(5, '0')}`;
const namespaceOf = (workload) => `team-${Math.floor(workload / 20)}`;
const selectorOf = (app) => ({ matchLabels: { app } });
const containers = (cpu, memory) => [
  { name: 'app', image: 'app:v1', resources: { requests: { cpu, memory } } },
];
const AGENT_SPEC = { containers: containers('100m', '64Mi') };

function pod(name, node, { namespace, kind, app }, spec) {
  const owner = { apiVersion: 'apps/v1', kind, name: app, uid: `uid-${app}`, controller: true };
  return {
    metadata: meta(name, { namespace, labels: { app }, ownerReferences: [owner], managedFields }),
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

function constraintsOf(workload) {
  const labelSelector = selectorOf(`app-${workload}`);
  const spread = { labelSelector, topologyKey: ZONE, maxSkew: 2, whenUnsatisfiable: 'DoNotSchedule' };
  return [
    {},
    { affinity: { podAntiAffinity: { [REQUIRED]: [{ labelSelector, topologyKey: HOST }] } } },
    { topologySpreadConstraints: [spread] },
  ][workload % 3];
}

const labelsOf = (n) => ({
  [HOST]: nodeName(n),
  [ZONE]: `zone-${n % 3}`,
  [CAPACITY_TYPE]: 'on-demand',
  'node.kubernetes.io/instance-type': INSTANCE_TYPE.name,
  'karpenter.kwok.sh/kwoknodeclass': NODE_CLASS.name,
  'karpenter.sh/nodepool': 'default',
  'karpenter.sh/registered': 'true',
  'karpenter.sh/initialized': 'true',
});

/** A NodeClaim with the `conditions` true, and any further `status`. */
export function claim(n, conditions, status) {
  return {
    metadata: meta(`claim-${n}`, { labels: labelsOf(n), finalizers: ['karpenter.sh/termination'] }),
    spec: POOL_SPEC.template.spec,
    status: {
      ...status,
      conditions: conditions.map((type) => ({
        ...holds(type),
        reason: type,
        message: '',
        observedGeneration: 1,
      })),
    },
  };
}

const RUNNING = ['Launched', 'Registered', 'Initialized', 'Consolidatable', 'ConsistentStateFound', 'Ready'];

/**
 * The objects, by plural. In the shape `loose` any node could go. In `empty` the last tenth of the nodes runs only
 * DaemonSets. In `packed` only that tenth has CPU to spare, and each node's last pod fits nowhere: the longest search
 * there is. If `constrained`, a third of the workloads have anti-affinity, a third spread over zones, and all
 * have a PDB.
 */
export function collections(nodes, shape, constrained) {
  const replicated = nodes * (PODS_PER_NODE - DAEMON_SETS - 1);
  const inLastTenth = (n) => n >= nodes * 0.9;

  function workloadPod(index) {
    const [node, workload] = [index % nodes, Math.floor(index / REPLICAS)];
    if (shape === 'empty' && inLastTenth(node)) return [];
    const owner = { namespace: namespaceOf(workload), kind: 'ReplicaSet', app: `app-${workload}` };
    const spec =
      index >= replicated
        ? { containers: containers('10m', shape === 'packed' ? '33Gi' : '1Gi') }
        : {
            containers: containers(`${200 + (workload % 50)}m`, `${256 + (workload % 509)}Mi`),
            ...(constrained && constraintsOf(workload)),
          };
    return pod(`pod-${index}`, node, owner, spec);
  }

  function agentPod(index) {
    const owner = { namespace: 'kube-system', kind: 'DaemonSet', app: `agent-${Math.floor(index / nodes)}` };
    return pod(`${owner.app}-${index}`, index % nodes, owner, AGENT_SPEC);
  }

  const providerID = (n) => `kwok://${nodeName(n)}`;
  return {
    nodes: times(nodes, (n) => ({
      metadata: meta(nodeName(n), { labels: labelsOf(n), managedFields }),
      spec: { providerID: providerID(n) },
      status: {
        capacity: CAPACITY,
        allocatable: shape === 'packed' && !inLastTenth(n) ? { ...CAPACITY, cpu: '6' } : CAPACITY,
        conditions: [holds('Ready')],
      },
    })),
    nodeclaims: times(nodes, (n) =>
      claim(n, RUNNING, { providerID: providerID(n), nodeName: nodeName(n), capacity: CAPACITY }),
    ),
    daemonsets: times(DAEMON_SETS, (n) => ({
      metadata: meta(`agent-${n}`, { namespace: 'kube-system' }),
      spec: { selector: selectorOf(`agent-${n}`), template: { spec: AGENT_SPEC } },
    })),
    poddisruptionbudgets: times(constrained ? Math.ceil(replicated / REPLICAS) : 0, (n) => ({
      metadata: meta(`pdb-${n}`, { namespace: namespaceOf(n) }),
      spec: { selector: selectorOf(`app-${n}`) },
      status: { disruptionsAllowed: 1 },
    })),
    pods: [...times(replicated + nodes, workloadPod).flat(), ...times(nodes * DAEMON_SETS, agentPod)],
  };
}

export async function serveCluster(nodes, shape) {
  const served = {
    ...collections(nodes, shape, true),
    // The second pool has no nodes. Its workflow shows whether an evaluation delays other work.
    nodepools: ['default', 'other'].map((name) => ({ metadata: meta(name), spec: POOL_SPEC })),
    namespaces: [{ metadata: meta('kube-system') }],
    persistentvolumeclaims: [],
    persistentvolumes: [],
    csinodes: [],
  };
  const server = http.createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    const [plural, name] = pathname.split(/\/v1\w*\//)[1].split('/');
    const all = served[plural];
    if (!all) return response.writeHead(404).end();
    if (searchParams.has('watch')) {
      response.flushHeaders();
      return setTimeout(() => response.end(), searchParams.get('timeoutSeconds') * 1000).unref();
    }
    const from = Number(searchParams.get('continue'));
    const to = from + Number(searchParams.get('limit') ?? all.length);
    const items = all
      .slice(from, to)
      .map((item) => ({ ...item, metadata: { ...item.metadata, resourceVersion: '1' } }));
    const metadata = { resourceVersion: '1', continue: to < all.length ? String(to) : undefined };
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
