import type { Kube, Selection } from '../clients/kubernetes/client.ts';
import { follow } from '../clients/kubernetes/follow.ts';
import type { KubeObject, ResourceType } from '../domain/kubernetes.ts';

/** The loop of a simulated part: calls `change` for each object and each change to one, until `signal` aborts. */
export function react<T extends KubeObject>(
  kube: Kube,
  type: ResourceType<T>,
  options: Selection & { signal: AbortSignal },
  change: (object: T, deleted: boolean) => void,
): Promise<void> {
  const listing = { add: (object: T) => change(object, false), commit: () => undefined };
  return follow(kube, type, { ...options, watchTimeoutMs: 300_000 }, { relist: () => listing, change });
}
