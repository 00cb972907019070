/** Registers controllers' webhooks with a sandbox's API server, at a loopback address. */
import type { Kube } from '../clients/kubernetes/client.ts';
import {
  registrationOf,
  webhookConfiguration,
  WebhookConfigurations,
  type WebhookRule,
  type WebhookSite,
} from '../domain/admission.ts';
import { Secrets } from '../domain/kubernetes.ts';
import { freePort, LOOPBACK } from './workspace.ts';

const NAME = 'pawl-webhook';

export type WebhookScope = Pick<WebhookSite, 'clusterName' | 'namespace'>;

export interface WithWebhooks {
  name: string;
  webhooks?: WebhookRule[];
}

/** What a process needs in order to issue its certificate in a sandbox. */
export const CERTIFICATE_RULES = [
  { apiGroups: [''], resources: [Secrets.plural] },
  { apiGroups: ['admissionregistration.k8s.io'], resources: [WebhookConfigurations.plural] },
].map((rule) => ({ ...rule, resourceNames: [NAME], verbs: ['get', 'patch'] }));

/** Returns the variables with which `pawl run` or `pawl webhook` serves them, or nothing if there is no webhook. */
export async function registerWebhooks(
  kube: Kube,
  controllers: WithWebhooks[],
  { clusterName, namespace }: WebhookScope = {},
  name = NAME,
): Promise<Record<string, string> | undefined> {
  const registrations = controllers.flatMap(({ name: controller, webhooks = [] }) =>
    webhooks.map((each) => registrationOf(controller, each)),
  );
  if (registrations.length === 0) return undefined;
  const address = `${LOOPBACK}:${await freePort()}`;
  const configuration = webhookConfiguration({ name }, registrations, {
    clientConfig: (path) => ({ url: `https://${address}${path}` }),
    optionalIn: [],
    clusterName,
    namespace,
  });
  await kube.apply(Secrets, { metadata: { namespace: 'kube-system', name } });
  await kube.apply(WebhookConfigurations, configuration);
  return {
    PAWL_ADMISSION_LISTEN: address,
    PAWL_ADMISSION_SECRET: `kube-system/${name}`,
    PAWL_ADMISSION_CONFIGURATION: name,
  };
}
