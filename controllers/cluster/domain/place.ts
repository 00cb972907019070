/**
 * Where a Cluster's things are. A kubeconfig can be edited and an Account made anew, and in another place Pawl
 * would build an empty twin, or find nothing to delete. Annotations hold the record, since a backup keeps those.
 */
import { Refusal } from './refusal.ts';
import { CLOUD_CLUSTER, DATA_PLANE, type Cluster } from './resource.ts';

export interface Place {
  /** The EKS cluster's ARN or the GKE cluster's path, which name the account or project too. */
  cloudCluster?: string;
  /** The uid of the data plane's `kube-system` namespace. */
  planeUid?: string;
}

function refusal(change: string, fix: string, annotation: string): Refusal {
  return new Refusal(
    'Moved',
    `${change}: ${fix}, or abandon what is there by removing the annotation ${annotation}`,
  );
}

/** Needs no request, so the wrong account is never asked whether the data plane exists. */
export function assertSameCloud({ metadata }: Cluster, cloudCluster: Place['cloudCluster']): void {
  const recorded = metadata.annotations?.[CLOUD_CLUSTER];
  if (recorded === undefined || recorded === cloudCluster) return;
  const change = `It was made in ${recorded}, not ${cloudCluster ?? 'outside a cloud'}`;
  throw refusal(change, 'restore its Account or Network', CLOUD_CLUSTER);
}

export function assertSamePlane({ metadata }: Cluster, { planeUid }: Place): void {
  const recorded = metadata.annotations?.[DATA_PLANE];
  if (recorded === undefined || recorded === planeUid) return;
  const change = `the database is on another Kubernetes cluster, whose kube-system has uid ${recorded}`;
  throw refusal(change, 'point the target back at that', DATA_PLANE);
}

/** The annotations that the record lacks. */
export function unrecorded({ metadata }: Cluster, { cloudCluster, planeUid }: Place): Record<string, string> {
  const wanted = Object.entries({ [CLOUD_CLUSTER]: cloudCluster, [DATA_PLANE]: planeUid });
  return Object.fromEntries(
    wanted.flatMap(([name, value]) =>
      value && metadata.annotations?.[name] === undefined ? [[name, value]] : [],
    ),
  );
}
