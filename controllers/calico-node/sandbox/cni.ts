/** Gives addresses to the sandbox's pods, as Calico would. It does nothing until a pod has `CNI_LABEL`. */
import PQueue from 'p-queue';
import { Pods, type Kube, type Pod } from 'pawl';
import { react } from 'pawl/testing';
import { Conflict, type Datastore } from '../clients/datastore.ts';
import { KubernetesDatastore } from '../clients/kubernetes-datastore.ts';
import { DEFAULT } from '../domain/resource.ts';
import { SimulatedIpam } from './ipam.ts';

/** A pod with this label gets an address. If its value is `leak`, the address is never given back. */
export const CNI_LABEL = 'sandbox.pawl.dev/cni';

/** Creates the objects that Calico creates when it starts. */
async function install(store: Datastore): Promise<void> {
  const specs = { information: { datastoreReady: true }, pool: { cidr: '10.244.0.0/16', blockSize: 26 } };
  for (const kind of ['information', 'pool'] as const) {
    await store.create(kind, { metadata: { name: DEFAULT }, spec: specs[kind] }).catch((error: unknown) => {
      if (!(error instanceof Conflict)) throw error;
    });
  }
}

/** Runs until `signal` aborts. */
export function runCni(client: Kube, signal: AbortSignal): Promise<void> {
  const kube = client.withSignal(signal);
  const store = new KubernetesDatastore(kube);
  const ipam = new SimulatedIpam(store);
  const queue = new PQueue({ concurrency: 1 });
  const [nodes, plugged] = [new Map<string, number>(), new Set<string>()];
  const handleOf = ({ metadata }: Pod): string => `k8s-pod-network.${metadata.uid}`;

  async function plug(pod: Pod, node: string): Promise<void> {
    const { namespace = '', name } = pod.metadata;
    if (nodes.size === 0) await install(store);
    nodes.set(node, nodes.get(node) ?? nodes.size + 1);
    const cidr = `10.244.${nodes.get(node) ?? 0}.0/26`;
    const ip = await ipam.assign({ cidr, handle: handleOf(pod), secondary: { node, namespace, pod: name } });
    if (ip) await kube.patch(Pods, pod.metadata, { status: { podIP: ip, podIPs: [{ ip }] } }, 'status');
  }

  function change(pod: Pod, deleted: boolean): void {
    const { uid, labels } = pod.metadata;
    const node = pod.spec.nodeName;
    // A call that fails can leak an address, as with the real plugin.
    const run = (work: () => Promise<void>): void => void queue.add(work).catch(() => undefined);
    if (deleted) {
      if (plugged.delete(uid) && labels?.[CNI_LABEL] !== 'leak') run(() => ipam.release(handleOf(pod)));
    } else if (node && !plugged.has(uid)) {
      plugged.add(uid);
      if (!pod.status || !('podIP' in pod.status)) run(() => plug(pod, node));
    }
  }

  return react(kube, Pods, { labelSelector: CNI_LABEL, signal }, change, () => plugged.clear());
}
