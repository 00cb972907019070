import { follow } from '../../clients/kubernetes/follow.ts';
import { Klusterlets, PULL_SECRET, RELEASE } from '../../controllers/klusterlet/domain/resource.ts';
import { Deployments, Namespaces, Secrets } from '../../domain/kubernetes.ts';
import { chartProxy } from '../support/chart.ts';
import { ADDONS, CREATED_BY, Edge, isActive, SINGLETON } from '../support/klusterlet.ts';
import { conditionsOf, deleteIfPresent } from '../support/objects.ts';
import { Installation } from '../support/pawl.ts';
import { createNamespace, kube, workspace } from '../support/stack.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';

/** A Klusterlet that has agents must keep at least one, until the Klusterlet or their namespace is deleted. */
function referee(edge, signal) {
  const [agents, verdicts] = [new Set(), []];
  async function judge({ namespace, name, creationTimestamp }) {
    const [live, home] = await Promise.all([edge.get(), kube.get(Namespaces, { name: namespace })]);
    const outlives = (object) =>
      object && !object.metadata.deletionTimestamp && object.metadata.creationTimestamp <= creationTimestamp;
    return outlives(live) && outlives(home) ? [`the last agent, ${name}, was deleted`] : [];
  }
  function change({ metadata }, deleted) {
    if (!deleted) return void agents.add(metadata.uid);
    agents.delete(metadata.uid);
    if (agents.size === 0) verdicts.push(judge(metadata).catch(() => []));
  }
  const relist = () => (agents.clear(), { add: change, commit: () => undefined });
  const options = { labelSelector: `${CREATED_BY}=${edge.name}`, watchTimeoutMs: 600_000, signal };
  void follow(kube, Deployments, options, { relist, change });
  return async () => (await Promise.all(verdicts)).flat();
}

function stage(installation, name) {
  const edge = Object.assign(new Edge(installation), { name, namespace: `open-cluster-management-${name}` });
  const closed = new AbortController();
  workspace.signal.addEventListener('abort', () => closed.abort());

  async function runs(...agents) {
    const { metadata, status } = await edge.get();
    const applied = status.conditions.find(({ type }) => type === 'Applied');
    expect(applied).toMatchObject({ status: 'True', observedGeneration: metadata.generation });
    const deployments = await kube.list(Deployments, { namespace: edge.namespace });
    expect(deployments.map((each) => each.metadata.name)).toEqual(agents.map((each) => `${name}-${each}`));
    for (const each of deployments) expect(each.status.availableReplicas ?? 0).toBe(each.spec.replicas);
    // With no hub, the work agent has no replicas.
    expect(conditionsOf(status.conditions).Available).toMatch(agents.length === 1 ? /^True/ : /^False/);
  }

  return {
    resource: { type: Klusterlets, key: { name } },
    workflows: [`klusterlet/${name}`],
    acts: [
      { name: 'create', do: () => edge.create(), done: () => runs('registration-agent', 'work-agent') },
      { name: 'change the mode', do: () => edge.edit(SINGLETON), done: () => runs('agent') },
    ],
    removal: {
      name: 'delete',
      do: () => deleteIfPresent(Klusterlets, { name }),
      done: async () =>
        expect([await edge.get(), await kube.get(Namespaces, { name: edge.namespace })]).toEqual([
          undefined,
          undefined,
        ]),
    },
    never: { 'a Klusterlet loses its agents': referee(edge, closed.signal) },
    async state() {
      const objects = Object.entries(await edge.objects()).map(
        ([key, { spec, rules, subjects, roleRef, imagePullSecrets }]) => [
          key,
          { rules, subjects, roleRef, imagePullSecrets, replicas: spec?.replicas, pod: spec?.template.spec },
        ],
      );
      const live = await edge.get();
      const state = {
        objects: Object.fromEntries(objects),
        namespaces: [await isActive(edge.namespace), await isActive(ADDONS)],
        pullSecret: (await kube.get(Secrets, edge.key(PULL_SECRET)))?.data,
        finalizers: live?.metadata.finalizers,
        release: live?.metadata.annotations?.[RELEASE],
        conditions: conditionsOf(live?.status?.conditions),
        related: live?.status?.relatedResources,
      };
      return JSON.parse(JSON.stringify(state).replaceAll(live?.metadata.uid ?? 'no uid', 'its uid'));
    },
    edits: {
      namespace: [`open-cluster-management-${name}-b`, `open-cluster-management-${name}-c`],
      clusterName: ['c2', 'c3'],
      registrationImagePullSpec: ['example/registration:1', 'example/registration:2'],
      workImagePullSpec: ['example/work:1', 'example/work:2'],
      imagePullSpec: ['example/agent:1', 'example/agent:2'],
      externalServerURLs: [[{ url: 'https://a.example' }], [{ url: 'https://b.example' }]],
      deployOption: [{ mode: 'Default' }, { mode: 'Singleton' }],
      nodePlacement: [{ nodeSelector: { pool: 'a' } }, { tolerations: [{ key: 'a', operator: 'Exists' }] }],
      priorityClassName: ['system-node-critical', 'system-cluster-critical'],
      hubApiServerHostAlias: [
        { ip: '10.0.0.1', hostname: 'hub' },
        { ip: '10.0.0.2', hostname: 'hub' },
      ],
      resourceRequirement: [
        { type: 'BestEffort' },
        { type: 'ResourceRequirement', resourceRequirements: { limits: { cpu: '1' } } },
      ],
      registrationConfiguration: [
        { kubeAPIQPS: 7 },
        { featureGates: [{ feature: 'ClusterClaim', mode: 'Disable' }] },
      ],
      workConfiguration: [{ statusSyncInterval: '5s' }, { kubeAPIBurst: 9 }],
    },
    bad: [
      { deployOption: { mode: 'Detached' } },
      { nodePlacement: { nodeSelector: { 'not a label': 'x' } } },
    ],
    namespace: { name: edge.namespace, leaves: 'settled' },
    close: () => (closed.abort(), deleteIfPresent(Klusterlets, { name })),
  };
}

faultTests({
  lanes: 12,
  strikes: 6,
  keyWrites: [
    { act: 'change the mode', write: /^PATCH deployments\/\*-agent$/ },
    { act: 'change the mode', write: /^DELETE deployments\/\*-work-agent$/ },
    { act: 'delete', write: /^DELETE deployments\/\*-agent$/ },
    { act: 'delete', write: /^DELETE namespaces\// },
  ],
  async prepare() {
    const namespace = await createNamespace();
    await kube.create(Secrets, {
      metadata: { namespace, name: PULL_SECRET },
      stringData: { auth: 'secret' },
    });
    const installation = new Installation([`--klusterlet-operator-namespace=${namespace}`]);
    installation.controller = 'klusterlet';
    return {
      installation,
      api: await chartProxy('klusterlet'),
      // This Klusterlet stays and owns the add-on namespace, so the copies under test do not take turns to own it.
      started: () => new Edge(installation).install(),
      copy: (id) => stage(installation, id),
    };
  },
  guards: [
    {
      name: 'the uid precondition of a deletion',
      patch: WITHOUT.deletionUid,
      fault: 'late write',
      at: /: DELETE deployments\/\*-agent$/,
      caught: /the last agent/,
    },
  ],
});
