/**
 * Records which data plane a Cluster was built on. If an edited kubeconfig or a new Account led elsewhere, Pawl would
 * build a second, empty database or find nothing to delete. The record is in annotations, which backups keep.
 */
import { absentAnnotations, CLOUD_CLUSTER, DATA_PLANE } from './names.ts';
import { Refusal } from './refusal.ts';
import type { Cluster } from './resource.ts';

export interface Place {
  /** The EKS cluster's ARN or the GKE cluster's path, which name the account or project too. */
  cloudCluster?: string;
  /** The uid of the data plane's `kube-system` namespace. */
  planeUid?: string;
}

function refusal(change: string, fix: string, annotation: string): Refusal {
  const abandon = `abandon what is there by removing the annotation ${annotation}`;
  return new Refusal('Moved', `${change}: ${fix}, or ${abandon}`);
}

/** This sends no request, so Pawl never asks the wrong account whether the data plane exists. */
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
export function unrecorded(cluster: Cluster, { cloudCluster, planeUid }: Place): Record<string, string> {
  return absentAnnotations(cluster, { [CLOUD_CLUSTER]: cloudCluster, [DATA_PLANE]: planeUid });
}
