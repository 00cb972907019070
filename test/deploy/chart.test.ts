import { parse } from 'yaml';
import { WebhookConfigurations } from '../../domain/admission.ts';
import { standInCrd } from '../../domain/crd.ts';
import { Crds, Deployments, Namespaces, Pods, resourceType, ZONE_LABEL } from '../../domain/kubernetes.ts';
import { defaultsOf } from '../../domain/settings.ts';
import { SUSPENSION_CRD } from '../../domain/suspension-kind.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { controllers } from '../../controllers/index.ts';
import { policyRule, workerPermissions } from '../../starters/permissions.ts';
import { settingsFor } from '../../workers/settings.ts';
import { CHART, helm, render } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { pawl } from '../support/pawl.ts';
import { workspace } from '../support/stack.ts';

const allSettings = settingsFor(controllers);

const all = Object.fromEntries(controllers.map(({ name }) => [name, { enabled: true }]));
const everything = {
  controllers: all,
  settings: { clusterName: 'prod' },
  temporal: {
    apiKey: { secretName: 'key' },
    tls: { caSecretName: 'ca', clientSecretName: 'client', serverName: 'temporal.test' },
  },
  serviceMonitor: { enabled: true, labels: { release: 'prometheus' } },
  alertRules: { enabled: true },
};
const named = (objects, kind, name) =>
  objects.find((each) => each.kind === kind && each.metadata.name.endsWith(name));

const [{ kube, kubeconfig: KUBECONFIG }, rendered] = await Promise.all([
  startApiServer(workspace),
  render(everything),
]);

test('it installs under the restricted Pod Security level, and uninstalling keeps the CRDs', async () => {
  const monitoring = ['ServiceMonitor', 'PrometheusRule'].map((kind) =>
    resourceType('monitoring.coreos.com/v1', kind, `${kind.toLowerCase()}s`),
  );
  await installCrds(
    kube,
    monitoring.map((type) => standInCrd(type)),
  );
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await kube.create(Namespaces, { metadata: { name: 'pawl', labels } });

  const installed = await helm(['install', 'pawl', CHART, '--namespace=pawl'], everything, { KUBECONFIG });
  expect(installed).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/unknown field|violate/) });
  const deployments = await kube.list(Deployments, { namespace: 'pawl' });
  expect(deployments).toHaveLength(controllers.length + 2);
  // Admission judges pods, and no controller runs here to create them.
  const podOf = ({ metadata: { namespace, name }, spec }) => ({
    ...spec.template,
    metadata: { namespace, name },
  });
  for (const deployment of deployments) await kube.create(Pods, podOf(deployment));
  const { spec } = podOf(deployments[0]);
  const careless = { metadata: { namespace: 'pawl', name: 'root' }, spec: { ...spec, securityContext: {} } };
  await expect(kube.create(Pods, careless)).rejects.toThrow('violates PodSecurity');
  const [rules] = await kube.list(monitoring[1]);
  expect(rules.spec.groups[0].rules[0].alert).toBe('PawlResourceStuck');

  expect((await helm(['uninstall', 'pawl', '--namespace=pawl'], {}, { KUBECONFIG })).code).toBe(0);
  expect(await kube.list(Deployments, { namespace: 'pawl' })).toEqual([]);
  expect(await kube.list(WebhookConfigurations)).toEqual([]);
  for (const { metadata } of [SUSPENSION_CRD, ...controllers.flatMap(({ crds }) => crds)]) {
    const kept = (await kube.get(Crds, metadata)).metadata;
    expect(kept.deletionTimestamp).toBeUndefined();
    expect(kept.annotations['argocd.argoproj.io/sync-options']).toBe('Delete=false,Prune=false');
  }
});

test('an upgrade adds the Suspension CRD and keeps it current, and one that another made is no obstacle', async () => {
  const live = () => kube.get(Crds, SUSPENSION_CRD.metadata);
  const owner = async () => (await live()).metadata.annotations?.['meta.helm.sh/release-name'];
  async function remove() {
    const found = await live();
    if (found) await kube.delete(Crds, found.metadata);
    await eventually(async () => expect(await live()).toBeUndefined());
  }
  async function deploy(release, installCrds = true) {
    const values = { controllers: { provisioner: { enabled: true, installCrds } } };
    const args = ['upgrade', '--install', release, CHART, '--namespace=default'];
    const result = await helm(args, values, { KUBECONFIG });
    expect(result).toMatchObject({ code: 0 });
    return result.stdout;
  }
  const manages = async (release) =>
    (await helm(['get', 'manifest', release, '--namespace=default'], {}, { KUBECONFIG })).stdout.includes(
      SUSPENSION_CRD.metadata.name,
    );

  await remove();
  expect(await deploy('first', false)).toContain('leaves out the Suspension CRD');
  expect(await live()).toBeUndefined();
  await deploy('first');
  await deploy('second');
  await deploy('first');
  expect([await owner(), await manages('first'), await manages('second')]).toEqual(['first', true, false]);

  await remove();
  await installCrds(kube, [parse((await pawl(['crds', '--controllers=provisioner'])).stdout)]);
  const { uid } = (await live()).metadata;
  await deploy('second');
  await deploy('first');
  expect((await live()).metadata.uid).toBe(uid);
  expect((await live()).metadata.deletionTimestamp).toBeUndefined();
});

test('CRDs from "pawl crds | kubectl apply" are no obstacle, and the notes say how to update them', async () => {
  const [crd] = controllers.find(({ name }) => name === 'zone-aware-update').crds;
  const found = await kube.get(Crds, crd.metadata);
  if (found) await kube.delete(Crds, found.metadata);
  await eventually(() => kube.create(Crds, crd));

  const values = { controllers: { 'zone-aware-update': { enabled: true } } };
  const { code, stdout } = await helm(['install', 'later', CHART, '--namespace=default'], values, {
    KUBECONFIG,
  });
  expect(code).toBe(0);
  expect(stdout).toContain(`  ${crd.metadata.name}\n`);
  expect(stdout).toContain('pawl crds --controllers zone-aware-update | kubectl apply');
});

test('with settings.namespace, only cluster-scoped kinds and an in-cluster data plane stay cluster-wide', async () => {
  const values = {
    settings: { namespace: 'db' },
    controllers: { 'zone-aware-update': { enabled: true }, cluster: { enabled: true } },
  };
  const [confined, inCluster, wide] = await Promise.all([
    render(values),
    render({
      ...values,
      controllers: { cluster: { enabled: true, settings: { tidbAllowInCluster: true } } },
    }),
    render({ ...values, clusterWideRoles: true }),
  ]);
  const ofKind = (objects, kind) => objects.filter((each) => each.kind === kind);
  const covered = (objects, kind) =>
    new Set(ofKind(objects, kind).flatMap(({ rules }) => rules.flatMap(({ resources }) => resources)));

  expect(covered(confined, 'ClusterRole')).toEqual(
    new Set(['namespaces', 'suspensions', 'nodes', 'accounts', 'configrevisions', 'nodepools']),
  );
  expect(covered(wide, 'ClusterRole')).toEqual(
    new Set([...covered(confined, 'ClusterRole'), ...covered(confined, 'Role')]),
  );
  expect(ofKind(wide, 'Role')).toEqual([]);
  expect(
    ofKind(confined, 'RoleBinding').map(({ metadata, roleRef, subjects }) => [
      metadata.namespace,
      roleRef.kind,
      subjects[0].namespace,
    ]),
  ).toEqual(Array(3).fill(['db', 'Role', 'default']));
  expect(covered(inCluster, 'ClusterRole')).toContain('tidbclusters');
  expect(covered(inCluster, 'ClusterRole')).not.toContain('networks');
});

test('a pod’s grace period, memory limit, spread and image follow the values', async () => {
  const digest = `sha256:${'ab'.repeat(32)}`;
  const spread = { maxSkew: 2, topologyKey: 'rack', whenUnsatisfiable: 'DoNotSchedule' };
  const worker = (values) => ({ enabled: true, worker: values });
  const objects = await render({
    image: { digest },
    settings: { shutdownGrace: '1m59.5s' },
    alertRules: { enabled: true, runbookUrl: 'https://wiki.test/pawl' },
    watcher: { resources: { requests: { memory: '2.5Gi' } }, terminationGracePeriodSeconds: 600 },
    controllers: {
      klusterlet: worker({ resources: { limits: { memory: '500Mi' } }, topologySpreadConstraints: [spread] }),
      cluster: worker({ memoryLimitFactor: 0, topologySpreadConstraints: [] }),
      provisioner: worker({}),
    },
  });
  const pods = ['watcher', 'klusterlet', 'cluster', 'provisioner'].map(
    (name) => named(objects, 'Deployment', name).spec.template,
  );
  const specs = pods.map(({ spec }) => spec);

  expect(specs.map((each) => each.terminationGracePeriodSeconds)).toEqual([600, 125, 125, 125]);
  expect(specs.map(({ containers }) => containers[0].resources.limits?.memory)).toEqual([
    '10Gi',
    '500Mi',
    undefined,
    '1536Mi',
  ]);
  expect(specs[1].topologySpreadConstraints).toEqual([
    { ...spread, labelSelector: { matchLabels: pods[1].metadata.labels } },
  ]);
  expect(specs[2].topologySpreadConstraints).toBeUndefined();
  expect(specs[3].topologySpreadConstraints.map(({ topologyKey }) => topologyKey)).toEqual([
    ZONE_LABEL,
    'kubernetes.io/hostname',
  ]);
  expect(specs[0].containers[0].image).toBe(`pawl:0.1.0@${digest}`);
  expect(named(objects, 'PrometheusRule', 'pawl').spec.groups[0].rules[0].annotations).toMatchObject({
    summary: '{{ $labels.controller }} {{ $labels.resource }} is stuck',
    runbook_url: 'https://wiki.test/pawl#a-resource-is-stuck',
  });
});

test('a webhook fails open only in kube-system, the release’s namespace and those that the values name', async () => {
  const values = { controllers: { 'zone-disruption-budget': { enabled: true } } };
  const [managed, none] = await Promise.all([
    render({ ...values, webhook: { optionalIn: ['temporal'], certManager: { enabled: true } } }),
    render({ ...values, webhook: { enabled: false } }),
  ]);
  const { metadata, webhooks } = named(managed, WebhookConfigurations.kind, 'webhook');
  const optionalIn = ['kube-system', 'default', 'temporal'];
  expect(webhooks).toMatchObject([
    {
      failurePolicy: 'Fail',
      namespaceSelector: { matchExpressions: [{ operator: 'NotIn', values: optionalIn }] },
    },
    {
      failurePolicy: 'Ignore',
      namespaceSelector: { matchExpressions: [{ operator: 'In', values: optionalIn }] },
    },
  ]);
  expect(none.filter((each) => each.metadata.name.includes('webhook'))).toEqual([]);

  // With cert-manager, Pawl only reads the certificate.
  const { spec } = named(managed, 'Certificate', 'pawl-webhook');
  expect(spec.dnsNames).toEqual(['pawl-webhook.default.svc']);
  expect(metadata.annotations['cert-manager.io/inject-ca-from']).toBe('default/pawl-webhook');
  expect(named(managed, 'Deployment', 'webhook').spec.template.spec.containers[0].args.slice(4)).toEqual([
    `--admission-secret=default/${spec.secretName}`,
  ]);
  expect(named(managed, 'Role', 'certificate').rules).toMatchObject([
    { resourceNames: [spec.secretName], verbs: ['get'] },
  ]);
  expect(named(managed, 'ClusterRole', 'certificate')).toBeUndefined();
});

test('by default it runs nothing, and the same values always render the same', async () => {
  expect(await render({})).toEqual([]);
  expect(await render(everything)).toEqual(rendered);
});

test('the watcher can only read, and each worker has its own controller’s permissions alone', async () => {
  const verbs = named(rendered, 'ClusterRole', 'watcher').rules.flatMap((rule) => rule.verbs);
  expect(new Set(verbs)).toEqual(new Set(['get', 'list', 'watch']));
  for (const controller of controllers) {
    const { rules } = named(rendered, 'ClusterRole', `pawl-${controller.name}`);
    expect(rules).toEqual(workerPermissions(controller).map(policyRule));
  }
});

test.concurrent.each([
  [{}, ['create', 'delete', 'get', 'list', 'update', 'watch']],
  [{ calicoReportOnly: true }, ['get', 'list', 'watch']],
  [{ calicoDatastore: 'kubernetes', calicoReportOnly: true }, ['get', 'list', 'watch']],
  [{ calicoDatastore: 'etcdv3' }, []],
])('under %j, what may be done to Calico’s CRDs is %j', async (settings, verbs) => {
  const objects = await render({ controllers: { 'calico-node': { enabled: true, settings } } });
  const rules = ['watcher', 'calico-node'].flatMap((name) => named(objects, 'ClusterRole', name).rules);
  const onCalico = rules.filter(({ apiGroups }) => apiGroups.includes('crd.projectcalico.org'));
  expect(new Set(onCalico.flatMap((rule) => rule.verbs))).toEqual(new Set(verbs));
  expect(rules).toContainEqual({ apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch'] });
});

test('a controller’s values reach its worker and the watcher, as settings that Pawl accepts', async () => {
  const irsa = { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::123456789012:role/pawl' };
  const objects = await render({
    settings: { concurrency: 7, suspendSignals: false },
    controllers: {
      klusterlet: { enabled: true, installCrds: false, settings: { klusterletHubResync: '10m' } },
      'zone-aware-update': { enabled: true, worker: { replicas: 0, serviceAccountAnnotations: irsa } },
    },
  });
  function settingsOf(name) {
    const given = Object.entries(parse(named(objects, 'ConfigMap', name).data['pawl.yaml']));
    const values = defaultsOf(
      allSettings,
      Object.fromEntries(given.map(([key, value]) => [key, String(value)])),
    );
    return { ...values, controllers: values.controllers.map((each) => each.name) };
  }
  const shared = { concurrency: 7, suspendSignals: false, klusterletHubResync: 600_000 };
  expect(settingsOf('klusterlet')).toMatchObject({ ...shared, controllers: ['klusterlet'] });
  expect(settingsOf('watcher')).toMatchObject({
    ...shared,
    controllers: ['zone-aware-update', 'klusterlet'],
  });
  expect(named(objects, 'Deployment', 'zone-aware-update').spec.replicas).toBe(0);
  expect(named(objects, 'Deployment', 'klusterlet').spec.replicas).toBe(2);
  expect(
    objects.filter(({ kind }) => kind === 'ServiceAccount').map(({ metadata }) => metadata.annotations),
  ).toEqual([undefined, irsa, undefined]);
  expect(objects.filter(({ kind }) => kind === Crds.kind).map(({ spec }) => spec.names.kind)).toEqual([
    'ZoneAwareUpdate',
    'Suspension',
  ]);
});

test.concurrent.each([
  [{ controllers: { klusterlets: { enabled: true } } }, /klusterlets/],
  [{ controllers: { klusterlet: { settings: { klusterletHubResync: '10' } } } }, /klusterletHubResync/],
  [{ settings: { namespace: 'db' }, controllers: { klusterlet: { enabled: true } } }, /settings\.namespace/],
  [{ controllers: { 'calico-node': { settings: { calicoDatastore: 'etcd' } } } }, /calicoDatastore/],
  [{ image: { digest: 'abc' } }, /digest/],
  [{ settings: { logLevel: 'loud' } }, /logLevel/],
  [{ temporal: { address: 'https://temporal:7233' } }, /address/],
])('%j is refused by name', (values, field) => expect(render(values)).rejects.toThrow(field));
