// Budgets over a `Rollout`'s StatefulSet, and their webhook as the Helm chart installs it.
import { ZoneDisruptionBudgets } from '../../controllers/zone-disruption-budget/domain/resource.ts';
import { WebhookConfigurations } from '../../domain/admission.ts';
import * as kinds from '../../domain/kubernetes.ts';
import { freePort } from '../../sandbox/workspace.ts';
import { render } from './chart.ts';
import { Installation } from './pawl.ts';
import { apiProxy } from './proxies.ts';
import { kube, sandbox } from './stack.ts';

export const [A, B, C] = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
export const BUDGETS = 'zone-disruption-budget';
const BOTH = `zone-aware-update,${BUDGETS}`;

export function createBudget(key, labels, spec = {}) {
  const selector = { matchLabels: { app: 'web' } };
  return kube.create(ZoneDisruptionBudgets, {
    metadata: { ...key, labels },
    spec: { selector, maxUnavailable: 2, ...spec },
  });
}

export const statusOf = async (key) => (await kube.get(ZoneDisruptionBudgets, key)).status;
export const allowedBy = async (key) => Object.values((await statusOf(key)).disruptionsAllowed);

/** Evicts as kubectl does, with no precondition. Resolves with the HTTP code and the message. */
export function evict(namespace, name, deleteOptions = undefined) {
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name }, deleteOptions };
  return kube.postPath(`/api/v1/namespaces/${namespace}/pods/${name}/eviction`, body).then(
    () => '201',
    (error) => `${error.code} ${error.message}`,
  );
}

/**
 * Creates the chart's roles, Secret and webhook configuration for both controllers, in the release's `namespace`. The
 * Service is a name for loopback, so the API server checks the Service's name in the certificate, as in a cluster.
 */
export async function installChart(namespace, settings = {}) {
  const installation = Object.assign(new Installation(), { controller: BOTH });
  const release = installation.name;
  const controllers = Object.fromEntries(
    BOTH.split(',').map((name) => [name, { enabled: true, installCrds: false }]),
  );
  const objects = await render(
    { controllers, settings: { clusterName: release, ...settings } },
    release,
    namespace,
  );
  const ofKind = (kind) => objects.filter((object) => object.kind === kind);
  const { Secrets, Roles, RoleBindings, ClusterRoles, ClusterRoleBindings, Services } = kinds;
  // One worker runs both controllers here.
  for (const { subjects } of [...ofKind('RoleBinding'), ...ofKind('ClusterRoleBinding')])
    subjects[0].name = subjects[0].name.replace(/zone-.*/, 'worker');
  for (const type of [Secrets, Roles, RoleBindings, ClusterRoles, ClusterRoleBindings])
    await Promise.all(ofKind(type.kind).map((object) => kube.create(type, object)));

  const port = await freePort();
  const [[service], [configuration]] = [ofKind('Service'), ofKind(WebhookConfigurations.kind)];
  await kube.create(Services, {
    metadata: service.metadata,
    spec: { type: 'ExternalName', externalName: '127.0.0.1' },
  });
  for (const { clientConfig } of configuration.webhooks) clientConfig.service.port = port;

  const account = (agent) => `system:serviceaccount:${namespace}:${release}-${agent.split('/')[1]}`;
  const api = await apiProxy(sandbox.admin, account);
  installation.env = { KUBECONFIG: api.kubeconfig };
  if (settings.namespace) installation.flags = [`--namespace=${settings.namespace}`];
  const { args } = ofKind('Deployment').at(-1).spec.template.spec.containers[0];
  const flags = [
    ...args.filter((arg) => /^--admission-(?!listen)/.test(arg)),
    `--admission-listen=127.0.0.1:${port}`,
  ];

  return {
    installation,
    api,
    port,
    configuration: () => kube.get(WebhookConfigurations, configuration.metadata),
    register: () => kube.create(WebhookConfigurations, configuration),
    /** Nothing listens at its Temporal address. */
    serve: () =>
      installation.start('webhook', [...flags, '--shutdown-grace=100ms'], {
        TEMPORAL_ADDRESS: '127.0.0.1:9',
      }),
  };
}
