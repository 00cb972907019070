import { readFileSync, writeFileSync } from 'node:fs';
import selfsigned from 'selfsigned';
import { PULL_SECRET } from '../../../controllers/klusterlet/domain/resource.ts';
import { inlineKubeconfig, startApiServer } from '../../../sandbox/control-plane.ts';
import { grant } from '../../../sandbox/rbac.ts';
import { chartProxy } from '../../support/chart.ts';
import { Edge } from '../../support/klusterlet.ts';
import { Installation } from '../../support/pawl.ts';
import { createNamespace, workspace } from '../../support/stack.ts';

export const ADDONS = 'open-cluster-management-agent-addon';
export const [HUB, BOOTSTRAP] = ['hub-kubeconfig-secret', 'bootstrap-hub-kubeconfig'];
export const SINGLETON = { deployOption: { mode: 'Singleton' } };

// The hub is a second real API server, which knows its users by their certificates.
const identities = Object.fromEntries(
  ['agent', 'newcomer', 'latecomer'].map((value) => {
    const { cert, private: key } = selfsigned.generate([{ name: 'commonName', value }], {
      keySize: 2048,
      algorithm: 'sha256',
    });
    return [value, { 'tls.crt': cert, 'tls.key': key }];
  }),
);
writeFileSync(
  workspace.path('clients.pem'),
  Object.values(identities)
    .map((each) => each['tls.crt'])
    .join(''),
);
export const hub = await startApiServer(workspace, { 'client-ca-file': workspace.path('clients.pem') });
const rule = (group, resources, verbs) => ({ apiGroups: [group], resources, verbs });
export const EVERYTHING = [rule('*', ['*'], ['*'])];
await grant(hub.kube, 'agent', EVERYTHING);
await grant(hub.kube, 'newcomer', [
  rule('cluster.open-cluster-management.io', ['managedclusters'], ['create', 'get']),
  rule('certificates.k8s.io', ['certificatesigningrequests'], ['create', 'get', 'list', 'watch']),
]);
export const hubConfig = (user) => inlineKubeconfig(hub.admin.server, readFileSync(hub.admin.caFile), user);
/** As the registration agent writes it. */
export const credentials = (user) => ({
  kubeconfig: hubConfig({ 'client-certificate': 'tls.crt', 'client-key': 'tls.key' }),
  ...identities[user],
});

export const source = { namespace: await createNamespace(), name: PULL_SECRET };
export const api = await chartProxy('klusterlet');
export const installation = new Installation(
  [`--klusterlet-operator-namespace=${source.namespace}`, '--klusterlet-hub-recheck=1s'],
  {
    KUBECONFIG: api.kubeconfig,
  },
);
installation.controller = 'klusterlet';
const [worker, watcher] = await Promise.all([installation.start('worker'), installation.start('watcher')]);
export const processes = { worker, watcher };
export const edge = () => new Edge(installation);
export const refuse = (pattern, message = 'denied by policy') =>
  api.intercept(new RegExp(pattern), (request) => request.refuse(403, message));
