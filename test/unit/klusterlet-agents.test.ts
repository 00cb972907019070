// What the real agents need: readable objects, credentials that they accept, and a release that stays put.
import fc from 'fast-check';
import selfsigned from 'selfsigned';
import { standInCrd } from '../../domain/crd.ts';
import {
  AGENT_CRDS,
  AppliedWorks,
  ClusterClaims,
  kindsReadBy,
  whyUnreadable,
} from '../../controllers/klusterlet/domain/agent-crds.ts';
import { desiredAgents } from '../../controllers/klusterlet/domain/agents.ts';
import { whyAnothers, whyOtherHub } from '../../controllers/klusterlet/domain/credentials.ts';
import { fingerprint } from '../../controllers/klusterlet/domain/digest.ts';
import { whyUnsupported } from '../../controllers/klusterlet/domain/features.ts';
import { carriedNames, carriedSecrets } from '../../controllers/klusterlet/domain/handover.ts';
import { firstRelease, lacksRelease } from '../../controllers/klusterlet/domain/images.ts';
import {
  CREATED_BY,
  HUB_SECRET,
  PULL_SECRET,
  RELEASE,
} from '../../controllers/klusterlet/domain/resource.ts';
import { agentHealth, firstProblem } from '../../controllers/klusterlet/domain/status.ts';
import { claimContent } from '../../domain/objects.ts';

fc.configureGlobal({ seed: 20_261_230, numRuns: 300 });

const SINGLETON = { deployOption: { mode: 'Singleton' } };
const klusterlet = (spec = {}, metadata = {}) => ({
  metadata: { name: 'edge', uid: 'u1', ...metadata },
  spec,
});

describe('the agents’ CRDs', () => {
  const [, claims] = AGENT_CRDS;
  const [bare, typed] = [standInCrd(ClusterClaims).spec, claims.content.spec];
  const wrote = (manager) => ({ manager, fieldsV1: { 'f:spec': { 'f:versions': {} } } });
  const labelled = (manager) => ({ manager, fieldsV1: { 'f:metadata': { 'f:labels': {} } } });

  test.each([
    ['Pawl’s without a schema is replaced', bare, [wrote('pawl'), labelled('argocd')], false],
    ['another’s without a schema stays', bare, [wrote('kubectl'), labelled('pawl')], true],
    ['one of unknown origin stays', bare, undefined, true],
    ['one with a schema stays', typed, [wrote('pawl')], true],
  ])('%s', (_, spec, managedFields, stays) =>
    expect(claims.contentMatches({ metadata: { managedFields }, spec })).toBe(stays),
  );

  test('a claim is readable exactly when its value is text or null', () => {
    fc.assert(
      fc.property(fc.jsonValue(), (value) => {
        const problem = whyUnreadable(ClusterClaims, { metadata: { name: 'c' }, spec: { value, other: 1 } });
        const readable = value === null || typeof value === 'string';
        expect(problem).toBe(readable ? undefined : 'ClusterClaim c (spec.value must be a string)');
      }),
    );
  });

  test.each([
    [{ spec: [] }, 'spec must be an object'],
    [{ status: { appliedResources: {} } }, 'status.appliedResources must be a list'],
    [{ status: { appliedResources: [{}, { uid: 1 }] } }, 'status.appliedResources.1.uid must be a string'],
    [{ status: { evictionStartTime: '2026-01-02' } }, 'status.evictionStartTime must be an RFC 3339 time'],
  ])('the work %j is unreadable', (fields, problem) =>
    expect(whyUnreadable(AppliedWorks, { metadata: { name: 'w' }, ...fields })).toContain(problem),
  );

  test('the start of 1970 is a time like any other', () => {
    const status = { evictionStartTime: '1970-01-01T00:00:00Z' };
    expect(whyUnreadable(AppliedWorks, { metadata: { name: 'w' }, status })).toBeUndefined();
  });

  test('claims do not matter to agents that have their gate off', () => {
    const registrationConfiguration = { featureGates: [{ feature: 'ClusterClaim', mode: 'Disable' }] };
    expect(kindsReadBy(klusterlet({ registrationConfiguration }))).toEqual([AppliedWorks]);
  });
});

describe('the hub Secret', () => {
  const { cert } = selfsigned.generate([
    { name: 'organizationName', value: 'system:open-cluster-management:c1' },
    { name: 'commonName', value: 'system:open-cluster-management:c1:abcde' },
  ]);
  const issued = { 'tls.crt': cert, 'cluster-name': 'c1', 'agent-name': 'abcde' };

  test.each([
    ['suits a registration agent', {}, issued, undefined],
    ['does not suit a Singleton', SINGLETON, issued, 'was issued to agent abcde, not u1'],
    [
      'is judged by its certificate',
      SINGLETON,
      { ...issued, 'agent-name': 'u1' },
      'was issued to agent abcde, not u1',
    ],
    ['is judged by its keys without one', SINGLETON, { 'agent-name': 'x' }, 'was issued to agent x, not u1'],
    ['suits the Singleton that wrote it', SINGLETON, { 'agent-name': 'u1' }, undefined],
    ['does not suit a renamed cluster', { clusterName: 'c2' }, issued, 'was issued to cluster c1, not c2'],
    ['is left to the hub if no agent wrote it', SINGLETON, { 'tls.crt': 'junk' }, undefined],
  ])('%s', (_, spec, keys, problem) => {
    const data = Object.fromEntries(Object.entries(keys).map(([key, value]) => [key, btoa(value)]));
    expect(whyAnothers(klusterlet(spec), { data })).toBe(problem);
  });

  test('must name the bootstrap kubeconfig’s hub', () => {
    const hub = { server: 'https://a', 'certificate-authority-data': 'YQ==', name: 'hub' };
    for (const field of ['server', 'proxy-url', 'certificate-authority-data', 'name'])
      expect(whyOtherHub(hub, { ...hub, [field]: 'other' })).toContain(field);
    expect(whyOtherHub({ ...hub, 'proxy-url': '', name: 'default-cluster' }, hub)).toBeUndefined();
  });

  test('has the same authority as a bootstrap kubeconfig that wraps its base64', () => {
    const trusting = (data) => ({ name: 'hub', 'certificate-authority-data': data });
    expect(whyOtherHub(trusting(btoa(cert)), trusting(btoa(cert).replace(/.{76}/g, '$&\n')))).toBeUndefined();
  });

  test('and the other credentials are copied from the newest, and never over the new namespace’s own', () => {
    const anySecrets = fc.uniqueArray(
      fc.record({
        metadata: fc.record({
          namespace: fc.constantFrom('new', 'old', 'older'),
          name: fc.constantFrom(...carriedNames(klusterlet())),
          labels: fc.constantFrom({}, { [CREATED_BY]: 'edge' }),
        }),
        filled: fc.boolean(),
      }),
      { selector: ({ metadata }) => metadata.namespace + metadata.name },
    );
    fc.assert(
      fc.property(anySecrets, (given) => {
        const secrets = given.map(({ metadata, filled }) => ({
          metadata: { ...metadata, creationTimestamp: metadata.namespace === 'older' ? '2025' : '2026' },
          data: filled ? { kubeconfig: metadata.namespace } : {},
        }));
        const { apply, remove } = carriedSecrets(klusterlet({ namespace: 'new' }), secrets);
        expect(remove).toEqual([]);
        for (const name of carriedNames(klusterlet())) {
          const [own, ...others] = ['new', 'old', 'older'].map((namespace) =>
            secrets.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name),
          );
          const wanted = others.find(
            (each) =>
              each && (name === PULL_SECRET ? !each.metadata.labels[CREATED_BY] : each.data.kubeconfig),
          );
          const copy = apply.find(({ desired }) => desired.metadata.name === name);
          const keeps = name === HUB_SECRET ? own?.data.kubeconfig : own;
          expect(copy?.desired.content.data).toBe(keeps ? undefined : wanted?.data);
        }
      }),
    );
  });
});

describe('the release', () => {
  const running = (...images) =>
    images.map((image) => ({ spec: { template: { spec: { containers: [{ image }] } } } }));
  const ocm = (image) => `quay.io/open-cluster-management/${image}`;

  test.each([
    ['is pinned for a new Klusterlet', {}, [], 'v1.3.1'],
    ['stays at latest for agents that run it', {}, [ocm('registration:latest')], 'latest'],
    ['survives a change of mode', SINGLETON, [ocm('work:v1.2.0')], 'v1.2.0'],
    ['is not taken from another registry', {}, ['example.com/work:7'], 'v1.3.1'],
    [
      'is not taken from an image in the spec',
      { registrationImagePullSpec: ocm('registration:v1.0.0') },
      [ocm('registration:v1.0.0'), ocm('work:latest')],
      'latest',
    ],
  ])('%s', (_, spec, images, release) =>
    expect(firstRelease(klusterlet(spec), running(...images))).toBe(release),
  );

  test('is recorded once, and only where an image is missing', () => {
    const all = [
      klusterlet(),
      klusterlet({}, { annotations: { [RELEASE]: 'v1' } }),
      klusterlet({ ...SINGLETON, imagePullSpec: 'a' }),
    ];
    expect(all.map(lacksRelease)).toEqual([true, false, false]);
  });

  test('must be a tag', () =>
    expect(whyUnsupported(klusterlet({}, { annotations: { [RELEASE]: 'a b' } }))).toContain(RELEASE));
});

test('a rollout that Kubernetes has given up on is a problem, though the old pod still serves', () => {
  const [rolling, stalled] = [
    { type: 'Progressing', status: 'True', reason: 'ReplicaSetUpdated' },
    { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' },
  ].map((condition) => ({
    metadata: { name: 'edge-agent' },
    spec: { replicas: 1 },
    status: { replicas: 2, updatedReplicas: 1, availableReplicas: 1, conditions: [condition] },
  }));
  const problem = (deployment) => firstProblem(agentHealth(klusterlet(SINGLETON), [deployment]));
  expect(problem(rolling)).toBeUndefined();
  expect(problem(stalled)).toMatchObject({
    type: 'RegistrationDesiredDegraded',
    reason: 'UnavailablePods',
    message: expect.stringContaining('edge-agent has not rolled out'),
  });
  expect(fingerprint(stalled)).not.toBe(fingerprint(rolling));
});

test('a restart stays its author’s, and any other annotation of the pods is claimed', () => {
  const [desired] = desiredAgents(klusterlet(), { replicas: 1 });
  const annotated = (...names) => ({
    'f:spec': {
      'f:template': {
        'f:metadata': { 'f:annotations': Object.fromEntries(names.map((name) => [`f:${name}`, {}])) },
      },
    },
  });
  const claim = (...names) =>
    claimContent(desired, {
      metadata: { managedFields: [{ manager: 'kubectl', fieldsV1: annotated(...names) }] },
    });
  const restart = 'kubectl.kubernetes.io/restartedAt';
  expect(claim(restart)).toBeUndefined();
  expect(claim(restart, 'other')[0].fieldsV1).toEqual(annotated('other'));
});
