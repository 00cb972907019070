// A hosted Klusterlet's life. Its managed cluster is a second API server, whose writes are struck too.
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import tls from 'node:tls';
import { HOSTED_FINALIZER, MANAGED_KUBECONFIG } from '../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoleBindings, Namespaces, Secrets } from '../../domain/kubernetes.ts';
import { inlineKubeconfig, startApiServer, startControllers } from '../../sandbox/control-plane.ts';
import { Workspace } from '../../sandbox/workspace.ts';
import { identity } from '../support/certificates.ts';
import { chartProxy } from '../support/chart.ts';
import { CREATED_BY, Edge, HOSTED, isActive, SINGLETON_HOSTED } from '../support/klusterlet.ts';
import { apiProxy, listen } from '../support/proxies.ts';
import { kube } from '../support/stack.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';
import { contentOf, edgeNamed, lifeOf, prepareInstallation } from './klusterlet/life.ts';

const home = new Workspace();
afterAll(() => home.close());

/** A kubeconfig in a Secret must use TLS, which the proxy does not speak. */
async function kubeconfigThrough(proxy) {
  const [own, { hostname, port }] = [identity('managed.test'), new URL(proxy.server)];
  const relay = (client) => pipeline(client, connect(Number(port), hostname), client, () => client.destroy());
  const { address } = await listen(tls.createServer(own, relay));
  return inlineKubeconfig(`https://${address}`, Buffer.from(own.cert), { token: 'replaced-by-the-proxy' });
}

async function create(edge, kubeconfig) {
  await kube.apply(Namespaces, { metadata: { name: edge.name } });
  await edge.putSecret(MANAGED_KUBECONFIG, { kubeconfig });
  await edge.create(HOSTED);
}

function hostedLife(edge, managed, kubeconfig) {
  const life = lifeOf(edge, () => create(edge, kubeconfig), SINGLETON_HOSTED);
  /** Only the finalizer makes a deletion clean the managed cluster. */
  async function unguarded() {
    const before = await edge.get();
    const bindings = await managed.list(ClusterRoleBindings, { labelSelector: `${CREATED_BY}=${edge.name}` });
    const unchanged = (await edge.get())?.metadata.resourceVersion === before?.metadata.resourceVersion;
    return unchanged && bindings.length > 0 && !before?.metadata.finalizers?.includes(HOSTED_FINALIZER);
  }
  return {
    ...life,
    never: { ...life.never, 'the managed cluster has bindings that no finalizer guards': unguarded },
    async state() {
      const secrets = await kube.list(Secrets, { namespace: edge.name });
      return {
        ...(await life.state()),
        managed: [contentOf(await edge.objects(managed)), await isActive(edge.managedNamespace, managed)],
        secrets: secrets.map(({ metadata, data }) => [
          metadata.name,
          data.serviceaccount_name && atob(data.serviceaccount_name),
        ]),
      };
    },
    edits: { ...life.edits, deployOption: [{ mode: 'Hosted' }, { mode: 'Singleton' }] },
    // The kubeconfig would go with the namespace, and only the user can put that back.
    namespace: undefined,
  };
}

faultTests({
  variant: true,
  lanes: 8,
  strikes: 6,
  keyWrites: [
    { act: 'change the mode', write: /^PATCH secrets\/external-managed-kubeconfig-agent$/ },
    { act: 'change the mode', write: /^DELETE deployments\/\*-work-agent$/ },
    { act: 'delete', write: /^DELETE deployments\/\*-agent$/ },
    { act: 'delete', write: /^DELETE clusterrolebindings\/.*-work:execution-admin$/ },
  ],
  async prepare() {
    const plane = await startApiServer(home);
    await startControllers(home, plane);
    const proxy = await apiProxy(plane.admin);
    const kubeconfig = await kubeconfigThrough(proxy);
    // Pawl has no watch on the managed cluster, so only these timers show it a late write or a namespace's end.
    const installation = await prepareInstallation([
      '--klusterlet-hub-resync=20s',
      '--klusterlet-hub-recheck=3s',
    ]);
    return {
      installation,
      api: await chartProxy('klusterlet'),
      others: [{ proxy }],
      // This Klusterlet stays and owns the managed cluster's add-on namespace.
      async started() {
        const edge = new Edge(installation);
        await create(Object.assign(edge, { namespace: edge.name }), kubeconfig);
        await edge.has({ Applied: 'True KlusterletApplied' });
      },
      copy: (id) =>
        hostedLife(Object.assign(edgeNamed(installation, id), { namespace: id }), plane.kube, kubeconfig),
    };
  },
  guards: [
    {
      name: 'the uid precondition of a deletion',
      patches: WITHOUT.deletionUid,
      fault: 'late write',
      at: /: DELETE deployments\/\*-agent$/,
      caught: /the last agent/,
    },
  ],
});
