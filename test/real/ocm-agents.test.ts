// Needs: ocm-registration, ocm-work, ocm-registration-operator, ocm-hub-crds
// The lives of two Klusterlets side by side, one in each mode, with real agents under Pawl's CRDs and roles.
import { X509Certificate } from 'node:crypto';
import { klusterlet } from '../../controllers/klusterlet/controller.ts';
import { AppliedWorks, ClusterClaims } from '../../controllers/klusterlet/domain/agent-crds.ts';
import { ClusterRoles, ConfigMaps, Deployments, Namespaces, Secrets } from '../../domain/kubernetes.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { ADDONS, BOOTSTRAP, Edge, HUB, SINGLETON } from '../support/klusterlet.ts';
import { kube } from '../support/stack.ts';
import {
  accept,
  aged,
  approve,
  bootstrap,
  hub,
  ManagedClusters,
  pendingRequest,
  requestsOf,
  Works,
} from './ocm/hub.ts';
import {
  conditionsOf,
  connected,
  deliver,
  installation,
  podsIn,
  reaches,
  soon,
  stage,
  startPawl,
} from './ocm/site.ts';

await installCrds(kube, klusterlet.crds);
await startPawl();

const OWNER = 'agent.open-cluster-management.io/owner';
const [pair, single] = [new Edge(installation), new Edge(installation)];
const both = (body) => () => Promise.all([pair, single].map(body));
const certificateOf = async (k) => atob((await kube.get(Secrets, k.key(HUB))).data['tls.crt']);
const running = (namespace) =>
  podsIn(namespace)
    .filter(({ runs }) => runs.some((run) => run.running))
    .map(({ pod }) => pod.metadata.labels.app)
    .sort();
const PAIR = ['klusterlet-manifestwork-agent', 'klusterlet-registration-agent'];

/** What the hub delivered at first has not been deleted since, and the hub can deliver more. */
async function stillServes(k) {
  await deliver(k.cluster);
  expect((await kube.get(ConfigMaps, k.parcel.metadata)).metadata.uid).toBe(k.parcel.metadata.uid);
}

stage(
  'the agents ask to join once they have a bootstrap kubeconfig',
  both(async (k) => {
    await k.create({
      // In Default mode, the agent is left to pick the cluster's name.
      ...(k === single ? { ...SINGLETON, clusterName: 'single' } : { clusterName: undefined }),
      externalServerURLs: [{ url: 'https://edge.example' }],
      registrationConfiguration: {
        clientCertExpirationSeconds: 86_400,
        clusterAnnotations: { [OWNER]: k.name },
      },
      workConfiguration: { statusSyncInterval: '2s' },
    });
    await reaches(k, { HubConnectionDegraded: 'True BootstrapSecretMissing,HubKubeConfigSecretMissing' });
    await k.putSecret(BOOTSTRAP, { kubeconfig: bootstrap });
    const { metadata, spec } = await soon(async () => {
      const found = (await hub.list(ManagedClusters)).filter(
        (each) => each.metadata.annotations[OWNER] === k.name,
      );
      expect(found).toHaveLength(1);
      return found[0];
    });
    k.cluster = metadata.name;
    expect(spec.managedClusterClientConfigs).toMatchObject([{ url: 'https://edge.example' }]);
    expect((await pendingRequest(k.cluster)).spec.expirationSeconds).toBe(86_400);
    await reaches(k, {
      HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigSecretMissing',
      Ready: expect.stringMatching(/^False/),
    });
  }),
);

stage('they join once the hub has approved their certificates and accepted their clusters', async () => {
  await kube.create(ClusterClaims, { metadata: { name: 'rack' }, spec: { value: '7' } });
  await both(async (k) => {
    await approve(k.cluster);
    await reaches(k, { HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigUnauthorized' });
    await accept(k.cluster);
    await connected(k);
    await soon(async () => {
      const cluster = await hub.get(ManagedClusters, { name: k.cluster });
      expect(conditionsOf(cluster)).toMatchObject({
        ManagedClusterJoined: 'True ManagedClusterJoined',
        ManagedClusterConditionAvailable: 'True ManagedClusterAvailable',
      });
      expect(cluster.status).toMatchObject({
        capacity: { cpu: '384' },
        clusterClaims: [{ name: 'rack', value: '7' }],
      });
    });
  })();
  expect([running(pair.namespace), running(single.namespace)]).toEqual([PAIR, ['klusterlet-agent']]);
});

stage(
  'a ManifestWork is delivered, and its objects go when the hub deletes it',
  both(async (k) => {
    k.parcel = await deliver(k.cluster);
    const role = { apiVersion: ClusterRoles.apiVersion, kind: 'ClusterRole', metadata: { name: k.name } };
    const rules = [{ apiGroups: [''], resources: ['nodes'], verbs: ['delete'] }];
    const { metadata } = await deliver(k.cluster, [{ ...role, rules }]);
    expect((await kube.get(ClusterRoles, k)).rules).toEqual(rules);

    const key = { namespace: k.cluster, name: metadata.name };
    await hub.delete(Works, (await hub.get(Works, key)).metadata);
    const left = () =>
      Promise.all([hub.get(Works, key), kube.get(ConfigMaps, metadata), kube.get(ClusterRoles, k)]);
    await soon(async () => expect((await left()).filter(Boolean)).toEqual([]));
  }),
);

stage(
  'an old certificate is renewed with no approval and no restart',
  both(async (k) => {
    const starts = () => podsIn(k.namespace).map(({ runs }) => runs.length);
    const [before, first] = [starts(), await certificateOf(k)];
    await kube.patch(Secrets, k.key(HUB), { stringData: { 'tls.crt': aged(first) } });
    const renewal = await soon(async () => {
      const found = (await requestsOf(k.cluster)).find(({ spec }) => spec.username.includes(k.cluster));
      expect(await certificateOf(k)).toBe(atob(found.status.certificate));
      return found;
    });
    expect(renewal.status.conditions).toMatchObject([{ reason: 'AutoApprovedByHubCSRApprovingController' }]);
    const [old, renewed] = [first, await certificateOf(k)].map((each) => new X509Certificate(each));
    expect([renewed.subject, renewed.publicKey.equals(old.publicKey)]).toEqual([old.subject, false]);

    await soon(async () => expect((await k.workflow.reconciled()).state).toBe('Settled'));
    await stillServes(k);
    expect(starts()).toEqual(before);
  }),
);

stage(
  'Pawl’s roles have refused the agents nothing so far',
  both(async (k) => {
    const lines = podsIn(k.namespace).flatMap(({ output }) => output.split('\n'));
    expect(lines.length).toBeGreaterThan(20);
    expect(lines.filter((line) => line.includes(`system:serviceaccount:${k.namespace}:`))).toEqual([]);
  }),
);

stage(
  'the agents move to another namespace with their certificate',
  both(async (k) => {
    const [old, certificate] = [k.namespace, await certificateOf(k)];
    await k.edit({ namespace: (k.namespace = `${old}-2`) });
    await connected(k);
    await soon(async () => expect(await kube.get(Namespaces, { name: old })).toBeUndefined());
    expect([running(old), await certificateOf(k)]).toEqual([[], certificate]);
    await stillServes(k);
  }),
);

stage('the modes swap, and only the new Singleton needs an approval', async () => {
  async function toSingleton(k) {
    await k.edit(SINGLETON);
    await pendingRequest(k.cluster);
    await soon(() =>
      k.shows({ HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigUnauthorized' }),
    );
    await stillServes(k);
    expect(running(k.namespace)).toEqual(['klusterlet-agent', ...PAIR]);
    await approve(k.cluster);
    await connected(k);
    await soon(() => expect(running(k.namespace)).toEqual(['klusterlet-agent']));
  }
  async function toDefault(k) {
    const certificate = await certificateOf(k);
    await k.edit({ deployOption: { mode: 'Default' } });
    await connected(k);
    await soon(() => expect(running(k.namespace)).toEqual(PAIR));
    expect(await certificateOf(k)).toBe(certificate);
  }
  await Promise.all([toSingleton(pair), toDefault(single)]);
  await both(stillServes)();
});

stage('deletion removes the agents, and leaves what they delivered', async () => {
  await both(async (k) => {
    await k.remove();
    await soon(async () => expect(await kube.get(Namespaces, { name: k.namespace })).toBeUndefined());
    expect([await k.objects(), running(k.namespace)]).toEqual([{}, []]);
    expect((await kube.get(ConfigMaps, k.parcel.metadata)).metadata.uid).toBe(k.parcel.metadata.uid);
    await k.workflow.ended();
  })();
  await soon(async () => expect(await kube.get(Namespaces, { name: ADDONS })).toBeUndefined());
  const finalizers = (await kube.list(AppliedWorks)).map(({ metadata }) => metadata.finalizers);
  expect([new Set(finalizers), await kube.list(Deployments)]).toEqual([new Set([undefined]), []]);
});
