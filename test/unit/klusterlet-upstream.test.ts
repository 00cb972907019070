// Values that upstream's operator and agents gave in test/real, for specs that are easy to get wrong.
import { klusterlet as controller } from '../../controllers/klusterlet/controller.ts';
import { gateFlags, unknownGates, whyUnsupported } from '../../controllers/klusterlet/domain/features.ts';
import { agentArgs } from '../../controllers/klusterlet/domain/flags.ts';
import { CREATED_BY, TLS_PROFILE } from '../../controllers/klusterlet/domain/resource.ts';
import { tlsProfileChanges } from '../../controllers/klusterlet/domain/shared.ts';
import { changedNames } from '../../domain/objects.ts';

const klusterlet = (spec = {}) => ({ metadata: { name: 'edge', uid: 'u1' }, spec });
const gates = (feature, ...modes) => ({
  registrationConfiguration: { featureGates: modes.map((mode) => ({ feature, mode })) },
});

test('each mention of a gate that departs from the default is a flag', () => {
  const flags = (...modes) => gateFlags(gates('ClusterClaim', ...modes), 'registrationConfiguration');
  const off = '--feature-gates=ClusterClaim=false';
  expect([flags('Disable', 'Enable'), flags('Disable', 'Disable')]).toEqual([[off], [off, off]]);
  expect(whyUnsupported(klusterlet(gates('MultipleHubs', 'Enable', 'Disable')))).toContain('MultipleHubs');
});

test('NetworkPolicies is a known gate that no agent is told of', () => {
  const spec = gates('NetworkPolicies', 'Enable');
  expect([unknownGates(spec), gateFlags(spec, 'registrationConfiguration')]).toEqual([[], []]);
  expect(unknownGates({ workConfiguration: spec.registrationConfiguration })).toHaveLength(1);
});

test.each([
  [999_999, '999999'],
  [1_000_000, '1e+06'],
  [2 ** 31 - 1, '2.1474836e+09'],
])('a rate of %d is printed as %s, and a burst in full', (rate, printed) => {
  const workConfiguration = { kubeAPIQPS: rate, hubKubeAPIQPS: rate, hubKubeAPIBurst: rate };
  expect(agentArgs('work', klusterlet({ workConfiguration }), 'c1', 3).slice(-3)).toEqual([
    `--kube-api-qps=${printed}`,
    `--hub-kube-api-qps=${printed}`,
    `--hub-kube-api-burst=${rate}`,
  ]);
});

test.each(['appliedManifestWorkEvictionGracePeriod', 'statusSyncInterval'])(
  'a %s that is too long for Go is refused, and does not become 0s',
  (field) => {
    const problem = (text) => whyUnsupported(klusterlet({ workConfiguration: { [field]: text } }));
    expect(['0s', '2562047h', '9999999h'].map(problem)).toEqual([
      undefined,
      undefined,
      expect.stringContaining(field),
    ]);
  },
);

test('the CRD refuses what an agent’s flags cannot hold', () => {
  const { spec } = controller.crds[0].spec.versions[0].schema.openAPIV3Schema.properties;
  expect(spec.properties.registrationConfiguration.properties).toMatchObject({
    clientCertExpirationSeconds: { format: 'int32' },
    addOnKubeClientRegistrationDriver: { properties: { authType: { enum: ['csr', 'token'] } } },
  });
});

test('the TLS profile is copied where it differs, and without a source only labelled copies go', () => {
  const profile = (namespace, min, owner = undefined) => ({
    metadata: { namespace, name: TLS_PROFILE, labels: { [CREATED_BY]: owner } },
    data: { min },
  });
  const copies = [profile('same', '3', 'other'), profile('stale', '2', 'edge'), profile('own', '1')];
  function changed(profiles) {
    const namespaces = ['source', 'same', 'stale', 'own', 'new'];
    const changes = tlsProfileChanges(klusterlet(), namespaces, profiles, 'source', [
      { name: 'other', labels: { [CREATED_BY]: 'other' } },
    ]);
    return [changes.remove.length, ...changedNames(changes).map((name) => /\w+(?=\/)/.exec(name)[0])];
  }
  expect(changed([profile('source', '3'), ...copies])).toEqual([0, 'stale', 'own', 'new']);
  expect(changed(copies)).toEqual([2, 'same', 'stale']);
});
