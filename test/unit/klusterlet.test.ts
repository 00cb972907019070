import fc from 'fast-check';
import { desiredAgents } from '../../controllers/klusterlet/domain/agents.ts';
import { whyUnsupported } from '../../controllers/klusterlet/domain/features.ts';
import { agentArgs, goDuration } from '../../controllers/klusterlet/domain/flags.ts';
import { pullPolicyOf } from '../../controllers/klusterlet/domain/images.ts';
import { ownedBy } from '../../controllers/klusterlet/domain/ownership.ts';
import { isPawls } from '../../controllers/klusterlet/domain/phase.ts';
import { desiredRbac } from '../../controllers/klusterlet/domain/rbac.ts';
import {
  ADDON_NAMESPACE,
  AGENT_NAMESPACE_LABEL,
  CREATED_BY,
  FINALIZER,
  Klusterlets,
} from '../../controllers/klusterlet/domain/resource.ts';
import {
  abandonedNamespaces,
  mayHaveLeft,
  desiredNamespaces,
  tenantOf,
} from '../../controllers/klusterlet/domain/shared.ts';
import { ClusterRoles, ServiceAccounts } from '../../domain/kubernetes.ts';
import { toApply } from '../../domain/objects.ts';
import { validated } from '../../domain/resource.ts';

fc.configureGlobal({ seed: 20_261_225, numRuns: 500 });

const klusterlet = (spec = {}, metadata = {}) => ({
  metadata: { name: 'edge', uid: 'u1', ...metadata },
  spec,
});

test.each([
  ['no spec', undefined],
  ['names that only upstream’s older CRDs accept', { namespace: 'agents', clusterName: '' }],
  ['a server with no URL', { externalServerURLs: [{ caBundle: 'YQ==' }] }],
  [
    'fields that its CRD did not default',
    { registrationConfiguration: { featureGates: [{ feature: 'A' }] }, workConfiguration: {} },
  ],
  [
    'a 64-bit integer',
    {
      registrationConfiguration: {
        addOnKubeClientRegistrationDriver: { token: { expirationSeconds: 2 ** 60 } },
      },
    },
  ],
  [
    'a mode and a driver',
    {
      deployOption: { mode: 'Hosted' },
      registrationConfiguration: { registrationDriver: { authType: 'grpc' } },
    },
  ],
  [
    'what Pawl passes on',
    {
      nodePlacement: { tolerations: [{ key: 'a', tolerationSeconds: 1 }] },
      resourceRequirement: { resourceRequirements: { limits: { cpu: 1 } } },
    },
  ],
])('a step gets a stored Klusterlet unchanged, with %s', (_, spec) =>
  expect(validated(Klusterlets, { metadata: { name: 'edge' }, spec }).spec).toEqual(spec),
);

describe('an agent’s arguments', () => {
  const full = klusterlet({
    externalServerURLs: [{ url: 'https://a' }, { url: 'https://b' }],
    registrationConfiguration: {
      featureGates: [{ feature: 'ClusterClaim' }],
      clientCertExpirationSeconds: 600,
      clusterAnnotations: {
        'agent.open-cluster-management.io/z': '1',
        other: 'x',
        'agent.open-cluster-management.io/a': '2',
      },
      clusterClaimConfiguration: { maxCustomClusterClaims: 20, reservedClusterClaimSuffixes: ['x', 'y'] },
      kubeAPIQPS: 10,
      kubeAPIBurst: 200,
    },
    workConfiguration: {
      featureGates: [{ feature: 'RawFeedbackJsonString', mode: 'Enable' }],
      kubeAPIQPS: 50,
      kubeAPIBurst: 100,
      hubKubeAPIQPS: 5,
      hubKubeAPIBurst: 6,
      statusSyncInterval: '90s',
      appliedManifestWorkEvictionGracePeriod: '5m',
    },
  });
  const flags = {
    name: '--spoke-cluster-name=c1',
    boot: '--bootstrap-kubeconfig=/spoke/bootstrap/kubeconfig',
    id: '--agent-id=u1',
    source: '--workload-source-driver=kube --workload-source-config=/spoke/hub-kubeconfig/kubeconfig',
    reg: '--feature-gates=ClusterClaim=false',
    work: '--feature-gates=RawFeedbackJsonString=true',
    urls: '--spoke-external-server-urls=https://a,https://b',
    cert: '--client-cert-expiration-seconds=600 --cluster-annotations=agent.open-cluster-management.io/a=2,agent.open-cluster-management.io/z=1',
    hub: '--hub-kube-api-qps=5 --hub-kube-api-burst=6',
    claims: '--max-custom-cluster-claims=20 --reserved-cluster-claim-suffixes=x,y',
    evict: '--appliedmanifestwork-eviction-grace-period=5m0s',
    sync: '--status-sync-interval=1m30s',
  };

  test.each([
    [
      'registration',
      '/registration agent name boot reg urls cert --kube-api-qps=10 --kube-api-burst=200 claims',
    ],
    [
      'work',
      '/work agent name source id work --terminate-on-files=/spoke/hub-kubeconfig/kubeconfig sync --kube-api-qps=50 --kube-api-burst=100 hub evict',
    ],
    [
      'singleton',
      '/registration-operator agent name boot id source work reg urls sync cert --kube-api-qps=50 --kube-api-burst=200 hub claims evict',
    ],
  ])('are in upstream’s order for %s', (kind, line) => {
    expect(agentArgs(kind, full, 'c1', 1)).toEqual(
      line.split(' ').flatMap((word) => (flags[word] ?? word).split(' ')),
    );
  });

  test('print durations as Go does', () => {
    expect(['0s', '45s', '60s', '1h', '61m5s', '1s1h'].map(goDuration)).toEqual([
      '0s',
      '45s',
      '1m0s',
      '1h0m0s',
      '1h1m5s',
      '1h0m1s',
    ]);
  });

  test('do not depend on the order of annotations', () => {
    fc.assert(
      fc.property(fc.uniqueArray(fc.string()), (keys) => {
        const render = (order) => {
          const clusterAnnotations = Object.fromEntries(
            order.map((key) => [`agent.open-cluster-management.io/${key}`, key]),
          );
          return desiredAgents(klusterlet({ registrationConfiguration: { clusterAnnotations } }), {
            replicas: 1,
          })[0].metadata;
        };
        expect(render(keys.toReversed())).toEqual(render(keys));
      }),
    );
  });
});

test('images have defaults, and placement, priority, the host alias and resources reach the pod', () => {
  const pod = (spec) =>
    desiredAgents(klusterlet({ clusterName: 'c1', ...spec }), { replicas: 1 }).map(
      ({ content }) => content.spec.template.spec,
    );
  const images = [...pod({}), ...pod({ deployOption: { mode: 'Singleton' } })].map(
    ({ containers }) => containers[0].image,
  );
  expect(images).toEqual(
    ['registration', 'work', 'registration-operator'].map(
      (name) => `quay.io/open-cluster-management/${name}:v1.3.1`,
    ),
  );

  const nodePlacement = { nodeSelector: { a: 'b' }, tolerations: [{ operator: 'Exists' }] };
  const resources = { limits: { cpu: 1 } };
  const resourceRequirement = { type: 'ResourceRequirement', resourceRequirements: resources };
  expect(
    pod({
      nodePlacement,
      resourceRequirement,
      priorityClassName: 'high',
      hubApiServerHostAlias: { ip: '192.0.2.1', hostname: 'hub' },
    })[1],
  ).toMatchObject({
    ...nodePlacement,
    priorityClassName: 'high',
    hostAliases: [{ ip: '192.0.2.1', hostnames: ['hub'] }],
    containers: [{ resources }],
  });
  expect(pod({ resourceRequirement: { type: 'BestEffort' } })[0].containers[0].resources).toBeUndefined();
});

test.each([
  [{ deployOption: { mode: 'singleton' } }, {}, 'use Default, Singleton, Hosted or SingletonHosted'],
  [{ registrationConfiguration: { registrationDriver: { authType: 'oidc' } } }, {}, 'authType is oidc'],
  [{}, { name: 'n'.repeat(64) }, 'metadata.name'],
])('%j is unsupported', (spec, metadata, message) =>
  expect(whyUnsupported(klusterlet(spec, metadata))).toContain(message),
);

test('a pull secret that someone else gave a service account is no drift', () => {
  const [{ metadata, content }] = desiredRbac(klusterlet());
  const live = [
    {
      type: ServiceAccounts,
      object: { metadata, imagePullSecrets: [{ name: 'injected' }, ...content.imagePullSecrets] },
    },
  ];
  expect(toApply(desiredRbac(klusterlet(), live).slice(0, 1), live).apply).toEqual([]);
});

test('only an object with one of our names and no other’s label may be deleted', () => {
  const role = (name, owner) => ({
    type: ClusterRoles,
    object: { metadata: { name, labels: { [CREATED_BY]: owner } } },
  });
  const name = 'open-cluster-management:edge-work:agent';
  const [ours, unlabelled] = [role(name, 'edge'), role(name, undefined)];
  expect(
    ownedBy(klusterlet(), [ours, unlabelled, role(name, 'other'), role('copied-label', 'edge')]),
  ).toEqual([ours, unlabelled]);
});

describe('shared namespaces', () => {
  const home = fc.constantFrom('x', 'y', 'operator', ADDON_NAMESPACE);
  const owner = fc.constantFrom('a', 'b', 'c');
  const anyKlusterlets = fc
    .uniqueArray(
      fc.record({ name: owner, namespace: home, deleting: fc.boolean(), suspended: fc.boolean() }),
      { minLength: 1, selector: ({ name }) => name },
    )
    .map((all) =>
      all.map(({ name, namespace, deleting, suspended }) =>
        klusterlet(
          { namespace },
          {
            name,
            deletionTimestamp: deleting ? 'now' : undefined,
            annotations: { 'pawl.dev/suspended': `${suspended}` },
          },
        ),
      ),
    );
  const anyNamespaces = fc.uniqueArray(fc.tuple(home, owner), { selector: ([name]) => name }).map((all) =>
    all.map(([name, holder]) => ({
      metadata: { name, labels: { [CREATED_BY]: holder, [AGENT_NAMESPACE_LABEL]: holder } },
    })),
  );

  test('are never deleted while a Klusterlet has a claim on them, nor is the operator’s', () => {
    let deletions = 0;
    fc.assert(
      fc.property(anyKlusterlets, anyNamespaces, (everyone, namespaces) => {
        const staying = everyone.filter(
          ({ metadata }) =>
            !metadata.deletionTimestamp || metadata.annotations['pawl.dev/suspended'] === 'true',
        );
        const claimed = ['operator', ...staying.flatMap(({ spec }) => [spec.namespace, ADDON_NAMESPACE])];
        for (const { object } of abandonedNamespaces(everyone[0], namespaces, everyone, 'operator')) {
          expect(claimed).not.toContain(object.metadata.name);
          deletions++;
        }
      }),
    );
    expect(deletions).toBeGreaterThan(20);
  });

  test('are left only where that can be told without the other Klusterlets', () => {
    const answers = new Set();
    fc.assert(
      fc.property(anyKlusterlets, anyNamespaces, (everyone, namespaces) => {
        const may = mayHaveLeft(everyone[0], namespaces);
        answers.add(may);
        if (!may) expect(abandonedNamespaces(everyone[0], namespaces, everyone, 'operator')).toEqual([]);
      }),
    );
    expect(answers.size).toBe(2);
  });

  describe('when `b` is deleted from the namespace x', () => {
    const held = { finalizers: [FINALIZER] };
    const ranIn = (namespace) => ({ status: { generations: [{ namespace }] } });
    const leaving = klusterlet({ namespace: 'x' }, { name: 'b', deletionTimestamp: 'now', ...held });
    const other = (spec, metadata) => klusterlet(spec, { name: 'a', ...metadata });

    test.each([
      [
        'it stays for agents that have yet to move out',
        [{ ...other({ namespace: 'y' }, held), ...ranIn('x') }],
        'b',
        false,
      ],
      [
        'it goes despite a refused Klusterlet that names it',
        [other({ namespace: 'x', deployOption: { mode: 'Unknown' } })],
        'b',
        true,
      ],
      ['it stays if it is a stranger’s and `b` never ran there', [], 'stranger', false],
    ])('%s', (_, others, holder, deleted) => {
      const namespace = { metadata: { name: 'x', labels: { [AGENT_NAMESPACE_LABEL]: holder } } };
      expect(abandonedNamespaces(leaving, [namespace], [leaving, ...others], 'operator')).toHaveLength(
        Number(deleted),
      );
    });
  });

  test('stop changing labels once each Klusterlet has had a pass', () => {
    fc.assert(
      fc.property(anyKlusterlets, anyNamespaces, (everyone, namespaces) => {
        const live = new Map(namespaces.map((each) => [each.metadata.name, each]));
        const tenants = everyone.flatMap((each) => tenantOf(each) ?? []);
        const round = () =>
          everyone.filter(tenantOf).map((each) => {
            for (const { metadata } of desiredNamespaces(each, [...live.values()], tenants)) {
              live.set(metadata.name, {
                metadata: {
                  name: metadata.name,
                  labels: { ...live.get(metadata.name)?.metadata.labels, ...metadata.labels },
                },
              });
            }
            return JSON.stringify([...live]);
          });
        const settled = round().at(-1);
        expect(round().filter((state) => state !== settled)).toEqual([]);
      }),
    );
  });
});

test('uninstalling takes the shared finalizer only from Klusterlets that Pawl drives', () => {
  const writtenBy = (manager) => ({
    metadata: { managedFields: [{ manager }] },
    spec: {},
  });
  expect(isPawls(writtenBy('pawl'))).toBe(true);
  expect(isPawls(writtenBy('registration-operator'))).toBe(false);
});

test.each([
  ...['a', 'a:latest', 'host:5000/a', 'a:latest@sha256:0'].map((image) => [image, 'Always']),
  ...['a:1', 'host:5000/a:1', 'a@sha256:0'].map((image) => [image, 'IfNotPresent']),
])('the image %s is pulled %s', (image, policy) => expect(pullPolicyOf(image)).toBe(policy));
