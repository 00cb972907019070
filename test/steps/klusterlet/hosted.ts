// Hosted agents, with no second API server. klusterlet-hosted.release.test.ts has one.
import { MANAGED_KUBECONFIG } from '../../../controllers/klusterlet/domain/resource.ts';
import { ServiceAccounts } from '../../../domain/kubernetes.ts';
import { ADDONS, CREATED_BY, edge, HOSTED, hubConfig, isActive, kube, server, SINGLETON } from './site.ts';

test('a hosted Klusterlet may manage the cluster that hosts it', async () => {
  // The accounts that earlier tests left would count as other Klusterlets that use the add-on namespace.
  const left = await kube.list(ServiceAccounts, { labelSelector: CREATED_BY });
  await Promise.all(left.map(({ metadata }) => kube.delete(ServiceAccounts, metadata)));
  const k = await edge().create(HOSTED);
  expect([(await k.pass()).cause, await k.objects()]).toEqual(['WaitingForKubeconfig', {}]);
  await k.putSecret(MANAGED_KUBECONFIG, { kubeconfig: hubConfig({ token: server.admin.token }) });
  await k.join();
  k.driver.writes.length = 0;
  expect([(await k.pass()).state, k.driver.writes]).toEqual(['Settled', []]);
  expect(Object.keys(await k.objects())).toHaveLength(25);

  await (await edge().install(SINGLETON)).remove();
  expect(await isActive(ADDONS)).toBe(true);
  await k.remove();
  const active = await Promise.all([k.name, k.managedNamespace, ADDONS].map(isActive));
  expect([await k.objects(), active]).toEqual([{}, [false, false, false]]);
});
