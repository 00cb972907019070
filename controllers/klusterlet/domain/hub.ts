/** What the agents must be allowed to do on the hub, and how the answers become a condition. */
import { resourceType, some, type Action, type Condition } from 'pawl';

/** `resource` is written as in kubectl. An access review has no version or kind, so those are placeholders. */
function may(verbs: string, resource: string, where: { namespace?: string; name?: string } = {}): Action[] {
  const [qualified = '', subresource] = resource.split('/');
  const [plural = '', ...group] = qualified.split('.');
  const type = resourceType(group.length > 0 ? `${group.join('.')}/v1` : 'v1', '', plural);
  return verbs.split(' ').map((verb) => ({ verb, type, subresource, ...where }));
}

const CSRS = 'certificatesigningrequests.certificates.k8s.io';
const CLUSTERS = 'managedclusters.cluster.open-cluster-management.io';
const WORKS = 'manifestworks.work.open-cluster-management.io';

export const BOOTSTRAP_ACTIONS = [...may('create get', CLUSTERS), ...may('create get list watch', CSRS)];

export function hubActions(clusterName: string): Action[] {
  const [named, inside] = [{ name: clusterName }, { namespace: clusterName }];
  return [
    ...may('get list watch', CSRS),
    ...may('get list watch update', CLUSTERS, named),
    ...may('patch update', `${CLUSTERS}/status`, named),
    ...may('renew', 'managedclusters.register.open-cluster-management.io/clientcertificates'),
    ...may('get update', 'leases.coordination.k8s.io', { ...inside, name: 'managed-cluster-lease' }),
    ...may('create patch update', 'events', inside),
    ...may('create patch update', 'events.events.k8s.io', inside),
    ...may('get list watch update', WORKS, inside),
    ...may('patch update', `${WORKS}/status`, inside),
  ];
}

/** The result of trying one Secret's credentials. `NotChecked` is for those that only the agents' pods can use. */
export interface Access {
  result:
    | 'SecretMissing'
    | 'KeyMissing'
    | 'NameMissing'
    | 'Outdated'
    | 'Error'
    | 'Unauthorized'
    | 'NotChecked'
    | 'Functional';
  message: string;
}

export function mayWork({ result }: Access): boolean {
  return result === 'Functional' || result === 'NotChecked';
}

/** One bootstrap Secret that works is enough for the agents. Failing that, the one that gets furthest gives the reason. */
export function bestOf(tried: Access[]): Access {
  const order = ['Functional', 'NotChecked', 'Unauthorized', 'Error', 'KeyMissing', 'SecretMissing'] as const;
  const result = order.find((each) => tried.some((access) => access.result === each)) ?? 'SecretMissing';
  const told = tried.find(mayWork)?.message ?? some(tried.map(({ message }) => message));
  return { result, message: told };
}

const HUB_REASONS: Record<Access['result'], string> = {
  SecretMissing: 'HubKubeConfigSecretMissing',
  KeyMissing: 'HubKubeConfigMissing',
  NameMissing: 'ClusterNameMissing',
  Outdated: 'HubKubeConfigUnauthorized',
  Error: 'HubKubeConfigError',
  Unauthorized: 'HubKubeConfigUnauthorized',
  NotChecked: 'HubConnectionNotChecked',
  Functional: 'HubConnectionFunctional',
};

const BOOTSTRAP_REASONS: Partial<Record<Access['result'], string>> = {
  SecretMissing: 'Missing',
  Unauthorized: 'Unauthorized',
  NotChecked: 'NotChecked',
  Functional: 'Functional',
};

/** `bootstrap` is tried only when `hub` has failed. */
export function hubCondition(hub: Access, bootstrap: Access | undefined, authType: string): Condition {
  const type = 'HubConnectionDegraded';
  if (!bootstrap) return { type, status: 'False', reason: HUB_REASONS[hub.result], message: hub.message };
  const reason = `BootstrapSecret${BOOTSTRAP_REASONS[bootstrap.result] ?? 'Error'},${HUB_REASONS[hub.result]}`;
  const registers = ['SecretMissing', 'KeyMissing', 'Outdated'].includes(hub.result);
  const first = mayWork(bootstrap) ? '' : 'a bootstrap kubeconfig that works, and then for ';
  const approval = authType === 'awsirsa' ? 'accept the cluster' : "approve the agent's certificate request";
  const awaited = registers ? `Waiting for ${first}the hub to ${approval}: ` : '';
  return { type, status: 'True', reason, message: `${awaited}${hub.message}; ${bootstrap.message}` };
}
