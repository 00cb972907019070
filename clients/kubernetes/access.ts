import {
  apiGroup,
  resourceType,
  type Action,
  type KubeObject,
  type ResourceType,
} from '../../domain/kubernetes.ts';
import { allOf } from '../async.ts';
import type { Kube } from './client.ts';

type Review = KubeObject & { status: { allowed: boolean } };
type Identity = KubeObject & { status: { userInfo: { username: string } } };

function reviewKind<T extends KubeObject>(group: string, kind: string): ResourceType<T> {
  return resourceType(`${group}.k8s.io/v1`, kind, `${kind.toLowerCase()}s`, 'Cluster');
}

const SelfReviews = reviewKind<Review>('authorization', 'SelfSubjectAccessReview');
const Reviews = reviewKind<Review>('authorization', 'SubjectAccessReview');
const WhoAmI = reviewKind<Identity>('authentication', 'SelfSubjectReview');

/** The user name that the API server gives this client. From Kubernetes 1.28, any user may ask. */
export async function whoAmI(kube: Kube): Promise<string> {
  return (await kube.create(WhoAmI, { metadata: { name: '' } })).status.userInfo.username;
}

/** The groups that the API server would add when this user logs in. */
function groupsOf(user: string): string[] {
  const namespace = /^system:serviceaccount:([^:]+):/.exec(user)?.[1];
  const accounts = namespace ? ['system:serviceaccounts', `system:serviceaccounts:${namespace}`] : [];
  return ['system:authenticated', ...accounts];
}

async function isAllowed(kube: Kube, action: Action, user?: string): Promise<boolean> {
  const { verb, type, subresource, name } = action;
  const namespace = type.namespaced ? action.namespace : undefined;
  const resourceAttributes = {
    verb,
    group: apiGroup(type),
    resource: type.plural,
    subresource,
    name,
    namespace,
  };
  const spec = { resourceAttributes, ...(user && { user, groups: groupsOf(user) }) };
  const review = { metadata: { name: '' }, spec };
  return (await kube.create(user ? Reviews : SelfReviews, review)).status.allowed;
}

/** The `actions` that RBAC refuses to `user`, or by default to this client. */
export async function deniedOf<A extends Action>(kube: Kube, actions: A[], user?: string): Promise<A[]> {
  const allowed = await allOf(actions.map((action) => isAllowed(kube, action, user)));
  return actions.filter((_, index) => !allowed[index]);
}
