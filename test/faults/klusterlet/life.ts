// A Klusterlet is created with two agents, changes to one, and is deleted.
import { follow } from '../../../clients/kubernetes/follow.ts';
import { Klusterlets, PULL_SECRET, RELEASE } from '../../../controllers/klusterlet/domain/resource.ts';
import { Deployments, Namespaces, Secrets } from '../../../domain/kubernetes.ts';
import { ADDONS, CREATED_BY, Edge, isActive } from '../../support/klusterlet.ts';
import { conditionsOf, deleteIfPresent } from '../../support/objects.ts';
import { Installation } from '../../support/pawl.ts';
import { createNamespace, kube, workspace } from '../../support/stack.ts';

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

export async function prepareInstallation(flags = []) {
  const namespace = await createNamespace();
  await kube.create(Secrets, { metadata: { namespace, name: PULL_SECRET }, stringData: { auth: 'secret' } });
  const installation = new Installation([`--klusterlet-operator-namespace=${namespace}`, ...flags]);
  installation.controller = 'klusterlet';
  return installation;
}

export function edgeNamed(installation, name) {
  const namespace = `open-cluster-management-${name}`;
  return Object.assign(new Edge(installation), { name, namespace, managedNamespace: namespace });
}

export const contentOf = (objects) =>
  Object.fromEntries(
    Object.entries(objects).map(([key, { spec, rules, subjects, roleRef, imagePullSecrets }]) => [
      key,
      { rules, subjects, roleRef, imagePullSecrets, replicas: spec?.replicas, pod: spec?.template.spec },
    ]),
  );

export function lifeOf(edge, create, singleton) {
  const { name } = edge;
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
      { name: 'create', do: create, done: () => runs('registration-agent', 'work-agent') },
      { name: 'change the mode', do: () => edge.edit(singleton), done: () => runs('agent') },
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
      const live = await edge.get();
      const state = {
        objects: contentOf(await edge.objects()),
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
