// Klusterlets share the add-on namespace and the pull secret's source, so all of their tests are in this file.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import selfsigned from 'selfsigned';
import { parse } from 'yaml';
import { desiredAgents } from '../../domain/klusterlet/agents.ts';
import { desiredRbac } from '../../domain/klusterlet/rbac.ts';
import {
  AppliedWorks,
  FINALIZER,
  Klusterlets,
  PULL_SECRET,
  WORK_FINALIZER,
} from '../../domain/klusterlet/resource.ts';
import {
  ClusterRoleBindings,
  ClusterRoles,
  Crds,
  Deployments,
  Namespaces,
  Nodes,
  resourceType,
  Secrets,
} from '../../domain/kubernetes.ts';
import { inlineKubeconfig, startApiServer } from '../../sandbox/control-plane.ts';
import { grant } from '../../sandbox/rbac.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { CREATED_BY, Edge, isActive } from '../support/klusterlet.ts';
import { Installation } from '../support/pawl.ts';
import { createNamespace, kube, unique, workspace } from '../support/stack.ts';

const ADDONS = 'open-cluster-management-agent-addon';
const [HUB, BOOTSTRAP] = ['hub-kubeconfig-secret', 'bootstrap-hub-kubeconfig'];
const SINGLETON = { deployOption: { mode: 'Singleton' } };
const WRITES = /^(POST|PATCH|PUT|DELETE) /;
const ReplicaSets = resourceType('apps/v1', 'ReplicaSet', 'replicasets');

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
const hub = await startApiServer(workspace, { 'client-ca-file': workspace.path('clients.pem') });
const rule = (group, resources, verbs) => ({ apiGroups: [group], resources, verbs });
const EVERYTHING = [rule('*', ['*'], ['*'])];
await grant(hub.kube, 'agent', EVERYTHING);
await grant(hub.kube, 'newcomer', [
  rule('cluster.open-cluster-management.io', ['managedclusters'], ['create', 'get']),
  rule('certificates.k8s.io', ['certificatesigningrequests'], ['create', 'get', 'list', 'watch']),
]);
const hubConfig = (user) => inlineKubeconfig(hub.admin.server, readFileSync(hub.admin.caFile), user);
/** As the registration agent writes it. */
const credentials = (user) => ({
  kubeconfig: hubConfig({ 'client-certificate': 'tls.crt', 'client-key': 'tls.key' }),
  ...identities[user],
});

const source = { namespace: await createNamespace(), name: PULL_SECRET };
const api = await chartProxy('klusterlet');
const installation = new Installation(
  [`--klusterlet-operator-namespace=${source.namespace}`, '--klusterlet-hub-recheck=1s'],
  {
    KUBECONFIG: api.kubeconfig,
  },
);
installation.controller = 'klusterlet';
let [worker, watcher] = await Promise.all([installation.start('worker'), installation.start('watcher')]);
const edge = () => new Edge(installation);
const refuse = (pattern, message = 'denied by policy') =>
  api.intercept(new RegExp(pattern), (request) => request.refuse(403, message, { 'retry-after': '0.05' }));

describe('alone in the cluster', () => {
  test('an install is cheap, rests without a write, and leaves only the CRDs when deleted', async () => {
    const pullSecret = await kube.create(Secrets, {
      metadata: source,
      stringData: { key: 'planted-secret' },
    });
    const start = api.seen(/./).length;
    const k = await edge().install();
    const requests = api.seen(/./).slice(start);
    const applied = requests.findIndex(({ body }) => body.includes('KlusterletApplied'));
    // The readiness probe goes by the clock, and is no part of the install.
    expect(
      requests.slice(0, applied + 1).filter(({ url }) => !url.endsWith('/kube-system')).length,
    ).toBeLessThanOrEqual(60);
    expect((await k.workflow.activities()).indexOf('applyAgents')).toBeLessThan(8);
    expect(requests.find(({ method }) => method !== 'GET').body).toContain(FINALIZER);
    await k.has({
      HubConnectionDegraded: 'True BootstrapSecretMissing,HubKubeConfigSecretMissing',
      Available: 'False NoAvailablePods',
    });
    expect([
      (await k.agent('registration-agent')).spec.replicas,
      (await k.agent('work-agent')).spec.replicas,
    ]).toEqual([1, 0]);
    expect(Object.keys(await k.objects())).toHaveLength(23);

    await k.putSecret(HUB, credentials('agent'));
    await k.has({
      HubConnectionDegraded: 'False HubConnectionFunctional',
      Available: 'True KlusterletAvailable',
      RegistrationDesiredDegraded: 'False DeploymentsFunctional',
      WorkDesiredDegraded: 'False DeploymentsFunctional',
      Ready: 'True Connected',
    });
    expect(await k.args('work-agent')).toContain('--status-sync-interval=60s');
    expect((await k.workflow.idle()).nextPassAt).toBeDefined();

    const [writes, activities] = [api.seen(WRITES).length, (await k.workflow.activities()).length];
    await Promise.all([worker.daemon.stop('SIGTERM'), watcher.kill()]);
    [worker, watcher] = await Promise.all([installation.start('worker'), installation.start('watcher')]);
    await eventually(async () => expect((await k.workflow.activities()).length).toBeGreaterThan(activities));
    expect((await k.workflow.idle()).state).toBe('Settled');
    expect(new Set((await k.workflow.activities()).slice(activities))).toEqual(new Set(['inspect']));
    expect(
      api
        .seen(WRITES)
        .slice(writes)
        .map(({ url }) => url),
    ).toEqual([]);

    const payloads = JSON.stringify(await k.workflow.runs()).replace(/"data":"([^"]*)"/g, (_, data) =>
      atob(data),
    );
    const everything = payloads + installation.processes.map(({ daemon }) => daemon.output).join('');
    expect(payloads).toContain('the hub accepts them');
    for (const secret of ['planted-secret', btoa('planted-secret'), 'PRIVATE KEY', btoa('-----BEGIN RSA ')])
      expect(everything).not.toContain(secret);

    const work = (name, agentID) =>
      kube.create(AppliedWorks, { metadata: { name, finalizers: [WORK_FINALIZER] }, spec: { agentID } });
    await Promise.all([work('ours', (await k.get()).metadata.uid), work('theirs', 'another agent')]);
    const before = api.seen(WRITES).length;
    await k.remove();
    const order = api
      .seen(WRITES)
      .slice(before)
      .map(({ url }) =>
        url
          .split('/')
          .at(-2)
          .replace(/.*(role|account).*/, 'rbac'),
      );
    expect([...new Set(order)]).toEqual([
      'deployments',
      'appliedmanifestworks',
      'secrets',
      'rbac',
      'namespaces',
      'klusterlets',
    ]);
    expect(await k.objects()).toEqual({});
    expect((await kube.list(AppliedWorks)).map(({ metadata }) => metadata.finalizers)).toEqual([
      undefined,
      [WORK_FINALIZER],
    ]);
    await eventually(async () =>
      expect(await kube.list(Namespaces, { labelSelector: CREATED_BY })).toEqual([]),
    );
    expect(await kube.get(Crds, { name: 'clusterclaims.cluster.open-cluster-management.io' })).toBeDefined();
    await k.workflow.ended();
    await kube.delete(Secrets, pullSecret.metadata);
  });

  test('the pull secret follows its source, and a user’s own is left alone', async () => {
    const k = await edge().install(SINGLETON);
    const copies = (expected) =>
      eventually(async () => {
        const found = await Promise.all(
          [k.namespace, ADDONS].map((namespace) => kube.get(Secrets, { ...source, namespace })),
        );
        expect(found.map((copy) => copy && `${copy.type} ${Object.keys(copy.data)}`)).toEqual(expected);
      });
    const first = await kube.create(Secrets, { metadata: source, stringData: { a: '1', b: '2' } });
    await copies(['Opaque a,b', 'Opaque a,b']);
    await kube.patch(Secrets, source, { data: { b: null } });
    await copies(['Opaque a', 'Opaque a']);

    // With the watcher away, the source changes its type, which a copy cannot do in place.
    await watcher.kill();
    await kube.delete(Secrets, first.metadata);
    const second = await kube.create(Secrets, {
      metadata: source,
      type: 'example.com/other',
      stringData: { c: '3' },
    });
    watcher = await installation.start('watcher');
    await copies(['example.com/other c', 'example.com/other c']);

    await kube.delete(Secrets, second.metadata);
    await copies([undefined, undefined]);
    await k.putSecret(PULL_SECRET, { mine: 'yes' });
    await k.workflow.reconciled();
    await copies(['Opaque mine', undefined]);
  });

  test('control-plane nodes of either label give three replicas, and a failed node list changes nothing', async () => {
    const k = await edge().install(SINGLETON);
    const allow = refuse('^GET /api/v1/nodes\\?(?!.*watch)');
    const nodes = await Promise.all(
      ['master', 'control-plane'].map((role) =>
        kube.create(Nodes, {
          metadata: { name: unique(role), labels: { [`node-role.kubernetes.io/${role}`]: '' } },
          spec: { unschedulable: true },
        }),
      ),
    );
    await k.workflow.reaches('Stuck', /denied by policy/);
    expect((await k.agent('agent')).spec.replicas).toBe(1);
    allow();
    await k.workflow.reconciled();
    expect((await k.agent('agent')).spec.replicas).toBe(3);
    await Promise.all(nodes.map(({ metadata }) => kube.delete(Nodes, metadata)));
    for (const { metadata } of await kube.list(Klusterlets)) {
      await eventually(async () =>
        expect(
          (await kube.list(Deployments, { labelSelector: `${CREATED_BY}=${metadata.name}` }))[0].spec
            .replicas,
        ).toBe(1),
      );
    }
  });

  test('a worker killed at every stage in turn converges to the objects of an undisturbed install', async () => {
    const comparable = async (k) =>
      Object.entries(await k.objects()).map(
        ([name, { spec, rules, aggregationRule, roleRef, subjects, imagePullSecrets }]) =>
          JSON.stringify([name, spec, aggregationRule ?? rules, roleRef, subjects, imagePullSecrets])
            .replaceAll(k.name, 'N')
            .replace(/agent-id=[-\w]+/, ''),
      );
    const expected = await comparable(await edge().install());
    const k = edge();
    await kube.delete(
      Crds,
      (await kube.get(Crds, { name: 'clusterclaims.cluster.open-cluster-management.io' })).metadata,
    );
    const stages = ['klusterlets/', 'namespaces/[^/]*', 'clusterrolebindings/.*', 'deployments/'];
    let next = api.hold(new RegExp(`^PATCH .*/${stages.shift()}${k.name}`));
    await k.create();
    while (next) {
      const request = await next;
      // The write lands, and the worker never hears of it.
      await Promise.all([worker.kill(), request.send().then((answer) => answer.resume())]);
      const stage = stages.shift();
      next = stage && api.hold(new RegExp(`^PATCH .*/${stage}${k.name}`));
      worker = await installation.start('worker');
    }
    await k.has({ Applied: 'True KlusterletApplied', HubConnectionDegraded: expect.any(String) });
    expect((await comparable(k)).sort()).toEqual(expected.sort());
    expect(await kube.get(Crds, { name: 'clusterclaims.cluster.open-cluster-management.io' })).toBeDefined();
  });
});

describe('the agents', () => {
  test.concurrent('of the sample resource are applied, then available', async () => {
    // Upstream's own samples, when its CRDs are at hand.
    const folder = process.env.TEST_CRD_DIR;
    const theirs = folder
      ? readdirSync(folder, { recursive: true })
          .filter((file) => file.endsWith('klusterlets.cr.yaml'))
          .sort()
      : [];
    const { spec } = parse(
      readFileSync(folder ? join(folder, theirs[0]) : 'examples/klusterlet.yaml', 'utf8'),
    );
    const k = await edge().install(spec);
    await k.has({ Available: 'True KlusterletAvailable', ValidFeatureGates: 'True FeatureGatesAllValid' });
    expect((await k.agent('agent')).spec.template.spec.containers[0].image).toBe(spec.imagePullSpec);
  });

  test.concurrent(
    'get only the gates that depart from the default, and unknown ones are reported',
    async () => {
      const featureGates = Object.entries({
        ClusterClaim: 'Disable',
        AddonManagement: 'Enable',
        Foo: 'Enable',
      }).map(([feature, mode]) => ({ feature, mode }));
      const k = await edge().install({ registrationConfiguration: { featureGates } });
      expect(
        (await k.has({ ValidFeatureGates: 'False InvalidFeatureGatesExisting' })).ValidFeatureGates.message,
      ).toContain('Foo');
      expect((await k.args('registration-agent')).slice(4)).toEqual([
        '--feature-gates=ClusterClaim=false',
        '--kube-api-qps=50',
        '--kube-api-burst=100',
      ]);
    },
  );

  test.concurrent(
    'are repaired on the watch event, whether scaled, edited or deleted, and so is their RBAC',
    async () => {
      const k = await edge().install();
      const name = k.key(`${k.name}-registration-agent`);
      const original = await k.agent('registration-agent');
      const restored = () =>
        eventually(async () => expect((await k.agent('registration-agent')).spec).toEqual(original.spec));
      await kube.patch(Deployments, name, { spec: { replicas: 5 } });
      await restored();
      await eventually(async () =>
        expect((await k.get()).status.generations[0].lastGeneration).toBe(original.metadata.generation + 2),
      );

      const containers = [...original.spec.template.spec.containers, { name: 'sidecar', image: 'x' }];
      await kube.patch(Deployments, name, {
        spec: { template: { spec: { containers, hostNetwork: true } } },
      });
      await restored();
      // Made again by hand: it has our annotations, and another image.
      await kube.patch(Klusterlets, k, { metadata: { annotations: { 'pawl.dev/suspended': 'true' } } });
      await k.workflow.reaches('Suspended');
      await kube.delete(Deployments, original.metadata);
      const forged = JSON.parse(JSON.stringify(original.spec).replace(':latest', ':forged'));
      const { labels, annotations } = original.metadata;
      const { metadata } = await kube.create(Deployments, {
        metadata: { ...name, labels, annotations },
        spec: forged,
      });
      const { generations } = (await k.get()).status;
      await kube.patch(
        Klusterlets,
        k,
        { status: { generations: generations.map((each) => ({ ...each, lastGeneration: 1 })) } },
        'status',
      );
      await kube.patch(Klusterlets, k, { metadata: { annotations: null } });
      await restored();
      await kube.delete(Deployments, metadata);
      await eventually(async () =>
        expect((await k.agent('registration-agent')).metadata.uid).not.toBe(metadata.uid),
      );

      const role = await kube.get(ClusterRoles, { name: `open-cluster-management:${k.name}-work:agent` });
      const same = () =>
        eventually(async () =>
          expect(await kube.get(ClusterRoles, role.metadata)).toMatchObject({
            rules: role.rules,
            metadata: { labels: role.metadata.labels },
          }),
        );
      await kube.patch(ClusterRoles, role.metadata, {
        rules: role.rules.slice(1),
        metadata: { labels: { team: 'a' } },
      });
      await same();
      await kube.patch(ClusterRoles, role.metadata, { metadata: { labels: { [CREATED_BY]: null } } });
      await same();
      expect((await kube.get(ClusterRoles, role.metadata)).metadata.labels.team).toBe('a');
      await kube.delete(ClusterRoles, role.metadata);
      await same();
      await kube.patch(ClusterRoles, role.metadata, {
        aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: 'b' } }] },
      });
      await eventually(async () =>
        expect((await kube.get(ClusterRoles, role.metadata)).aggregationRule).toBeUndefined(),
      );
      await same();

      await k.workflow.idle();
      await kube.patch(Klusterlets, k, { metadata: { finalizers: null } });
      await eventually(async () => expect((await k.get()).metadata.finalizers).toEqual([FINALIZER]));
    },
  );

  test.concurrent('of a new mode exist before the old ones go, and the status forgets those', async () => {
    const k = await edge().install();
    const before = api.seen(/./).length;
    await k.edit(SINGLETON);
    await k.has({ Available: 'True KlusterletAvailable' });
    const writes = api
      .seen(/./)
      .slice(before)
      .filter(({ method, url }) => method !== 'GET' && url.includes(`deployments/${k.name}`));
    expect(writes.map(({ method }) => method)).toEqual(['PATCH', 'DELETE', 'DELETE']);
    const { generations, relatedResources } = (await k.get()).status;
    expect(generations.map(({ name }) => name)).toEqual([`${k.name}-agent`]);
    const accountsAndAgents = relatedResources.filter(({ resource }) =>
      /accounts|deployments/.test(resource),
    );
    expect(accountsAndAgents.map(({ name }) => name)).toEqual([`${k.name}-work-sa`, `${k.name}-agent`]);
    expect(Object.keys(await k.objects())).toHaveLength(21);
  });

  test.concurrent('move to a new namespace, and the old one goes', async () => {
    const k = await edge().install(SINGLETON);
    const old = k.namespace;
    await k.edit({ namespace: (k.namespace = `${old}-2`) });
    await k.has({ Available: 'True KlusterletAvailable' });
    expect([await isActive(old), await isActive(k.namespace)]).toEqual([false, true]);

    // Going back has to wait for that namespace to finish terminating.
    await k.edit({ namespace: (k.namespace = old) });
    await k.has({ Available: 'True KlusterletAvailable' });
    expect(await isActive(old)).toBe(true);
  });

  test.concurrent('include no work agent until the cluster has a name', async () => {
    const k = await edge().create({ clusterName: undefined });
    await k.workflow.reaches('Waiting', /cluster's name/);
    await k.has({ Applied: 'False KlusterletApplyFailed', WorkDesiredDegraded: 'True GetDeploymentFailed' });
    await k.putSecret(HUB, credentials('agent'));
    await k.has({ HubConnectionDegraded: 'True BootstrapSecretMissing,ClusterNameMissing' });
    expect(await k.agent('work-agent')).toBeUndefined();

    await k.putSecret(HUB, { ...credentials('agent'), 'cluster-name': 'picked' });
    await k.has({
      Applied: 'True KlusterletApplied',
      HubConnectionDegraded: 'False HubConnectionFunctional',
    });
    expect([(await k.args('registration-agent'))[2], (await k.args('work-agent'))[2]]).toEqual([
      '--spoke-cluster-name=',
      '--spoke-cluster-name=picked',
    ]);
  });
});

describe('the hub check', () => {
  test.concurrent('names what is wrong with each Secret, and notices a grant on the hub', async () => {
    const k = await edge().install(SINGLETON);
    const reason = async (expected) =>
      (await k.has({ HubConnectionDegraded: expected })).HubConnectionDegraded.message;
    await Promise.all([
      k.putSecret(HUB, { placeholder: 'x' }),
      k.putSecret(BOOTSTRAP, { kubeconfig: 'token: [hunter2' }),
    ]);
    expect(await reason('True BootstrapSecretError,HubKubeConfigMissing')).not.toContain('hunter2');
    await Promise.all([
      k.putSecret(HUB, { kubeconfig: hubConfig({ token: 'revoked' }) }),
      k.putSecret(BOOTSTRAP, credentials('latecomer')),
    ]);
    await reason('True BootstrapSecretUnauthorized,HubKubeConfigError');
    await Promise.all([
      k.putSecret(HUB, credentials('latecomer')),
      k.putSecret(BOOTSTRAP, credentials('newcomer')),
    ]);
    expect(await reason('True BootstrapSecretFunctional,HubKubeConfigUnauthorized')).toMatch(
      /may not get certificatesigningrequests/,
    );
    await grant(hub.kube, 'latecomer', EVERYTHING);
    await reason('False HubConnectionFunctional');
  });

  test.concurrent('runs no program and reads no file that a kubeconfig names', async () => {
    const k = await edge().install(SINGLETON);
    const [marker, tokenFile] = [workspace.path('ran'), workspace.path('hub-token')];
    writeFileSync(tokenFile, hub.admin.token);
    for (const user of [
      { exec: { command: 'touch', args: [marker] } },
      { tokenFile },
      { 'client-key': tokenFile },
      { 'auth-provider': { name: 'x' } },
    ]) {
      await k.putSecret(HUB, { kubeconfig: hubConfig(user) });
      await k.workflow.reaches(
        'Waiting',
        new RegExp(`uses ${Object.keys(user)[0]}, and only credentials inside the Secret`),
      );
    }
    expect(existsSync(marker)).toBe(false);
  });
});

describe('a refusal', () => {
  test.concurrent.each([
    [
      'clusterroles/open-cluster-management%3AN-work%3Aagent',
      'ManagedClusterResourceApplyFailed',
      'ClusterRole open-cluster-management:N-work:agent',
      20,
    ],
    [
      'kube-system/roles/.*N',
      'ManagementClusterResourceApplyFailed',
      'Role kube-system/open-cluster-management:management:N:extension-apiserver',
      20,
    ],
    [
      'deployments/N-work-agent',
      'KlusterletApplyFailed',
      'Deployment open-cluster-management-N/N-work-agent',
      22,
    ],
  ])('of %s gives Applied=False naming the object and the cause', async (path, reason, object, applied) => {
    const k = edge();
    const allow = refuse(`^PATCH .*/${path.replace('N', k.name)}`);
    await k.create();
    await k.workflow.reaches('Stuck');
    const { Applied } = await k.has({ Applied: `False ${reason}`, Stalled: 'True StepFailed' });
    expect(Applied.message).toBe(`${object.replaceAll('N', k.name)}: denied by policy`);
    // The rest of that stage was tried, and no later stage.
    expect(Object.keys(await k.objects())).toHaveLength(applied);
    allow();
    await k.workflow.reconciled();
    await k.has({ Applied: 'True KlusterletApplied' });
  });

  test.concurrent('by the API server of an edit takes Applied=True away at the new generation', async () => {
    const k = await edge().install(SINGLETON);
    await k.edit({ priorityClassName: 'Not A Name' });
    expect((await k.has({ Applied: 'False KlusterletApplyFailed' })).Applied.message).toMatch(
      /^Deployment .*priorityClassName/,
    );
    await kube.delete(Deployments, (await k.agent('agent')).metadata);
    await k.has({ Available: 'False GetDeploymentFailed' });
    await k.edit({ priorityClassName: null });
    await k.has({ Applied: 'True KlusterletApplied' });
  });

  test.concurrent('of a status write is retried, and one during deletion keeps the finalizer', async () => {
    const k = edge();
    const first = api.hold(new RegExp(`^PATCH .*/${k.name}/status`));
    await k.create(SINGLETON);
    (await first).refuse(500, 'etcd is busy');
    await k.has({ Available: 'True KlusterletAvailable' });

    const allow = refuse(`^DELETE .*/clusterroles/.*${k.name}`);
    await kube.delete(Klusterlets, (await k.get()).metadata);
    await k.workflow.reaches('Stuck', /Cannot delete credentials and RBAC: ClusterRole/);
    expect([(await k.get()).metadata.finalizers, await isActive(k.namespace)]).toEqual([[FINALIZER], true]);
    allow();
    await k.workflow.handle.signal('retry');
    await k.workflow.ended();
    expect(await k.objects()).toEqual({});
  });
});

test.concurrent.each([
  [{ deployOption: { mode: 'Hosted' } }, 'spec.deployOption.mode is Hosted'],
  [
    { registrationConfiguration: { featureGates: [{ feature: 'MultipleHubs', mode: 'Enable' }] } },
    'enables MultipleHubs',
  ],
])('%j is refused with its field named, and changes nothing', async (spec, message) => {
  const k = await edge().create(spec);
  expect(
    (await k.has({ Applied: 'False UnsupportedConfiguration', Stalled: 'True Invalid' })).Applied.message,
  ).toContain(message);
  expect([await k.objects(), await isActive(k.namespace), (await k.get()).metadata.finalizers]).toEqual([
    {},
    false,
    undefined,
  ]);
  await k.remove();
});

test.concurrent('two in one namespace do not fight, and survive each other’s deletion', async () => {
  const first = await edge().install(SINGLETON);
  await first.putSecret(HUB, credentials('agent'));
  const second = await edge().install({ ...SINGLETON, namespace: first.namespace });
  await Promise.all([first, second].map((k) => k.workflow.reaches('Settled')));
  const namespace = () => kube.get(Namespaces, { name: first.namespace });
  const { metadata } = await namespace();
  await Promise.all([first, second].map((k) => k.workflow.reconciled()));
  expect((await namespace()).metadata.resourceVersion).toBe(metadata.resourceVersion);

  await first.remove();
  await eventually(async () => expect((await namespace()).metadata.labels[CREATED_BY]).toBe(second.name));
  expect((await second.workflow.reconciled()).state).toBe('Settled');
  expect(await kube.get(Secrets, second.key(HUB))).toBeDefined();
  expect([await first.objects(), await isActive(ADDONS), Object.keys(await second.objects()).length]).toEqual(
    [{}, true, 21],
  );

  await second.remove();
  expect(await isActive(first.namespace)).toBe(false);
});

test.concurrent('of two that want the same Deployment, the second says so and leaves it alone', async () => {
  const first = await edge().install();
  const { uid } = (await first.agent('work-agent')).metadata;
  const second = Object.assign(edge(), { name: `${first.name}-work` });
  await second.create({ ...SINGLETON, namespace: first.namespace });
  expect((await second.has({ Applied: 'False KlusterletApplyFailed' })).Applied.message).toContain(
    `belongs to Klusterlet ${first.name}`,
  );
  await second.remove();
  expect((await first.agent('work-agent')).metadata.uid).toBe(uid);
});

test.concurrent('a move that cannot be finished leaves the old namespace running', async () => {
  const k = await edge().create({ clusterName: undefined });
  await k.workflow.reaches('Waiting', /cluster's name/);
  await k.putSecret(HUB, { ...credentials('agent'), 'cluster-name': 'picked' });
  await k.has({ Applied: 'True KlusterletApplied' });
  await k.edit({ namespace: `${k.namespace}-2` });
  await k.has({ Applied: 'False KlusterletApplyFailed', HubConnectionDegraded: expect.any(String) });
  expect([await isActive(k.namespace), (await k.agent('work-agent')).spec.replicas]).toEqual([true, 1]);
});

test.concurrent('a suspension holds deletion too', async () => {
  const k = await edge().install(SINGLETON);
  await kube.patch(Klusterlets, k, { metadata: { annotations: { 'pawl.dev/suspended': 'true' } } });
  await kube.delete(Klusterlets, (await k.get()).metadata);
  expect((await k.workflow.reconciled()).state).toBe('Suspended');
  expect(await k.agent('agent')).toBeDefined();
  expect((await installation.cli(`resume klusterlet/${k.name}`)).code).toBe(0);
  await k.workflow.ended();
  expect(await k.objects()).toEqual({});
});

test.concurrent('another operator’s objects are adopted, and each agent restarts at most once', async () => {
  // Outside Pawl's selector for now. Its objects are written as a predecessor would: unlabelled, and not by apply.
  const k = await edge().create({}, { labels: {}, finalizers: [FINALIZER] });
  await createNamespace(k.namespace);
  await k.putSecret(HUB, credentials('agent'));
  const klusterlet = await k.get();
  const objects = [...desiredRbac(klusterlet), ...desiredAgents(klusterlet, { replicas: 1, hubSecret: {} })];
  const created = await Promise.all(
    objects.map(({ type, metadata: { namespace, name }, content }) => {
      const theirs = structuredClone(content);
      if (name.endsWith('registration-agent')) {
        theirs.spec.template.spec.volumes.push({ name: 'retired', emptyDir: {} });
        theirs.spec.template.spec.containers[0].args.push('--retired');
      }
      if (type === ClusterRoleBindings && name.endsWith('-work:agent')) theirs.roleRef.name = 'admin';
      return kube.create(type, { metadata: { namespace, name }, ...theirs });
    }),
  );

  await kube.patch(Klusterlets, k, { metadata: { labels: installation.labels } });
  await k.workflow.reaches('Settled');
  const adopted = await k.objects();
  const replaced = Object.keys(adopted).filter(
    (name) => !created.some(({ metadata }) => metadata.uid === adopted[name].metadata.uid),
  );
  expect([Object.keys(adopted).length, replaced]).toEqual([
    23,
    ['ClusterRoleBinding /open-cluster-management:N-work:agent'],
  ]);
  expect(adopted[replaced[0]].roleRef.name).toBe(`open-cluster-management:${k.name}-work:agent`);
  expect(JSON.stringify((await k.agent('registration-agent')).spec)).not.toContain('retired');

  // A ReplicaSet is made for each version of a pod template.
  await eventually(async () => {
    const sets = await kube.list(ReplicaSets, { namespace: k.namespace });
    expect(sets.map(({ metadata }) => metadata.labels.app).sort()).toEqual(
      ['manifestwork', 'registration', 'registration'].map((role) => `klusterlet-${role}-agent`),
    );
  });
});
