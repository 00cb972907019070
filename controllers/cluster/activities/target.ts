/** Finds a Cluster's data plane, and decides whether its namespace may use it. */
import { kubeconfigIn, objectName, Secrets, type Kube, type Live, type Secret } from 'pawl';
import { failure, waitFor, type Failure, type Wait } from '../domain/graph.ts';
import { assertSameCloud } from '../domain/place.ts';
import { gkePath } from '../domain/pools.ts';
import { Refusal } from '../domain/refusal.ts';
import {
  Accounts,
  Networks,
  type CloudTarget,
  type Cluster,
  type Network,
  type Target,
} from '../domain/resource.ts';
import type { Inputs, Means } from './survey.ts';

export interface Found {
  /** Absent if the Network is. */
  target?: Target;
  network?: Network;
  secret?: Secret;
  /** The Network and the Secret, as far as they exist. */
  held: Live[];
}

type Access = Pick<Inputs, 'account' | 'address' | 'cloudCluster'> | Wait | Failure;

export async function findTarget({ metadata: { namespace }, spec }: Cluster, control: Kube): Promise<Found> {
  const network = spec.networkName
    ? await control.get(Networks, { namespace, name: spec.networkName })
    : undefined;
  const target = spec.kubernetes ?? network?.spec;
  const name = target?.provider === 'kubernetes' && target.kubeconfigSecretRef?.name;
  const secret = name ? await control.get(Secrets, { namespace, name }) : undefined;
  const held = [network && { type: Networks, object: network }, secret && { type: Secrets, object: secret }];
  return { target, network, secret, held: held.filter((each) => each !== undefined) };
}

export async function resolveAccess(
  cluster: Cluster,
  { target, secret }: Found & { target: Target },
  means: Means,
): Promise<Access> {
  const access =
    target.provider === 'kubernetes'
      ? directAccess(cluster, target, secret, means)
      : await cloudAccess(cluster, target, means);
  if (!('state' in access)) assertSameCloud(cluster, access.cloudCluster);
  return access;
}

function directAccess(
  cluster: Cluster,
  target: Exclude<Target, CloudTarget>,
  secret: Secret | undefined,
  means: Means,
): Access {
  const reference = target.kubeconfigSecretRef;
  if (!reference) {
    if (means.settings.tidbAllowInCluster) return {};
    throw new Refusal(
      'InvalidTarget',
      'With no kubeconfigSecretRef, Pawl must run with --tidb-allow-in-cluster true',
    );
  }
  const name = objectName(Secrets, { namespace: cluster.metadata.namespace, name: reference.name });
  if (!secret) return waitFor('KubeconfigMissing', `${name} does not exist`);
  const text = kubeconfigIn(secret, reference.key);
  if (!text) return waitFor('KubeconfigMissing', `${name} has no key ${reference.key}`);
  return { address: { via: 'kubeconfig', secret: name, text } };
}

async function cloudAccess(
  { metadata }: Cluster,
  target: CloudTarget,
  { control, planes }: Means,
): Promise<Access> {
  const account = await control.get(Accounts, target.accountRef);
  const name = objectName(Accounts, target.accountRef);
  if (!account) return failure('AccountMissing', `${name} does not exist`, false);
  const { aws, gcp, allowedNamespaces } = account.spec;
  const { namespace = '' } = metadata;
  if (!allowedNamespaces.includes(namespace)) {
    throw new Refusal('AccountNotAllowed', `${name} does not list ${namespace} in spec.allowedNamespaces`);
  }
  if (target.provider === 'gke') {
    if (!gcp) throw new Refusal('InvalidTarget', `${name} has no spec.gcp, which provider gke needs`);
    const path = gkePath(gcp, target);
    return { account, cloudCluster: path, address: { via: 'gke', projectId: gcp.projectId, path } };
  }
  if (!aws) throw new Refusal('InvalidTarget', `${name} has no spec.aws, which provider eks needs`);
  const roleName = planes.readOnly ? aws.readOnlyRoleName : aws.roleName;
  if (!roleName) throw new Refusal('InvalidTarget', `${name} has no spec.aws.readOnlyRoleName for a dry run`);
  const arn = `arn:${aws.partition}:iam::${aws.accountId}:role/${roleName}`;
  const role = { region: target.region, arn, externalId: aws.externalId };
  const cloudCluster = `arn:${aws.partition}:eks:${target.region}:${aws.accountId}:cluster/${target.name}`;
  return { account, cloudCluster, address: { via: 'eks', name: target.name, role } };
}
