/** What the database's pods need to pull their images and to reach a bucket. */
import { ServiceAccounts, type Desired } from 'pawl';
import { inNamespace, owned } from './compare.ts';
import type { Names } from './names.ts';
import type { Cluster } from './resource.ts';

const TIKV_ACCOUNT = 'db-tikv';

/** The name of a pull secret's copy on the data plane. */
export function pullSecretName(name: string): string {
  return `pull-${name}`;
}

export function pullSecretsOf({ spec }: Cluster): { name: string }[] | undefined {
  const names = spec.imagePullSecrets ?? [];
  return names.length > 0 ? names.map(({ name }) => ({ name: pullSecretName(name) })) : undefined;
}

export function identityAnnotations({ spec }: Cluster): Record<string, string> {
  const { awsRoleArn, gcpServiceAccount } = spec.workloadIdentity ?? {};
  return {
    ...(awsRoleArn && { 'eks.amazonaws.com/role-arn': awsRoleArn }),
    ...(gcpServiceAccount && { 'iam.gke.io/gcp-service-account': gcpServiceAccount }),
  };
}

export function tikvAccountName({ spec }: Cluster): string | undefined {
  return spec.workloadIdentity && TIKV_ACCOUNT;
}

/** TiKV reads and writes the bucket itself. */
export function tikvAccountOf(cluster: Cluster, names: Names): Desired {
  const metadata = { ...inNamespace(names, TIKV_ACCOUNT), annotations: identityAnnotations(cluster) };
  return owned(names, ServiceAccounts, metadata);
}
