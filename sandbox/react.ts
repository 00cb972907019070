import type { Kube, Selection } from '../clients/kubernetes/client.ts';
import { follow, type Listing } from '../clients/kubernetes/follow.ts';
import type { KubeObject, ResourceType } from '../domain/kubernetes.ts';

/** The loop of a simulated part: calls `change` for each existing object and each later change, until `signal` aborts. */
export function react<T extends KubeObject>(
  kube: Kube,
  type: ResourceType<T>,
  options: Selection & { signal: AbortSignal },
  change: (object: T, deleted: boolean) => void,
  /** Called before each list. After a restore of etcd, work that was done once may have to be done again. */
  forget?: () => void,
): Promise<void> {
  const relist = (): Listing<T> => {
    forget?.();
    return { add: (object) => change(object, false), commit: () => undefined };
  };
  return follow(kube, type, { ...options, watchTimeoutMs: 300_000 }, { relist, change });
}
