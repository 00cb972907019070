// What the API server itself refuses. No Pawl runs here.
import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { Accounts, Networks, Revisions } from '../../controllers/cluster/domain/references.ts';
import { Clusters } from '../../controllers/cluster/domain/resource.ts';
import { validated } from '../../domain/resource.ts';
import { createNamespace, kube, unique } from '../support/stack.ts';

const TYPES = { Account: Accounts, Cluster: Clusters, Network: Networks, ConfigRevision: Revisions };
const namespace = await createNamespace();
const example = (provider) =>
  parseAllDocuments(readFileSync(`examples/cluster-${provider}.yaml`, 'utf8')).map((document) =>
    document.toJS(),
  );

/** An object from the EKS example, with these fields of its spec replaced. An apply refuses unknown fields. */
function create(kind, change = {}, name = unique('x')) {
  const { spec } = example('eks').find((each) => each.kind === kind);
  const metadata = { name, namespace: TYPES[kind].namespaced ? namespace : undefined };
  return kube.apply(TYPES[kind], { metadata, spec: { ...spec, ...change } });
}

test.each(['eks', 'gke', 'kubernetes'])('the example for %s is accepted', async (provider) => {
  for (const { kind, spec } of example(provider)) {
    const metadata = { name: unique('x'), namespace: TYPES[kind].namespaced ? namespace : undefined };
    expect((await kube.apply(TYPES[kind], { metadata, spec })).spec).toMatchObject(spec);
  }
});

test('a Cluster keeps its data and has no load balancer unless it says otherwise', async () => {
  const { spec } = await create('Cluster', { service: undefined, deletionProtection: undefined });
  expect(spec).toMatchObject({
    dataRetention: 'Retain',
    service: { type: 'ClusterIP' },
    paused: false,
    deletionProtection: false,
  });
});

const tidb = { replicas: 1, cpu: 1, memory: '1Gi' };
const gke = {
  provider: 'gke',
  name: 'c',
  region: 'us-east1',
  accountRef: { name: 'a' },
  zones: [{ name: 'z' }],
};
const s3 = { location: 's3://acme/tidb', region: 'us-east-1' };
const restore = { ...s3, withoutAccounts: true };
const reuse = { name: 'old', id: '5d41402a' };
const direct = (kubernetes) => ({ networkName: undefined, kubernetes });

test.each([
  ['Cluster', { version: '8.5' }, /spec\.version/],
  ...['v5.4.3', 'v6.1.7', 'v6.5.0'].map((version) => [
    'Cluster',
    { version },
    /spec\.version.*v6\.5\.1 or later.*no password/,
  ]),
  ...['0Gi', '0.0Gi', '8'].map((memory) => ['Cluster', { tidb: { ...tidb, memory } }, /spec\.tidb\.memory/]),
  ['Cluster', { version: undefined }, /spec\.version: Required/],
  ['Cluster', { pd: { ...tidb, replicas: 2, storage: { size: '1Gi' } } }, /spec\.pd\.replicas/],
  ['Cluster', { tikv: tidb }, /spec\.tikv\.storage: Required/],
  ['Cluster', { tidb: { ...tidb, replicas: 0 } }, /spec\.tidb\.replicas/],
  ['Cluster', { tidb: { ...tidb, cpu: 'two' } }, /spec\.tidb\.cpu/],
  ['Cluster', { tidb: { ...tidb, cpu: 0 } }, /spec\.tidb\.cpu/],
  ['Cluster', { tidb: { ...tidb, memory: '8m' } }, /spec\.tidb\.memory/],
  ['Cluster', { networkName: undefined }, /exactly one of networkName and kubernetes/],
  ['Cluster', { kubernetes: gke }, /exactly one of networkName and kubernetes/],
  ['Cluster', direct({ ...gke, provider: 'aks' }), /spec\.kubernetes\.provider/],
  ['Cluster', direct({ ...gke, region: undefined }), /spec\.kubernetes\.region.*is required/],
  ['Cluster', direct({ ...gke, region: 'example.com/' }), /spec\.kubernetes\.region/],
  ['Cluster', direct({ ...gke, provider: 'eks' }), /spec\.kubernetes\.zones.*subnetId/],
  ['Cluster', direct({ ...gke, zones: [{ name: 'z' }, { name: 'z' }] }), /zones.*twice/],
  ['Cluster', { service: { type: 'Public' } }, /spec\.service\.allowedCIDRs/],
  [
    'Cluster',
    { service: { type: 'Public', allowedCIDRs: ['10.1.2.3/8'] } },
    /allowedCIDRs\[0\].*no host bits/,
  ],
  ['Cluster', { service: { type: 'Public', allowedCIDRs: ['10.0.0.0'] } }, /allowedCIDRs\[0\]/],
  ['Cluster', { backup: { location: 'acme/tidb' } }, /spec\.backup\.location/],
  ['Cluster', { backup: { ...s3, location: 's3://acme/../other' } }, /spec\.backup\.location/],
  ['Cluster', { backup: { location: 's3://acme' } }, /spec\.backup\.region.*needs region or endpoint/],
  ['Cluster', { backup: { location: 'gs://acme' } }, /spec\.backup\.projectId/],
  ['Cluster', { backup: { ...s3, schedule: '* * * * *' } }, /spec\.backup\.schedule/],
  ['Cluster', { backup: { ...s3, keepDays: 0 } }, /spec\.backup\.keepDays/],
  ['Cluster', { restore: s3 }, /spec\.restore\.passwordSecretName/],
  [
    'Cluster',
    { restore: { ...restore, pointInTime: { log: 's3://acme/log', time: 'noon' } } },
    /pointInTime\.time/,
  ],
  ['Cluster', { restore, reuse }, /both restore and reuse/],
  ['Cluster', { reuse: { ...reuse, id: 'x' } }, /spec\.reuse\.id/],
  ...['a..example', 'a.-b.example'].map((name) => [
    'Cluster',
    { tls: { dnsNames: [name] } },
    /spec\.tls\.dnsNames/,
  ]),
  ['Cluster', { tls: { secretName: 'own', dnsNames: ['a.example'] } }, /spec\.tls\.dnsNames/],
  ['Cluster', { tidb: { ...tidb, rootDiskGiB: 50 } }, /spec\.tidb\.rootDiskGiB.*needs machineType/],
  ['Account', { gcp: { projectId: 'p1' } }, /exactly one of aws and gcp/],
  ['Account', { aws: { accountId: '123', roleName: 'r' } }, /spec\.aws\.accountId/],
  ['Account', { allowedNamespaces: undefined }, /spec\.allowedNamespaces: Required/],
  ['ConfigRevision', { images: { pd: 'pingcap/pd:v8.5.2' } }, /spec\.images\.pd/],
  ['ConfigRevision', { config: { pd: '#'.repeat(70_000) } }, /spec\.config\.pd: Too long/],
])('a new %s is refused with the field named: %#', (kind, change, message) =>
  expect(create(kind, change)).rejects.toThrow(message),
);

test.each([
  ['v6.5.1', '0.5Gi', '0.50'],
  ['v6.10.0', '.25Ti', '1.5'],
  ['v10.0.0', '1048576Ki', '500m'],
  ['v6.5.10', '1073741824', '2'],
])('version %s, size %s and cpu %s are accepted', async (version, size, cpu) => {
  const tikv = { replicas: 3, cpu, memory: size, storage: { size } };
  expect((await create('Cluster', { version, tikv })).spec).toMatchObject({ version, tikv });
});

test.each(['a.b', 'x'.repeat(41)])('a Cluster cannot be named %s', (name) =>
  expect(create('Cluster', {}, name)).rejects.toThrow(/metadata\.name must be at most 40/),
);

test.each([
  ['Cluster', { version: 'v6.1.7' }, /spec\.version.*v6\.5\.1 or later/],
  ['Cluster', { networkName: 'other' }, /spec\.networkName.*cannot be changed/],
  ['Cluster', { restore }, /spec\.restore.*only be set on creation/],
  ['Cluster', { reuse }, /spec\.reuse.*cannot be changed/],
  ['Cluster', { tikv: { machineType: null } }, /spec\.tikv\.machineType.*not added or removed/],
  ['Cluster', { tikv: { storage: { className: 'fast' } } }, /storage\.className.*cannot be changed/],
  ['Cluster', { tikv: { storage: { size: '500G' } } }, /storage\.size.*can only grow/],
  ['Cluster', { encryption: { keyId: 'k' } }, /spec\.encryption\.keyId.*cannot be changed/],
  ['Cluster', { service: null }, /spec\.service\.type.*cannot be changed/],
  ['Network', { region: 'us-west-2' }, /spec.*cannot be changed/],
  ['Account', { aws: { accountId: '444455556666' } }, /spec\.aws\.accountId.*cannot be changed/],
  ['ConfigRevision', { diskType: 'io2' }, /create another ConfigRevision/],
])('an edit to a %s is refused with the field named: %j', async (kind, spec, message) => {
  const { metadata } = await create(kind);
  await expect(kube.patch(TYPES[kind], metadata, { spec })).rejects.toThrow(message);
});

test('storage may grow, in any unit', async () => {
  const { metadata } = await create('Cluster');
  const { spec } = await kube.patch(Clusters, metadata, { spec: { tikv: { storage: { size: '1Ti' } } } });
  expect(spec.tikv.storage.size).toBe('1Ti');
});

test.each(['02.5', '00.5', '0.25', '4.0', '500m'])(
  'the cpu %s, which release 0.1.0 took, is still valid',
  async (cpu) => {
    const { pd } = example('eks').find(({ kind }) => kind === 'Cluster').spec;
    expect(validated(Clusters, await create('Cluster', { pd: { ...pd, cpu } })).spec.pd.cpu).toBe(cpu);
  },
);
