/** The agents' service accounts and permissions. */
import { isDeepStrictEqual } from 'node:util';
import {
  ClusterRoleBindings,
  ClusterRoles,
  fieldOf,
  objectName,
  RBAC_GROUP,
  RoleBindings,
  Roles,
  ServiceAccounts,
  type Desired,
  type Key,
  type Live,
  type ResourceType,
} from 'pawl';
import { accountAnnotations } from './drivers.ts';
import { labelsOf } from './labels.ts';
import {
  agentNamespace,
  isHosted,
  isSingleton,
  managedNamespace,
  PULL_SECRET,
  type Agent,
  type AgentKind,
  type Klusterlet,
} from './resource.ts';

export const RBAC_TYPES = [ServiceAccounts, ClusterRoles, ClusterRoleBindings, Roles, RoleBindings];
/** Roles and bindings with this prefix belong where the agents run, and the others in the cluster that they manage. */
export const MANAGEMENT_PREFIX = 'open-cluster-management:management:';

const AGGREGATE_TO_WORK = { 'open-cluster-management.io/aggregate-to-work': 'true' };

const READ = ['get', 'list', 'watch'];
const WRITE = ['create', 'update', 'patch', 'delete'];
const FULL = [...READ, ...WRITE];
const KEEP = [...READ, 'create', 'update', 'patch'];

function rule(group: string, resources: string, verbs: string[]): object {
  return { apiGroups: [group], resources: resources.split(' '), verbs };
}

const leases = rule('coordination.k8s.io', 'leases', KEEP);
const secrets = rule('', 'secrets', FULL);

const RULES = {
  registration: [
    rule('', 'nodes', READ),
    rule('', 'namespaces', KEEP),
    rule('cluster.open-cluster-management.io', 'clusterclaims', READ),
    rule('about.k8s.io', 'clusterproperties', READ),
  ],
  addons: [secrets, leases],
  work: [
    rule('work.open-cluster-management.io', 'appliedmanifestworks', FULL),
    rule('work.open-cluster-management.io', 'appliedmanifestworks/status', ['patch', 'update']),
    rule('work.open-cluster-management.io', 'appliedmanifestworks/finalizers', ['update']),
    rule('authorization.k8s.io', 'subjectaccessreviews', ['create']),
    rule('', 'serviceaccounts', ['impersonate']),
  ],
  execution: [
    rule('apiextensions.k8s.io', 'customresourcedefinitions', [...READ, 'create', 'update', 'delete']),
    rule('', 'namespaces', WRITE),
    rule(RBAC_GROUP, 'clusterrolebindings rolebindings', FULL),
    rule(RBAC_GROUP, 'clusterroles roles', [...FULL, 'escalate', 'bind']),
    rule('scheduling.k8s.io', 'priorityclasses', FULL),
    rule('monitoring.coreos.com', 'servicemonitors', FULL),
    rule('oauth.openshift.io', 'oauthclients', FULL),
    rule(
      'admissionregistration.k8s.io',
      'mutatingwebhookconfigurations validatingwebhookconfigurations',
      KEEP,
    ),
  ],
  ownNamespace: [
    rule('', 'configmaps', FULL),
    leases,
    rule('', 'pods', ['get']),
    rule('apps', 'replicasets', ['get']),
    { apiGroups: ['', 'events.k8s.io'], resources: ['events'], verbs: ['create', 'patch', 'update'] },
  ],
  authentication: [
    { ...rule('', 'configmaps', READ), resourceNames: ['extension-apiserver-authentication'] },
  ],
};

/** A Singleton runs as the work agent's account. */
export function accountOf(klusterlet: Klusterlet, kind: AgentKind): string {
  const role = kind === 'registration' && !isSingleton(klusterlet) ? 'registration' : 'work';
  return `${klusterlet.metadata.name}-${role}-sa`;
}

/** The Role and RoleBinding of a registration agent that serves until a Singleton is approved. */
export function handoverRole({ metadata }: Klusterlet): string {
  return `${MANAGEMENT_PREFIX}${metadata.name}-registration:handover`;
}

/**
 * `live` supplies the pull secrets that others, such as OpenShift, have added to the service accounts. `serving` are
 * the earlier agents that must keep running, so their accounts stay in their bindings.
 */
export function desiredRbac(klusterlet: Klusterlet, live: Live[] = [], serving: Agent[] = []): Desired[] {
  const all = rbacIn(agentNamespace(klusterlet), klusterlet, live, serving);
  if (!isHosted(klusterlet)) return all;
  // As with upstream, only the accounts in the managed cluster name an IAM role.
  return all
    .filter(({ metadata }) => isBesideAgents(klusterlet, metadata))
    .map((each) => ({ ...each, metadata: { ...each.metadata, annotations: undefined } }));
}

/** Like `desiredRbac`, for the managed cluster of a hosted Klusterlet. `live` are that cluster's objects. */
export function managedRbac(klusterlet: Klusterlet, live: Live[] = [], serving: Agent[] = []): Desired[] {
  const namespace = managedNamespace(klusterlet);
  const there = serving.map((agent) => ({ ...agent, metadata: { ...agent.metadata, namespace } }));
  return rbacIn(namespace, klusterlet, live, there).filter(
    ({ metadata }) => !metadata.name.startsWith(MANAGEMENT_PREFIX),
  );
}

/** Whether a hosted Klusterlet's object belongs where the agents run. Its kubeconfig may lead to that same cluster. */
export function isBesideAgents(klusterlet: Klusterlet, { namespace, name }: Key): boolean {
  return name.startsWith(MANAGEMENT_PREFIX) || namespace === agentNamespace(klusterlet);
}

/** Every account, role and binding, for accounts in the namespace `home`. */
export function rbacIn(
  home: string,
  klusterlet: Klusterlet,
  live: Live[] = [],
  serving: Agent[] = [],
): Desired[] {
  const { name: owner } = klusterlet.metadata;
  const [registration, work] = [accountOf(klusterlet, 'registration'), accountOf(klusterlet, 'work')];
  const labels = labelsOf(klusterlet);
  const managed = (suffix: string): string => `open-cluster-management:${owner}${suffix}`;
  const management = (suffix: string): string => `${MANAGEMENT_PREFIX}${owner}${suffix}`;

  const liveByName = new Map(live.map(({ type, object }) => [objectName(type, object.metadata), object]));
  function stored(type: ResourceType, key: Key, field: string): Partial<Key>[] {
    const found = liveByName.get(objectName(type, key));
    return ((found && fieldOf(found, field)) ?? []) as Partial<Key>[];
  }
  const earlier = serving.map(({ metadata, spec }) => ({
    namespace: metadata.namespace,
    name: spec.template.spec.serviceAccountName,
  }));
  // A registration agent that runs beside a Singleton may only read Secrets. Otherwise it would overwrite the
  // Singleton's certificate with a renewal of its own, as soon as the hub had approved the Singleton.
  const rival = `${owner}-registration-sa`;
  const hasRival =
    isSingleton(klusterlet) && earlier.some((each) => each.namespace === home && each.name === rival);

  function account(name: string): Desired {
    const listed = stored(ServiceAccounts, { namespace: home, name }, 'imagePullSecrets');
    const imagePullSecrets = listed.some((each) => each.name === PULL_SECRET)
      ? listed
      : [...listed, { name: PULL_SECRET }];
    const metadata = { namespace: home, name, labels, annotations: accountAnnotations(klusterlet.spec) };
    return { type: ServiceAccounts, metadata, content: { imagePullSecrets } };
  }
  function role(name: string, rules: object[], namespace?: string): Desired {
    return {
      type: namespace ? Roles : ClusterRoles,
      metadata: { namespace, name, labels },
      content: { rules, aggregationRule: undefined },
    };
  }
  function binding(
    name: string,
    subject: string,
    namespace?: string,
    roleName = name,
    writesSecrets = false,
  ): Desired {
    const type = namespace ? RoleBindings : ClusterRoleBindings;
    const roleRef = { apiGroup: RBAC_GROUP, kind: namespace ? 'Role' : 'ClusterRole', name: roleName };
    const kept = stored(type, { namespace, name }, 'subjects').filter(
      (each) =>
        earlier.some((account) => account.namespace === each.namespace && account.name === each.name) &&
        (each.namespace !== home || (each.name !== subject && !writesSecrets)),
    );
    return {
      type,
      metadata: { namespace, name, labels },
      content: { roleRef, subjects: [{ kind: 'ServiceAccount', namespace: home, name: subject }, ...kept] },
      mustRecreate: (existing) => !isDeepStrictEqual(fieldOf(existing, 'roleRef'), roleRef),
    };
  }
  function bound(name: string, rules: object[], subject: string, namespace?: string): Desired[] {
    return [role(name, rules, namespace), binding(name, subject, namespace, name, rules.includes(secrets))];
  }

  const authentication = management(':extension-apiserver');
  return [
    ...[...new Set([registration, work])].map(account),
    ...bound(managed('-registration:agent'), RULES.registration, registration),
    ...bound(managed('-registration:addon-management'), RULES.addons, registration),
    ...bound(management('-registration:addon-management'), RULES.addons, registration),
    ...bound(managed('-work:agent'), RULES.work, work),
    {
      type: ClusterRoles,
      metadata: { name: managed('-work:execution'), labels: { ...labels, ...AGGREGATE_TO_WORK } },
      content: { rules: RULES.execution, aggregationRule: undefined },
    },
    {
      type: ClusterRoles,
      metadata: { name: managed('-work:aggregate'), labels },
      // Kubernetes fills in the rules of an aggregated role.
      content: { aggregationRule: { clusterRoleSelectors: [{ matchLabels: AGGREGATE_TO_WORK }] } },
    },
    binding(managed('-work:aggregate'), work),
    binding(managed('-work:execution-admin'), work, undefined, 'admin'),
    ...bound(management('-registration:agent'), [...RULES.ownNamespace, secrets], registration, home),
    ...bound(management('-work:agent'), RULES.ownNamespace, work, home),
    ...(hasRival
      ? bound(handoverRole(klusterlet), [...RULES.ownNamespace, rule('', 'secrets', READ)], rival, home)
      : []),
    role(authentication, RULES.authentication, 'kube-system'),
    binding(management('-registration:agent'), registration, 'kube-system', authentication),
    binding(management('-work:agent'), work, 'kube-system', authentication),
  ];
}
