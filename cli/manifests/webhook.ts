/** What the webhook's Deployment needs besides the objects of every process. The chart's webhook.yaml makes the same. */
import { registrationOf, webhookConfiguration, WebhookConfigurations } from '../../domain/admission.ts';
import { RBAC_GROUP, Secrets } from '../../domain/kubernetes.ts';
import { policyRule } from '../../starters/permissions.ts';
import type { Plan } from './plan.ts';

export const WEBHOOK_PORT = { name: 'webhook', containerPort: 9443 };

const nameOf = (plan: Plan): string => `${plan.name}-webhook`;

export function webhookArgs(plan: Plan): string[] {
  return [
    `--admission-listen=:${WEBHOOK_PORT.containerPort}`,
    `--admission-secret=${plan.namespace}/${nameOf(plan)}`,
    `--admission-configuration=${plan.namespace}.${nameOf(plan)}`,
  ];
}

export function webhookObjects(plan: Plan, labels: Record<string, string>): object[] {
  const [name, { namespace }] = [nameOf(plan), plan];
  const metadata = { name, namespace, labels };
  const configuration = `${namespace}.${name}`;
  const role = `pawl:${namespace}:${name}:certificate`;
  const grants = [
    { kind: 'Role', namespace, type: Secrets, name },
    { kind: 'ClusterRole', namespace: undefined, type: WebhookConfigurations, name: configuration },
  ];
  const registrations = plan.controllers
    .toSorted((a, b) => a.controller.name.localeCompare(b.controller.name))
    .flatMap(({ controller }) => controller.webhooks.map((each) => registrationOf(controller.name, each)));

  return [
    // Pawl fills it in. It exists beforehand so that the role can name it, and need not allow creating Secrets.
    { apiVersion: 'v1', kind: 'Secret', metadata },
    ...grants.flatMap(({ kind, namespace: within, ...object }) => {
      const common = { apiVersion: `${RBAC_GROUP}/v1`, metadata: { name: role, namespace: within, labels } };
      return [
        { ...common, kind, rules: [policyRule({ ...object, verbs: ['get', 'patch'] })] },
        {
          ...common,
          kind: `${kind}Binding`,
          roleRef: { apiGroup: RBAC_GROUP, kind, name: role },
          subjects: [{ kind: 'ServiceAccount', name, namespace }],
        },
      ];
    }),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata,
      spec: { selector: labels, ports: [{ name: 'https', port: 443, targetPort: WEBHOOK_PORT.name }] },
    },
    webhookConfiguration({ name: configuration, labels }, registrations, {
      clientConfig: (path) => ({ service: { namespace, name, path } }),
      optionalIn: [namespace],
      clusterName: plan.settings.clusterName,
      namespace: plan.settings.namespace,
    }),
  ];
}
