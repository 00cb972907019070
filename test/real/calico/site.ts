// One datastore, with Calico's programs and the means to read, save and empty it.
import { KubernetesDatastore } from '../../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { addressAt, parseNetwork } from '../../../controllers/calico-node/domain/address.ts';
import { CRDS, NATIVE, NATIVE_CRDS, withSpec } from '../../../controllers/calico-node/domain/resource.ts';
import { parseJson } from '../../../api/index.ts';
import { Nodes, Pods } from '../../../domain/kubernetes.ts';
import { Ipam } from '../../support/calico.ts';
import { startCalicoEtcd } from '../../support/calico-etcd.ts';
import { CalicoInstallation, Cluster } from '../../support/calico-stack.ts';
import { chartProxy } from '../../support/chart.ts';
import { kube, podClaims } from '../../support/stack.ts';
import { calicoPrograms } from './programs.ts';

// The tests write each pod's status themselves.
podClaims.push(() => true);

async function remove(type, { metadata }) {
  // In the native group, kube-controllers puts a finalizer on each pool.
  if (metadata.finalizers) await kube.patch(type, metadata, { metadata: { finalizers: null } });
  await kube.delete(type, metadata, 0);
}
const empty = async (type) => Promise.all((await kube.list(type)).map((object) => remove(type, object)));

function inKubernetes(group) {
  const crds = group === NATIVE ? NATIVE_CRDS : CRDS;
  const types = Object.values(crds);
  const specs = async (type) => (await kube.list(type)).map(({ spec }) => spec);
  return {
    env: { DATASTORE_TYPE: 'kubernetes' },
    store: new KubernetesDatastore(kube, false, group),
    blocks: () => specs(crds.block),
    affinities: () => specs(crds.affinity),
    handles: () => specs(crds.handle),
    /** The names of the objects that are deleted with their node. */
    dependants: async () => [],
    wipe: () => Promise.all(types.map(empty)),
    async save() {
      const saved = await Promise.all(types.map(async (type) => [type, await kube.list(type)]));
      return async () => {
        for (const [type, objects] of saved)
          for (const { metadata, spec } of objects) {
            const { name, labels, annotations } = metadata;
            await kube.create(type, { metadata: { name, labels, annotations }, spec });
          }
      };
    },
  };
}

async function inEtcd() {
  const { env, store, raw } = await startCalicoEtcd();
  const entries = async (prefix) => Object.entries(await raw.getAll().prefix(prefix).strings());
  const specs = async (kind, fromKey) =>
    (await entries(`/calico/ipam/v2/${kind}/`)).map(([key, value]) => ({
      ...parseJson(value, true),
      ...fromKey?.(key.split('/').slice(5)),
    }));
  return {
    env: { DATASTORE_TYPE: 'etcdv3', ...env },
    store,
    blocks: () => specs('assignment'),
    affinities: () => specs('host', ([node, , , cidr]) => ({ node, cidr: cidr.replace('-', '/') })),
    handles: () => specs('handle', ([handleID]) => ({ handleID })),
    dependants: async () =>
      (await entries('/calico/resources/')).flatMap(
        ([key]) => /(workloadendpoints|bgppeers|(felix|bgp)configurations)\/.*/.exec(key)?.[0] ?? [],
      ),
    wipe: () => raw.delete().prefix('/calico/').exec(),
    async save() {
      const saved = await entries('/calico/');
      return async () => {
        for (const [key, value] of saved) await raw.put(key).value(value);
      };
    },
  };
}

/** Each allocated address of a block, with its attribute. */
export const slotsOf = ({ cidr, allocations, attributes }) =>
  allocations.flatMap((slot, ordinal) =>
    slot === null ? [] : [[addressAt(parseNetwork(cidr), ordinal), attributes[slot]]],
  );

export const pool = (name, cidr, blockSize, rest = {}) => ({
  kind: 'IPPool',
  metadata: { name },
  spec: { cidr, blockSize, ...rest },
});

const ANNOTATIONS = {
  IPv4Address: (spec) => spec.bgp?.ipv4Address,
  IPv6Address: (spec) => spec.bgp?.ipv6Address,
  IPv4IPIPTunnelAddr: (spec) => spec.bgp?.ipv4IPIPTunnelAddr,
  IPv4VXLANTunnelAddr: (spec) => spec.ipv4VXLANTunnelAddr,
  IPv6VXLANTunnelAddr: (spec) => spec.ipv6VXLANTunnelAddr,
  IPv4WireguardInterfaceAddr: (spec) => spec.wireguard?.interfaceIPv4Address,
  Interfaces: (spec) => spec.interfaces && JSON.stringify(spec.interfaces),
};

/** `env` is for Calico's programs alone. Pawl has to find the API group for itself. */
export async function openSite(type, group = undefined, env = {}) {
  const etcd = type === 'etcdv3';
  const data = etcd ? await inEtcd() : inKubernetes(group);
  const [programs, api] = await Promise.all([
    calicoPrograms({ ...data.env, ...env }),
    chartProxy('calico-node', { calicoDatastore: type }),
  ]);
  const [ipam, cluster] = [new Ipam(data.store), new Cluster(kube)];
  await cluster.installKubeVirt();

  return {
    type,
    etcd,
    ipam,
    cluster,
    api,
    ...data,
    ...programs,
    /** Pawl, under the chart's roles. */
    installation: () => new CalicoInstallation({ ...data.env, KUBECONFIG: api.kubeconfig }),
    addresses: async () => Object.fromEntries((await data.blocks()).flatMap(slotsOf)),

    async reset(pools) {
      await Promise.all([data.wipe(), empty(Pods), empty(Nodes)]);
      await ipam.put('information', 'default', { datastoreReady: true });
      await programs.apply(pools);
    },

    /** Registers nodes as calico-node does. `spec` is the Calico Node's. */
    async addNodes(nodes) {
      for (const { name, labels, ownLabels, spec = {} } of nodes) {
        const notes = Object.entries(ANNOTATIONS).map(([key, of]) => [`projectcalico.org/${key}`, of(spec)]);
        notes.push(['projectcalico.org/labels', JSON.stringify(ownLabels)]);
        const annotations = etcd ? {} : Object.fromEntries(notes);
        await cluster.addNode(name, { labels, annotations }, { addresses: spec.addresses });
      }
      const calicoNode = ({ name, ownLabels, spec }) => ({
        kind: 'Node',
        metadata: { name, labels: ownLabels },
        spec: { ...spec, orchRefs: [{ orchestrator: 'k8s', nodeName: name }] },
      });
      if (etcd) await programs.apply(nodes.map(calicoNode));
    },

    /** Writes the WorkloadEndpoints that Calico's main plugin keeps in etcd. With CRDs the pods stand for them. */
    async addWorkloads(workloads) {
      const workload = ({ node, pod, addresses }) => ({
        kind: 'WorkloadEndpoint',
        metadata: {
          namespace: 'default',
          name: [node, 'k8s', pod, 'eth0'].map((part) => part.replaceAll('-', '--')).join('-'),
        },
        spec: {
          node,
          pod,
          orchestrator: 'k8s',
          endpoint: 'eth0',
          interfaceName: 'cali0',
          ipNetworks: addresses.map((ip) => `${ip}/${ip.includes(':') ? 128 : 32}`),
        },
      });
      if (etcd) await programs.apply(workloads.map(workload));
    },

    /** Changes whose an address is, for owners that the plugin does not allocate for, such as a tunnel. */
    async reattribute(address, changes) {
      const found = (await data.blocks()).find((block) => slotsOf(block).some(([ip]) => ip === address));
      const block = await ipam.block(found.cidr);
      Object.assign(Object.fromEntries(slotsOf(block.spec))[address], changes);
      await data.store.update('block', withSpec(block, {}));
    },
  };
}
