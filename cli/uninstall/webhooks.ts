/** Pawl's webhooks, which would make the API server refuse requests once nothing serves them. */
import type { Kube } from '../../clients/kubernetes/client.ts';
import {
  CLUSTER_NAME_ANNOTATION,
  isWebhookOf,
  NAMESPACE_ANNOTATION,
  WebhookConfigurations,
} from '../../domain/admission.ts';
import { titleOf } from '../../domain/identity.ts';
import type { Controller } from '../../starters/controller.ts';
import { remark } from '../on-call/output.ts';
import type { Cleanup } from './leftovers.ts';

/** Removes the controllers' webhooks from this installation's configurations, and deletes one that has no others. */
export async function webhookCleanups(
  kube: Kube,
  controllers: Controller[],
  { clusterName = '', namespace }: { clusterName?: string; namespace?: string },
): Promise<Cleanup[]> {
  if (controllers.length === 0) return [];
  return (await kube.list(WebhookConfigurations)).flatMap(({ metadata, webhooks = [] }): Cleanup[] => {
    const others = webhooks.filter((webhook) => !controllers.some(({ name }) => isWebhookOf(name, webhook)));
    if (others.length === webhooks.length) return [];
    const title = titleOf(WebhookConfigurations.kind, metadata);
    const { [CLUSTER_NAME_ANNOTATION]: itsName = '', [NAMESPACE_ANNOTATION]: itsNamespace } =
      metadata.annotations ?? {};
    if (itsName !== clusterName || (namespace !== undefined && itsNamespace !== namespace)) {
      remark(`${title} will stay: its installation has another --cluster-name or --namespace`);
      return [];
    }
    if (others.length === 0)
      return [{ what: `delete ${title}`, run: () => kube.delete(WebhookConfigurations, metadata) }];
    const names = webhooks.filter((each) => !others.includes(each)).map(({ name }) => name);
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, webhooks: others };
    return [
      {
        what: `remove the webhook ${names.join(', ')} from ${title}`,
        run: () => kube.patch(WebhookConfigurations, metadata, patch),
      },
    ];
  });
}
