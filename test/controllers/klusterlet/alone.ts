// What needs the cluster and the processes to itself.
import { AppliedWorks } from '../../../controllers/klusterlet/domain/agent-crds.ts';
import {
  FINALIZER,
  Klusterlets,
  PULL_SECRET,
  WORK_FINALIZER,
} from '../../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoles, Crds, Deployments, Namespaces, Nodes, Secrets } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { CREATED_BY } from '../../support/klusterlet.ts';
import { kube, unique } from '../../support/stack.ts';
import {
  ADDONS,
  api,
  credentials,
  edge,
  HUB,
  installation,
  processes,
  refuse,
  SINGLETON,
  source,
} from './site.ts';

const WRITES = /^(POST|PATCH|PUT|DELETE) /;
let { worker, watcher } = processes;

describe('alone in the cluster', () => {
  test('an install is cheap, rests without a write, and leaves only the CRDs when deleted', async () => {
    const pullSecret = await kube.create(Secrets, {
      metadata: source,
      stringData: { key: 'planted-secret' },
    });
    const start = api.seen(/./).length;
    const k = await edge().install();
    const requests = api.seen(/./).slice(start);
    const applied = requests.findIndex(({ body }) => body.includes('KlusterletApplied'));
    // The readiness probe goes by the clock, and is no part of the install.
    expect(
      requests.slice(0, applied + 1).filter(({ url }) => !url.endsWith('/kube-system')).length,
    ).toBeLessThanOrEqual(68);
    expect((await k.workflow.activities()).indexOf('applyAgents')).toBeLessThan(8);
    expect(requests.find(({ method }) => method !== 'GET').body).toContain(FINALIZER);
    await k.has({
      HubConnectionDegraded: 'True BootstrapSecretMissing,HubKubeConfigSecretMissing',
      Available: 'False NoAvailablePods',
    });
    expect([
      (await k.agent('registration-agent')).spec.replicas,
      (await k.agent('work-agent')).spec.replicas,
    ]).toEqual([1, 0]);
    expect(Object.keys(await k.objects())).toHaveLength(23);

    await k.putSecret(HUB, credentials('agent'));
    await k.has({
      HubConnectionDegraded: 'False HubConnectionFunctional',
      Available: 'True KlusterletAvailable',
      RegistrationDesiredDegraded: 'False DeploymentsFunctional',
      WorkDesiredDegraded: 'False DeploymentsFunctional',
      Ready: 'True Connected',
    });
    expect(await k.args('work-agent')).toContain('--status-sync-interval=60s');
    expect((await k.workflow.idle()).nextPassAt).toBeDefined();

    const [writes, activities] = [api.seen(WRITES).length, (await k.workflow.activities()).length];
    await Promise.all([worker.daemon.stop('SIGTERM'), watcher.kill()]);
    [worker, watcher] = await Promise.all([installation.start('worker'), installation.start('watcher')]);
    await eventually(async () => expect((await k.workflow.activities()).length).toBeGreaterThan(activities));
    expect((await k.workflow.idle()).state).toBe('Settled');
    expect(new Set((await k.workflow.activities()).slice(activities))).toEqual(new Set(['inspect']));
    expect(
      api
        .seen(WRITES)
        .slice(writes)
        .map(({ url }) => url),
    ).toEqual([]);

    const payloads = JSON.stringify(await k.workflow.runs()).replace(/"data":"([^"]*)"/g, (_, data) =>
      atob(data),
    );
    const everything = payloads + installation.processes.map(({ daemon }) => daemon.output).join('');
    expect(payloads).toContain('the hub accepts them');
    for (const secret of ['planted-secret', btoa('planted-secret'), 'PRIVATE KEY', btoa('-----BEGIN RSA ')])
      expect(everything).not.toContain(secret);

    const work = (name, agentID) =>
      kube.create(AppliedWorks, {
        metadata: { name, finalizers: [WORK_FINALIZER] },
        spec: { hubHash: 'h', manifestWorkName: name, agentID },
      });
    await Promise.all([work('ours', (await k.get()).metadata.uid), work('theirs', 'another agent')]);
    const before = api.seen(WRITES).length;
    await k.remove();
    const order = api
      .seen(WRITES)
      .slice(before)
      .map(({ url }) =>
        url
          .split('/')
          .at(-2)
          .replace(/.*(role|account).*/, 'rbac'),
      );
    expect([...new Set(order)]).toEqual([
      'deployments',
      'appliedmanifestworks',
      'secrets',
      'rbac',
      'namespaces',
      'klusterlets',
    ]);
    expect(await k.objects()).toEqual({});
    expect((await kube.list(AppliedWorks)).map(({ metadata }) => metadata.finalizers)).toEqual([
      undefined,
      [WORK_FINALIZER],
    ]);
    await eventually(async () =>
      expect(await kube.list(Namespaces, { labelSelector: CREATED_BY })).toEqual([]),
    );
    expect(await kube.get(Crds, { name: 'clusterclaims.cluster.open-cluster-management.io' })).toBeDefined();
    await k.workflow.ended();
    await kube.delete(Secrets, pullSecret.metadata);
  });

  test('a resync and a repair cost a fixed amount', async () => {
    const k = await edge().install(SINGLETON);
    await k.has({ Available: 'True KlusterletAvailable' });
    const role = { name: `open-cluster-management:${k.name}-work:agent` };
    const requests = () => api.seen(/^(?!.*(watch=true|kube-system$))/).length;
    async function costOf(change) {
      await k.workflow.idle();
      const before = requests();
      return { ...(await k.workflow.costOf(change)), requests: requests() - before };
    }
    const repair = async () => {
      await kube.delete(ClusterRoles, (await kube.get(ClusterRoles, role)).metadata);
      await eventually(async () => expect(await kube.get(ClusterRoles, role)).toBeDefined());
      await k.workflow.idle();
    };
    // A signal for the install may still be on its way, and can only add to the counts.
    await eventually(async () => {
      expect(await costOf(() => k.workflow.reconciled())).toEqual({
        runs: 0,
        signals: 1,
        activities: 1,
        timers: 1,
        upserts: 0,
        requests: 22,
      });
      expect(await costOf(repair)).toEqual({
        runs: 0,
        signals: 1,
        activities: 3,
        timers: 1,
        upserts: 4,
        requests: 49,
      });
    });
    await k.remove();
  });

  test('the pull secret follows its source, and a user’s own is left alone', async () => {
    const k = await edge().install(SINGLETON);
    const copies = (expected) =>
      eventually(async () => {
        const found = await Promise.all(
          [k.namespace, ADDONS].map((namespace) => kube.get(Secrets, { ...source, namespace })),
        );
        expect(found.map((copy) => copy && `${copy.type} ${Object.keys(copy.data)}`)).toEqual(expected);
      });
    const first = await kube.create(Secrets, { metadata: source, stringData: { a: '1', b: '2' } });
    await copies(['Opaque a,b', 'Opaque a,b']);
    await kube.patch(Secrets, source, { data: { b: null } });
    await copies(['Opaque a', 'Opaque a']);

    // With the watcher away, the source changes its type, which a copy cannot do in place.
    await watcher.kill();
    await kube.delete(Secrets, first.metadata);
    const second = await kube.create(Secrets, {
      metadata: source,
      type: 'example.com/other',
      stringData: { c: '3' },
    });
    watcher = await installation.start('watcher');
    await copies(['example.com/other c', 'example.com/other c']);

    await kube.delete(Secrets, second.metadata);
    await copies([undefined, undefined]);
    await k.putSecret(PULL_SECRET, { mine: 'yes' });
    await k.workflow.reconciled();
    await copies(['Opaque mine', undefined]);
  });

  test('control-plane nodes of either label give three replicas, and a failed node list changes nothing', async () => {
    const k = await edge().install(SINGLETON);
    const allow = refuse('^GET /api/v1/nodes\\?(?!.*watch)');
    const nodes = await Promise.all(
      ['master', 'control-plane'].map((role) =>
        kube.create(Nodes, {
          metadata: { name: unique(role), labels: { [`node-role.kubernetes.io/${role}`]: '' } },
          spec: { unschedulable: true },
        }),
      ),
    );
    await k.workflow.reaches('Stuck', /denied by policy/);
    expect((await k.agent('agent')).spec.replicas).toBe(1);
    allow();
    await k.workflow.reconciled();
    expect((await k.agent('agent')).spec.replicas).toBe(3);
    await Promise.all(nodes.map(({ metadata }) => kube.delete(Nodes, metadata)));
    for (const { metadata } of await kube.list(Klusterlets)) {
      await eventually(async () =>
        expect(
          (await kube.list(Deployments, { labelSelector: `${CREATED_BY}=${metadata.name}` }))[0].spec
            .replicas,
        ).toBe(1),
      );
    }
  });

  test('a worker killed at every stage in turn converges to the objects of an undisturbed install', async () => {
    const comparable = async (k) =>
      Object.entries(await k.objects()).map(
        ([name, { spec, rules, aggregationRule, roleRef, subjects, imagePullSecrets }]) =>
          JSON.stringify([name, spec, aggregationRule ?? rules, roleRef, subjects, imagePullSecrets])
            .replaceAll(k.name, 'N')
            .replace(/agent-id=[-\w]+/, ''),
      );
    const expected = await comparable(await edge().install());
    const k = edge();
    await kube.delete(
      Crds,
      (await kube.get(Crds, { name: 'clusterclaims.cluster.open-cluster-management.io' })).metadata,
    );
    const stages = ['klusterlets/', 'namespaces/[^/]*', 'clusterrolebindings/.*', 'deployments/'];
    let next = api.hold(new RegExp(`^PATCH .*/${stages.shift()}${k.name}`));
    await k.create();
    while (next) {
      const request = await next;
      // The write lands, and the worker never hears of it.
      await Promise.all([worker.kill(), request.send().then((answer) => answer.resume())]);
      const stage = stages.shift();
      next = stage && api.hold(new RegExp(`^PATCH .*/${stage}${k.name}`));
      worker = await installation.start('worker');
    }
    await k.has({ Applied: 'True KlusterletApplied', HubConnectionDegraded: expect.any(String) });
    expect((await comparable(k)).sort()).toEqual(expected.sort());
    expect(await kube.get(Crds, { name: 'clusterclaims.cluster.open-cluster-management.io' })).toBeDefined();
  });
});
