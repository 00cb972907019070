import type { Kube } from '../../clients/kubernetes/client.ts';
import { isWebhookOf, WebhookConfigurations } from '../../domain/admission.ts';
import type { Finding } from './doctor-check.ts';

/** A controller may run without its webhooks, so the check fails only for one that the API server cannot call. */
export async function findWebhooks(kube: Kube, controller: string): Promise<Finding> {
  const found = (await kube.list(WebhookConfigurations)).flatMap(({ metadata, webhooks = [] }) => {
    const own = webhooks.filter((each) => isWebhookOf(controller, each));
    const trusted = own.every(({ clientConfig }) => clientConfig.caBundle);
    return own.length > 0 ? [{ name: metadata.name, trusted }] : [];
  });
  if (found.length === 0) return { detail: 'not registered, so no request is checked' };
  const untrusted = found.find(({ trusted }) => !trusted);
  if (!untrusted) return { detail: `registered in ${found.map(({ name }) => name).join(', ')}` };
  return {
    detail: `${untrusted.name} has no caBundle, so the API server refuses the requests that it covers`,
    fix: 'read /readyz of the webhook’s pods, or with cert-manager, the status of its Certificate',
  };
}
