import { apiGroup, resourceType, type Action, type KubeObject } from '../../domain/kubernetes.ts';
import { allOf } from '../async.ts';
import type { Kube } from './client.ts';

type Review = KubeObject & { status: { allowed: boolean } };

const VERSION = 'authorization.k8s.io/v1';
const SelfReviews = resourceType<Review>(
  VERSION,
  'SelfSubjectAccessReview',
  'selfsubjectaccessreviews',
  'Cluster',
);
const Reviews = resourceType<Review>(VERSION, 'SubjectAccessReview', 'subjectaccessreviews', 'Cluster');

const WhoAmI = resourceType<KubeObject & { status: { userInfo: { username: string } } }>(
  'authentication.k8s.io/v1',
  'SelfSubjectReview',
  'selfsubjectreviews',
  'Cluster',
);

/** The name that the API server knows us by. Any user may ask, from Kubernetes 1.28. */
export async function whoAmI(kube: Kube): Promise<string> {
  return (await kube.create(WhoAmI, { metadata: { name: '' } })).status.userInfo.username;
}

/** The groups that the API server would add when this user logs in. */
function groupsOf(user: string): string[] {
  const namespace = /^system:serviceaccount:([^:]+):/.exec(user)?.[1];
  return [
    'system:authenticated',
    ...(namespace ? ['system:serviceaccounts', `system:serviceaccounts:${namespace}`] : []),
  ];
}

async function isAllowed(
  kube: Kube,
  { verb, type, subresource, namespace, name }: Action,
  user?: string,
): Promise<boolean> {
  const resourceAttributes = {
    ...{ verb, group: apiGroup(type), resource: type.plural, subresource, name },
    namespace: type.namespaced ? namespace : undefined,
  };
  const review = {
    metadata: { name: '' },
    spec: { resourceAttributes, ...(user && { user, groups: groupsOf(user) }) },
  };
  return (await kube.create(user ? Reviews : SelfReviews, review)).status.allowed;
}

/** Those of `actions` that RBAC refuses. Without a `user`, the question is about ourselves. */
export async function deniedOf<A extends Action>(kube: Kube, actions: A[], user?: string): Promise<A[]> {
  const allowed = await allOf(actions.map((action) => isAllowed(kube, action, user)));
  return actions.filter((_, index) => !allowed[index]);
}
