// What the operator's settings and the optional gates add, and take away again.
import { ClusterProperties } from '../../../controllers/klusterlet/domain/agent-crds.ts';
import { NetworkPolicies } from '../../../controllers/klusterlet/domain/policies.ts';
import { Klusterlets, PULL_SECRET, TLS_PROFILE } from '../../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoleBindings, ConfigMaps, Namespaces, Secrets } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import {
  ADDONS,
  CREATED_BY,
  edge,
  gatesOn,
  isActive,
  kube,
  refuse,
  SINGLETON,
  source,
  writesOf,
} from './site.ts';

test('synced labels follow the Klusterlet, and shared objects have only their owner’s', async () => {
  await kube.create(Secrets, { metadata: source, stringData: { a: '1' } });
  const [k, other] = await Promise.all(
    [edge(), edge()].map((each) => each.under({ klusterletSyncLabels: 'true' })),
  );
  await k.create(SINGLETON, { labels: { team: 'a', app: 'mine' } });
  await other.create(SINGLETON, { labels: { team: 'b', other: 'yes' } });
  async function teams() {
    await k.pass();
    await other.pass();
    const shared = [k.namespace, ADDONS].flatMap((name) => [
      kube.get(Namespaces, { name }),
      kube.get(Secrets, { namespace: name, name: PULL_SECRET }),
    ]);
    const all = [
      ...Object.values(await k.objects()),
      ...(await Promise.all(shared)),
      (await k.agent('agent')).spec.template,
    ];
    return [...new Set(all.map(({ metadata }) => metadata.labels.team))];
  }
  expect(await teams()).toEqual(['a']);
  expect((await k.agent('agent')).spec.template.metadata.labels.app).toBe('klusterlet-agent');
  expect(await writesOf(teams)).toEqual([]);
  await kube.patch(Klusterlets, k, { metadata: { labels: { team: null } } });
  expect(await teams()).toEqual([undefined]);
});

test('without the add-on namespace, Pawl neither creates it nor deletes it', async () => {
  const first = await edge().install(SINGLETON);
  await (await first.under({ klusterletAddonNamespace: 'false' })).remove();
  expect(await isActive(ADDONS)).toBe(true);
  await kube.patch(Namespaces, { name: ADDONS }, { metadata: { labels: null } });
  const second = await edge().under({ klusterletAddonNamespace: 'false' });
  const writes = await writesOf(() => second.install(SINGLETON));
  expect(writes.filter(({ url }) => url.includes(ADDONS))).toEqual([]);
});

test('the TLS profile reaches the agents only when asked for', async () => {
  const metadata = { namespace: source.namespace, name: TLS_PROFILE };
  const profile = await kube.create(ConfigMaps, { metadata, data: { minTLSVersion: 'TLSv1.3' } });
  const k = await edge().install(SINGLETON);
  const before = await k.args('agent');
  await (await k.under({ klusterletAgentTlsProfile: 'true' })).pass();
  await kube.delete(ConfigMaps, profile.metadata);
  expect(await k.args('agent')).toEqual([...before, '--tls-min-version=VersionTLS13']);
});

test('network policies never cut the agents off, are shared, and go with their gate', async () => {
  const spec = { ...SINGLETON, registrationConfiguration: gatesOn('NetworkPolicies') };
  const k = await edge().create(spec);
  const policies = () => kube.list(NetworkPolicies, { namespace: k.namespace });
  const owners = async () => (await policies()).map(({ metadata }) => metadata.labels[CREATED_BY]);
  let allow = refuse('^PATCH .*/networkpolicies/allow-dns-and-api');
  await k.has({ Applied: 'False ManagementClusterResourceApplyFailed' });
  expect(await owners()).toEqual([]);
  allow();
  await k.has({ Applied: 'True KlusterletApplied', ValidFeatureGates: 'True FeatureGatesAllValid' });

  const other = await edge().install({ ...spec, namespace: k.namespace });
  expect([await owners(), await writesOf(k.pass)]).toEqual([Array(4).fill(k.name), []]);
  await k.remove();
  await other.pass();
  expect(await owners()).toEqual(Array(4).fill(other.name));

  allow = refuse('^DELETE .*/networkpolicies/default-deny-all');
  await other.edit({ registrationConfiguration: null });
  await other.pass();
  expect((await policies()).map(({ metadata }) => metadata.name)).toEqual([
    'allow-dns-and-api',
    'default-deny-all',
  ]);
  allow();
  await other.pass();
  expect(await owners()).toEqual([]);
});

test('ClusterProperty installs its CRD', async () => {
  const k = await edge().install({ ...SINGLETON, registrationConfiguration: gatesOn('ClusterProperty') });
  const property = (value) => kube.create(ClusterProperties, { metadata: { name: 'rack' }, spec: { value } });
  await eventually(() => expect(property(7)).rejects.toThrow(/must be of type string/));
  expect([(await property('7')).spec.value, await writesOf(k.pass)]).toEqual(['7', []]);
});

test('the bindings that old releases left stay until the Klusterlet is deleted', async () => {
  const k = await edge().install(SINGLETON);
  const old = await Promise.all(
    [['execution'], ['agent-addition', { [CREATED_BY]: k.name }]].map(([suffix, labels]) => {
      const name = `open-cluster-management:${k.name}-work:${suffix}`;
      return kube.create(ClusterRoleBindings, {
        metadata: { name, labels },
        roleRef: { kind: 'ClusterRole', name },
      });
    }),
  );
  const left = () => Promise.all(old.map(({ metadata }) => kube.get(ClusterRoleBindings, metadata)));
  await k.pass();
  expect(await left()).toEqual(old);
  await k.remove();
  expect(await left()).toEqual([undefined, undefined]);
});
