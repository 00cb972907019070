// One Klusterlet's life with real processes, as the chart's service accounts. The API server is also the hub.
import { readFileSync } from 'node:fs';
import { AGENT_CRDS } from '../../controllers/klusterlet/domain/agent-crds.ts';
import { NetworkPolicies } from '../../controllers/klusterlet/domain/policies.ts';
import {
  ADDON_NAMESPACE_LABEL,
  FINALIZER,
  Klusterlets,
  PULL_SECRET,
  RELEASE,
} from '../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoles, Crds, Deployments, Namespaces, Nodes, Secrets } from '../../domain/kubernetes.ts';
import { inlineKubeconfig } from '../../sandbox/control-plane.ts';
import { identity } from '../support/certificates.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import {
  ADDONS,
  BOOTSTRAP,
  CREATED_BY,
  Edge,
  gatesOn,
  HUB,
  isActive,
  SINGLETON,
} from '../support/klusterlet.ts';
import { Installation } from '../support/pawl.ts';
import { createNamespace, kube, sandbox, unique } from '../support/stack.ts';

const source = { namespace: await createNamespace(), name: PULL_SECRET };
const api = await chartProxy('klusterlet');
// The timers are long, so that only a watch can start a pass.
const flags = ['--klusterlet-hub-resync=1h', '--klusterlet-hub-recheck=1h', '--klusterlet-deadline=1h'];
flags.push('--klusterlet-sync-labels=true');
const installation = new Installation([`--klusterlet-operator-namespace=${source.namespace}`, ...flags], {
  KUBECONFIG: api.kubeconfig,
});
installation.controller = 'klusterlet';
await Promise.all([installation.start('worker'), installation.start('watcher')]);

const k = new Edge(installation);
const role = { name: `open-cluster-management:${k.name}-work:agent` };
const agent = k.key(`${k.name}-agent`);
const read = (type, key, field) => async () => field(await kube.get(type, key));
const becomes = (value, expected) => eventually(async () => expect(await value()).toEqual(expected));
const replicas = read(Deployments, agent, ({ spec }) => spec.replicas);
const copyIn = (namespace) => read(Secrets, { ...source, namespace }, (copy) => copy && atob(copy.data.auth));

/** Deletes an object, and waits for Pawl to create it again. */
async function deleteAndAwait(type, key) {
  const { metadata } = await kube.get(type, key);
  await kube.delete(type, metadata);
  await becomes(
    read(type, key, (object) => object.metadata.uid === metadata.uid),
    false,
  );
}

test('a new Klusterlet gets an agent', async () => {
  await kube.create(Secrets, { metadata: source, stringData: { auth: 'planted-secret' } });
  await k.install(SINGLETON);
  await k.has({ Available: 'True KlusterletAvailable', Ready: 'False WaitingForHub' });
});

describe('a watch starts a pass for', () => {
  beforeEach(() => k.workflow.idle());

  test('the bootstrap Secret', async () => {
    await k.putSecret(BOOTSTRAP, { kubeconfig: '{}' });
    await k.has({ HubConnectionDegraded: 'True BootstrapSecretError,HubKubeConfigSecretMissing' });
  });

  test('a Deployment that is edited or deleted', async () => {
    await kube.patch(Deployments, agent, { spec: { replicas: 2 } });
    await becomes(replicas, 1);
    await k.workflow.idle();
    await deleteAndAwait(Deployments, agent);
  });

  test('an agent of the other mode that a late write brings back', async () => {
    const { metadata, spec } = await k.agent('agent');
    // With no replicas, the Deployment's status never changes.
    await kube.create(Deployments, {
      metadata: { ...k.key(`${k.name}-work-agent`), labels: metadata.labels },
      spec: { ...spec, replicas: 0 },
    });
    await becomes(() => k.agent('work-agent'), undefined);
  });

  test.each([
    { rules: [] },
    { metadata: { labels: { [CREATED_BY]: null } } },
    { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: 'b' } }] } },
  ])('a role that is patched with %j', async (patch) => {
    const content = read(ClusterRoles, role, (each) => [
      each.rules,
      each.aggregationRule,
      each.metadata.labels,
    ]);
    const before = await content();
    await kube.patch(ClusterRoles, role, patch);
    await becomes(content, before);
  });

  test('the finalizer and the release', async () => {
    await kube.patch(Klusterlets, k, { metadata: { finalizers: null } });
    await becomes(
      read(Klusterlets, k, ({ metadata }) => metadata.finalizers),
      [FINALIZER],
    );
    await k.workflow.idle();
    await k.annotate({ [RELEASE]: 'v9' });
    const image = read(Deployments, agent, ({ spec }) => spec.template.spec.containers[0].image);
    await becomes(image, expect.stringMatching(/:v9$/));
  });

  test('the agents’ namespace', async () => {
    const annotations = read(Namespaces, { name: k.namespace }, ({ metadata }) => metadata.annotations);
    const before = await annotations();
    await kube.patch(Namespaces, { name: k.namespace }, { metadata: { annotations: null } });
    await becomes(annotations, before);
  });

  test('a label of the Klusterlet', async () => {
    await kube.patch(Klusterlets, k, { metadata: { labels: { team: 'a' } } });
    await becomes(
      read(Deployments, agent, ({ metadata }) => metadata.labels.team),
      'a',
    );
  });

  test('a network policy', async () => {
    await k.edit({ registrationConfiguration: gatesOn('NetworkPolicies') });
    await becomes(read(NetworkPolicies, k.key('default-deny-all'), Boolean), true);
    await k.workflow.idle();
    await deleteAndAwait(NetworkPolicies, k.key('allow-dns-and-api'));
  });

  test('an agents’ CRD', () => deleteAndAwait(Crds, AGENT_CRDS[0].metadata));

  test('an add-on’s namespace, and the source of the pull secret', async () => {
    const name = await createNamespace();
    const label = (value) =>
      kube.patch(Namespaces, { name }, { metadata: { labels: { [ADDON_NAMESPACE_LABEL]: value } } });
    await label('true');
    await becomes(copyIn(name), 'planted-secret');
    await label(null);
    await k.workflow.reconciled();
    await kube.patch(Secrets, source, { stringData: { auth: 'rotated' } });
    await becomes(copyIn(k.namespace), 'rotated');
  });

  test('the control-plane nodes', async () => {
    const nodes = await Promise.all(
      ['master', 'control-plane'].map((name) =>
        kube.create(Nodes, {
          metadata: { name: unique(name), labels: { [`node-role.kubernetes.io/${name}`]: '' } },
          spec: { unschedulable: true },
        }),
      ),
    );
    await becomes(replicas, 3);
    await Promise.all(nodes.map(({ metadata }) => kube.delete(Nodes, metadata)));
    await becomes(replicas, 1);
  });

  test('the deletion of another Klusterlet whose label the namespace has', async () => {
    // No Pawl drives the other Klusterlet: it lacks this installation's label.
    const other = await new Edge().create({ namespace: k.namespace });
    // A pass that listed the Klusterlets before this one existed would take the namespace back.
    await k.workflow.reconciled();
    const owner = read(Namespaces, { name: k.namespace }, ({ metadata }) => metadata.labels[CREATED_BY]);
    await kube.patch(
      Namespaces,
      { name: k.namespace },
      { metadata: { labels: { [CREATED_BY]: other.name } } },
    );
    await k.workflow.reconciled();
    expect(await owner()).toBe(other.name);
    await other.remove();
    await becomes(owner, k.name);
  });
});

test('a resync and a repair cost a fixed number of Temporal actions', async () => {
  const costOf = async (change) => (await k.workflow.idle(), k.workflow.costOf(change));
  const repair = async () => (await deleteAndAwait(ClusterRoles, role), k.workflow.idle());
  const resync = { runs: 0, signals: 1, activities: 1, timers: 1, upserts: 0 };
  // A signal for an earlier change may still be on its way, and can only add to the counts.
  await eventually(async () => {
    expect(await costOf(() => k.workflow.reconciled())).toEqual(resync);
    expect(await costOf(repair)).toEqual({ ...resync, activities: 3, upserts: 4 });
  });
});

test('the hub Secret connects it, and no credential reaches Temporal or a log', async () => {
  const { server, caFile, token } = sandbox.admin;
  const { cert, key } = identity('agent');
  await k.putSecret(HUB, {
    kubeconfig: inlineKubeconfig(server, readFileSync(caFile), { token }),
    'tls.crt': cert,
    'tls.key': key,
  });
  await k.has({ HubConnectionDegraded: expect.not.stringContaining('SecretMissing') });
  // The hub has 5 s to answer, so a busy machine may need another pass.
  await eventually(async () => expect((await k.workflow.reconciled()).state).toBe('Settled'));
  await k.has({ Ready: 'True Connected' });
  expect((await k.workflow.idle()).nextPassAt).toBeDefined();

  const payloads = JSON.stringify(await k.workflow.runs()).replace(/"data":"([^"]*)"/g, (_, data) =>
    atob(data),
  );
  const everything = payloads + installation.processes.map(({ daemon }) => daemon.output).join('');
  expect(payloads).toContain('the hub accepts them');
  for (const secret of [
    token,
    'planted-secret',
    btoa('planted-secret'),
    'PRIVATE KEY',
    btoa('-----BEGIN RSA '),
  ])
    expect(everything).not.toContain(secret);
});

test('deleting it removes its objects and namespaces, and ends its workflow', async () => {
  await k.remove();
  expect([await k.objects(), await isActive(k.namespace), await isActive(ADDONS)]).toEqual([
    {},
    false,
    false,
  ]);
  await k.workflow.ended();
});
