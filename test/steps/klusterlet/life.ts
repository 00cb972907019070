// An install and a deletion: their order, their cost, and their recovery from a lost reply.
import { AppliedWorks } from '../../../controllers/klusterlet/domain/agent-crds.ts';
import { FINALIZER, Klusterlets, WORK_FINALIZER } from '../../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoles, Crds, Secrets } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import {
  ADDONS,
  api,
  edge,
  isActive,
  kube,
  requestsOf,
  SINGLETON,
  source,
  startWorker,
  writesOf,
} from './site.ts';

const CLAIMS_CRD = { name: 'clusterclaims.cluster.open-cluster-management.io' };
const NEW_LISTS = /\/(clusterclaims|appliedmanifestworks)(\?|$)/;

test('an install is cheap, rests without a write, and leaves only the CRDs when deleted', async () => {
  await kube.create(Secrets, { metadata: source, stringData: { key: 'value' } });
  const k = await edge().create();
  // The API server can refuse a list of a kind whose CRD is new with 429. The list then counts only once.
  const requests = (await requestsOf(k.pass)).filter(
    ({ url }, at, all) => !NEW_LISTS.test(url) || all.findIndex((each) => each.url === url) === at,
  );
  expect(requests.findIndex(({ body }) => body.includes('KlusterletApplied'))).toBeLessThan(68);
  expect(k.driver.summaries.indexOf('apply the agents’ Deployments')).toBe(7);
  expect(requests.find(({ method }) => method !== 'GET').body).toContain(FINALIZER);
  await k.shows({
    Applied: 'True KlusterletApplied',
    HubConnectionDegraded: 'True BootstrapSecretMissing,HubKubeConfigSecretMissing',
    Available: 'False NoAvailablePods',
  });
  const replicas = async (suffix) => (await k.agent(suffix)).spec.replicas;
  expect([await replicas('registration-agent'), await replicas('work-agent')]).toEqual([1, 0]);
  expect(Object.keys(await k.objects())).toHaveLength(23);

  await k.join();
  await k.shows({
    HubConnectionDegraded: 'False HubConnectionFunctional',
    Available: 'True KlusterletAvailable',
    RegistrationDesiredDegraded: 'False DeploymentsFunctional',
    WorkDesiredDegraded: 'False DeploymentsFunctional',
  });
  expect(await k.args('work-agent')).toContain('--status-sync-interval=60s');

  const restarted = (await startWorker()).resource(Klusterlets, { name: k.name });
  const { state, wakeInMs } = await restarted.pass();
  expect([state, restarted.summaries.length, restarted.writes]).toEqual(['Settled', 1, []]);
  expect(wakeInMs).toBeGreaterThanOrEqual(4 * 60_000);

  const work = (name, agentID) =>
    kube.create(AppliedWorks, {
      metadata: { name, finalizers: [WORK_FINALIZER] },
      spec: { hubHash: 'h', manifestWorkName: name, agentID },
    });
  await eventually(() => work('theirs', 'another agent'));
  await work('ours', (await k.get()).metadata.uid);
  const kinds = (await writesOf(() => k.remove())).map(({ url }) => url.split('/').at(-2));
  expect([...new Set(kinds.map((kind) => kind.replace(/.*(role|account).*/, 'rbac')))]).toEqual([
    'deployments',
    'appliedmanifestworks',
    'secrets',
    'rbac',
    'namespaces',
    'klusterlets',
  ]);
  expect([await k.objects(), await isActive(k.namespace), await isActive(ADDONS)]).toEqual([
    {},
    false,
    false,
  ]);
  const works = await kube.list(AppliedWorks);
  expect(works.map(({ metadata }) => metadata.finalizers)).toEqual([undefined, [WORK_FINALIZER]]);
  expect(await kube.get(Crds, CLAIMS_CRD)).toBeDefined();
  await kube.patch(AppliedWorks, { name: 'theirs' }, { metadata: { finalizers: null } });
});

test('a resync and a repair make a fixed number of requests', async () => {
  const k = await edge().install(SINGLETON);
  // If another Klusterlet holds the add-ons' namespace, that one is read too.
  const isOthers = ({ url }) => url.includes('/klusterlets/') && !url.includes(k.name);
  const requests = async () => (await requestsOf(k.pass)).filter((each) => !isOthers(each));
  // A list of a kind whose CRD is new can be refused with 429 and sent again, which only adds to the counts.
  await eventually(async () => {
    expect(await requests()).toHaveLength(22);
    const role = await kube.get(ClusterRoles, { name: `open-cluster-management:${k.name}-work:agent` });
    await kube.delete(ClusterRoles, role.metadata);
    expect(await requests()).toHaveLength(49);
  });
});

test('a reply that is lost at every stage in turn leads to the objects of an undisturbed install', async () => {
  const comparable = async (k) =>
    Object.entries(await k.objects())
      .map(([name, { spec, rules, aggregationRule, roleRef, subjects, imagePullSecrets }]) =>
        JSON.stringify([name, spec, aggregationRule ?? rules, roleRef, subjects, imagePullSecrets])
          .replaceAll(k.name, 'N')
          .replace(/agent-id=[-\w]+/, ''),
      )
      .sort();
  const expected = await comparable(await edge().install());
  await kube.delete(Crds, (await kube.get(Crds, CLAIMS_CRD)).metadata);
  await eventually(async () => expect(await kube.get(Crds, CLAIMS_CRD)).toBeUndefined());
  const k = edge();
  const lost = ['klusterlets/', 'namespaces/[^/]*', 'clusterrolebindings/.*', 'deployments/'].map(
    async (stage) => {
      const request = await api.hold(new RegExp(`^PATCH .*/${stage}${k.name}[^/]*$`));
      (await request.send()).resume();
      request.response.destroy();
    },
  );
  await k.install();
  await Promise.all(lost);
  expect(await comparable(k)).toEqual(expected);
  expect(await kube.get(Crds, CLAIMS_CRD)).toBeDefined();
});
