/** The registration drivers, which are the ways in which agents prove who they are to the hub. */
import { createHash } from 'node:crypto';
import { CLUSTER_ARN, type Spec } from './spec.ts';

export const AUTH_TYPES = ['csr', 'awsirsa', 'grpc'];
/** The key, in the bootstrap Secret and the hub Secret, that says how to reach the hub's gRPC server. */
export const GRPC_CONFIG = 'config.yaml';
/** EKS gives the pods of a service account the credentials of the IAM role that this annotation names. */
export const ROLE_ANNOTATION = 'eks.amazonaws.com/role-arn';

export function authTypeOf(spec: Spec = {}): string {
  return spec.registrationConfiguration?.registrationDriver?.authType || 'csr';
}

/** The hub and the user name their IAM roles by the same hash of both clusters' accounts and names. */
function awsIdentity(spec: Spec): { hub: string; managed: string; account: string; suffix: string } {
  const { hubClusterArn: hub = '', managedClusterArn: managed = '' } =
    spec.registrationConfiguration?.registrationDriver?.awsIrsa ?? {};
  const parts = [hub, managed].flatMap((arn) => CLUSTER_ARN.exec(arn)?.slice(1) ?? []);
  const suffix = createHash('md5').update(parts.join('#')).digest('hex');
  return { hub, managed, account: parts[2] ?? '', suffix };
}

export function accountAnnotations(spec: Spec = {}): Record<string, string> | undefined {
  if (authTypeOf(spec) !== 'awsirsa') return undefined;
  const { account, suffix } = awsIdentity(spec);
  return { [ROLE_ANNOTATION]: `arn:aws:iam::${account}:role/ocm-managed-cluster-${suffix}` };
}

export function registrationFlags(spec: Spec): string[] {
  if (authTypeOf(spec) === 'csr') return [];
  if (authTypeOf(spec) === 'grpc') {
    return [
      '--registration-auth=grpc',
      `--grpc-bootstrap-config=/spoke/bootstrap/${GRPC_CONFIG}`,
      `--grpc-config=/spoke/hub-kubeconfig/${GRPC_CONFIG}`,
    ];
  }
  const { hub, managed, suffix } = awsIdentity(spec);
  return [
    '--registration-auth=awsirsa',
    `--hub-cluster-arn=${hub}`,
    `--managed-cluster-arn=${managed}`,
    `--managed-cluster-role-suffix=${suffix}`,
  ];
}

/** Where an agent gets its ManifestWorks. */
export function workSourceFlags(spec: Spec, clientId: string): string[] {
  const source = (driver: string, file: string): string[] => [
    `--workload-source-driver=${driver}`,
    `--workload-source-config=/spoke/hub-kubeconfig/${file}`,
  ];
  return authTypeOf(spec) === 'grpc'
    ? [...source('grpc', GRPC_CONFIG), `--cloudevents-client-id=${clientId}`]
    : source('kube', 'kubeconfig');
}

/** Under `awsirsa`, the agents' kubeconfig runs the AWS CLI, which their images lack. */
export const AWS_CLI_LOADER = {
  name: 'load-awscli',
  image: 'amazon/aws-cli:latest',
  command: ['cp', '-vr', '/usr/local/aws-cli/v2/current/dist', '/awscli'],
  volumeMounts: [{ name: 'awscli', mountPath: '/awscli' }],
};
