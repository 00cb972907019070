// What every Klusterlet reads: the agents’ CRDs, the pull secret, the add-ons’ namespaces and the nodes.
import {
  AGENT_CRDS,
  AppliedWorks,
  ClusterClaims,
} from '../../../controllers/klusterlet/domain/agent-crds.ts';
import {
  ADDON_NAMESPACE_LABEL,
  PULL_SECRET,
  TLS_PROFILE,
} from '../../../controllers/klusterlet/domain/resource.ts';
import { standInCrd } from '../../../domain/crd.ts';
import { ConfigMaps, Crds, Namespaces, Nodes, Secrets } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { unique } from '../../support/stack.ts';
import {
  ADDONS,
  createNamespace,
  credentials,
  edge,
  HUB,
  isActive,
  kube,
  refuse,
  SINGLETON,
  source,
} from './site.ts';

async function deleteCrd({ metadata }) {
  const crd = await kube.get(Crds, metadata);
  if (crd) await kube.delete(Crds, crd.metadata);
  await eventually(async () => expect(await kube.get(Crds, metadata)).toBeUndefined());
}

test('Pawl’s own schemaless CRD gets a schema, another’s stays, and unreadable objects are named', async () => {
  await Promise.all(AGENT_CRDS.map(deleteCrd));
  // `apply` writes as Pawl, and `create` as somebody else.
  await kube.apply(Crds, standInCrd(ClusterClaims));
  const theirs = await kube.create(Crds, standInCrd(AppliedWorks, { status: true }));
  const claim = (name, value) => kube.create(ClusterClaims, { metadata: { name }, spec: { value } });
  const stored = await eventually(() => claim('racks', 3));

  const k = await edge().install(SINGLETON);
  await eventually(() =>
    expect(
      claim(unique('c'), 3).then(({ metadata }) => kube.delete(ClusterClaims, metadata)),
    ).rejects.toThrow(/spec.value.*must be of type string/),
  );
  expect((await kube.get(Crds, theirs.metadata)).spec).toEqual(theirs.spec);
  await Promise.all([k.putSecret(HUB, credentials('agent')), k.startPods()]);
  expect(await k.driver.until('Waiting', /ClusterClaim racks.*spec.value/)).toMatchObject({
    cause: 'UnreadableObjects',
    wakeInMs: 30_000,
  });
  await kube.patch(ClusterClaims, stored.metadata, { spec: { value: '3' } });
  await k.has({ Ready: 'True Connected' });

  await deleteCrd(theirs);
  await k.pass();
  const spec = { hubHash: 'h', manifestWorkName: 'w', agentID: 'a' };
  const work = await eventually(() => kube.create(AppliedWorks, { metadata: { name: 'h-w' }, spec }));
  const status = {
    evictionStartTime: '2026-01-02T03:04:05Z',
    appliedResources: [{ group: '', version: 'v1', resource: 'pods', namespace: 'n', name: 'p', uid: 'u' }],
  };
  expect(await kube.patchStatus(AppliedWorks, work, status)).toMatchObject({ spec, status });
  await expect(kube.patch(AppliedWorks, work.metadata, { spec: { agentID: 1 } })).rejects.toThrow(/agentID/);
  await kube.delete(AppliedWorks, work.metadata);
});

const copiesIn = (namespaces) =>
  Promise.all(namespaces.map((namespace) => kube.get(Secrets, { ...source, namespace })));

test('the pull secret follows its source, and a user’s own is left alone', async () => {
  const k = await edge().install(SINGLETON);
  async function copies() {
    await k.pass();
    return (await copiesIn([k.namespace, ADDONS])).map(
      (copy) => copy && `${copy.type} ${Object.keys(copy.data)}`,
    );
  }
  const first = await kube.create(Secrets, { metadata: source, stringData: { a: '1', b: '2' } });
  expect(await copies()).toEqual(['Opaque a,b', 'Opaque a,b']);
  await kube.patch(Secrets, source, { data: { b: null } });
  expect(await copies()).toEqual(['Opaque a', 'Opaque a']);

  // A Secret's type cannot be changed in place.
  await kube.delete(Secrets, first.metadata);
  const second = await kube.create(Secrets, {
    metadata: source,
    type: 'example.com/other',
    stringData: { c: '3' },
  });
  expect(await copies()).toEqual(['example.com/other c', 'example.com/other c']);

  await kube.delete(Secrets, second.metadata);
  expect(await copies()).toEqual([undefined, undefined]);
  await k.putSecret(PULL_SECRET, { mine: 'yes' });
  expect(await copies()).toEqual(['Opaque mine', undefined]);
});

test('the pull secret and TLS profile reach each add-on’s namespace, though one namespace refuses', async () => {
  const namespaces = await Promise.all([1, 2, 3, 4].map(() => createNamespace()));
  const [early, late, refusing, other] = namespaces;
  const label = (name, value) =>
    kube.patch(Namespaces, { name }, { metadata: { labels: { [ADDON_NAMESPACE_LABEL]: value } } });
  const copies = async () => (await copiesIn(namespaces)).map((copy) => copy && atob(copy.data.auth));
  await Promise.all([label(early, 'true'), label(other, 'false')]);
  await kube.apply(Secrets, { metadata: { ...source, namespace: early }, stringData: { stale: 'x' } });
  await kube.create(Secrets, { metadata: source, stringData: { auth: '1' } });
  const profileIn = (namespace) => ({ namespace, name: TLS_PROFILE });
  const profile = await kube.create(ConfigMaps, {
    metadata: profileIn(source.namespace),
    data: { min: '3' },
  });
  await kube.create(ConfigMaps, { metadata: profileIn(early), data: { stale: 'x' } });
  const k = await (await edge().install(SINGLETON)).join();
  expect(await copies()).toEqual(['1', undefined, undefined, undefined]);
  expect((await kube.get(ConfigMaps, profileIn(early))).data).toEqual(profile.data);
  await kube.delete(ConfigMaps, profile.metadata);

  const allow = refuse(`^PATCH .*/${refusing}/secrets/`);
  await Promise.all([label(late, 'true'), label(refusing, 'true')]);
  await kube.patch(Secrets, source, { stringData: { auth: '2' } });
  const { wakeInMs } = await k.driver.until('Waiting', new RegExp(`${refusing}.*denied by policy`));
  await k.shows({ Applied: 'True KlusterletApplied', Ready: 'False AddonPullSecretFailed' });
  expect([await copies(), wakeInMs]).toEqual([['2', '2', undefined, undefined], 30_000]);
  allow();
  await k.pass();
  expect(await copies()).toEqual(['2', '2', '2', undefined]);
  expect(await kube.get(ConfigMaps, profileIn(early))).toBeUndefined();

  await k.remove();
  expect([await copies(), await isActive(ADDONS)]).toEqual([Array(4).fill(undefined), false]);
  await Promise.all(namespaces.map((name) => label(name, null)));
});

test('control-plane nodes of either label give three replicas, and a failed node list changes nothing', async () => {
  const k = await edge().install(SINGLETON);
  const replicas = async () => (await k.agent('agent')).spec.replicas;
  const nodes = await Promise.all(
    ['master', 'control-plane'].map((role) =>
      kube.create(Nodes, { metadata: { name: role, labels: { [`node-role.kubernetes.io/${role}`]: '' } } }),
    ),
  );
  const allow = refuse('^GET /api/v1/nodes');
  expect([(await k.pass()).reason, await replicas()]).toEqual([
    expect.stringContaining('denied by policy'),
    1,
  ]);
  allow();
  await k.pass();
  expect(await replicas()).toBe(3);
  await Promise.all(nodes.map(({ metadata }) => kube.delete(Nodes, metadata)));
  await k.pass();
  expect(await replicas()).toBe(1);
});
