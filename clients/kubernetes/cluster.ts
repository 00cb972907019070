import { Namespaces } from '../../domain/kubernetes.ts';
import type { Kube } from './client.ts';

/** A cluster has no id, so Pawl uses the uid of `kube-system`, which lasts exactly as long as the cluster. */
export async function readClusterUid(kube: Kube): Promise<string> {
  const namespace = await kube.get(Namespaces, { name: 'kube-system' });
  if (!namespace) throw new Error(`${kube.server} has no kube-system namespace`);
  return namespace.metadata.uid;
}
