// Needs: ocm-registration, ocm-work, ocm-registration-operator, ocm-hub-crds, ocm-klusterlet
// Pawl beside upstream's operator, under upstream's CRD: the same objects and conditions, a switch-over, and the way back.
import { AGENT_CRDS, PROPERTIES_CRD } from '../../controllers/klusterlet/domain/agent-crds.ts';
import {
  ADDON_NAMESPACE_LABEL,
  Klusterlets,
  PULL_SECRET,
  TLS_PROFILE,
} from '../../controllers/klusterlet/domain/resource.ts';
import { ConfigMaps, Crds, Namespaces, Nodes, resourceType, Secrets } from '../../domain/kubernetes.ts';
import { BOOTSTRAP, CREATED_BY, Edge, isActive } from '../support/klusterlet.ts';
import { createNamespace, kube, unique } from '../support/stack.ts';
import { CASES, FAILURES, HAZARDS, IMAGES } from './ocm/cases.ts';
import { accept, approve, bootstrap } from './ocm/hub.ts';
import { managed } from './ocm/managed.ts';
import { installOperator, OPERATOR, sample, scaleOperator } from './ocm/operator.ts';
import { AGGREGATE_ROLE, agentsOf, renderedFor, rolloutsOf, SPEC_HASH, schemaOf } from './ocm/rendered.ts';
import {
  conditionsOf,
  deliver,
  HEALTHY,
  installation,
  podsIn,
  reaches,
  soon,
  stage,
  startPawl,
} from './ocm/site.ts';

const Quotas = resourceType('v1', 'ResourceQuota', 'resourcequotas');
const PAWLS_CONDITIONS = ['Ready', 'Reconciling', 'Stalled'];
const OBJECTS = { Default: 25, Singleton: 23, Hosted: 30, SingletonHosted: 26 };
const FLAGS = ['--selector=', '--klusterlet-hub-recheck=1m'];
const each = (list, body) => Promise.all(list.map(body));

const labelNodes = (role: string, value: string | null) =>
  each(['us-east-1a-1', 'us-east-1b-1'], (name) =>
    kube.patch(Nodes, { name }, { metadata: { labels: { [`node-role.kubernetes.io/${role}`]: value } } }),
  );

async function create([title, example]) {
  const k = Object.assign(new Edge(installation), example, { title });
  if (example.spec.deployOption?.mode.endsWith('Hosted')) k.namespace = k.name;
  await createNamespace(k.namespace);
  await each(Object.entries(example.secrets), ([name, content]) => k.putSecret(name, content));
  if (example.quota) {
    await kube.create(Quotas, { metadata: k.key('none'), spec: { hard: example.quota } });
    await soon(async () => expect((await kube.get(Quotas, k.key('none'))).status.used).toBeDefined());
  }
  return k.create(example.spec, example.metadata);
}

/** Waits until a Klusterlet has exactly these conditions, apart from those named in `extra`. */
const reports = (k, conditions, extra = []) =>
  soon(async () => {
    const found = Object.entries(conditionsOf(await k.get())).filter(([type]) => !extra.includes(type));
    expect({ [k.title]: Object.fromEntries(found) }).toEqual({ [k.title]: conditions });
  });

/** Runs a change of operator, and checks that the new one has written every Deployment and restarted no agent. */
async function handOver(all, change: () => Promise<unknown>) {
  const hashes = async () =>
    (await each(all, agentsOf)).flat().map(({ metadata }) => metadata.annotations[SPEC_HASH]);
  const starts = () =>
    joined.map((k) => podsIn(k.namespace).map(({ runs }) => runs.map((run) => run.running)));
  const before = { hashes: await hashes(), rollouts: await each(all, rolloutsOf), starts: starts() };
  await change();
  await soon(async () => expect((await hashes()).filter((hash) => before.hashes.includes(hash))).toEqual([]));
  await each(all, (k) => reports(k, k.conditions, PAWLS_CONDITIONS));
  await each(joined, (k) => deliver(k.spec.clusterName));
  expect([await each(all, rolloutsOf), starts()]).toEqual([before.rollouts, before.starts]);
}

/** The copies of the pull secret and the TLS profile in a new add-on's namespace. */
async function addonCopies() {
  const namespace = unique('addon');
  await kube.create(Namespaces, {
    metadata: { name: namespace, labels: { [ADDON_NAMESPACE_LABEL]: 'true' } },
  });
  const read = async ([type, name]) => {
    const { metadata, ...content } = await kube.get(type, { namespace, name });
    return { ...content, labels: metadata.labels };
  };
  return soon(() =>
    each(
      [
        [Secrets, PULL_SECRET],
        [ConfigMaps, TLS_PROFILE],
      ],
      read,
    ),
  );
}

/** What an operator makes of values that harm an agent, and of a user's own pull secret that has no source. */
async function hazards() {
  const k = await create(['hazards', HAZARDS]);
  const args = await soon(() => k.args('agent'));
  const ownSecret = Boolean(await kube.get(Secrets, k.key(PULL_SECRET)));
  await k.remove();
  return { flags: args.filter((arg) => /cluster-(annotations|claims)/.test(arg)), ownSecret };
}
const annotated = (...keys) =>
  `--cluster-annotations=${keys.map((key) => `agent.open-cluster-management.io/${key}=1`).join(',')}`;

// Upstream's sample and its counterpart in Default mode, with real agents.
const joined = ['Singleton', 'Default'].map((mode) => {
  const k = new Edge(installation);
  const own = mode === 'Default' && { deployOption: { mode }, namespace: k.namespace, clusterName: 'pair' };
  const spec = { ...sample().spec, ...own, workConfiguration: { statusSyncInterval: '2s' } };
  return Object.assign(k, { title: mode, namespace: spec.namespace, spec, conditions: HEALTHY });
});
const imageless = new Edge(installation);
let [theirs, ours, theirCopies] = [[], [], []];

stage('upstream’s operator has no default images, and passes on harmful values', async () => {
  await Promise.all([installOperator(), labelNodes('control-plane', '')]);
  await imageless.create();
  await soon(() => expect(podsIn(OPERATOR.namespace)[0].output).toContain('image: Required value'));
  expect(await agentsOf(imageless)).toEqual([]);
  await imageless.edit(IMAGES);
  await reaches(imageless, { Applied: HEALTHY.Applied });

  const { flags, ownSecret } = await hazards();
  expect([annotated('a', 'b'), annotated('b', 'a')]).toContain(flags[0]);
  expect([flags[1], ownSecret]).toEqual(['--max-custom-cluster-claims=-1', false]);
});

stage('upstream’s operator installs the cases, and joins two clusters to the hub', async () => {
  const { namespace } = OPERATOR;
  await kube.create(Secrets, {
    metadata: { namespace, name: PULL_SECRET, labels: { team: 'a' }, annotations: { team: 'a' } },
    type: 'kubernetes.io/dockerconfigjson',
    stringData: { '.dockerconfigjson': '{}' },
  });
  const data = { minTLSVersion: 'VersionTLS13' };
  await kube.create(ConfigMaps, { metadata: { namespace, name: TLS_PROFILE }, data });

  theirs = await each(Object.entries(CASES), create);
  const failing = await each(Object.entries(FAILURES), create);
  await each(joined, async (k) => {
    await createNamespace(k.namespace);
    await k.putSecret(BOOTSTRAP, { kubeconfig: bootstrap });
    await k.create(k.spec);
    await accept(k.spec.clusterName);
    await approve(k.spec.clusterName);
  });
  await each([...theirs, ...failing, ...joined], (k) => reports(k, k.conditions));
  await each([...failing, imageless], (k) => k.remove());
  await each(theirs, async (k) => (k.rendered = await renderedFor(k, managed)));
  theirCopies = await addonCopies();
});

stage('Pawl takes over, and restarts no agent', () =>
  handOver([...theirs, ...joined], async () => {
    await scaleOperator(0);
    await startPawl([...FLAGS, '--klusterlet-control-plane-selector=node-role.kubernetes.io/master=']);
    await each(joined, (k) => reaches(k, { Ready: 'True Connected' }));
  }),
);

stage('Pawl reports the same conditions for the same cases', async () => {
  ours = await each(Object.entries(CASES), create);
  await each(ours, (k) => reports(k, k.conditions, PAWLS_CONDITIONS));
  await each(await each(Object.entries(FAILURES), create), async (k) => {
    // Pawl does not check the hub while a write fails.
    const skipped = k.quota && { HubConnectionDegraded: undefined };
    await reports(k, { ...k.conditions, ...skipped }, PAWLS_CONDITIONS);
    await k.remove();
  });
});

Object.keys(CASES).forEach((title, index) =>
  stage(`Pawl renders the same objects for ${title}`, async () => {
    const expected = theirs[index].rendered;
    // Pawl copies no annotation of the pull secret, and lists the one role that upstream leaves out.
    expect(expected.objects.pullSecret.annotations).toEqual({ team: 'a' });
    expected.objects.pullSecret.annotations = {};
    expected.related.push(AGGREGATE_ROLE);
    expected.related.sort();
    expect(Object.keys(expected.objects)).toHaveLength(OBJECTS[title.split(',')[0]]);
    expect(await renderedFor(ours[index], managed)).toEqual(expected);
  }),
);

stage('an add-on’s namespace gets the same copies, with Pawl’s owner label', async () => {
  const labels = { [CREATED_BY]: expect.any(String) };
  expect(theirCopies.map((copy) => copy.labels)).toEqual([undefined, undefined]);
  expect(await addonCopies()).toEqual(theirCopies.map((copy) => ({ ...copy, labels })));
});

stage('the agents’ CRDs are the same, apart from their descriptions', () =>
  each([...AGENT_CRDS, PROPERTIES_CRD], async ({ metadata, content }) => {
    const { spec } = await kube.get(Crds, metadata);
    expect(schemaOf({ ...content.spec, conversion: { strategy: 'None' } })).toEqual(schemaOf(spec));
  }),
);

stage('upstream’s operator takes everything back, and restarts no agent', async () => {
  const all = [...theirs, ...ours, ...joined];
  await handOver(all, async () => {
    await installation.stop();
    expect(await installation.cli('uninstall --yes')).toMatchObject({ code: 0 });
    await each(all, async (k) => {
      const conditions = (await k.get()).status.conditions.filter(
        ({ type }) => !PAWLS_CONDITIONS.includes(type),
      );
      await kube.patch(Klusterlets, k, { status: { conditions } }, 'status');
    });
    await scaleOperator(1);
  });
});

stage('upstream’s operator deletes what Pawl has installed or adopted', async () => {
  const leaving = [...theirs, ...ours.slice(1), ...joined];
  // Upstream applies and cleans up concurrently, so a deletion in the middle of its pass can leave objects behind.
  await scaleOperator(0);
  await each(leaving, async (k) => kube.delete(Klusterlets, (await k.get()).metadata));
  await scaleOperator(1);
  await soon(async () => expect((await kube.list(Klusterlets)).length).toBe(1));
  await each(leaving, async (k) =>
    expect([await k.objects(), await k.objects(managed), await isActive(k.namespace)]).toEqual([
      {},
      {},
      false,
    ]),
  );
});

stage('both run three replicas for master nodes, and only Pawl does for control-plane nodes', async () => {
  const [k] = ours;
  const replicas = async () => (await k.agent('registration-agent')).spec.replicas;
  expect(await replicas()).toBe(1);
  await labelNodes('master', '');
  // Upstream does not watch nodes.
  await k.annotate({ nodes: 'changed' });
  await soon(async () => expect(await replicas()).toBe(3));
  await scaleOperator(0);
  await labelNodes('master', null);
  const before = await rolloutsOf(k);
  await startPawl(FLAGS);
  await reaches(k, { Ready: 'False WaitingForHub' });
  expect(await rolloutsOf(k)).toEqual(before);
});

stage('Pawl sorts the annotations, drops a negative limit, and keeps a user’s own pull secret', async () => {
  const source = await kube.get(Secrets, { namespace: OPERATOR.namespace, name: PULL_SECRET });
  await kube.delete(Secrets, source.metadata);
  expect(await hazards()).toEqual({ flags: [annotated('a', 'b')], ownSecret: true });
});
