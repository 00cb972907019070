// Objects that are shared, adopted or left alone.
import { desiredAgents } from '../../../controllers/klusterlet/domain/agents.ts';
import { desiredRbac } from '../../../controllers/klusterlet/domain/rbac.ts';
import { FINALIZER, Klusterlets } from '../../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoleBindings, Deployments, Namespaces, Secrets } from '../../../domain/kubernetes.ts';
import {
  ADDONS,
  CREATED_BY,
  createNamespace,
  credentials,
  edge,
  HUB,
  isActive,
  kube,
  SINGLETON,
  writesOf,
} from './site.ts';

test('two Klusterlets in one namespace do not fight, and survive each other’s deletion', async () => {
  const first = await (await edge().install(SINGLETON)).join();
  const second = await (await edge().create({ ...SINGLETON, namespace: first.namespace })).connects();
  const namespace = () => kube.get(Namespaces, { name: first.namespace });
  const before = await namespace();
  await Promise.all([first.pass(), second.pass()]);
  expect(await namespace()).toEqual(before);

  await first.remove();
  await second.has({ Ready: 'True Connected' });
  expect((await namespace()).metadata.labels[CREATED_BY]).toBe(second.name);
  expect(await kube.get(Secrets, second.key(HUB))).toBeDefined();
  expect([await first.objects(), await isActive(ADDONS)]).toEqual([{}, true]);
  expect(Object.keys(await second.objects())).toHaveLength(21);

  await second.remove();
  expect(await isActive(first.namespace)).toBe(false);
});

test('of two that want the same Deployment, the second says so and leaves it alone', async () => {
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

test('a suspension holds deletion too', async () => {
  const k = await edge().install(SINGLETON);
  await k.annotate({ 'pawl.dev/suspended': 'true' });
  await kube.delete(Klusterlets, (await k.get()).metadata);
  expect((await k.pass()).state).toBe('Suspended');
  expect(await k.agent('agent')).toBeDefined();
  await k.annotate({ 'pawl.dev/suspended': null });
  expect([await k.pass(), await k.objects()]).toEqual(['gone', {}]);
});

test('another operator’s objects are adopted, and each agent restarts at most once', async () => {
  // The objects are written as a predecessor would write them: with no label, and not by server-side apply.
  const k = await edge().create({}, { finalizers: [FINALIZER] });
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

  const writes = await writesOf(() => k.connects());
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

  // Pods restart when their template changes, and only an apply writes the template.
  const applies = writes.filter(({ url }) => /deployments.*fieldManager/.test(url));
  expect(applies.filter(({ url }) => url.includes('registration-agent'))).toHaveLength(1);
  const theirWorkAgent = created.find(
    ({ kind, metadata }) => kind === Deployments.kind && metadata.name.endsWith('work-agent'),
  );
  expect([applies.length, (await k.agent('work-agent')).spec]).toEqual([2, theirWorkAgent.spec]);
});
