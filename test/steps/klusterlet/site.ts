// A real API server that is also its own hub. It has no controller manager, so a pod becomes available, and a
// namespace finishes terminating, only when a test says so. Steps run as the chart's worker.
import { readFileSync } from 'node:fs';
import { inProcess } from '../../support/in-process.ts';
import { connect } from '../../../clients/kubernetes/client.ts';
import { loadKubeconfig } from '../../../clients/kubernetes/config.ts';
import { klusterlet } from '../../../controllers/klusterlet/controller.ts';
import { Klusterlets, PULL_SECRET } from '../../../controllers/klusterlet/domain/resource.ts';
import { Crds, Deployments, Namespaces, Secrets } from '../../../domain/kubernetes.ts';
import { inlineKubeconfig, startApiServer } from '../../../sandbox/control-plane.ts';
import { grant } from '../../../sandbox/rbac.ts';
import { installCrds } from '../../../sandbox/sandbox.ts';
import { identity } from '../../support/certificates.ts';
import { chartProxy } from '../../support/chart.ts';
import { eventually } from '../../support/eventually.ts';
import * as support from '../../support/klusterlet.ts';
import { kube as shared, unique, workspace } from '../../support/stack.ts';

export {
  ADDONS,
  BOOTSTRAP,
  CREATED_BY,
  gatesOn,
  HOSTED,
  HUB,
  SINGLETON,
  SINGLETON_HOSTED,
} from '../../support/klusterlet.ts';

const identities = Object.fromEntries(
  ['agent', 'newcomer', 'latecomer'].map((name) => [name, identity(name)]),
);
const certificates = Object.values(identities).map(({ cert }) => cert);
export const server = await startApiServer(workspace, {
  'client-ca-file': await workspace.write('clients.pem', certificates.join('')),
});

async function client(kubeconfig: string, userAgent: string) {
  const connected = connect(await loadKubeconfig({ kubeconfig }), { userAgent });
  workspace.signal.addEventListener('abort', () => connected.close());
  return connected;
}
export const kube = await client(server.kubeconfig, 'test');

export async function createNamespace(name = unique('t')) {
  await kube.create(Namespaces, { metadata: { name } });
  return name;
}

const rule = (group, resources, verbs) => ({ apiGroups: [group], resources, verbs });
export const EVERYTHING = [rule('*', ['*'], ['*'])];
// The shared sandbox has upstream's CRD if TEST_CRD_DIR is set, and otherwise Pawl's.
const { metadata, spec } = await shared.get(Crds, klusterlet.crds[0].metadata);
const [api, operatorNamespace] = await Promise.all([
  chartProxy('klusterlet', {}, server),
  createNamespace(),
  installCrds(kube, [{ metadata: { name: metadata.name }, spec }]),
  grant(kube, 'agent', EVERYTHING),
  grant(kube, 'newcomer', [
    rule('cluster.open-cluster-management.io', ['managedclusters'], ['create', 'get']),
    rule('certificates.k8s.io', ['certificatesigningrequests'], ['create', 'get', 'list', 'watch']),
  ]),
]);
export { api };
export const source = { namespace: operatorNamespace, name: PULL_SECRET };
const asWorker = await client(api.kubeconfig, 'pawl/worker');
await eventually(() => asWorker.list(Klusterlets));

export const startWorker = (settings = {}) =>
  inProcess(klusterlet, {
    kube: asWorker,
    settings: { klusterletOperatorNamespace: operatorNamespace, ...settings },
  });
const worker = await startWorker();

export const hubConfig = (user) =>
  inlineKubeconfig(server.admin.server, readFileSync(server.admin.caFile), user);
/** A hub Secret's content, as the registration agent writes it. */
export const credentials = (user) => ({
  kubeconfig: hubConfig({ 'client-certificate': 'tls.crt', 'client-key': 'tls.key' }),
  'tls.crt': identities[user].cert,
  'tls.key': identities[user].key,
});

export const isActive = (name: string) => support.isActive(name, kube);
export const refuse = (pattern: string) =>
  api.intercept(new RegExp(pattern), (request) => request.refuse(403, 'denied by policy'));

/** The requests that the worker makes during `work`, apart from the list of Suspensions that every step begins with. */
export async function requestsOf(work: () => Promise<unknown>) {
  const before = api.seen(/./).length;
  await work();
  return api
    .seen(/./)
    .slice(before)
    .filter(({ url }) => !url.includes('/suspensions'));
}
export const writesOf = async (work) => (await requestsOf(work)).filter(({ method }) => method !== 'GET');

/** Does the namespace controller's work, for the kinds that matter here. */
export async function finishTerminating(name: string, client = kube) {
  for (const type of [Secrets, Deployments])
    for (const each of await client.list(type, { namespace: name })) await client.delete(type, each.metadata);
  await client.replace(Namespaces, { ...(await client.get(Namespaces, { name })), spec: {} }, 'finalize');
}

class Edge extends support.Edge {
  kube = kube;
  #driver;

  /** From now on its passes run on a worker with these settings. */
  async under(settings) {
    this.#driver = (await startWorker(settings)).resource(Klusterlets, { name: this.name });
    return this;
  }

  get driver() {
    return (this.#driver ??= worker.resource(Klusterlets, { name: this.name }));
  }

  pass = () => this.driver.pass();

  /** Runs a pass. It runs more only if the hub is slow, or the API server has yet to load a role or a CRD. */
  has(expected) {
    return eventually(async () => (await this.pass(), this.shows(expected)));
  }

  async startPods() {
    for (const { metadata, spec } of await kube.list(Deployments, { namespace: this.namespace })) {
      const status = {
        replicas: spec.replicas,
        readyReplicas: spec.replicas,
        availableReplicas: spec.replicas,
      };
      await kube.patch(Deployments, metadata, { status }, 'status');
    }
  }

  /** Applies the spec, starts the agents' pods, and expects the hub to accept them. */
  async connects() {
    await this.pass();
    await this.startPods();
    await this.has({ Ready: 'True Connected' });
    return this;
  }

  async join(secret = credentials('agent')) {
    await this.putSecret(support.HUB, secret);
    return this.connects();
  }

  async remove() {
    await kube.delete(Klusterlets, (await this.get()).metadata);
    expect(await this.pass()).toBe('gone');
  }
}

export const edge = () => new Edge();

// Leaves nothing that a later test's Klusterlet would take into account.
afterEach(async () => {
  for (const { metadata } of await kube.list(Klusterlets)) {
    await kube.patch(Klusterlets, metadata, { metadata: { finalizers: null } });
    await kube.delete(Klusterlets, metadata);
  }
  for (const { metadata } of await kube.list(Secrets, { fieldSelector: `metadata.name=${PULL_SECRET}` }))
    await kube.delete(Secrets, metadata);
  for (const { metadata } of await kube.list(Namespaces, { labelSelector: support.CREATED_BY })) {
    if (metadata.deletionTimestamp) await finishTerminating(metadata.name);
    else await kube.patch(Namespaces, metadata, { metadata: { labels: null } });
  }
});
