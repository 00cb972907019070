import type { Kube } from '../clients/kubernetes/client.ts';
import { ClusterRoleBindings, ClusterRoles, RBAC_GROUP } from '../domain/kubernetes.ts';

/** Gives `user` exactly these rules, through a ClusterRole of the same name. */
export async function grant(kube: Kube, user: string, rules: object[]): Promise<void> {
  const metadata = { name: user };
  const role = { metadata, rules };
  const binding = {
    metadata,
    roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: user },
    subjects: [{ apiGroup: RBAC_GROUP, kind: 'User', name: user }],
  };
  await Promise.all([kube.apply(ClusterRoles, role), kube.apply(ClusterRoleBindings, binding)]);
}
