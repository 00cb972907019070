// What an operator has made of a Klusterlet, in a form that can be compared with another Klusterlet's.
import { AGENT_KUBECONFIGS, PULL_SECRET } from '../../../controllers/klusterlet/domain/resource.ts';
import { Deployments, Namespaces, Secrets } from '../../../domain/kubernetes.ts';
import { kube } from '../../support/stack.ts';

/** Each operator hashes the spec in its own way. */
export const SPEC_HASH = 'operator.openshift.io/spec-hash';
/** Upstream leaves this one out of `status.relatedResources`. */
export const AGGREGATE_ROLE =
  'rbac.authorization.k8s.io/v1 clusterroles /open-cluster-management:N-work:aggregate';
const REVISION = 'deployment.kubernetes.io/revision';

/** Rules only add permissions, so their order and grouping mean nothing. */
function permissionsOf(rules) {
  const each = rules.flatMap(({ apiGroups, resources, verbs, ...limits }) =>
    apiGroups.flatMap((group) =>
      resources.flatMap((resource) =>
        verbs.map((verb) => `${verb} ${group}/${resource} ${JSON.stringify(limits)}`),
      ),
    ),
  );
  return [...new Set(each)].sort();
}

function contentOf({ metadata, rules, ...rest }) {
  const { labels, ownerReferences, finalizers } = metadata;
  const annotations = { ...metadata.annotations, [SPEC_HASH]: undefined, [REVISION]: undefined };
  const permissions = rules && permissionsOf(rules);
  return { ...rest, labels, annotations, ownerReferences, finalizers, permissions, status: undefined };
}

const namesIn = (references = []) =>
  references
    .map(
      ({ group, version, resource, namespace, name }) =>
        `${group}/${version} ${resource} ${namespace}/${name}`,
    )
    .sort();

async function kubeconfigsOf({ namespace }) {
  const secrets = await kube.list(Secrets, { namespace });
  return secrets.filter(({ metadata }) => Object.values(AGENT_KUBECONFIGS).includes(metadata.name));
}

/** What a hosted Klusterlet has in its managed cluster, and its agents' way there. */
async function hostedObjects(k, managed) {
  const there = Object.entries({
    ...(await k.objects(managed)),
    namespace: await managed.get(Namespaces, { name: k.managedNamespace }),
  });
  const texts = ({ token, expiration, serviceaccount_uid: uid, ...same }) => ({
    ...Object.fromEntries(Object.entries(same).map(([key, value]) => [key, atob(value)])),
    present: [token, uid].map(Boolean),
    days: Math.round((Date.parse(atob(expiration)) - Date.now()) / 86_400_000),
  });
  return Object.fromEntries([
    ...there.map(([name, object]) => [`managed ${name}`, object]),
    ...(await kubeconfigsOf(k)).map((secret) => [
      secret.metadata.name,
      { ...secret, data: texts(secret.data) },
    ]),
  ]);
}

export async function renderedFor(k, managed) {
  const { metadata, status } = await k.get();
  const objects = {
    ...(await k.objects()),
    namespace: await kube.get(Namespaces, { name: k.namespace }),
    pullSecret: await kube.get(Secrets, k.key(PULL_SECRET)),
    ...(k.namespace === k.name && (await hostedObjects(k, managed))),
  };
  const anonymous = (value) =>
    JSON.parse(JSON.stringify(value).replaceAll(k.name, 'N').replaceAll(metadata.uid, 'UID'));
  return anonymous({
    objects: Object.fromEntries(Object.entries(objects).map(([name, each]) => [name, contentOf(each)])),
    finalizers: metadata.finalizers,
    generations: namesIn(status.generations),
    related: namesIn(anonymous(status.relatedResources)),
  });
}

export const agentsOf = ({ namespace }) => kube.list(Deployments, { namespace });

/** A restart of an agent would change its Deployment's spec and revision, or its kubeconfig. */
export const rolloutsOf = async (k) => [
  (await agentsOf(k)).map(({ metadata, spec }) => [metadata.uid, metadata.annotations[REVISION], spec]),
  (await kubeconfigsOf(k)).map(({ data }) => data),
];

/** A CRD's spec without its descriptions. The order of required fields means nothing. */
export function schemaOf(spec) {
  const plain = (key, value) => (key === 'required' ? value?.toSorted() : value);
  return JSON.parse(
    JSON.stringify(spec, (key, value) => (key === 'description' ? undefined : plain(key, value))),
  );
}
