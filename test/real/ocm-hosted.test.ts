// Needs: ocm-registration, ocm-work, ocm-registration-operator, ocm-hub-crds
// Real hosted agents, one Klusterlet in each mode, that run in one cluster and join another to the hub.
import { klusterlet } from '../../controllers/klusterlet/controller.ts';
import { AppliedWorks, ClusterProperties } from '../../controllers/klusterlet/domain/agent-crds.ts';
import { AGENT_KUBECONFIGS, MANAGED_KUBECONFIG } from '../../controllers/klusterlet/domain/resource.ts';
import { ConfigMaps, Namespaces, Secrets } from '../../domain/kubernetes.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import {
  ADDONS,
  BOOTSTRAP,
  Edge,
  gatesOn,
  HOSTED,
  isActive,
  SINGLETON_HOSTED,
} from '../support/klusterlet.ts';
import { kube } from '../support/stack.ts';
import { accept, approve, bootstrap, hub, hubAdmin, ManagedClusters } from './ocm/hub.ts';
import { destroyManagedCluster, managed, managedKubeconfig } from './ocm/managed.ts';
import { connected, deliver, installation, podsIn, reaches, soon, stage, startPawl } from './ocm/site.ts';

await installCrds(kube, klusterlet.crds);
const [, watcher] = await startPawl(['--klusterlet-abandon-after=5s']);

const [pair, single] = [new Edge(installation), new Edge(installation)];
const both = (body) => () => Promise.all([pair, single].map(body));
const serves = (k) => deliver(k.name, [], managed);
const workConfiguration = { statusSyncInterval: '2s' };

stage('the agents wait for a kubeconfig, and then join their managed cluster to the hub', async () => {
  const kubeConfigSecrets = [{ name: 'unreachable' }, { name: BOOTSTRAP }];
  const bootstrapKubeConfigs = { type: 'LocalSecrets', localSecretsConfig: { kubeConfigSecrets } };
  const specs = new Map([
    [pair, { ...HOSTED, registrationConfiguration: gatesOn('ClusterProperty') }],
    [
      single,
      {
        ...SINGLETON_HOSTED,
        registrationConfiguration: { ...gatesOn('MultipleHubs'), bootstrapKubeConfigs },
      },
    ],
  ]);
  await both(async (k) => {
    await k.create({ ...specs.get(k), clusterName: k.name, workConfiguration });
    await reaches(k, { ReadyToApply: 'False KlusterletPrepareFailed', Ready: 'False WaitingForKubeconfig' });
    await k.putSecret(BOOTSTRAP, { kubeconfig: bootstrap });
    await k.putSecret('unreachable', {
      kubeconfig: bootstrap.replace(hubAdmin.server, 'https://127.0.0.1:1'),
    });
    await k.putSecret(MANAGED_KUBECONFIG, { kubeconfig: managedKubeconfig() });
    if (k === pair)
      await soon(() =>
        managed.create(ClusterProperties, { metadata: { name: 'rack' }, spec: { value: '7' } }),
      );
    await approve(k.name);
    await accept(k.name);
    await connected(k);
  })();
  await soon(async () =>
    expect((await hub.get(ManagedClusters, pair)).status.clusterClaims).toEqual([
      { name: 'rack', value: '7' },
    ]),
  );
});

stage(
  'a ManifestWork reaches the managed cluster, and not the one where the agents run',
  both(async (k) => {
    k.parcel = await serves(k);
    expect(await kube.get(ConfigMaps, k.parcel.metadata)).toBeUndefined();
    const lines = podsIn(k.namespace).flatMap(({ output }) => output.split('\n'));
    expect(lines.filter((line) => /forbidden: User "system:serviceaccount:[^:]*k-/.test(line))).toEqual([]);
  }),
);

stage('a deleted kubeconfig is issued again, and its expiry is a metric', async () => {
  const key = single.key(AGENT_KUBECONFIGS.singleton);
  const first = await kube.get(Secrets, key);
  await kube.delete(Secrets, first.metadata);
  await soon(async () => {
    const { metadata, data } = await kube.get(Secrets, key);
    expect([metadata.uid === first.metadata.uid, data.kubeconfig]).toEqual([false, first.data.kubeconfig]);
    const expiry = Date.parse(atob(data.expiration)) / 1000;
    expect((await watcher.get('/metrics')).text).toContain(
      `name="${single.name}",secret="${key.name}"} ${expiry}`,
    );
  });
  await serves(single);
});

stage('Hosted becomes SingletonHosted, and serves all the while', async () => {
  await pair.edit(SINGLETON_HOSTED);
  await reaches(pair, { HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigUnauthorized' });
  await serves(pair);
  await approve(pair.name);
  await connected(pair);
  await soon(async () => expect(await pair.agent('work-agent')).toBeUndefined());
  await serves(pair);
});

stage('deletion cleans both clusters, and leaves what was delivered and what the other needs', async () => {
  const { uid } = (await pair.get()).metadata;
  await pair.remove();
  await soon(async () => expect(await kube.get(Namespaces, pair)).toBeUndefined());
  const active = [pair.managedNamespace, ADDONS].map((name) => isActive(name, managed));
  expect([await pair.objects(), await pair.objects(managed), await Promise.all(active)]).toEqual([
    {},
    {},
    [false, true],
  ]);
  const works = (await managed.list(AppliedWorks)).filter(({ spec }) => spec.agentID === uid);
  expect(new Set(works.map(({ metadata }) => metadata.finalizers))).toEqual(new Set([undefined]));
  expect(await managed.get(ConfigMaps, pair.parcel.metadata)).toBeDefined();
});

stage('deletion ends although the managed cluster has been destroyed', async () => {
  await destroyManagedCluster();
  await single.remove();
  expect([await single.objects(), await isActive(single.name)]).toEqual([{}, false]);
  await single.workflow.ended();
});
