// Upstream's operator, as the pod of its own Deployment and under its own roles.
import {
  ClusterRoleBindings,
  ClusterRoles,
  Deployments,
  Namespaces,
  Pods,
  ServiceAccounts,
} from '../../../domain/kubernetes.ts';
import { installCrds } from '../../../sandbox/sandbox.ts';
import { kube } from '../../support/stack.ts';
import { realObjects } from '../support/programs.ts';
import { soon } from './site.ts';

export const OPERATOR = { namespace: 'open-cluster-management', name: 'klusterlet' };

function shippedIn(config: string) {
  const shipped = ['crds', 'rbac', 'operator', 'samples'].flatMap((folder) =>
    realObjects(`${config}/${folder}`),
  );
  return (wanted: string) => shipped.find(({ kind }) => kind === wanted);
}
export const sample = () => shippedIn('ocm-klusterlet')('Klusterlet');

export async function installOperator(config = 'ocm-klusterlet', flags = []) {
  const ofKind = shippedIn(config);
  await installCrds(kube, [ofKind('CustomResourceDefinition')]);
  // With its default rate limit and lease, it could take minutes to start and to go through this many Klusterlets.
  ofKind('Deployment').spec.template.spec.containers[0].args.push(
    '--kube-api-qps=1000',
    '--disable-leader-election',
    ...flags,
  );
  for (const type of [Namespaces, ServiceAccounts, ClusterRoles, ClusterRoleBindings, Deployments])
    await kube.create(type, ofKind(type.kind));
}

export async function scaleOperator(replicas: number) {
  await kube.patch(Deployments, OPERATOR, { spec: { replicas } });
  const { namespace } = OPERATOR;
  await soon(async () => expect(await kube.list(Pods, { namespace })).toHaveLength(replicas));
}
