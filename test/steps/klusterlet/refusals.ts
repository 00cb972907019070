// What Pawl does when the API server refuses a write, and what Pawl itself refuses.
import { FINALIZER, Klusterlets } from '../../../controllers/klusterlet/domain/resource.ts';
import { Deployments } from '../../../domain/kubernetes.ts';
import { api, edge, isActive, kube, refuse, SINGLETON } from './site.ts';

describe('a refusal', () => {
  test.each([
    [
      'clusterroles/open-cluster-management%3AN-work%3Aagent',
      'ManagedClusterResourceApplyFailed',
      'ClusterRole open-cluster-management:N-work:agent',
      20,
    ],
    [
      'kube-system/roles/.*N',
      'ManagementClusterResourceApplyFailed',
      'Role kube-system/open-cluster-management:management:N:extension-apiserver',
      20,
    ],
    [
      'deployments/N-work-agent',
      'KlusterletApplyFailed',
      'Deployment open-cluster-management-N/N-work-agent',
      22,
    ],
  ])('of %s gives Applied=False naming the object and the cause', async (path, reason, object, applied) => {
    const k = edge();
    const allow = refuse(`^PATCH .*/${path.replace('N', k.name)}`);
    await k.create();
    expect((await k.pass()).state).toBe('Stuck');
    const { Applied } = await k.shows({
      Applied: `False ${reason}`,
      ValidFeatureGates: 'True FeatureGatesAllValid',
      Stalled: 'True StepFailed',
    });
    expect(Applied.message).toBe(`${object.replaceAll('N', k.name)}: denied by policy`);
    // The rest of that stage was tried, and no later stage.
    expect(Object.keys(await k.objects())).toHaveLength(applied);
    allow();
    await k.has({ Applied: 'True KlusterletApplied' });
  });

  test('by the API server of an edit takes Applied=True away at the new generation', async () => {
    const k = await edge().install(SINGLETON);
    await k.edit({ priorityClassName: 'Not A Name' });
    expect((await k.has({ Applied: 'False KlusterletApplyFailed' })).Applied.message).toMatch(
      /^Deployment .*priorityClassName/,
    );
    await kube.delete(Deployments, (await k.agent('agent')).metadata);
    await k.has({ Available: 'False GetDeploymentFailed' });
    await k.edit({ priorityClassName: null });
    await k.has({ Applied: 'True KlusterletApplied' });
  });

  test('of a status write is retried, and one during deletion keeps the finalizer', async () => {
    const k = edge();
    const refused = api
      .hold(new RegExp(`^PATCH .*/${k.name}/status`))
      .then((first) => first.refuse(500, 'etcd is busy'));
    await k.create(SINGLETON);
    await Promise.all([k.pass(), refused]);
    await k.shows({ Applied: 'True KlusterletApplied', Ready: 'False WaitingForHub' });

    const allow = refuse(`^DELETE .*/clusterroles/.*${k.name}`);
    await kube.delete(Klusterlets, (await k.get()).metadata);
    expect((await k.pass()).reason).toMatch(/Cannot delete credentials and RBAC: ClusterRole/);
    expect([(await k.get()).metadata.finalizers, await isActive(k.namespace)]).toEqual([[FINALIZER], true]);
    allow();
    expect([await k.pass(), await k.objects()]).toEqual(['gone', {}]);
  });
});

test.each([
  [{ deployOption: { mode: 'Detached' } }, 'spec.deployOption.mode is Detached'],
  [
    { registrationConfiguration: { featureGates: [{ feature: 'MultipleHubs', mode: 'Enable' }] } },
    'bootstrapKubeConfigs is needed for MultipleHubs',
  ],
])('%j is refused with its field named, and changes nothing', async (spec, message) => {
  const k = await edge().create(spec);
  expect(
    (await k.has({ Applied: 'False UnsupportedConfiguration', Stalled: 'True Invalid' })).Applied.message,
  ).toContain(message);
  expect([await k.objects(), await isActive(k.namespace), (await k.get()).metadata.finalizers]).toEqual([
    {},
    false,
    undefined,
  ]);
  await k.remove();
});
