// The decisions about hosted agents, registration drivers, several hubs and the TLS profile.
import fc from 'fast-check';
import { departureOf, SILENT_SINCE } from '../../controllers/klusterlet/domain/contact.ts';
import { accountAnnotations } from '../../controllers/klusterlet/domain/drivers.ts';
import { whyUnsupported } from '../../controllers/klusterlet/domain/features.ts';
import { dueKubeconfigs, withToken } from '../../controllers/klusterlet/domain/kubeconfigs.ts';
import { labelsOf } from '../../controllers/klusterlet/domain/labels.ts';
import { leftNamespaces } from '../../controllers/klusterlet/domain/managed.ts';
import { desiredRbac, managedRbac } from '../../controllers/klusterlet/domain/rbac.ts';
import {
  ADDON_NAMESPACE,
  AGENT_NAMESPACE_LABEL,
  CREATED_BY,
  HOSTED_FINALIZER,
} from '../../controllers/klusterlet/domain/resource.ts';
import { abandonedNamespaces } from '../../controllers/klusterlet/domain/shared.ts';
import { tlsFlags } from '../../controllers/klusterlet/domain/tls.ts';
import { Secrets } from '../../domain/kubernetes.ts';

fc.configureGlobal({ seed: 20_261_231, numRuns: 300 });

const hosted = (spec = {}, metadata = {}) => ({
  metadata: { name: 'edge', uid: 'u1', ...metadata },
  spec: { deployOption: { mode: 'SingletonHosted' }, ...spec },
});
const driver = (authType, awsIrsa = undefined) => ({ registrationDriver: { authType, awsIrsa } });
const hubs = (...names) => ({
  featureGates: [{ feature: 'MultipleHubs', mode: 'Enable' }],
  bootstrapKubeConfigs: {
    type: 'LocalSecrets',
    localSecretsConfig: { kubeConfigSecrets: names.map((name) => ({ name })) },
  },
});
const ARNS = {
  hubClusterArn: 'arn:aws:eks:us-west-2:123456789012:cluster/hub-cluster1',
  managedClusterArn: 'arn:aws:eks:us-west-2:210987654321:cluster/managed-cluster1',
};

test.each([
  [driver('awsirsa'), 'awsIrsa.hubClusterArn'],
  [driver('awsirsa', { ...ARNS, managedClusterArn: 'edge' }), 'awsIrsa.managedClusterArn'],
  [hubs('only'), 'list 2 to 32 Secrets'],
  [hubs(...Array.from({ length: 33 }, (_, index) => `h${index}`)), 'list 2 to 32 Secrets'],
  [hubs('a', 'a'), 'lists "a"'],
  [hubs('a', '../b'), 'lists "../b"'],
  [hubs('a', 'config'), 'lists "config"'],
  [{ ...hubs('a', 'b'), ...driver('grpc') }, 'no Secret named bootstrap'],
])('bad registration settings are refused: %#', (registrationConfiguration, message) =>
  expect(whyUnsupported(hosted({ registrationConfiguration }))).toContain(message),
);

test.each(['default', 'kube-system', 'a.b'])('hosted agents may not have the namespace %s', (name) =>
  expect(whyUnsupported(hosted({}, { name }))).toContain('metadata.name'),
);

test('installed agents are not turned to another cluster', () => {
  const ranIn = (namespace) => ({ ...hosted(), status: { generations: [{ namespace }] } });
  expect(whyUnsupported(ranIn('edge'))).toBeUndefined();
  expect(whyUnsupported(ranIn('agents'))).toContain('set it back to Default or Singleton');
  expect(whyUnsupported(hosted({ deployOption: {} }, { finalizers: [HOSTED_FINALIZER] }))).toContain(
    'set it back to Hosted',
  );
});

test('the IAM role is the managed cluster’s, named by a hash of both clusters', () =>
  expect(accountAnnotations({ registrationConfiguration: driver('awsirsa', ARNS) })).toEqual({
    'eks.amazonaws.com/role-arn':
      'arn:aws:iam::210987654321:role/ocm-managed-cluster-163c01a6d629ea68c22a43d4138bcc77',
  }));

test('the hosting cluster gets no role that lets an agent manage it', () => {
  const roles = (objects) => objects.flatMap(({ content }) => content.roleRef?.name ?? []);
  expect(roles(desiredRbac(hosted())).filter((name) => !name.includes(':management:'))).toEqual([]);
  expect(roles(managedRbac(hosted()))).toContain('admin');
});

test('reserved labels are not synced', () => {
  const labels = {
    team: 'a',
    app: 'b',
    [CREATED_BY]: 'c',
    [AGENT_NAMESPACE_LABEL]: 'd',
    'pawl.dev/owner': 'e',
  };
  const under = (syncLabels) => labelsOf({ ...hosted({}, { labels }), options: { syncLabels } });
  expect([under(true), under(false)]).toEqual([
    { team: 'a', [CREATED_BY]: 'edge' },
    { [CREATED_BY]: 'edge' },
  ]);
});

describe('an agent’s kubeconfig', () => {
  const accounts = [{ object: { metadata: { name: 'edge-work-sa', uid: 'sa1' } } }];
  const address = { server: 'https://a' };
  const due = (secrets, now, other = {}) =>
    dueKubeconfigs(hosted(), { address, accounts, secrets, ...other }, now).apply;
  function issued(at, life) {
    const token = `h.${Buffer.from(JSON.stringify({ iat: at })).toString('base64url')}.s`;
    const { metadata, content } = withToken(
      due([], 0)[0].desired,
      token,
      new Date((at + life) * 1000).toISOString(),
    );
    return [{ type: Secrets, object: { metadata, ...content } }];
  }

  test('is renewed in the last fifth of its token’s life, however long the server made that', () => {
    const [times, lives] = [fc.integer({ min: 1e9, max: 2e9 }), fc.integer({ min: 600, max: 4e7 })];
    fc.assert(
      fc.property(times, lives, (at, life) => {
        const after = (share) => due(issued(at, life), (at + life * share) * 1000).length;
        expect([0, 0.79, 0.81, 2].map(after)).toEqual([0, 0, 1, 1]);
      }),
    );
  });

  test('is renewed for another address or account, and is kept if its token never expires', () => {
    const secrets = issued(1e9, 3600);
    expect(due(secrets, 1e12, { address: { server: 'https://b' } })).toHaveLength(1);
    expect(due(secrets, 1e12, { accounts: [] })).toHaveLength(1);
    delete secrets[0].object.data.expiration;
    expect(due(secrets, 9e12)).toEqual([]);
  });

  test('verifies the server unless the user’s own kubeconfig does not', () => {
    const text = (given) => atob(due([], 0, { address: given })[0].desired.content.data.kubeconfig);
    expect(text(address)).not.toContain('insecure');
    expect(text({ ...address, 'insecure-skip-tls-verify': true })).toContain(
      'insecure-skip-tls-verify: true',
    );
  });
});

test('a deletion abandons its managed cluster exactly when that has been silent at every check for the timeout', () => {
  const [DELETED, TIMEOUT] = [Date.parse('2026-01-01T00:00:00Z'), 300_000];
  const result = fc.constantFrom('Silent', 'Silent', 'Silent', 'Refusing', 'NoKubeconfig');
  const checks = fc.array(fc.tuple(result, fc.integer({ min: 0, max: 200 })));
  let abandoned = 0;
  fc.assert(
    fc.property(checks, fc.constantFrom(undefined, 'soon', '2020-01-01T00:00:00Z'), (history, copied) => {
      const annotations = { [SILENT_SINCE]: copied };
      const k = hosted({}, { annotations, deletionTimestamp: new Date(DELETED).toISOString() });
      let [now, silentSince] = [DELETED, undefined];
      for (const [result, seconds] of history) {
        now += seconds * 1000;
        silentSince = result === 'Silent' ? (silentSince ?? now) : undefined;
        const next = () => departureOf(k, { result, message: '' }, now, TIMEOUT);
        if (next().action === 'note') annotations[SILENT_SINCE] = next().since ?? undefined;
        expect(next().action).toBe(now - silentSince >= TIMEOUT ? 'abandon' : 'wait');
        if (next().action === 'abandon') return void abandoned++;
      }
    }),
  );
  expect(abandoned).toBeGreaterThan(20);
});

test('no namespace of a managed cluster is deleted while it is wanted, or another Klusterlet uses it', () => {
  const [name, owner] = [
    fc.constantFrom('x', 'y', 'operator', ADDON_NAMESPACE),
    fc.constantFrom('edge', 'other'),
  ];
  const placed = fc.uniqueArray(fc.tuple(name, owner), { selector: ([each]) => each });
  let deletions = 0;
  fc.assert(
    fc.property(placed, placed, fc.boolean(), (held, used, deleting) => {
      const namespaces = held.map(([name, by]) => ({
        metadata: { name, labels: { [AGENT_NAMESPACE_LABEL]: by } },
      }));
      const accounts = used.map(([namespace, by]) => ({
        metadata: { namespace, labels: { [CREATED_BY]: by } },
      }));
      const k = hosted({ namespace: 'x' }, { deletionTimestamp: deleting ? 'now' : undefined });
      const others = [...held, ...used]
        .filter(([, by]) => by === 'other')
        .flatMap(([each]) => [each, ADDON_NAMESPACE]);
      const kept = ['operator', ...others, ...(deleting ? [] : ['x', ADDON_NAMESPACE])];
      for (const { object } of leftNamespaces(k, { namespaces, accounts }, 'operator')) {
        expect(kept).not.toContain(object.metadata.name);
        deletions++;
      }
    }),
  );
  expect(deletions).toBeGreaterThan(20);
});

test('the TLS profile becomes flags that an agent accepts, or an error that names the field', () => {
  const flags = (data) => tlsFlags({ metadata: { namespace: 'ocm', name: 'profile' }, data });
  const suite = 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256';
  expect(flags({ cipherSuites: ` ${suite}, DHE-RSA-AES128-SHA,` })).toEqual([
    '--tls-min-version=VersionTLS12',
    `--tls-cipher-suites=${suite}`,
  ]);
  expect(() => flags({ minTLSVersion: '1.3' })).toThrow('ConfigMap ocm/profile: minTLSVersion');
  expect(() => flags({ cipherSuites: 'DHE-RSA-AES128-SHA' })).toThrow('cipherSuites');
});

test('a deletion leaves the namespaces of a hosted namesake that manages the hosting cluster', () => {
  const k = hosted({}, { deletionTimestamp: 'now' });
  const labels = { [CREATED_BY]: 'edge', [AGENT_NAMESPACE_LABEL]: 'edge' };
  const present = ['edge', 'open-cluster-management-edge', ADDON_NAMESPACE].map((name) => ({
    metadata: { name, labels },
  }));
  expect(abandonedNamespaces(k, present, [k], 'operator').map(({ object }) => object.metadata.name)).toEqual([
    'edge',
  ]);
});
