// Objects that are shared, adopted or left alone.
import { desiredAgents } from '../../../controllers/klusterlet/domain/agents.ts';
import { desiredRbac } from '../../../controllers/klusterlet/domain/rbac.ts';
import { FINALIZER, Klusterlets } from '../../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoleBindings, Namespaces, resourceType, Secrets } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { CREATED_BY, isActive } from '../../support/klusterlet.ts';
import { createNamespace, kube } from '../../support/stack.ts';
import { ADDONS, credentials, edge, HUB, installation, SINGLETON } from './site.ts';

const ReplicaSets = resourceType('apps/v1', 'ReplicaSet', 'replicasets');

test.concurrent('two in one namespace do not fight, and survive each other’s deletion', async () => {
  const first = await edge().install(SINGLETON);
  await first.putSecret(HUB, credentials('agent'));
  const second = await edge().install({ ...SINGLETON, namespace: first.namespace });
  await Promise.all([first, second].map((k) => k.workflow.reaches('Settled')));
  const namespace = () => kube.get(Namespaces, { name: first.namespace });
  const { metadata } = await namespace();
  await Promise.all([first, second].map((k) => k.workflow.reconciled()));
  expect((await namespace()).metadata.resourceVersion).toBe(metadata.resourceVersion);

  await first.remove();
  await eventually(async () => expect((await namespace()).metadata.labels[CREATED_BY]).toBe(second.name));
  expect((await second.workflow.reconciled()).state).toBe('Settled');
  expect(await kube.get(Secrets, second.key(HUB))).toBeDefined();
  expect([await first.objects(), await isActive(ADDONS), Object.keys(await second.objects()).length]).toEqual(
    [{}, true, 21],
  );

  await second.remove();
  expect(await isActive(first.namespace)).toBe(false);
});

test.concurrent('of two that want the same Deployment, the second says so and leaves it alone', async () => {
  const first = await edge().install();
  const { uid } = (await first.agent('work-agent')).metadata;
  const second = Object.assign(edge(), { name: `${first.name}-work` });
  await second.create({ ...SINGLETON, namespace: first.namespace });
  expect((await second.has({ Applied: 'False KlusterletApplyFailed' })).Applied.message).toContain(
    `belongs to Klusterlet ${first.name}`,
  );
  await second.remove();
  expect((await first.agent('work-agent')).metadata.uid).toBe(uid);
});

test.concurrent('a move keeps the name that the agent picked for the cluster', async () => {
  const k = await edge().create({ clusterName: undefined });
  await k.workflow.reaches('Waiting', /cluster's name/);
  await k.putSecret(HUB, { ...credentials('agent'), 'cluster-name': 'picked' });
  await k.has({ Applied: 'True KlusterletApplied' });
  await k.edit({ namespace: (k.namespace += '-2') });
  await k.has({ Ready: 'True Connected' });
  expect(await k.args('work-agent')).toContain('--spoke-cluster-name=picked');
});

test.concurrent('a suspension holds deletion too', async () => {
  const k = await edge().install(SINGLETON);
  await kube.patch(Klusterlets, k, { metadata: { annotations: { 'pawl.dev/suspended': 'true' } } });
  await kube.delete(Klusterlets, (await k.get()).metadata);
  expect((await k.workflow.reconciled()).state).toBe('Suspended');
  expect(await k.agent('agent')).toBeDefined();
  expect((await installation.cli(`resume klusterlet/${k.name}`)).code).toBe(0);
  await k.workflow.ended();
  expect(await k.objects()).toEqual({});
});

test.concurrent('another operator’s objects are adopted, and each agent restarts at most once', async () => {
  // Outside Pawl's selector for now. Its objects are written as a predecessor would: unlabelled, and not by apply.
  const k = await edge().create({}, { labels: {}, finalizers: [FINALIZER] });
  await createNamespace(k.namespace);
  await k.putSecret(HUB, credentials('agent'));
  const klusterlet = await k.get();
  const objects = [...desiredRbac(klusterlet), ...desiredAgents(klusterlet, { replicas: 1, hubSecret: {} })];
  const created = await Promise.all(
    objects.map(({ type, metadata: { namespace, name }, content }) => {
      const theirs = structuredClone(content);
      if (name.endsWith('registration-agent')) {
        theirs.spec.template.spec.volumes.push({ name: 'retired', emptyDir: {} });
        theirs.spec.template.spec.containers[0].args.push('--retired');
      }
      if (type === ClusterRoleBindings && name.endsWith('-work:agent')) theirs.roleRef.name = 'admin';
      return kube.create(type, { metadata: { namespace, name }, ...theirs });
    }),
  );

  await kube.patch(Klusterlets, k, { metadata: { labels: installation.labels } });
  await k.workflow.reaches('Settled');
  const adopted = await k.objects();
  const replaced = Object.keys(adopted).filter(
    (name) => !created.some(({ metadata }) => metadata.uid === adopted[name].metadata.uid),
  );
  expect([Object.keys(adopted).length, replaced]).toEqual([
    23,
    ['ClusterRoleBinding /open-cluster-management:N-work:agent'],
  ]);
  expect(adopted[replaced[0]].roleRef.name).toBe(`open-cluster-management:${k.name}-work:agent`);
  expect(JSON.stringify((await k.agent('registration-agent')).spec)).not.toContain('retired');

  // A ReplicaSet is made for each version of a pod template.
  await eventually(async () => {
    const sets = await kube.list(ReplicaSets, { namespace: k.namespace });
    expect(sets.map(({ metadata }) => metadata.labels.app).sort()).toEqual(
      ['manifestwork', 'registration', 'registration'].map((role) => `klusterlet-${role}-agent`),
    );
  });
});
