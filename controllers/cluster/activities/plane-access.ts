/** Finds a Cluster's data plane, and decides whether its namespace may use it. */
import { kubeconfigIn, objectName, Secrets, type Kube, type Live, type Secret } from 'pawl';
import { failure, waitFor, type Failure, type Wait } from '../domain/graph.ts';
import { assertSameCloud } from '../domain/place.ts';
import { gkePath } from '../domain/pools.ts';
import { Accounts, Networks, type Network } from '../domain/references.ts';
import { Refusal } from '../domain/refusal.ts';
import type { Cluster } from '../domain/resource.ts';
import type { CloudPlaneSpec, PlaneSpec } from '../domain/schema.ts';
import type { Inputs, Means } from './survey.ts';

export interface FoundPlane {
  planeSpec: PlaneSpec;
  network?: Network;
  secret?: Secret;
  /** The objects that the Cluster holds with a finalizer: its Network and its kubeconfig Secret, if they exist. */
  held: Live[];
}

/** The Cluster's Network does not exist. */
export type NoPlane = Pick<FoundPlane, 'held'> & { planeSpec?: undefined };

type Access = Pick<Inputs, 'account' | 'address' | 'cloudCluster'> | Wait | Failure;

export async function findPlane(cluster: Cluster, control: Kube): Promise<FoundPlane | NoPlane> {
  const { namespace } = cluster.metadata;
  const { networkName, kubernetes } = cluster.spec;
  const network = networkName ? await control.get(Networks, { namespace, name: networkName }) : undefined;
  const planeSpec = kubernetes ?? network?.spec;
  if (!planeSpec) return { held: [] };
  const name = planeSpec.provider === 'kubernetes' && planeSpec.kubeconfigSecretRef?.name;
  const secret = name ? await control.get(Secrets, { namespace, name }) : undefined;
  const held = [network && { type: Networks, object: network }, secret && { type: Secrets, object: secret }];
  return { planeSpec, network, secret, held: held.filter((each) => each !== undefined) };
}

export async function resolveAccess(cluster: Cluster, found: FoundPlane, means: Means): Promise<Access> {
  const { planeSpec, secret } = found;
  const access =
    planeSpec.provider === 'kubernetes'
      ? directAccess(cluster, planeSpec, secret, means)
      : await cloudAccess(cluster, planeSpec, means);
  if (!('state' in access)) assertSameCloud(cluster, access.cloudCluster);
  return access;
}

function directAccess(
  cluster: Cluster,
  planeSpec: Exclude<PlaneSpec, CloudPlaneSpec>,
  secret: Secret | undefined,
  means: Means,
): Access {
  const reference = planeSpec.kubeconfigSecretRef;
  if (!reference) {
    if (means.settings.tidbAllowInCluster) return {};
    const message = 'With no kubeconfigSecretRef, Pawl must run with --tidb-allow-in-cluster true';
    throw new Refusal('InvalidTarget', message);
  }
  const name = objectName(Secrets, { namespace: cluster.metadata.namespace, name: reference.name });
  if (!secret) return waitFor('KubeconfigMissing', `${name} does not exist`);
  const text = kubeconfigIn(secret, reference.key);
  if (!text) return waitFor('KubeconfigMissing', `${name} has no key ${reference.key}`);
  return { address: { via: 'kubeconfig', secret: name, text } };
}

async function cloudAccess({ metadata }: Cluster, planeSpec: CloudPlaneSpec, means: Means): Promise<Access> {
  const account = await means.control.get(Accounts, planeSpec.accountRef);
  const name = objectName(Accounts, planeSpec.accountRef);
  if (!account) return failure('AccountMissing', `${name} does not exist`, false);
  const { aws, gcp, allowedNamespaces } = account.spec;
  const { namespace = '' } = metadata;
  if (!allowedNamespaces.includes(namespace)) {
    throw new Refusal('AccountNotAllowed', `${name} does not list ${namespace} in spec.allowedNamespaces`);
  }
  if (planeSpec.provider === 'gke') {
    if (!gcp) throw new Refusal('InvalidTarget', `${name} has no spec.gcp, which provider gke needs`);
    const path = gkePath(gcp, planeSpec);
    return { account, cloudCluster: path, address: { via: 'gke', projectId: gcp.projectId, path } };
  }
  if (!aws) throw new Refusal('InvalidTarget', `${name} has no spec.aws, which provider eks needs`);
  const roleName = means.planes.readOnly ? aws.readOnlyRoleName : aws.roleName;
  if (!roleName) throw new Refusal('InvalidTarget', `${name} has no spec.aws.readOnlyRoleName for a dry run`);
  const arn = `arn:${aws.partition}:iam::${aws.accountId}:role/${roleName}`;
  const role = { region: planeSpec.region, arn, externalId: aws.externalId };
  const cloudCluster = `arn:${aws.partition}:eks:${planeSpec.region}:${aws.accountId}:cluster/${planeSpec.name}`;
  return { account, cloudCluster, address: { via: 'eks', name: planeSpec.name, role } };
}
