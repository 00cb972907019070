// What makes a lost node's cleanup cheap on Calico's CRDs, and that it stays safe.
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { Ipam, tunnelOwner } from './calico.ts';
import { apiProxy } from './proxies.ts';
import { connectKube } from './stack.ts';

export function lostNodeSuite({ store, kube }, admin, cluster, setUp) {
  const ipam = new Ipam(store);

  test('a wrong forecast of a deserted node frees nothing that is in use', async () => {
    const { node, context, cidr, prefix, owner, addBlock, pass } = await setUp({ exists: false });
    await cluster.addPod(`${node}-web`, node, `${prefix}.0`);
    await addBlock(cidr, [owner('web'), owner('old'), tunnelOwner(node)]);
    const reporting = { ...context, settings: { ...context.settings, calicoReportOnly: true } };
    expect(await pass(reporting, 'deserted')).toEqual(await pass(reporting));

    expect(await pass(context, 'deserted')).toMatchObject({ state: 'Waiting', cause: 'AddressesHeld' });
    expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`, `${prefix}.2`]);
    expect((await ipam.handle(`${node}-web`)).spec.block).toEqual({ [cidr]: 1 });
  });

  test('each pod of a deserted node costs a read of the pod, and a read and a deletion of its handle', async () => {
    const { context, cidr, owner, addBlock, pass } = await setUp({ exists: false });
    const api = await apiProxy(admin);
    const counted = await connectKube(api.kubeconfig);
    await addBlock(cidr, ['a', 'b', 'c', 'd'].map(owner));
    await pass({ ...context, kube: counted, store: new KubernetesDatastore(counted) }, 'deserted');
    const patterns = [/\/pods/, /^GET .*ipamhandles/, /^DELETE .*ipamhandles/, /^PUT .*ipamhandles/];
    expect(patterns.map((pattern) => api.seen(pattern).length)).toEqual([4, 4, 4, 0]);
    expect(await ipam.block(cidr)).toBeUndefined();
  });

  test('a handle that a finalizer keeps is flagged, so that the CNI does not use it again', async () => {
    const key = { name: 'finalized' };
    const stored = await ipam.put('handle', key.name, { block: {} }, { finalizers: ['example.com/keep'] });
    await store.delete('handle', stored);
    expect((await ipam.handle(key.name)).spec.deleted).toBe(true);
    await kube.patch(CRDS.handle, key, { metadata: { finalizers: null } });
    expect(await ipam.handle(key.name)).toBeUndefined();
  });
}
