// The scenario of calico-node, in either group of Calico's CRDs.
import {
  KubernetesDatastore,
  resourceOf,
} from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { blockName, NATIVE } from '../../controllers/calico-node/domain/resource.ts';
import { Nodes, Pods } from '../../domain/kubernetes.ts';
import { SimulatedIpam } from '../../controllers/calico-node/sandbox/ipam.ts';
import { Ipam, machineOwner } from '../support/calico.ts';
import { CalicoInstallation, Cluster } from '../support/calico-stack.ts';
import { chartProxy } from '../support/chart.ts';
import { deleteIfPresent } from '../support/objects.ts';
import { createNamespace, kube } from '../support/stack.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';

const NODE = { leakGracePeriod: '1s', hostEndpoint: { autoCreate: 'Enabled' } };
const controllers = (changes) => ({ node: { ...NODE, ...changes } });
const withTemplate = (template) =>
  controllers({ hostEndpoint: { autoCreate: 'Enabled', templates: [template] } });

let networks = 0;

/** A node whose CNI never gives anything back. */
async function stage(store, cluster, node) {
  const [ipam, cni] = [new Ipam(store), new SimulatedIpam(store)];
  const cidr = `10.${100 + (++networks >> 8)}.${networks & 255}.0/29`;
  const machine = machineOwner(node, `${node}-vm`, cluster.namespace);
  const handles = [
    ...['tunnel', 'web-1', 'db-1', 'db-2'].map((each) => `${node}-${each}`),
    machine.handle_id,
  ];
  /** By handle. An address is added once it is allocated, and taken out before its owner is deleted. */
  const live = new Map();

  async function plug(handle, owner) {
    const address = await cni.assign({ cidr, handle, secondary: { node, ...owner } });
    live.set(handle, { address });
    return address;
  }
  async function start(name, sandbox) {
    const pod = `${node}-${name}`;
    await cluster.addPod(pod, node);
    await cluster.report(pod, await plug(`${pod}-${sandbox}`, { namespace: cluster.namespace, pod }));
  }
  async function lose(name) {
    for (const handle of live.keys()) if (handle.startsWith(`${node}-${name}`)) live.delete(handle);
    const pod = await kube.get(Pods, { namespace: cluster.namespace, name: `${node}-${name}` });
    if (pod) await kube.delete(Pods, pod.metadata, 0);
  }
  async function remove() {
    live.clear();
    await Promise.all(['web', 'db'].map(lose));
    await cluster.removeMachine(`${node}-vm`);
    await deleteIfPresent(Nodes, { name: node });
  }

  /** The handle of each slot. */
  const slots = async () =>
    ((spec) => spec?.allocations.map((index) => spec.attributes[index]?.handle_id))(
      (await ipam.block(cidr))?.spec,
    );
  const endpoint = (name = node) => store.get('endpoint', `${name}-auto-hep`);

  return {
    resource: { type: Nodes, key: { name: node } },
    configuration: { type: resourceOf('configuration', store.group), key: { name: 'default' } },
    workflows: [`caliconode/${node}`],
    aliases: () => [blockName('kubernetes', cidr)],
    acts: [
      {
        name: 'add a node with two pods and a virtual machine',
        async do() {
          await cluster.addNode(node, { annotations: { 'projectcalico.org/IPv4Address': '192.168.0.5/24' } });
          await plug(handles[0], { type: 'vxlanTunnelAddress' });
          await start('web', 1);
          await start('db', 1);
          await cluster.addMachine(`${node}-vm`);
          await plug(machine.handle_id, machine.secondary);
        },
        done: async () => expect(await endpoint()).toBeDefined(),
      },
      {
        name: 'replace a pod under the same name',
        do: () => lose('db').then(() => start('db', 2)),
        done: async () => expect(await slots()).not.toContain(`${node}-db-1`),
      },
    ],
    removal: { name: 'lose the node', do: remove, done: async () => expect(await slots()).toBeUndefined() },
    // A freed address does not come back, so asking now and then misses nothing.
    never: {
      async 'an address in use is freed'() {
        const before = [...live];
        const held = await slots();
        return before
          .filter(([handle, use]) => live.get(handle) === use && !held?.includes(handle))
          .map(([handle, { address }]) => `${address} was freed while ${handle} used it`);
      },
    },
    backUp() {
      const before = [...live];
      return () => (live.clear(), before.forEach(([handle, use]) => live.set(handle, use)));
    },
    async state() {
      const [affinity, main, templated, ...stored] = await Promise.all([
        ...[ipam.affinity(node, cidr), endpoint(), endpoint(`${node}-lan`)],
        ...handles.map(ipam.handle),
      ]);
      return {
        slots: await slots(),
        handles: stored.map((handle) => handle && Object.values(handle.spec.block)),
        affinity: affinity && [affinity.spec.state, affinity.spec.deleted],
        endpoints: [main?.spec, templated?.spec],
      };
    },
    edits: {
      controllers: [
        controllers({ leakGracePeriod: '0s' }),
        withTemplate({ generateName: 'lan', interfaceCIDRs: ['192.168.0.0/16'] }),
        controllers({ hostEndpoint: { autoCreate: 'Disabled' } }),
        {},
      ],
    },
    bad: [
      { controllers: controllers({ leakGracePeriod: 'soon', hostEndpoint: { autoCreate: 'Perhaps' } }) },
      { controllers: withTemplate({ generateName: 'lan', nodeSelector: 'rack =' }) },
    ],
    close: remove,
  };
}

export const calicoFaultTests = (group) =>
  faultTests({
    variant: group === NATIVE,
    lanes: 16,
    keyWrites: [
      { act: 'replace a pod under the same name', write: /^PUT ipamblocks\// },
      { act: 'lose the node', write: /^PUT ipamblocks\// },
      { act: 'lose the node', write: /^DELETE ipamblocks\// },
    ],
    async prepare() {
      const store = new KubernetesDatastore(kube, false, group);
      const ipam = new Ipam(store);
      const cluster = new Cluster(kube, await createNamespace());
      await cluster.installKubeVirt();
      await ipam.put('information', 'default', { datastoreReady: true });
      await ipam.put('configuration', 'default', { controllers: controllers() });
      return {
        installation: new CalicoInstallation({}),
        api: await chartProxy('calico-node'),
        copy: (id) => stage(store, cluster, id),
      };
    },
    guards: [
      {
        name: 'the preconditions of a block’s deletion',
        patches: WITHOUT.blockPreconditions,
        fault: 'late write',
        at: /: DELETE ipamblocks/,
        caught: /was freed while/,
      },
    ],
  });
