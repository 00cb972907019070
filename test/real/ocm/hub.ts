// A hub: a second API server, a controller manager that signs certificates, and upstream's hub controller.
// The hub's webhooks do not run.
import { generateKeyPairSync, sign, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import selfsigned from 'selfsigned';
import { resourceType, ServiceAccounts } from '../../../domain/kubernetes.ts';
import { inlineKubeconfig, startApiServer } from '../../../sandbox/control-plane.ts';
import { findProgram } from '../../../sandbox/programs.ts';
import { grant } from '../../../sandbox/rbac.ts';
import { installCrds, NO_CLOUD } from '../../../sandbox/sandbox.ts';
import { Workspace } from '../../../sandbox/workspace.ts';
import { identity } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import { openNetwork } from '../support/network.ts';
import { real, realObjects } from '../support/programs.ts';

const clusterScoped = (version, kind) => resourceType(version, kind, `${kind.toLowerCase()}s`, 'Cluster');
const Requests = clusterScoped('certificates.k8s.io/v1', 'CertificateSigningRequest');
export const ManagedClusters = clusterScoped('cluster.open-cluster-management.io/v1', 'ManagedCluster');
export const Works = resourceType('work.open-cluster-management.io/v1', 'ManifestWork', 'manifestworks');

const home = new Workspace();
afterAll(() => home.close());

function newAuthority(name: string) {
  const pem = (type) => ({ type, format: 'pem' });
  const keyPair = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: pem('spki'),
    privateKeyEncoding: pem('pkcs1'),
  });
  const { cert } = selfsigned.generate([{ name: 'commonName', value: name }], {
    keyPair,
    algorithm: 'sha256',
    extensions: [{ name: 'basicConstraints', cA: true }],
  });
  return Promise.all([
    keyPair,
    home.write(`${name}.crt`, cert),
    home.write(`${name}.key`, keyPair.privateKey),
  ]);
}
const [keyPair, authorityFile, keyFile] = await newAuthority('hub-clients');
const [, grpcAuthorityFile, grpcKeyFile] = await newAuthority('grpc-clients');

const api = await startApiServer(home, { 'client-ca-file': authorityFile });
export const { kube: hub, admin: hubAdmin } = api;

// The add-on CRDs are templates that name a conversion webhook. With no add-ons, nothing needs converting.
const crds = realObjects('ocm-hub-crds')
  .filter(({ spec }) => /^(ManagedCluster|ManifestWork$)/.test(spec.names.kind))
  .map((crd) => ({ ...crd, spec: { ...crd.spec, conversion: undefined } }));
await installCrds(hub, crds);

const network = await openNetwork(home, [hubAdmin.server]);
network.start('signer', [
  await findProgram('kube-controller-manager'),
  `--kubeconfig=${api.kubeconfig}`,
  '--leader-elect=false',
  '--secure-port=0',
  '--controllers=csrsigning',
  `--cluster-signing-cert-file=${authorityFile}`,
  `--cluster-signing-key-file=${keyFile}`,
]);
export const hubController = network.start(
  'hub-controller',
  [
    real('ocm-registration'),
    'controller',
    `--kubeconfig=${api.kubeconfig}`,
    '--namespace=default',
    '--listen=127.0.0.1:8443',
    '--disable-leader-election',
    '--enabled-registration-drivers=csr,grpc',
    `--grpc-ca-file=${grpcAuthorityFile}`,
    `--grpc-key-file=${grpcKeyFile}`,
  ],
  { ...NO_CLOUD, TMPDIR: home.directory },
);

export const hubKubeconfig = (token: string) =>
  inlineKubeconfig(hubAdmin.server, readFileSync(hubAdmin.caFile), { token });

/** The token of a new service account that has these rules. */
export async function accountOnHub(name: string, rules: object[]) {
  await hub.create(ServiceAccounts, { metadata: { namespace: 'default', name } });
  await grant(hub, `system:serviceaccount:default:${name}`, rules);
  const path = `/api/v1/namespaces/default/serviceaccounts/${name}/token`;
  return (await hub.postPath(path, { spec: {} })).status.token;
}

const rule = (group, resource, verbs) => ({ apiGroups: [group], resources: [resource], verbs });
const bootstrapToken = await accountOnHub('bootstrap', [
  rule('certificates.k8s.io', Requests.plural, ['create', 'get', 'list', 'watch']),
  rule('cluster.open-cluster-management.io', ManagedClusters.plural, [
    'create',
    'get',
    'list',
    'watch',
    'update',
  ]),
]);
export const bootstrap = hubKubeconfig(bootstrapToken);

/** Starts the hub's gRPC server. `bootstrap` is the config.yaml with which an agent first reaches it. */
export async function startGrpcServer() {
  const { cert, key } = identity('grpc.test');
  const config = {
    tls_cert_file: await home.write('grpc.crt', cert),
    tls_key_file: await home.write('grpc.key', key),
    client_ca_file: grpcAuthorityFile,
  };
  const daemon = network.start(
    'grpc-server',
    [
      real('ocm-server'),
      'grpc',
      `--kubeconfig=${api.kubeconfig}`,
      '--namespace=default',
      '--listen=127.0.0.1:8444',
      `--server-config=${await home.write('grpc.yaml', JSON.stringify(config))}`,
    ],
    { ...NO_CLOUD, TMPDIR: home.directory },
  );
  await daemon.until(async () => daemon.output.includes('Starting gRPC server'), home.signal);
  const address = `127.0.0.1:${await network.publish(8090)}`;
  return {
    daemon,
    address,
    bootstrap: JSON.stringify({ url: address, caData: btoa(cert), token: bootstrapToken }),
  };
}

export const requestsOf = (cluster: string) =>
  hub.list(Requests, { labelSelector: `open-cluster-management.io/cluster-name=${cluster}` });

/** Waits for a request that nobody has approved. */
export function pendingRequest(cluster: string) {
  return eventually(async () => {
    const pending = (await requestsOf(cluster)).filter(({ status }) => !status.conditions);
    expect(pending).toHaveLength(1);
    return pending[0];
  }, 120_000);
}

export async function approve(cluster: string) {
  const conditions = [{ type: 'Approved', status: 'True', reason: 'ByTheTest' }];
  await hub.replace(Requests, { ...(await pendingRequest(cluster)), status: { conditions } }, 'approval');
}

export const accept = (name: string) =>
  eventually(() => hub.patch(ManagedClusters, { name }, { spec: { hubAcceptsClient: true } }));

/** The same certificate, as if the hub had issued it ten years earlier. It is still valid, but is due for renewal. */
export function aged(certificate: string) {
  const { raw, validFrom } = new X509Certificate(certificate);
  const issued = new Date(validFrom);
  const der = Buffer.from(raw);
  const digits = (date: Date) => date.toISOString().replace(/\D/g, '').slice(2, 14);
  const earlier = new Date(issued.getTime() - 3650 * 86_400_000);
  der.write(digits(earlier), der.indexOf(digits(issued)));
  // The signed part follows a header of 4 bytes, and has such a header itself. The signature comes last.
  const signature = sign('sha256', der.subarray(4, 8 + der.readUInt16BE(6)), keyPair.privateKey);
  signature.copy(der, der.length - signature.length);
  return new X509Certificate(der).toString();
}
