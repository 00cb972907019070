// Agents that run here and manage a second API server, whose tokens last a day at most.
import { readFileSync } from 'node:fs';
import { klusterlet } from '../../controllers/klusterlet/controller.ts';
import { AppliedWorks } from '../../controllers/klusterlet/domain/agent-crds.ts';
import { SILENT_SINCE } from '../../controllers/klusterlet/domain/contact.ts';
import {
  AGENT_KUBECONFIGS,
  FINALIZER,
  HOSTED_FINALIZER,
  Klusterlets,
  MANAGED_KUBECONFIG,
  PULL_SECRET,
  WORK_FINALIZER,
} from '../../controllers/klusterlet/domain/resource.ts';
import { whoAmI } from '../../clients/kubernetes/access.ts';
import { connect } from '../../clients/kubernetes/client.ts';
import { loadSecretKubeconfig } from '../../clients/kubernetes/secret-config.ts';
import { Deployments, Events, Namespaces, Secrets, ServiceAccounts } from '../../domain/kubernetes.ts';
import { inlineKubeconfig, startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { freePort, Workspace } from '../../sandbox/workspace.ts';
import { eventually } from '../support/eventually.ts';
import { isActive } from '../support/klusterlet.ts';
import {
  ADDONS,
  CREATED_BY,
  credentials,
  edge,
  finishTerminating,
  HOSTED,
  HUB,
  kube,
  SINGLETON,
  SINGLETON_HOSTED,
  source,
} from './klusterlet/site.ts';

describe('a hosted Klusterlet', () => {
  const home = new Workspace();
  let [admin, managed, nowhere] = [];
  beforeAll(async () => {
    ({ admin, kube: managed } = await startApiServer(home, {
      'service-account-max-token-expiration': '24h',
    }));
    nowhere = `https://127.0.0.1:${await freePort()}`;
  });
  afterAll(() => home.close());
  afterEach(async () => {
    const labelSelector = CREATED_BY;
    for (const { metadata } of await managed.list(ServiceAccounts, { labelSelector }))
      await managed.delete(ServiceAccounts, metadata);
    for (const { metadata } of await managed.list(Namespaces, { labelSelector })) {
      await managed.delete(Namespaces, metadata);
      await finishTerminating(metadata.name, managed);
    }
  });

  const kubeconfigOf = ({ address = admin.server, token = admin.token } = {}) =>
    inlineKubeconfig(address, readFileSync(admin.caFile), { token });
  const pointAt = (k, where) => k.putSecret(MANAGED_KUBECONFIG, { kubeconfig: kubeconfigOf(where) });
  const finalizers = async (k) => (await k.get()).metadata.finalizers;
  const secretOf = (k, kind) => kube.get(Secrets, k.key(AGENT_KUBECONFIGS[kind]));
  const countOf = async (k, client) => Object.keys(await k.objects(client)).length;
  const startDeleting = async (k) => kube.delete(Klusterlets, (await k.get()).metadata);

  async function install(spec = SINGLETON_HOSTED) {
    const k = await edge().create(spec);
    await k.pass();
    await pointAt(k);
    await k.has({ Applied: 'True KlusterletApplied', ReadyToApply: 'True KlusterletPrepared' });
    return k;
  }

  /** Who the managed cluster takes an agent for. */
  async function identityOf(k, kind) {
    const { kubeconfig, token } = (await secretOf(k, kind)).data;
    const inline = atob(kubeconfig).replace('tokenFile: /spoke/config/token', `token: ${atob(token)}`);
    const client = connect(await loadSecretKubeconfig(inline));
    return whoAmI(client).finally(() => client.close());
  }

  test('waits for its kubeconfig, installs in both clusters, rests, and leaves both clean', async () => {
    await kube.create(Secrets, { metadata: source, stringData: { key: 'value' } });
    const k = await edge().create(HOSTED);
    expect((await k.pass()).cause).toBe('WaitingForKubeconfig');
    await k.shows({ ReadyToApply: 'False KlusterletPrepareFailed', Applied: 'False KlusterletApplyFailed' });
    await pointAt(k, { token: 'not-the-token' });
    expect((await k.pass()).reason).toMatch(/does not work on the managed cluster: .*Unauthorized/);
    expect([await finalizers(k), await k.objects()]).toEqual([[FINALIZER], {}]);

    await pointAt(k);
    await k.join();
    expect(await finalizers(k)).toEqual([FINALIZER, HOSTED_FINALIZER]);
    expect([await countOf(k, kube), await countOf(k, managed)]).toEqual([13, 12]);
    expect(await identityOf(k, 'registration')).toBe(
      `system:serviceaccount:${k.managedNamespace}:${k.name}-registration-sa`,
    );
    expect(await identityOf(k, 'work')).toBe(`system:serviceaccount:${k.managedNamespace}:${k.name}-work-sa`);
    expect((await managed.get(Secrets, { namespace: ADDONS, name: PULL_SECRET })).data).toEqual({
      key: btoa('value'),
    });
    expect(await isActive(k.managedNamespace, kube)).toBe(false);
    k.driver.writes.length = 0;
    expect([(await k.pass()).state, k.driver.writes]).toEqual(['Settled', []]);

    const spec = { hubHash: 'h', manifestWorkName: 'w', agentID: (await k.get()).metadata.uid };
    const work = { metadata: { name: k.name, finalizers: [WORK_FINALIZER] }, spec };
    await eventually(() => managed.create(AppliedWorks, work));
    await k.remove();
    const active = [isActive(k.name, kube), isActive(k.managedNamespace, managed), isActive(ADDONS, managed)];
    expect([await k.objects(), await k.objects(managed), await Promise.all(active)]).toEqual([
      {},
      {},
      [false, false, false],
    ]);
    expect([(await managed.get(AppliedWorks, k)).metadata.finalizers, await secretOf(k, 'work')]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test('gets a new token when the old one is near its end, or has died with its account', async () => {
    const k = await install();
    const first = await secretOf(k, 'singleton');
    const soon = `e30.${btoa('{"iat":1}')}.x`;
    await kube.patch(Secrets, first.metadata, { stringData: { token: soon } });
    await k.pass();
    const second = await secretOf(k, 'singleton');
    expect([atob(second.data.token) === soon, second.data.kubeconfig]).toEqual([
      false,
      first.data.kubeconfig,
    ]);

    const account = { namespace: k.managedNamespace, name: `${k.name}-work-sa` };
    await managed.delete(ServiceAccounts, (await managed.get(ServiceAccounts, account)).metadata);
    await k.pass();
    const { uid } = (await managed.get(ServiceAccounts, account)).metadata;
    expect(atob((await secretOf(k, 'singleton')).data.serviceaccount_uid)).toBe(uid);
    await eventually(async () => expect(await identityOf(k, 'singleton')).toContain(account.name));
  });

  test('moves its accounts, and keeps the earlier agents’ access until a Singleton is approved', async () => {
    const k = await install(HOSTED);
    await k.join({ ...credentials('agent'), 'agent-name': 'earlier' });
    const [old, moved] = [k.managedNamespace, `${k.managedNamespace}-2`];
    await k.edit({ namespace: moved });
    await k.connects();
    expect([await isActive(old, managed), await countOf(k, managed)]).toEqual([false, 12]);

    await k.edit(SINGLETON_HOSTED);
    await k.driver.until('Waiting', /The earlier agents stay/);
    const binding = (await k.objects(managed))[
      'ClusterRoleBinding /open-cluster-management:N-registration:agent'
    ];
    expect(binding.subjects.map(({ name }) => name)).toEqual([
      `${k.name}-work-sa`,
      `${k.name}-registration-sa`,
    ]);
    expect(await identityOf(k, 'registration')).toContain(moved);

    await k.join({ ...credentials('agent'), 'agent-name': (await k.get()).metadata.uid });
    expect([await countOf(k, kube), await countOf(k, managed)]).toEqual([11, 11]);
    expect([await secretOf(k, 'registration'), await secretOf(k, 'work')]).toEqual([undefined, undefined]);
  });

  test('repairs its agents while the managed cluster is silent, but changes no mode', async () => {
    const k = await install();
    await pointAt(k, { address: nowhere });
    await kube.delete(Deployments, (await k.agent('agent')).metadata);
    expect(await k.pass()).toMatchObject({ cause: 'WaitingForManagedCluster', wakeInMs: 30_000 });
    await k.shows({ Applied: 'False CRDApplyFailed', ReadyToApply: 'True KlusterletPrepared' });
    const before = await k.objects();
    expect(await k.agent('agent')).toBeDefined();
    await k.edit(HOSTED);
    await k.pass();
    expect(await k.objects()).toEqual(before);
  });

  test('gives up on a managed cluster only after an unbroken silence', async () => {
    const k = await install();
    const noted = async () => (await k.get()).metadata.annotations[SILENT_SINCE];
    await k.annotate({ [SILENT_SINCE]: '2020-01-01T00:00:00Z' });
    await pointAt(k, { address: nowhere });
    await startDeleting(k);
    expect((await k.pass()).reason).toMatch(/does not answer.*After 5m of silence/);
    expect([await k.agent('agent'), (await noted()) > '2021', await isActive(k.name, kube)]).toEqual([
      undefined,
      true,
      true,
    ]);

    await k.under({ klusterletAbandonAfter: '1s' });
    await pointAt(k, { token: 'not-the-token' });
    expect([(await k.pass()).reason, await noted()]).toEqual([
      expect.stringContaining(HOSTED_FINALIZER),
      undefined,
    ]);
    await pointAt(k, { address: nowhere });
    await k.driver.until('gone');
    expect([await k.objects(), await isActive(k.name, kube), await countOf(k, managed)]).toEqual([
      {},
      false,
      11,
    ]);
    const events = await kube.list(Events, { fieldSelector: `involvedObject.name=${k.name}` });
    expect(events.map(({ reason }) => reason)).toContain('ManagedClusterAbandoned');
  });

  test('shares the managed cluster’s namespaces with another, and the last one deletes them', async () => {
    const first = await install();
    const second = await install({ ...SINGLETON_HOSTED, namespace: first.managedNamespace });
    const namespaces = () => managed.list(Namespaces, { labelSelector: CREATED_BY });
    const before = await namespaces();
    await Promise.all([first.pass(), second.pass()]);
    await first.remove();
    expect(await namespaces()).toEqual(before);
    await second.pass();
    await second.remove();
    expect((await namespaces()).map(({ metadata }) => Boolean(metadata.deletionTimestamp))).toEqual([
      true,
      true,
    ]);
  });

  test('is not turned into an unhosted one, and is still deleted from its managed cluster', async () => {
    const k = await install();
    await k.putSecret(HUB, credentials('agent'));
    await k.edit(SINGLETON);
    const { Applied } = await k.has({ Applied: 'False UnsupportedConfiguration' });
    expect(Applied.message).toContain('set it back to Hosted or SingletonHosted');
    await k.remove();
    expect([await k.objects(), await k.objects(managed), await isActive(k.name, kube)]).toEqual([
      {},
      {},
      false,
    ]);
  });

  test('stays out of a cluster that has its own Klusterlet of the same name', async () => {
    const k = await edge().create(HOSTED);
    await installCrds(managed, klusterlet.crds);
    await eventually(() => managed.create(Klusterlets, { metadata: { name: k.name } }));
    await k.pass();
    await pointAt(k);
    await k.driver.until('Waiting', /has its own Klusterlet/);
    expect([await finalizers(k), await k.objects(managed)]).toEqual([[FINALIZER], {}]);
    await k.remove();
  });
});
